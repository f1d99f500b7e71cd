#pragma once

#include <weft/dsl/error.hpp>

#include <filesystem>
#include <fstream>

#pragma GCC visibility push(default)

namespace weft {

/// Opens `path` in binary mode. Throws `UserError` with the path and the cause if it is not a readable
/// regular file.
inline std::ifstream open_input(const std::filesystem::path& path) {
    std::error_code error;
    if (!std::filesystem::is_regular_file(path, error)) {
        throw UserError("cannot read " + path.string() + ": " +
                        (error ? error.message() : "it is not a regular file"));
    }
    std::ifstream file(path, std::ios::binary);
    if (!file) {
        throw UserError("cannot read " + path.string() + ": " + std::generic_category().message(errno));
    }
    return file;
}

} // namespace weft

#pragma GCC visibility pop
