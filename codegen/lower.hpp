#pragma once

#include "codegen/lowered_kernel.hpp"

namespace weft::codegen {

/// Runs the passes that determine floating-point rounding. All later passes preserve results bit for bit.
ir::Function lower_floating_point(ir::Function function);

/// Runs the complete pass pipeline on `traced`, specialized for `variant`. If the environment variable
/// `WEFT_VERIFY_PASSES` is set, it verifies the IR after each pass. If `WEFT_DUMP_PASSES` is set, it prints
/// the IR after each pass to standard error, for every kernel whose name contains the variable's value.
LoweredKernel lower_kernel(const ir::TracedFunction& traced, const Variant& variant);

} // namespace weft::codegen
