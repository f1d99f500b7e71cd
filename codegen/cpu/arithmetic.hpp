#pragma once

#include "codegen/cpu/lanes.hpp"

namespace weft::codegen::cpu {

/// Emits a pure operation: as a scalar if `uniformity` has a stride, and otherwise on all lanes, including
/// inactive ones. `mask` only prevents inactive lanes from triggering a slow path.
Lanes emit_arithmetic(LaneBuilder& builder, ir::Op op, llvm::ArrayRef<Lanes> operands, Scalar type,
                      Uniformity uniformity, llvm::Value* mask);

} // namespace weft::codegen::cpu
