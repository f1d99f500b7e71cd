#include "codegen/cpu/interior.hpp"

#include <llvm/Analysis/ValueTracking.h>

namespace weft::codegen::cpu {

using llvm::Instruction;
using llvm::Value;

Interior::Interior(LaneBuilder& builder, llvm::BasicBlock* prologue, Value* lane, Value* end)
    : prologue_builder_(prologue->getTerminator()), lane_(lane), width_(builder.width()),
      min_lane_(prologue_builder_.getInt64(0)),
      max_lane_(prologue_builder_.CreateSub(prologue_builder_.CreateSExt(end, prologue_builder_.getInt64Ty()),
                                            prologue_builder_.getInt64(width_))) {
    for (llvm::BasicBlock& block : *prologue->getParent()) {
        if (&block == prologue->getSingleSuccessor()) {
            break;
        }
        invariant_blocks_.insert(&block);
    }
}

bool Interior::make_invariant(Value* value) {
    auto* instruction = llvm::dyn_cast<Instruction>(value);
    if (instruction == nullptr || invariant_blocks_.contains(instruction->getParent())) {
        return true;
    }
    if (instruction->mayReadFromMemory() || !llvm::isSafeToSpeculativelyExecute(instruction) ||
        !llvm::all_of(instruction->operands(), [&](Value* operand) { return make_invariant(operand); })) {
        return false;
    }
    instruction->moveBefore(*prologue_builder_.GetInsertBlock(), prologue_builder_.GetInsertPoint());
    return true;
}

Value* Interior::get_lane_offset(Value* value) {
    if (value == lane_) {
        return prologue_builder_.getInt32(0);
    }
    auto* sum = llvm::dyn_cast<llvm::BinaryOperator>(value);
    if (sum == nullptr || (sum->getOpcode() != Instruction::Add && sum->getOpcode() != Instruction::Sub)) {
        return nullptr;
    }
    const unsigned invariant_index = make_invariant(sum->getOperand(1)) ? 1 : 0;
    if (invariant_index == 0 &&
        (sum->getOpcode() == Instruction::Sub || !make_invariant(sum->getOperand(0)))) {
        return nullptr;
    }
    Value* inner_offset = get_lane_offset(sum->getOperand(1 - invariant_index));
    return inner_offset != nullptr ? prologue_builder_.CreateBinOp(sum->getOpcode(), inner_offset,
                                                                   sum->getOperand(invariant_index))
                                   : nullptr;
}

bool Interior::require_in_bounds(Value* first, Value* limit) {
    Value* offset = get_lane_offset(first);
    if (offset == nullptr || !make_invariant(limit)) {
        return false;
    }
    offset = prologue_builder_.CreateSExt(offset, prologue_builder_.getInt64Ty());
    Value* last =
        prologue_builder_.CreateSub(prologue_builder_.CreateSExt(limit, prologue_builder_.getInt64Ty()),
                                    prologue_builder_.getInt64(width_));
    min_lane_ = prologue_builder_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, min_lane_,
                                                        prologue_builder_.CreateNeg(offset));
    max_lane_ = prologue_builder_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, max_lane_,
                                                        prologue_builder_.CreateSub(last, offset));
    return true;
}

} // namespace weft::codegen::cpu
