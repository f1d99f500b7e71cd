#pragma once

namespace weft::codegen {

/// Weft's version and a hash of the code generators' source files. Defined by `fingerprint.cmake`.
extern const char* const fingerprint;

} // namespace weft::codegen
