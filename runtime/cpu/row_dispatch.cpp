// Executes a fusion group of row launches. A worker runs all stages on one block of rows at a time. A stage
// over `each_row` processes the block as one packet, with one row per lane. Consecutive stages over
// `each_element` run on one row at a time, so that the row stays in the L1 cache.

#include "runtime/cpu/dispatch.hpp"
#include "runtime/cpu/kernel_call.hpp"
#include "runtime/cpu/variant.hpp"
#include "runtime/graph/access_index.hpp"

#include <algorithm>

namespace weft::runtime::cpu {
namespace {

bool is_initial_value_readable(const StoragePtr& array, const AccessIndex& index) {
    const std::span accesses = index.get_accesses(array);
    const std::optional<AccessIndex::Range> range =
        accesses.empty() ? std::nullopt : index.find_defined_range(array, accesses.front());
    return !range || (array->counts && index.is_written(array->counts, *range));
}

/// Per-worker storage for the private arrays of a fusion group.
class ScratchMemory {
public:
    ScratchMemory(const FusionGroup& group, int block_size, const DeviceState& device)
        : arrays_(group.private_arrays), dirty_masks_(device.thread_count()), target_(device.target()) {
        const AccessIndex index(group.stages);
        std::vector<std::size_t> offsets;
        for (const StoragePtr& array : arrays_) {
            needs_reset_.push_back(is_initial_value_readable(array, index));
            offsets.push_back(worker_stride_);
            // The padding offsets the arrays in the low address bits, which avoids cache aliasing between
            // equal indices.
            constexpr std::size_t cache_line_bytes = 64;
            worker_stride_ += ((block_size * array->row_bytes() / cache_line_bytes) + 7) * cache_line_bytes;
        }
        placements_.assign(arrays_.empty() ? 1 : device.thread_count(), {.row_count = block_size});
        memory_ = allocate_aligned(worker_stride_ * placements_.size());
        for (std::size_t worker = 0; worker < placements_.size(); ++worker) {
            for (std::size_t k = 0; k < arrays_.size(); ++k) {
                placements_[worker].private_addresses[arrays_[k].get()] =
                    reinterpret_cast<std::uintptr_t>(memory_.get()) + (worker * worker_stride_) + offsets[k];
            }
        }
    }

    std::span<const Placement> placements() const { return placements_; }
    std::size_t worker_stride() const { return worker_stride_; }

    std::byte* address(const Storage& array, int worker) const {
        return memory_.get() + (placements_[worker].private_addresses.at(&array) -
                                reinterpret_cast<std::uintptr_t>(memory_.get()));
    }

    /// Returns a bit mask of the private arrays that need a reset after `launch`. Array k maps to bit k % 64.
    std::uint64_t get_write_mask(const Launch& launch) const {
        std::uint64_t bits = 0;
        for (std::size_t k = 0; k < arrays_.size(); ++k) {
            bits |= needs_reset_[k] && writes_array(launch, arrays_[k]) ? get_array_bit(k) : 0;
        }
        return bits;
    }

    /// The bit mask of the arrays that `worker` has written since its last `reset`.
    std::uint64_t& dirty_mask(int worker) { return dirty_masks_[worker].bits; }

    /// Restores the fill value of dirty arrays only, so a block whose rows are all masked off costs little.
    void reset(int worker) {
        for (std::size_t k = 0; k < arrays_.size(); ++k) {
            if ((dirty_mask(worker) & get_array_bit(k)) != 0) {
                reset(*arrays_[k], worker);
            }
        }
        dirty_mask(worker) = 0;
    }

private:
    struct alignas(64) DirtyMask {
        std::uint64_t bits = ~std::uint64_t{0};
    };

    static std::uint64_t get_array_bit(std::size_t array) { return std::uint64_t{1} << (array % 64); }

    void reset(const Storage& array, int worker) const {
        const Type type = array.type();
        const std::int64_t count = placements_[worker].row_count * array.row_size();
        if (!is_planar(array, target_)) {
            return fill_elements(address(array, worker), count, array.fill);
        }
        for (int c = 0; c < type.component_count; ++c) {
            fill_elements(
                address(array, worker) + (c * count * get_scalar_size(type.scalar)), count,
                Constant(Type{type.scalar}, array.fill.bytes() + type.get_component_layout(c).offset));
        }
    }

    const std::vector<StoragePtr>& arrays_;
    std::vector<bool> needs_reset_; ///< Indexed like `arrays_`.
    std::vector<DirtyMask> dirty_masks_;
    const codegen::cpu::Target& target_;
    std::size_t worker_stride_ = 0;
    std::shared_ptr<std::byte> memory_;
    std::vector<Placement> placements_;
};

struct RowBlock {
    int worker;
    int first;
    int end;
    FirstFault& fault;
    std::uint64_t& dirty_arrays;
};

/// Host-side access to the counts or the mask of a launch, which may be a private array.
template <class T>
class RowValues {
public:
    RowValues() = default;
    RowValues(const StoragePtr& array, const ScratchMemory& scratch) {
        if (array) {
            const bool is_private = array->scope == Storage::Scope::Private;
            base_ = is_private ? scratch.address(*array, 0) : array->address();
            worker_stride_ = is_private ? scratch.worker_stride() : 0;
        }
    }

    bool has_array() const { return base_ != nullptr; }

    T at(const RowBlock& block, int row) const {
        const auto* values = reinterpret_cast<const T*>(base_ + (block.worker * worker_stride_));
        return values[worker_stride_ != 0 ? row - block.first : row];
    }

private:
    const std::byte* base_ = nullptr;
    std::size_t worker_stride_ = 0;
};

/// A launch, or a loop that runs `body` `iteration_count` times.
struct Stage {
    std::optional<KernelCall> call;
    RowValues<int> counts;
    RowValues<std::uint8_t> mask;
    int iteration_count = 0;
    std::vector<Stage> body;
    bool is_per_element = true; ///< True if every launch in the stage is over `each_element`.

    std::uint64_t write_mask = 0;
    /// The number of directly following launches over `each_element` that have the same mask. None of them
    /// can modify the mask, so a masked row skips them all.
    int same_mask_successor_count = 0;

    bool run(const RowBlock& block, const codegen::cpu::Span& span) const {
        block.dirty_arrays |= write_mask;
        return call->run(block.worker, span, block.fault, block.first);
    }

    bool is_row_masked(const RowBlock& block, int row) const {
        return mask.has_array() && mask.at(block, row) == 0;
    }
};

class RowDispatch final : public Dispatch {
public:
    RowDispatch(DeviceState& device, const FusionGroup& fusion_group)
        : device_(device), row_count_(fusion_group.row_count),
          block_size_(choose_block_size(device, fusion_group)), scratch_(fusion_group, block_size_, device),
          stages_(make_stages(fusion_group.stages)) {}

    void collect_calls(std::vector<KernelCall*>& calls) override { collect_stage_calls(stages_, calls); }

    bool run() override {
        FirstFault fault;
        const std::int64_t block_count = (std::int64_t{row_count_} + block_size_ - 1) / block_size_;
        device_.workers().parallel_for(block_count, 1, [&](int worker, std::int64_t begin, std::int64_t end) {
            for (std::int64_t first = begin * block_size_; first < end * block_size_ && fault.precedes(first);
                 first += block_size_) {
                const RowBlock block{
                    worker, static_cast<int>(first),
                    static_cast<int>(std::min<std::int64_t>(first + block_size_, row_count_)), fault,
                    scratch_.dirty_mask(worker)};
                scratch_.reset(worker);
                run_block(stages_, block);
            }
        });
        return fault.report(device_);
    }

private:
    /// Returns the number of rows per block: one per lane, or fewer if that would leave workers idle.
    static int choose_block_size(const DeviceState& device, const FusionGroup& fusion_group) {
        return std::clamp(fusion_group.row_count / device.thread_count(), 1, device.target().lane_count);
    }

    std::vector<Stage> make_stages(const Operations& operations) {
        std::vector<Stage> stages;
        for (const Operation& operation : operations) {
            Stage& stage = stages.emplace_back();
            if (const auto* launch = std::get_if<Launch>(&operation)) {
                stage.call.emplace(device_, *launch, scratch_.placements());
                stage.counts = {launch->counts, scratch_};
                stage.mask = {launch->mask, scratch_};
                stage.write_mask = scratch_.get_write_mask(*launch);
                stage.is_per_element = launch->kind == Domain::Kind::EachElement;
            } else {
                const auto& repeat = std::get<Repeat>(operation);
                stage.iteration_count = repeat.iteration_count;
                stage.body = make_stages(repeat.body);
                stage.is_per_element = std::ranges::all_of(stage.body, &Stage::is_per_element);
            }
        }
        for (std::size_t k = stages.size(); k-- > 1;) {
            const Stage& next_stage = stages[k];
            Stage& stage = stages[k - 1];
            const bool has_same_mask = stage.call && next_stage.call && next_stage.is_per_element &&
                                       stage.call->launch().mask == next_stage.call->launch().mask;
            stage.same_mask_successor_count = has_same_mask ? next_stage.same_mask_successor_count + 1 : 0;
        }
        return stages;
    }

    static void collect_stage_calls(std::vector<Stage>& stages, std::vector<KernelCall*>& calls) {
        for (Stage& stage : stages) {
            if (stage.call) {
                calls.push_back(&*stage.call);
            }
            collect_stage_calls(stage.body, calls);
        }
    }

    static bool run_block(std::span<const Stage> stages, const RowBlock& block) {
        bool succeeded = true;
        for (auto next = stages.begin(); succeeded && next != stages.end();) {
            const auto per_element_end =
                std::find_if_not(next, stages.end(), std::mem_fn(&Stage::is_per_element));
            if (per_element_end == next) {
                succeeded = run_across_rows(*next++, block);
                continue;
            }
            for (int row = block.first; succeeded && row < block.end; ++row) {
                succeeded = run_row({next, per_element_end}, block, row);
            }
            next = per_element_end;
        }
        return succeeded;
    }

    static bool run_across_rows(const Stage& stage, const RowBlock& block) {
        for (int iteration = 0; iteration < stage.iteration_count; ++iteration) {
            if (!run_block(stage.body, block)) {
                return false;
            }
        }
        codegen::cpu::Span span{.coordinates = {block.first, 0, block.first}};
        for (int row = block.first; stage.call && row < block.end; ++row) {
            span.active_mask |= stage.is_row_masked(block, row) ? 0 : 1U << (row - block.first);
        }
        return !stage.call || span.active_mask == 0 || stage.run(block, span);
    }

    static bool run_row(std::span<const Stage> stages, const RowBlock& block, int row) {
        for (auto stage = stages.begin(); stage != stages.end(); ++stage) {
            for (int iteration = 0; iteration < stage->iteration_count; ++iteration) {
                if (!run_row(stage->body, block, row)) {
                    return false;
                }
            }
            if (stage->is_row_masked(block, row)) {
                stage += stage->same_mask_successor_count;
            } else if (stage->call &&
                       !stage->run(block, {{0, row, block.first}, stage->counts.at(block, row)})) {
                return false;
            }
        }
        return true;
    }

    DeviceState& device_;
    int row_count_;
    int block_size_;
    ScratchMemory scratch_;
    std::vector<Stage> stages_;
};

} // namespace

std::unique_ptr<Dispatch> make_row_dispatch(DeviceState& device, const FusionGroup& fusion_group) {
    return std::make_unique<RowDispatch>(device, fusion_group);
}

} // namespace weft::runtime::cpu
