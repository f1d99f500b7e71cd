#include "tools/cli/standard_output.hpp"

#include <weft/dsl/error.hpp>

#include <cerrno>
#include <cstdio>
#include <system_error>

namespace weft::cli {

void write_standard_output(std::string_view text) {
    const bool is_written =
        std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
    if (!is_written || std::ferror(stdout) != 0) {
        const std::string cause =
            is_written ? "an earlier write failed" : std::generic_category().message(errno);
        std::clearerr(stdout); // With --watch, the next run reports only its own errors.
        throw OutputError("cannot write to standard output: " + cause);
    }
}

} // namespace weft::cli
