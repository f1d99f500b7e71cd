#include "codegen/cpu/lanes.hpp"

#include "codegen/cpu/interior.hpp"

#include <llvm/IR/MDBuilder.h>

namespace weft::codegen::cpu {

llvm::Type* LaneBuilder::get_scalar_type(Scalar type) {
    switch (type) {
        case Scalar::Bool: return getInt1Ty();
        case Scalar::F32: return getFloatTy();
        case Scalar::F64: return getDoubleTy();
        default: return getIntNTy(8 * get_scalar_size(type));
    }
}

llvm::Type* LaneBuilder::get_vector_type(Scalar type) {
    return to_vector_type(type == Scalar::Bool && !has_mask_registers() ? getInt32Ty()
                                                                        : get_scalar_type(type));
}

llvm::Constant* LaneBuilder::get_step_vector(std::uint32_t stride) {
    llvm::SmallVector<std::uint32_t, 16> steps(width());
    for (unsigned lane = 0; lane < width(); ++lane) {
        steps[lane] = lane * stride;
    }
    return llvm::ConstantDataVector::get(getContext(), steps);
}

llvm::Value* LaneBuilder::to_vector(const Lanes& lanes) {
    if (!lanes.uniformity.stride) {
        return lanes.value;
    }
    if (lanes.type == Scalar::Bool) {
        return splat(CreateSExt(lanes.value, get_vector_type(Scalar::Bool)->getScalarType()));
    }
    return lanes.uniformity.is_uniform()
               ? splat(lanes.value)
               : CreateAdd(splat(lanes.value), get_step_vector(*lanes.uniformity.stride));
}

llvm::Value* LaneBuilder::to_i1(llvm::Value* value) {
    return value->getType()->isIntOrIntVectorTy(1) ? value : CreateIsNeg(value);
}

llvm::Value* LaneBuilder::from_i1(llvm::Value* value) {
    return value->getType()->isVectorTy() ? CreateSExt(value, get_vector_type(Scalar::Bool)) : value;
}

llvm::Value* LaneBuilder::blend_lanes(llvm::Value* mask, llvm::Value* if_true, llvm::Value* if_false) {
    return is_full_mask(mask) ? if_true : CreateSelect(to_i1(mask), if_true, if_false);
}

llvm::Value* LaneBuilder::emit_first_lane(llvm::Value* lane_bits) {
    return CreateBinaryIntrinsic(llvm::Intrinsic::cttz, CreateZExt(lane_bits, getInt32Ty()), getTrue());
}

llvm::Value* LaneBuilder::emit_last_lane(llvm::Value* mask) {
    if (is_full_mask(mask)) {
        return getInt32(width() - 1);
    }
    return CreateSub(
        getInt32(31),
        CreateBinaryIntrinsic(llvm::Intrinsic::ctlz, CreateZExt(to_bitmask(mask), getInt32Ty()), getTrue()));
}

llvm::Value* LaneBuilder::emit_consecutive_in_bounds(llvm::Value* first, llvm::Value* limit) {
    if (interior != nullptr && interior->require_in_bounds(first, limit)) {
        return getTrue();
    }
    // Zero extension makes a negative `first` exceed every `limit`.
    return CreateICmpSLE(CreateZExt(first, getInt64Ty()),
                         CreateSub(CreateSExt(limit, getInt64Ty()), getInt64(width())));
}

std::function<llvm::Value*(llvm::Value*)> LaneBuilder::spill_vector(llvm::Value* lanes) {
    llvm::AllocaInst* memory = create_alloca(lanes->getType());
    CreateStore(lanes, memory, true);
    return [this, memory, type = lanes->getType()->getScalarType()](llvm::Value* lane) {
        return CreateLoad(type, CreateGEP(type, memory, lane));
    };
}

llvm::BasicBlock* LaneBuilder::create_block(const char* name) {
    return llvm::BasicBlock::Create(getContext(), name, GetInsertBlock()->getParent());
}

llvm::AllocaInst* LaneBuilder::create_alloca(llvm::Type* type) {
    llvm::BasicBlock& entry = GetInsertBlock()->getParent()->getEntryBlock();
    return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
}

void LaneBuilder::for_each_lane(llvm::Value* mask, llvm::function_ref<void(llvm::Value*)> body) {
    llvm::AllocaInst* remaining = create_alloca(getIntNTy(width()));
    CreateStore(to_bitmask(mask), remaining);
    llvm::BasicBlock* next_lane = create_block("lane");
    llvm::BasicBlock* done = create_block("lanes.done");
    CreateCondBr(emit_any(mask), next_lane, done);

    SetInsertPoint(next_lane);
    llvm::Value* lanes = load_alloca(remaining);
    body(emit_first_lane(lanes));
    llvm::Value* remaining_lanes = CreateAnd(lanes, CreateSub(lanes, getIntN(width(), 1)));
    CreateStore(remaining_lanes, remaining);
    CreateCondBr(CreateIsNull(remaining_lanes), done, next_lane);
    SetInsertPoint(done);
}

void LaneBuilder::emit_likely_branch(llvm::Value* condition, llvm::BasicBlock* false_block) {
    llvm::BasicBlock* true_block = create_block("continue");
    CreateCondBr(condition, true_block, false_block,
                 llvm::MDBuilder(getContext()).createLikelyBranchWeights());
    SetInsertPoint(true_block);
}

LaneBuilder::Values LaneBuilder::emit_conditional(llvm::Value* condition,
                                                  llvm::function_ref<Values()> emit_likely,
                                                  llvm::function_ref<Values()> emit_unlikely) {
    if (const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(condition)) {
        return constant->isOne() ? emit_likely() : emit_unlikely();
    }
    llvm::BasicBlock* likely_block = create_block("likely");
    llvm::BasicBlock* unlikely_block = create_block("unlikely");
    llvm::BasicBlock* merge = create_block("merge");
    CreateCondBr(condition, likely_block, unlikely_block,
                 llvm::MDBuilder(getContext()).createBranchWeights(8, 1));

    const auto emit_arm = [&](llvm::BasicBlock*& arm, llvm::function_ref<Values()> body) {
        SetInsertPoint(arm);
        Values values = body();
        arm = GetInsertBlock();
        CreateBr(merge);
        return values;
    };
    Values results = emit_arm(likely_block, emit_likely);
    const Values unlikely_results = emit_arm(unlikely_block, emit_unlikely);
    SetInsertPoint(merge);
    for (std::size_t k = 0; k < results.size(); ++k) {
        llvm::PHINode* phi = CreatePHI(results[k]->getType(), 2);
        phi->addIncoming(results[k], likely_block);
        phi->addIncoming(unlikely_results[k], unlikely_block);
        results[k] = phi;
    }
    return results;
}

} // namespace weft::codegen::cpu
