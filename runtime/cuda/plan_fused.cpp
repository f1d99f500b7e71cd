// Plans fusion groups as fused kernels: one block per row, or one block or cluster for small grid launches.

#include "codegen/cuda/body.hpp"
#include "runtime/cuda/plan.hpp"
#include "runtime/cuda/private_arrays.hpp"

#include <weft/dsl/integers.hpp>

#include <algorithm>
#include <bit>
#include <ranges>
#include <set>

namespace weft::runtime::cuda {

using codegen::cuda::Access;
using codegen::cuda::Call;
using codegen::cuda::FusedKernel;
using codegen::cuda::Operand;
using codegen::cuda::Stage;
using Field = codegen::Slot::Field;

namespace {

/// The target occupancy of a fused kernel in threads per multiprocessor, which allows 64 registers per
/// thread.
constexpr int resident_thread_target = 1024;
/// A kernel with more instructions than this is likely to spill with 64 registers.
constexpr int max_spill_free_instructions = 1000;

/// Returns the maximum row capacity among the `each_element` launches of `group`.
std::int64_t get_max_capacity(const FusionGroup& group) {
    std::int64_t capacity = 0;
    for (const Launch* launch : collect_launches(group.stages)) {
        capacity = std::max(capacity, launch->kind == Domain::Kind::EachElement ? launch->dimensions[1] : 0);
    }
    return capacity;
}

int round_up_to_power_of_two(std::int64_t value, int low, int high) {
    return static_cast<int>(
        std::bit_ceil(static_cast<std::uint64_t>(std::clamp<std::int64_t>(value, low, high))));
}

} // namespace

int Planner::get_max_cluster_size() const {
    return options_.cluster_size > 0 && limits_.portable_cluster_size > 1 ? options_.cluster_size
                                                                          : limits_.portable_cluster_size;
}

/// A stage saves a dispatch but runs on only a few multiprocessors, so it is profitable only for a small
/// launch.
bool Planner::is_persistent_candidate(const Launch& launch) const {
    constexpr double max_operations_per_block = 2e5;
    const ir::Usage& usage = launch.kernel->usage;
    return (!usage.has_loops || launch.thread_count() == 1) &&
           usage.instruction_count <= max_spill_free_instructions &&
           static_cast<double>(launch.thread_count()) * usage.operation_cost <=
               max_operations_per_block * get_max_cluster_size();
}

FusionPolicy Planner::get_fusion_policy() const {
    FusionPolicy policy{.chain_merging = options_.merge_chains != 0 ? ChainMerging::All : ChainMerging::None};
    // With one block per row, only one thread is active if there is no `each_element` stage, and most
    // multiprocessors are idle if rows are very long.
    policy.is_fusion_profitable = [](const FusionGroup& group) {
        constexpr std::int64_t max_capacity_for_one_block = 16384;
        const std::int64_t capacity = get_max_capacity(group);
        return capacity > 0 && capacity <= max_capacity_for_one_block;
    };
    if (options_.persistent != 0) {
        policy.is_persistent_candidate = [this](const Launch& launch) {
            return is_persistent_candidate(launch);
        };
    }
    return policy;
}

class Planner::FusedPlanner {
public:
    FusedPlanner(Planner& planner, const FusionGroup& group)
        : planner_(planner), options_(planner.options_), limits_(planner.limits_), group_(group) {}

    KernelPlan build_plan(bool is_frozen) && {
        FusedKernel& kernel = plan_.fused;
        group_.is_persistent ? configure_grid(kernel) : configure_rows(kernel);
        plan_.block_size = kernel.block_size;
        kernel.stages = make_stages(*plan_.stages);
        insert_barriers(kernel.stages);
        if (options_.merge_stages != 0) {
            merge_stages(kernel.stages);
        }

        plan_.words.resize(codegen::cuda::fused_header_word_count);
        plan_.words[codegen::cuda::row_count_word] = group_.row_count;
        const bool has_parameters =
            std::ranges::any_of(collect_launches(group_.stages), &Launch::has_parameters);
        // Before sm_70, NVRTC cannot compile dynamic indexing of the kernel parameter in reasonable time.
        const std::size_t max_direct_words = (is_frozen && has_parameters) || limits_.architecture < 70
                                                 ? 0
                                                 : limits_.parameter_bytes / sizeof(std::uint64_t);
        plan_.source = std::make_shared<codegen::cuda::Source>(
            write_fused_kernel(kernel, plan_.words, max_direct_words));
        auto binding = plan_.bindings.begin();
        bind_positions(kernel.stages, binding);
        return std::move(plan_);
    }

private:
    /// Returns the best block size for the stages with the most work. Variable-length rows are rarely full,
    /// so a smaller block has fewer idle threads. It is larger if there are too few rows to occupy the GPU.
    int choose_row_threads() const {
        constexpr int max_row_threads = 256;
        const int elements_per_thread = group_.row_count <= 8 * limits_.multiprocessor_count ? 4 : 8;
        std::map<int, double> work_by_size{{warp_size, 0}};
        for (const Launch* launch : collect_launches(group_.stages)) {
            if (launch->kind == Domain::Kind::EachElement) {
                const std::int64_t capacity = launch->dimensions[1];
                const int size = round_up_to_power_of_two(
                    is_full(launch->counts) ? capacity : capacity / elements_per_thread, warp_size,
                    max_row_threads);
                work_by_size[size] += launch->kernel->usage.operation_cost * static_cast<double>(capacity);
            }
        }
        return std::ranges::max_element(work_by_size, {}, [](const auto& entry) {
            return entry.second;
        })->first;
    }

    void configure_rows(FusedKernel& kernel) {
        for (const Launch* launch : collect_launches(group_.stages)) {
            resized_counts_.insert_range(collect_resized_counts(*launch));
        }
        kernel.block_size = options_.row_threads > 0 ? options_.row_threads : choose_row_threads();
        const int resident_blocks = std::min(resident_thread_target / kernel.block_size, 16);
        const bool is_spill_unlikely =
            std::ranges::all_of(collect_launches(group_.stages), [](const Launch* launch) {
            return launch->kernel->usage.instruction_count <= max_spill_free_instructions;
        });
        kernel.min_resident_blocks = is_spill_unlikely ? resident_blocks : 1;

        const std::int64_t shared_bytes_per_block =
            (limits_.get_multiprocessor_shared_bytes() / resident_blocks) -
            limits_.get_reserved_shared_bytes();
        PrivateLayout layout =
            allocate_private_arrays(group_, std::min(options_.row_shared_bytes > 0 ? options_.row_shared_bytes
                                                                                   : shared_bytes_per_block,
                                                     limits_.shared_bytes));
        kernel.shared_bytes = layout.shared_bytes;
        kernel.scratch_bytes = layout.scratch_bytes;
        private_addresses_ = std::move(layout.addresses);
        for (const auto& [array, address] : private_addresses_) {
            placement_.private_addresses[array] = address.value;
        }
        plan_.stages = std::make_shared<Operations>(std::move(layout.stages));
        plan_.block_count = group_.row_count;
    }

    void configure_grid(FusedKernel& kernel) {
        const std::int64_t thread_count = std::ranges::max(
            collect_launches(group_.stages) |
            std::views::transform([](const Launch* launch) { return launch->thread_count(); }));
        const int max_cluster_size = planner_.get_max_cluster_size();
        // A block barrier is much faster than a cluster barrier, and does not invalidate the L1 cache.
        kernel.cluster_size =
            thread_count <= max_block_size && options_.cluster_size == 0 ? 1 : max_cluster_size;
        kernel.scope = kernel.cluster_size > 1 ? FusedKernel::Scope::Cluster : FusedKernel::Scope::Block;
        kernel.block_size = round_up_to_power_of_two(ceil_div(thread_count, kernel.cluster_size),
                                                     4 * warp_size, max_block_size);
        plan_.stages = std::make_shared<Operations>(group_.stages);
        plan_.block_count = kernel.cluster_size;
    }

    Operand get_address(const StoragePtr& array) const {
        const auto found = private_addresses_.find(array.get());
        return found != private_addresses_.end() ? found->second
                                                 : Operand{Operand::Kind::Global, placement_.address(*array)};
    }

    Access make_access(const StoragePtr& array, bool writes,
                       Access::Threads threads = Access::Threads::Any) const {
        const std::int64_t row_count = array->scope == Storage::Scope::Private ? 1 : array->shape.front();
        return {get_address(array), static_cast<std::uint64_t>(row_count * array->row_bytes()), writes,
                threads};
    }

    /// Whether every count equals the capacity: `counts` is `full_counts`, or is private and never resized.
    bool is_full(const StoragePtr& counts) const {
        return counts->is_full_counts || (counts->row_registry && counts->scope == Storage::Scope::Private &&
                                          !resized_counts_.contains(counts));
    }

    std::vector<Access> collect_accesses(const Launch& launch, const codegen::LoweredKernel& kernel) const {
        using Threads = Access::Threads;
        const bool has_one_lane = kernel.variant.lanes_per_thread == 1;
        const bool has_one_thread = launch.kind == Domain::Kind::EachRow ||
                                    (launch.kind == Domain::Kind::Grid && launch.thread_count() == 1);
        std::vector<Access> accesses;
        if (launch.kind == Domain::Kind::EachElement && !is_full(launch.counts)) {
            accesses.push_back(make_access(launch.counts, false));
        }
        for (const auto [slot, symbol] : std::views::zip(kernel.slots, kernel.function.symbols)) {
            if (slot.field != Field::Data) {
                continue;
            }
            const StoragePtr& array = get_slot_array(slot, launch);
            const bool writes =
                slot.is_row_counts ? launch.kernel->usage.arrays[slot.argument].is_resized : symbol.writable;
            const bool is_thread_indexed =
                launch.kind == Domain::Kind::Grid
                    ? has_disjoint_accesses(launch, slot.argument)
                    : launch.arguments[slot.argument].counts &&
                          launch.kernel->usage.arrays[slot.argument].is_indexed_by_element;
            Access& access = accesses.emplace_back(make_access(array, writes));
            if (has_one_lane && has_one_thread) {
                access.threads = Threads::First;
            } else if (has_one_lane && is_thread_indexed && !slot.is_row_counts) {
                access.threads = Threads::Owner;
                access.layout = {array->type().size()};
                access.layout.append_range(array->shape | std::views::drop(1));
                access.layout.append_range(launch.dimensions |
                                           std::views::drop(launch.kind == Domain::Kind::Grid ? 1 : 2));
            }
        }
        return accesses;
    }

    Operand make_operand(const Launch& launch, const codegen::Slot& slot, std::uint64_t word) const {
        using Kind = Operand::Kind;
        switch (slot.field) {
            case Field::Data: return {get_address(get_slot_array(slot, launch)).kind, word};
            case Field::Private: return {Kind::Literal, word};
            case Field::Extent:
                return {launch.arguments[slot.argument].counts ? Kind::Literal : Kind::Word, word};
            case Field::Component:
                if (const auto& cell = launch.arguments[slot.argument].parameter) {
                    return {Kind::Parameter, reinterpret_cast<std::uintptr_t>(cell.get())};
                }
                [[fallthrough]];
            default: return {Kind::Word, word};
        }
    }

    Stage make_stage(const Launch& launch) {
        // A whole warp is available to each row, and to a single-thread launch.
        const std::shared_ptr<const GeneratedKernel> generated = planner_.generate_kernel(
            launch, warp_size * std::int64_t{group_.is_persistent ? launch.thread_count() == 1 ? 1 : 0
                                                                  : group_.row_count});
        const codegen::LoweredKernel& kernel = generated->lowered;
        plan_.bindings.push_back({&launch, {generated, &kernel}});

        // A fault's message depends on the launch's shape, apart from its first dimension.
        const std::size_t shape_index = std::ranges::find(shapes_, launch.dimensions) - shapes_.begin();
        if (shape_index == shapes_.size()) {
            shapes_.push_back(launch.dimensions);
        }
        Call call{.kernel = &kernel, .origin = {Operand::Kind::Word, shape_index}};
        std::vector<std::uint64_t> words;
        pack_arguments(kernel, launch, placement_, words);
        for (const auto [slot, word] : std::views::zip(kernel.slots, words)) {
            call.slots.push_back(make_operand(launch, slot, word));
        }
        Stage stage{.accesses = collect_accesses(launch, kernel),
                    .calls = {std::move(call)},
                    .follows_barrier = options_.elide_barriers == 0};
        if (launch.kind == Domain::Kind::Grid) {
            stage.operand = {Operand::Kind::Word, static_cast<std::uint64_t>(launch.thread_count())};
        } else if (launch.kind == Domain::Kind::EachElement) {
            stage.operand = is_full(launch.counts) ? Operand{Operand::Kind::Literal,
                                                             static_cast<std::uint64_t>(launch.dimensions[1])}
                                                   : get_address(launch.counts);
        }
        return stage;
    }

    /// Consecutive launches with the same mask share a guard, until one of them writes the mask.
    std::vector<Stage> make_stages(const Operations& operations) {
        std::vector<Stage> stages;
        StoragePtr open_mask;
        for (const Operation& operation : operations) {
            if (const auto* repeat = std::get_if<Repeat>(&operation)) {
                stages.push_back(
                    {.kind = Stage::Kind::Loop,
                     .operand = {Operand::Kind::Word, static_cast<std::uint64_t>(repeat->iteration_count)},
                     .body = make_stages(repeat->body)});
                open_mask = nullptr;
                continue;
            }
            const auto& launch = std::get<Launch>(operation);
            if (launch.mask && launch.mask != open_mask) {
                stages.push_back({.kind = Stage::Kind::Guard,
                                  .operand = get_address(launch.mask),
                                  .accesses = {make_access(launch.mask, false)}});
            }
            (launch.mask ? stages.back().body : stages).push_back(make_stage(launch));
            open_mask = writes_array(launch, launch.mask) ? nullptr : launch.mask;
        }
        return stages;
    }

    void bind_positions(const std::vector<Stage>& stages, std::vector<Binding>::iterator& binding) {
        for (const Stage& stage : stages) {
            for (const Call& call : stage.calls) {
                binding->launch_position = call.origin_position;
                binding->slot_positions = call.slot_positions;
                for_each_parameter_word(*call.kernel, *binding++->launch,
                                        [&](std::size_t slot, std::uint64_t word) {
                    plan_.words[call.slot_positions[slot]] = word;
                });
            }
            bind_positions(stage.body, binding);
        }
    }

    Planner& planner_;
    const ScheduleOptions& options_;
    const Limits& limits_;
    const FusionGroup& group_;
    Placement placement_{.resolve_address = planner_.resolve_address_, .row_count = 1};
    std::map<const Storage*, Operand> private_addresses_;
    std::set<StoragePtr> resized_counts_;
    std::vector<Shape> shapes_;
    KernelPlan plan_;
};

KernelPlan Planner::plan_kernel(const FusionGroup& group, bool is_frozen) {
    const auto* single_launch = group.stages.size() == 1 && group.private_arrays.empty()
                                    ? std::get_if<Launch>(group.stages.data())
                                    : nullptr;
    return single_launch != nullptr ? plan_kernel(*single_launch, is_frozen)
                                    : FusedPlanner(*this, group).build_plan(is_frozen);
}

} // namespace weft::runtime::cuda
