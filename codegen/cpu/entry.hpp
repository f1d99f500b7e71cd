#pragma once

#include "codegen/cpu/compile.hpp"

namespace llvm {
class Module;
} // namespace llvm

namespace weft::codegen::cpu {

/// Adds the kernel's `Entry` function to `module`: the packet-invariant code, followed by a loop over
/// packets.
std::vector<Remark> emit_entry(llvm::Module& module, const LoweredKernel& kernel, const Target& target);

} // namespace weft::codegen::cpu
