#include "codegen/cpu/memory.hpp"

#include <llvm/Analysis/VectorUtils.h>

namespace weft::codegen::cpu {
namespace {

using llvm::Value;
using Values = LaneBuilder::Values;

/// Selects and emits a store strategy for one access.
class StoreEmitter {
public:
    StoreEmitter(LaneBuilder& builder, const Access& access, llvm::ArrayRef<Lanes> values)
        : b_(builder), access_(access), operands_(values), values_(to_memory_vectors(builder, values)) {}

    void emit() {
        const Lanes& offset = access_.offset;
        if (requires_scatter(access_)) {
            return emit_scatter();
        }
        if (offset.consecutive) {
            return emit_branch(offset.consecutive->condition, [&] {
                emit_vector_stores(offset.consecutive->first);
            }, [&] { emit_scalar_stores(); });
        }
        for (int c = 0; c < access_.count; ++c) {
            Value* pointer = access_.emit_address(b_, offset.value, c);
            emit_raw_store(access_.local ? b_.blend_lanes(access_.mask, values_[c],
                                                          b_.CreateAlignedLoad(values_[c]->getType(), pointer,
                                                                               access_.alignment()))
                           : is_uniform_scalar(c)
                               ? operands_[c].value
                               : b_.CreateExtractElement(values_[c], b_.emit_last_lane(access_.mask)),
                           pointer);
        }
    }

private:
    void emit_branch(Value* condition, llvm::function_ref<void()> emit_likely,
                     llvm::function_ref<void()> emit_unlikely) {
        b_.emit_conditional(condition, [&] { return emit_likely(), Values(); },
                            [&] { return emit_unlikely(), Values(); });
    }

    /// Returns whether component `c` is a uniform scalar that already has its in-memory type.
    bool is_uniform_scalar(int c) const {
        return operands_[c].uniformity.is_uniform() && access_.scalar != Scalar::Bool;
    }

    void emit_raw_store(Value* value, Value* pointer) {
        b_.CreateAlignedStore(value, pointer, access_.alignment());
    }

    /// Returns vector `vector_index` of the components interleaved in lane order. Uses two-input shuffles,
    /// because LLVM would scalarize one wide shuffle of three vectors.
    Value* interleave_components(int vector_index) {
        const int width = static_cast<int>(b_.width());
        Value* merged = values_[0];
        for (int c = 1; c < access_.count; ++c) {
            llvm::SmallVector<int> shuffle_mask;
            for (int k = 0; k < width; ++k) {
                const auto [lane, component] = std::div((vector_index * width) + k, access_.count);
                shuffle_mask.push_back(component == c  ? width + lane
                                       : component > c ? llvm::PoisonMaskElem
                                       : c == 1        ? lane
                                                       : k);
            }
            merged = b_.CreateShuffleVector(merged, values_[c], shuffle_mask);
        }
        return merged;
    }

    void emit_vector_stores(Value* first) {
        const int interleaved_count = access_.is_contiguous() ? access_.count : 1;
        Values store_values;
        Values pointers;
        for (int k = 0; k < access_.count; ++k) {
            store_values.push_back(interleaved_count > 1 ? interleave_components(k) : values_[k]);
            pointers.push_back(access_.emit_address(
                b_, first, interleaved_count > 1 ? k * static_cast<int>(b_.width()) : k));
        }
        const auto emit_unmasked = [&] {
            for (int k = 0; k < access_.count; ++k) {
                emit_raw_store(store_values[k], pointers[k]);
            }
        };
        const auto emit_masked = [&] {
            const auto lanes = llvm::createReplicatedMask(interleaved_count, b_.width());
            for (int k = 0; k < access_.count; ++k) {
                Value* mask = b_.CreateShuffleVector(
                    b_.to_i1(access_.mask),
                    llvm::ArrayRef(lanes).slice(static_cast<std::size_t>(k % interleaved_count) * b_.width(),
                                                b_.width()));
                b_.CreateMaskedStore(store_values[k], pointers[k], access_.alignment(), mask);
            }
        };
        const bool always_mask =
            b_.has_mask_registers() && interleaved_count == 1 && !b_.is_full_mask(access_.mask);
        emit_branch(always_mask ? b_.getFalse() : b_.emit_all(access_.mask), emit_unmasked, emit_masked);
    }

    /// Returns a function that emits the stores of one lane.
    std::function<void(Value*)> make_lane_store_emitter() {
        std::vector<std::function<Value*(Value*)>> load_value;
        load_value.reserve(access_.count);
        for (int c = 0; c < access_.count; ++c) {
            load_value.push_back(is_uniform_scalar(c) ? [value = operands_[c].value](Value* /*lane*/) {
                return value;
            } : b_.spill_vector(values_[c]));
        }
        return [this, load_value, load_offset = b_.spill_vector(b_.to_vector(access_.offset))](Value* lane) {
            Value* offset = b_.CreateZExt(load_offset(lane), b_.getInt64Ty());
            for (int c = 0; c < access_.count; ++c) {
                emit_raw_store(load_value[c](lane), access_.emit_address(b_, offset, c, lane));
            }
        };
    }

    void emit_scalar_stores() { b_.for_each_lane(access_.mask, make_lane_store_emitter()); }

    /// For a single scalar, inactive lanes repeat the store of the last active lane. That is cheaper than the
    /// exit branch of a loop over the active lanes.
    void emit_scatter() {
        if (access_.count > 1 || access_.local) {
            return emit_scalar_stores();
        }
        Value* last = b_.emit_last_lane(access_.mask);
        const auto fill_and_spill = [&](Value* lanes) {
            return b_.spill_vector(
                b_.is_full_mask(access_.mask)
                    ? lanes
                    : b_.blend_lanes(access_.mask, lanes, b_.splat(b_.spill_vector(lanes)(last))));
        };
        const auto load_offset = fill_and_spill(b_.to_vector(access_.offset));
        const auto load_value = is_uniform_scalar(0) ? [&](Value* /*lane*/) { return operands_[0].value; }
                                                     : fill_and_spill(values_[0]);
        for (unsigned lane = 0; lane < b_.width(); ++lane) {
            emit_raw_store(
                load_value(b_.getInt32(lane)),
                access_.emit_address(b_, b_.CreateZExt(load_offset(b_.getInt32(lane)), b_.getInt64Ty()), 0));
        }
    }

    LaneBuilder& b_;
    const Access& access_;
    llvm::ArrayRef<Lanes> operands_;
    Values values_;
};

} // namespace

bool requires_scatter(const Access& access) {
    const bool covers_element =
        access.plane_stride != nullptr ||
        (access.first == 0 && access.count == access.pitch && access.count <= max_shuffle_stride);
    return !access.offset.uniformity.is_uniform() &&
           (access.local || !access.offset.consecutive || !covers_element);
}

void emit_store(LaneBuilder& builder, const Access& access, llvm::ArrayRef<Lanes> values) {
    StoreEmitter(builder, access, values).emit();
}

} // namespace weft::codegen::cpu
