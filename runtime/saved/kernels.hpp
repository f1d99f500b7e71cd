#pragma once

#include "runtime/saved/encoding.hpp"

#include <weft/dsl/kernel.hpp>

namespace weft::runtime::saved {

/// Opcodes are stored by name, so the opcode table can change without a new format version.
void write_kernels(Encoder& encoder, const std::vector<const ir::TracedFunction*>& kernels);

/// Decodes the kernels, and validates every invariant of traced IR that the passes and back ends rely on.
std::vector<AnyKernel> read_kernels(Decoder& decoder);

} // namespace weft::runtime::saved
