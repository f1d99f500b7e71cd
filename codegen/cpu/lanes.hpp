#pragma once

#include "codegen/cpu/target.hpp"
#include "codegen/cpu/uniformity.hpp"

#include <llvm/IR/IRBuilder.h>

namespace weft::codegen::cpu {

/// Lane values that equal `first`, `first + 1`, ... in all lanes if `condition` is true, and in most lanes
/// otherwise. Clamped and wrapped neighbor indices are consecutive except in boundary packets, so they can
/// use vector loads.
struct ConsecutiveIndices {
    llvm::Value* first = nullptr;
    llvm::Value* condition = nullptr;
};

/// Each active lane's value is `start + index`, with `index < count`. A short window fits in registers.
struct Window {
    llvm::Value* start = nullptr;
    llvm::Value* index = nullptr;
    llvm::Value* count = nullptr;
};

/// The per-lane values of one IR value in a packet.
struct Lanes {
    Scalar type = Scalar::Bool;
    Uniformity uniformity;
    llvm::Value* value = nullptr; ///< A vector if the value is varying; otherwise the scalar of lane 0.
    std::optional<ConsecutiveIndices> consecutive;
    std::optional<Window> window;
};

class Interior;

/// An LLVM IR builder extended with operations on packets and masks.
///
/// A mask, like any varying bool, is a vector of i1 on a target with mask registers. On other targets it is a
/// vector of i32 whose lanes are 0 or all ones, as SIMD comparisons produce; LLVM would repack i1 vectors at
/// every basic block boundary.
class LaneBuilder : public llvm::IRBuilder<> {
public:
    using Values = llvm::SmallVector<llvm::Value*, 4>;

    LaneBuilder(llvm::LLVMContext& context, const Target& target, int interleave_factor)
        : IRBuilder(context), target_(target), width_(interleave_factor * target.lane_count) {}

    unsigned width() const { return width_; }
    bool has_mask_registers() const { return target_.has_mask_registers; }
    bool has_wide_permute() const { return target_.has_wide_permute; }

    llvm::Type* get_scalar_type(Scalar type);
    llvm::Type* get_vector_type(Scalar type);
    llvm::VectorType* to_vector_type(llvm::Type* scalar) const {
        return llvm::FixedVectorType::get(scalar, width());
    }

    /// Returns the constant vector 0, `stride`, 2 * `stride`, ...
    llvm::Constant* get_step_vector(std::uint32_t stride = 1);
    llvm::Value* splat(llvm::Value* scalar) { return CreateVectorSplat(width(), scalar); }
    llvm::Value* to_vector(const Lanes& lanes);

    /// Convert between the mask representation and LLVM's i1 vectors. Scalars are returned unchanged.
    llvm::Value* to_i1(llvm::Value* value);
    llvm::Value* from_i1(llvm::Value* value);

    llvm::Constant* get_full_mask() { return llvm::Constant::getAllOnesValue(get_vector_type(Scalar::Bool)); }
    llvm::Constant* get_empty_mask() { return llvm::Constant::getNullValue(get_vector_type(Scalar::Bool)); }
    bool is_full_mask(llvm::Value* mask) { return mask == get_full_mask(); }
    llvm::Value* and_masks(llvm::Value* mask, llvm::Value* other) {
        return is_full_mask(mask) ? other : CreateAnd(mask, other);
    }
    llvm::Value* blend_lanes(llvm::Value* mask, llvm::Value* if_true, llvm::Value* if_false);

    /// Converts `mask` to an integer with one bit for each lane.
    llvm::Value* to_bitmask(llvm::Value* mask) { return CreateBitCast(to_i1(mask), getIntNTy(width())); }
    llvm::Value* emit_any(llvm::Value* mask) { return CreateIsNotNull(to_bitmask(mask)); }
    llvm::Value* emit_all(llvm::Value* mask) { return CreateIsNull(CreateNot(to_bitmask(mask))); }
    llvm::Value* emit_first_lane(llvm::Value* lane_bits);
    llvm::Value* emit_last_lane(llvm::Value* mask);

    /// Emits a test that `first`, `first + 1`, ... are in [0, limit) in all lanes. If `interior` is set, this
    /// may narrow the interior instead and return the constant true.
    llvm::Value* emit_consecutive_in_bounds(llvm::Value* first, llvm::Value* limit);
    /// Emits the logical AND of two scalars, folding constant true operands.
    llvm::Value* and_conditions(llvm::Value* a, llvm::Value* b) {
        return a == getTrue() ? b : b == getTrue() ? a : CreateAnd(a, b);
    }

    /// Stores `lanes` on the stack, and returns a function that emits a load of one lane. This is as fast as
    /// `extractelement`, and LLVM 19 can miscompile addresses computed from the halves of a pair of lanes.
    std::function<llvm::Value*(llvm::Value* lane)> spill_vector(llvm::Value* lanes);

    llvm::BasicBlock* create_block(const char* name);
    /// Allocates a stack slot in the entry block, where mem2reg can promote it to a register.
    llvm::AllocaInst* create_alloca(llvm::Type* type);
    llvm::Value* load_alloca(llvm::AllocaInst* variable) {
        return CreateLoad(variable->getAllocatedType(), variable);
    }

    /// Emits a loop that executes `body(lane)` for each active lane of `mask`, in ascending order.
    void for_each_lane(llvm::Value* mask, llvm::function_ref<void(llvm::Value*)> body);

    /// Emits a branch to `false_block` if `condition` is false, marked as unlikely. Insertion continues on
    /// the true path.
    void emit_likely_branch(llvm::Value* condition, llvm::BasicBlock* false_block);

    /// Emits `condition ? emit_likely() : emit_unlikely()`. Emits only one arm if `condition` is a constant.
    Values emit_conditional(llvm::Value* condition, llvm::function_ref<Values()> emit_likely,
                            llvm::function_ref<Values()> emit_unlikely);

    /// Non-null while the code for interior packets is emitted.
    Interior* interior = nullptr;

private:
    const Target& target_;
    unsigned width_;
};

} // namespace weft::codegen::cpu
