#define CATCH_CONFIG_RUNNER
#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

#include <iostream>

// NOLINTNEXTLINE(bugprone-exception-escape): an uncaught exception must fail the test run
int main(int argc, char** argv) {
    using namespace weft::test;
    constexpr int skip_exit_code = 77;
    const auto skip = [](const std::string& reason) {
        std::cout << "skipped: " << reason << '\n';
        return skip_exit_code;
    };
    if (argc > 1 && std::string_view(argv[1]) == "[reference]" &&
        get_environment_variable("WEFT_REFERENCE_DIR").empty()) {
        return skip("WEFT_REFERENCE_DIR is not set");
    }
    try {
        device();
    } catch (const weft::Error& error) {
        if (!get_environment_variable("WEFT_TEST_DEVICE_OPTIONAL").empty()) {
            return skip(error.what());
        }
    }
    return Catch::Session().run(argc, argv);
}
