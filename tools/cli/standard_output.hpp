#pragma once

#include <string_view>

namespace weft::cli {

/// Writes `text` to standard output and flushes it. Throws `OutputError` if this write or an earlier one,
/// such as a kernel's `printf`, failed.
void write_standard_output(std::string_view text);

} // namespace weft::cli
