#pragma once

#include "codegen/cpu/access.hpp"

namespace weft::codegen::cpu {

/// Returns one value for each component: a scalar if the offset is uniform, and otherwise a vector.
LaneBuilder::Values emit_load(LaneBuilder& builder, const Access& access);
/// Returns whether `access` requires a separate load for each lane.
bool requires_gather(const Access& access);

/// If several lanes store to one element, the highest lane's value is stored, as in serial execution.
void emit_store(LaneBuilder& builder, const Access& access, llvm::ArrayRef<Lanes> values);
bool requires_scatter(const Access& access);

} // namespace weft::codegen::cpu
