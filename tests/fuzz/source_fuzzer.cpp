#include "tests/fuzz/fuzzing.hpp"

#include <weft/dsl/source.hpp>

void weft::fuzz::run_input(std::string_view input) {
    const Source source = Source::from_text(input);
    for (const std::string& name : source.kernel_names()) {
        ignore_user_errors([&] { source.kernel(name); });
    }
    for (const std::string& name : source.function_names()) {
        ignore_user_errors([&] { source.check_function(name); });
    }
}
