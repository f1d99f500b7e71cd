#pragma once

#include "codegen/cpu/access.hpp"

namespace weft::codegen::cpu {

struct Atomic {
    ir::Op op = ir::Op::AtomicAdd;
    Access access;
    /// No other packet updates the array concurrently, so non-atomic loads and stores suffice.
    bool exclusive = false;
    llvm::SmallVector<Lanes, 2> operands;
};

/// Emits one atomic for each active lane, in lane order. Returns the old values.
llvm::Value* emit_atomic(LaneBuilder& builder, const Atomic& atomic);

/// Emits `atomics`, which share one mask and whose results are unused. Each lane executes all of them before
/// the next lane, as in serial execution. If all offsets are uniform, the operands are first reduced across
/// lanes.
void emit_atomic_batch(LaneBuilder& builder, llvm::ArrayRef<Atomic> atomics);

} // namespace weft::codegen::cpu
