#include "tools/cli/check.hpp"

#include "tools/cli/standard_output.hpp"

#include <weft/dsl/join_text.hpp>
#include <weft/weft.hpp>

#include <format>
#include <iostream>

namespace weft::cli {

void check_source(const std::filesystem::path& path) {
    const Source source = Source::from_file(path);
    const std::vector<std::string> names = source.kernel_names();
    int failure_count = 0;
    for (const std::string& name : names) {
        try {
            if (source.is_generic(name)) {
                write_standard_output(name +
                                      ": generic; it is compiled for the argument types of each launch\n");
            } else {
                write_standard_output(std::format("{}: fine ({})\n", name,
                                                  join_text(check_compiles(source.kernel(name)), ", ")));
            }
        } catch (const UserError& error) {
            ++failure_count;
            write_standard_output(name + ": failed\n");
            std::cerr << error.what() << '\n';
        }
    }
    if (failure_count > 0) {
        throw UserError(
            std::format("{} of {} kernels in {} failed", failure_count, names.size(), path.string()));
    }
    // If the file has no kernels (a file of constraints, for example), its functions are checked instead.
    for (const std::string& name : names.empty() ? source.function_names() : std::vector<std::string>()) {
        source.check_function(name);
        write_standard_output(name + ": fine (a function)\n");
    }
    if (names.empty()) {
        write_standard_output(path.string() + " has no kernels at its top level\n");
    }
}

} // namespace weft::cli
