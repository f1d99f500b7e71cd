#pragma once

#include <filesystem>

namespace weft::cli {

/// Compiles each kernel in the Warp source file `path` and prints its status. Throws `UserError` if any
/// kernel fails to compile.
void check_source(const std::filesystem::path& path);

} // namespace weft::cli
