#include "codegen/cpu/memory.hpp"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>

#include <bit>

namespace weft::codegen::cpu {
namespace {

using llvm::Value;
using Values = LaneBuilder::Values;

/// Returns the distance in scalars between adjacent lanes of a consecutive or linear offset, or `nullopt` if
/// the access cannot use vector loads and shuffles.
std::optional<int> get_shuffle_stride(const Access& access) {
    const std::int64_t step = access.offset.consecutive ? 1 : access.offset.uniformity.stride.value_or(0);
    const std::int64_t stride = access.plane_stride != nullptr ? step : step * access.pitch;
    const bool fits_element = access.plane_stride != nullptr || access.first + access.count <= access.pitch;
    return !access.local && fits_element && stride > 0 && stride <= max_shuffle_stride ? std::optional(stride)
                                                                                       : std::nullopt;
}

/// Selects and emits a load strategy for one access. Values have their in-memory type.
class LoadEmitter {
public:
    LoadEmitter(LaneBuilder& builder, const Access& access)
        : b_(builder), access_(access), scalar_(get_memory_type(builder, access.scalar)) {}

    Values emit() {
        const Lanes& offset = access_.offset;
        if (offset.uniformity.is_uniform()) {
            return map_components([&](int c) {
                return emit_raw_load(access_.local ? b_.to_vector_type(scalar_) : scalar_, offset.value, c);
            });
        }
        if (requires_gather(access_)) {
            return can_permute() ? b_.emit_conditional(emit_window_test(),
                                                       [&] { return emit_permutes(*offset.window); },
                                                       [&] { return emit_gather(); })
                                 : emit_gather();
        }
        const auto emit_linear_loads = [&] {
            if (!offset.consecutive) {
                return emit_vector_loads(offset.value);
            }
            return b_.emit_conditional(offset.consecutive->condition, [&] {
                return emit_vector_loads(offset.consecutive->first);
            }, [&] { return emit_boundary_loads(offset.consecutive->first); });
        };
        return access_.offset_count == nullptr
                   ? emit_linear_loads()
                   : b_.emit_conditional(emit_vectors_in_bounds(), emit_linear_loads,
                                         [&] { return emit_scalar_loads(); });
    }

private:
    /// Above this number of elements, a gather is faster than permuting the wide_vector table.
    static constexpr int max_table_size = 256;

    Values map_components(llvm::function_ref<Value*(int)> emit_component) const {
        Values values;
        for (int c = 0; c < access_.count; ++c) {
            values.push_back(emit_component(c));
        }
        return values;
    }

    Value* emit_raw_load(llvm::Type* type, Value* offset, int component, Value* lane = nullptr) {
        return b_.CreateAlignedLoad(type, access_.emit_address(b_, offset, component, lane),
                                    access_.alignment());
    }

    Value* extract_strided(Value* wide_vector, int first, int stride) {
        return b_.CreateShuffleVector(wide_vector, llvm::createStrideMask(first, stride, b_.width()));
    }

    /// Emits a test that the `count` offsets from `first` are in bounds, for an array without a guard region.
    Value* emit_range_in_bounds(Value* first, Value* count) {
        const auto extend_to_i64 = [&](Value* value) { return b_.CreateZExt(value, b_.getInt64Ty()); };
        return b_.CreateICmpULE(b_.CreateAdd(extend_to_i64(first), extend_to_i64(count)),
                                extend_to_i64(access_.offset_count));
    }

    Value* emit_vectors_in_bounds() {
        const std::optional<ConsecutiveIndices>& consecutive = access_.offset.consecutive;
        const int step = *get_shuffle_stride(access_) / access_.pitch;
        if (step == 1 && b_.is_full_mask(access_.mask) &&
            (!consecutive || consecutive->condition == b_.getTrue())) {
            return b_.getTrue();
        }
        return emit_range_in_bounds(consecutive ? consecutive->first : access_.offset.value,
                                    b_.getInt32(step * b_.width()));
    }

    Value* emit_window_test() {
        const Window& window = *access_.offset.window;
        Value* is_short = b_.CreateICmpULE(window.count, b_.getInt32(max_table_size));
        return access_.offset_count == nullptr
                   ? is_short
                   : b_.CreateAnd(is_short, emit_range_in_bounds(
                                                window.start, b_.CreateAdd(window.count, b_.getInt32(31))));
    }

    /// Emits scalar loads for the active lanes only.
    Values emit_scalar_loads() {
        return reload_lanes(map_components([&](int /*c*/) {
            return llvm::Constant::getNullValue(b_.to_vector_type(scalar_));
        }),
                            access_.mask);
    }

    /// Emits unmasked vector loads, which are faster than masked ones. Inactive lanes also read memory.
    Values emit_vector_loads(Value* first) {
        const int stride = *get_shuffle_stride(access_);
        llvm::Type* wide_type = llvm::FixedVectorType::get(scalar_, b_.width() * stride);
        if (access_.plane_stride != nullptr) {
            return map_components(
                [&](int c) { return extract_strided(emit_raw_load(wide_type, first, c), 0, stride); });
        }
        Value* elements = emit_raw_load(wide_type, first, -access_.first);
        return map_components([&](int c) { return extract_strided(elements, access_.first + c, stride); });
    }

    /// In a boundary packet, most lanes are still consecutive. Emits vector loads for those, and scalar loads
    /// for the others.
    Values emit_boundary_loads(Value* first) {
        Value* offsets = b_.to_vector(access_.offset);
        Value* is_consecutive = b_.from_i1(b_.CreateICmpEQ(offsets, b_.to_vector({Scalar::I32, {1}, first})));
        Value* safe_offset =
            b_.CreateSelect(b_.emit_any(b_.and_masks(access_.mask, is_consecutive)), first, b_.getInt32(0));
        return reload_lanes(emit_vector_loads(safe_offset),
                            b_.and_masks(access_.mask, b_.CreateNot(is_consecutive)));
    }

    /// Returns `vectors` with the lanes in the mask `lanes` replaced by scalar loads.
    Values reload_lanes(const Values& vectors, Value* lanes) {
        llvm::SmallVector<llvm::AllocaInst*, 4> results;
        for (Value* component : vectors) {
            b_.CreateStore(component, results.emplace_back(b_.create_alloca(component->getType())));
        }
        const auto load_offset = b_.spill_vector(b_.to_vector(access_.offset));
        b_.for_each_lane(lanes, [&](Value* lane) {
            Value* is_selected = b_.CreateICmpEQ(b_.get_step_vector(), b_.splat(lane));
            Value* offset = load_offset(lane);
            for (int c = 0; c < access_.count; ++c) {
                b_.CreateStore(b_.CreateSelect(is_selected, b_.splat(emit_raw_load(scalar_, offset, c)),
                                               b_.load_alloca(results[c])),
                               results[c]);
            }
        });
        return map_components([&](int c) { return b_.load_alloca(results[c]); });
    }

    bool can_permute() const {
        return b_.has_wide_permute() && access_.offset.window && get_scalar_size(access_.scalar) == 4 &&
               !access_.local &&
               (access_.plane_stride != nullptr || (access_.pitch == 1 && access_.count == 1));
    }

    /// Looks up the window with register permutes, in blocks of 32 elements. Each lane contains its index
    /// until the block with that index replaces it with the element, so each block takes one masked
    /// instruction.
    Values emit_permutes(const Window& window) {
        llvm::Type* words = b_.to_vector_type(b_.getInt32Ty());
        llvm::Type* table = llvm::FixedVectorType::get(b_.getInt32Ty(), 16);
        Value* start = b_.CreateSExt(window.start, b_.getInt64Ty());
        Value* block_index = b_.CreateLShr(window.index, 5);
        llvm::SmallVector<llvm::AllocaInst*, 4> results;
        for (int c = 0; c < access_.count; ++c) {
            b_.CreateStore(window.index, results.emplace_back(b_.create_alloca(words)));
        }
        llvm::BasicBlock* done = b_.create_block("permuted");
        for (int block = 0; 32 * block < max_table_size; ++block) {
            Value* is_selected = b_.CreateICmpEQ(block_index, b_.splat(b_.getInt32(block)));
            for (int c = 0; c < access_.count; ++c) {
                Value* low = emit_raw_load(table, b_.CreateAdd(start, b_.getInt64(32 * block)), c);
                Value* high = emit_raw_load(table, b_.CreateAdd(start, b_.getInt64((32 * block) + 16)), c);
                Value* current = b_.load_alloca(results[c]);
                Values permuted;
                for (unsigned lane = 0; lane < b_.width(); lane += 16) {
                    Value* index = b_.CreateShuffleVector(current, llvm::createSequentialMask(lane, 16, 0));
                    permuted.push_back(b_.CreateIntrinsic(llvm::Intrinsic::x86_avx512_vpermi2var_d_512, {},
                                                          {low, index, high}));
                }
                b_.CreateStore(b_.CreateSelect(is_selected,
                                               permuted.size() > 1 ? llvm::concatenateVectors(b_, permuted)
                                                                   : permuted[0],
                                               current),
                               results[c]);
            }
            llvm::BasicBlock* next_block = b_.create_block("permute.next");
            b_.CreateCondBr(b_.CreateICmpUGT(window.count, b_.getInt32(32 * (block + 1))), next_block, done);
            b_.SetInsertPoint(next_block);
        }
        b_.CreateBr(done);
        b_.SetInsertPoint(done);
        return map_components(
            [&](int c) { return b_.CreateBitCast(b_.load_alloca(results[c]), b_.to_vector_type(scalar_)); });
    }

    /// Emits one load for each lane. This is faster than the gather instructions, mainly because each load
    /// reads up to 16 bytes of components.
    Values emit_gather() {
        // Inactive lanes read offset 0, which is valid because at least one lane is in bounds.
        Value* raw_offsets = b_.to_vector(access_.offset);
        Value* safe_offsets =
            b_.blend_lanes(access_.mask, raw_offsets, llvm::Constant::getNullValue(raw_offsets->getType()));
        if (access_.offset_count == nullptr || access_.count % 4 != 3) {
            return emit_gather(safe_offsets);
        }
        // Three scalars are loaded as four, which would read past the end of the last element.
        const int overread_count = (access_.first + access_.count) / access_.pitch;
        Value* in_bounds = b_.CreateICmpSLT(
            safe_offsets, b_.splat(b_.CreateSub(access_.offset_count, b_.getInt32(overread_count))));
        return b_.emit_conditional(b_.emit_all(b_.from_i1(in_bounds)), [&] {
            return emit_gather(safe_offsets);
        }, [&] { return emit_scalar_loads(); });
    }

    Values emit_gather(Value* safe_offsets) {
        const auto load_offset = b_.spill_vector(safe_offsets);
        Values offsets;
        for (unsigned lane = 0; lane < b_.width(); ++lane) {
            offsets.push_back(b_.CreateZExt(load_offset(b_.getInt32(lane)), b_.getInt64Ty()));
        }
        Values values;
        const int max_scalars_per_load =
            access_.is_contiguous() ? std::min(16 / get_scalar_size(access_.scalar), 4) : 1;
        for (int first = 0; first < access_.count; first += max_scalars_per_load) {
            const int count = std::min(max_scalars_per_load, access_.count - first);
            const int padded_count = static_cast<int>(std::bit_ceil(static_cast<unsigned>(count)));
            const Values components = padded_count * get_scalar_size(access_.scalar) == 16
                                          ? gather_blocks(offsets, first, padded_count)
                                          : gather_words(offsets, first, padded_count);
            values.append(components.begin(), components.begin() + count);
        }
        return values;
    }

    /// Loads 16 bytes for each lane, and transposes them within the 16-byte blocks of `count` vectors.
    Values gather_blocks(const Values& offsets, int component, int count) {
        const int width = static_cast<int>(b_.width());
        Values vectors;
        for (int row = 0; row < count; ++row) {
            Values blocks;
            for (int lane = row; lane < width; lane += count) {
                blocks.push_back(
                    emit_raw_load(llvm::FixedVectorType::get(scalar_, count), offsets[lane], component));
            }
            vectors.push_back(blocks.size() > 1 ? llvm::concatenateVectors(b_, blocks) : blocks[0]);
        }
        for (int stage_size = 1; stage_size < count; stage_size *= 2) {
            Values interleaved;
            for (int k = 0; k < count; ++k) {
                llvm::SmallVector<int> shuffle_mask;
                for (int lane = 0; lane < width; ++lane) {
                    const int index_in_block = lane % count;
                    shuffle_mask.push_back((lane % 2 * width) + (lane - index_in_block) +
                                           (k % 2 * count / 2) + (index_in_block / 2));
                }
                interleaved.push_back(
                    b_.CreateShuffleVector(vectors[k / 2], vectors[(k + count) / 2], shuffle_mask));
            }
            vectors = interleaved;
        }
        return vectors;
    }

    /// Loads `count` scalars of each lane as one word of up to 8 bytes.
    Values gather_words(const Values& offsets, int component, int count) {
        const int bytes = count * get_scalar_size(access_.scalar);
        llvm::Type* word = count == 1 ? scalar_ : bytes == 8 ? b_.getDoubleTy() : b_.getIntNTy(8 * bytes);
        Value* words = llvm::PoisonValue::get(b_.to_vector_type(word));
        for (unsigned lane = 0; lane < b_.width(); ++lane) {
            words = b_.CreateInsertElement(
                words, emit_raw_load(word, offsets[lane], component, b_.getInt32(lane)), lane);
        }
        Value* wide_vector = b_.CreateBitCast(words, llvm::FixedVectorType::get(scalar_, count * b_.width()));
        Values components;
        for (int c = 0; c < count; ++c) {
            components.push_back(extract_strided(wide_vector, c, count));
        }
        return components;
    }

    LaneBuilder& b_;
    const Access& access_;
    llvm::Type* scalar_;
};

} // namespace

bool requires_gather(const Access& access) {
    return !access.offset.uniformity.is_uniform() && !get_shuffle_stride(access);
}

Values emit_load(LaneBuilder& builder, const Access& access) {
    Values values = LoadEmitter(builder, access).emit();
    if (access.scalar == Scalar::Bool) {
        for (Value*& value : values) {
            value = builder.from_i1(builder.CreateIsNotNull(value));
        }
    }
    return values;
}

} // namespace weft::codegen::cpu
