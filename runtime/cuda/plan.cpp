// Plans unfused kernels. Fused kernels are in plan_fused.cpp.

#include "runtime/cuda/plan.hpp"

#include "codegen/cuda/body.hpp"
#include "codegen/lower.hpp"

#include <weft/dsl/integers.hpp>

#include <algorithm>
#include <format>
#include <ranges>

namespace weft::runtime::cuda {

using codegen::cuda::ArgumentPassing;

namespace {

codegen::Variant choose_variant(const Launch& launch) {
    codegen::Variant variant = make_variant(launch, true);
    variant.gpu = true;
    variant.is_delinearized = get_tid_divisor(launch) > 0;
    for (const auto [index, specialization] : std::views::enumerate(variant.arrays)) {
        const Argument& argument = launch.arguments[index];
        if (!argument.array) {
            continue;
        }
        constexpr int max_access_bytes = 16;
        const int element_bytes = launch.kernel->symbols[index].type.size();
        specialization.aligned =
            !argument.array->wrapped && !specialization.strided && element_bytes % max_access_bytes == 0;
        specialization.has_single_writer = launch.kind == Domain::Kind::Grid &&
                                           launch.kernel->usage.arrays[index].has_atomics &&
                                           !variant.arrays_overlap && has_disjoint_accesses(launch, index);
    }
    return variant;
}

ArgumentPassing choose_passing(const KernelPlan& plan, const Limits& limits) {
    return std::cmp_greater(plan.words.size() * sizeof(std::uint64_t), limits.parameter_bytes)
               ? ArgumentPassing::Indirect
               : ArgumentPassing::Direct;
}

} // namespace

std::shared_ptr<const Planner::GeneratedKernel> Planner::generate_kernel(const Launch& launch,
                                                                         std::int64_t max_lanes) {
    codegen::Variant variant = choose_variant(launch);
    const auto generate_variant = [&] {
        return kernels_.get(launch.kernel, variant, [&] {
            codegen::LoweredKernel lowered = codegen::lower_kernel(*launch.kernel, variant);
            codegen::cuda::Source source = codegen::cuda::generate_launch_source(lowered);
            return std::make_shared<GeneratedKernel>(GeneratedKernel{std::move(lowered), std::move(source)});
        });
    };
    // There are few candidates, so that a new launch size rarely requires recompilation.
    for (const int lanes : {2, 8, warp_size}) {
        variant.lanes_per_thread =
            launch.thread_count() * lanes <= max_lanes ? lanes : variant.lanes_per_thread;
    }
    if (options_.lanes_per_thread > 0 && launch.thread_count() * options_.lanes_per_thread <= max_elements) {
        variant.lanes_per_thread = options_.lanes_per_thread;
    }
    const ir::Usage& usage = launch.kernel->usage;
    if (variant.lanes_per_thread > 1 && usage.has_loops && usage.atomic_count == 0 && !usage.has_print &&
        launch.kind != Domain::Kind::EachElement) {
        if (auto generated = generate_variant(); generated->lowered.loop_counts.distributed > 0) {
            return generated;
        }
    }
    variant.lanes_per_thread = 1;
    return generate_variant();
}

/// Reduces the block size for a small `thread_count`, to distribute it over all multiprocessors.
int Planner::choose_block_size(std::int64_t thread_count) const {
    if (options_.block_size > 0) {
        return options_.block_size;
    }
    int block_size = 128;
    while (block_size > warp_size &&
           thread_count < std::int64_t{2} * block_size * limits_.multiprocessor_count) {
        block_size /= 2;
    }
    return block_size;
}

KernelPlan Planner::plan_kernel(const Launch& launch, bool is_frozen) {
    namespace words = codegen::cuda;
    // Up to about four warps per scheduler, a multiprocessor is latency-bound, so more lanes add no time.
    constexpr std::int64_t latency_bound_lanes = 512;
    const std::shared_ptr<const GeneratedKernel> generated =
        generate_kernel(launch, latency_bound_lanes * limits_.multiprocessor_count);
    const codegen::LoweredKernel& kernel = generated->lowered;
    KernelPlan plan{.source = {generated, &generated->source},
                    .words = std::vector<std::uint64_t>(words::header_word_count)};
    const std::int64_t lane_count = launch.thread_count() * kernel.variant.lanes_per_thread;
    plan.block_size = choose_block_size(lane_count);
    if (launch.kind == Domain::Kind::EachElement) {
        const std::int64_t capacity = launch.dimensions[1];
        plan.block_size = static_cast<int>(
            std::clamp<std::int64_t>(round_up(capacity, warp_size), warp_size, plan.block_size));
        plan.words[words::thread_count_word] = ceil_div(capacity, plan.block_size);
        plan.block_count = ceil_div(capacity, plan.block_size) * launch.row_count();
    } else {
        plan.words[words::thread_count_word] = launch.thread_count();
        plan.block_count = ceil_div(lane_count, plan.block_size);
    }
    if (plan.block_count > max_elements) {
        throw UserError(
            std::format("kernel \"{}\" requires {} blocks, but the maximum for a GPU launch is {}",
                        launch.kernel->name, plan.block_count, max_elements));
    }
    plan.words[words::counts_word] = launch.counts ? resolve_address_(*launch.counts) : 0;
    plan.words[words::mask_word] = launch.mask ? resolve_address_(*launch.mask) : 0;
    pack_arguments(kernel, launch, {.resolve_address = resolve_address_}, plan.words);
    plan.bindings.push_back(
        {&launch,
         {generated, &kernel},
         words::launch_word,
         {std::from_range, std::views::iota(std::size_t{words::header_word_count}, plan.words.size())}});
    if ((is_frozen && launch.has_parameters()) ||
        choose_passing(plan, limits_) == ArgumentPassing::Indirect) {
        plan.source =
            std::make_shared<words::Source>(words::generate_launch_source(kernel, ArgumentPassing::Indirect));
    }
    return plan;
}

KernelPlan Planner::plan_fill(std::uint64_t address, std::int64_t count, const Constant& value) const {
    constexpr int block_size = 256;
    const Constant unit = codegen::cuda::find_repeating_unit(value);
    const std::int64_t unit_count = count * value.type().size() / unit.type().size();
    KernelPlan plan{.block_count = ceil_div(unit_count, block_size),
                    .block_size = block_size,
                    .words = {0, address, static_cast<std::uint64_t>(unit_count)}};
    for (int k = 0; k < unit.type().component_count; ++k) {
        plan.words.push_back(unit.bits(k));
    }
    plan.source = std::make_shared<codegen::cuda::Source>(
        codegen::cuda::generate_fill_source(unit.type(), choose_passing(plan, limits_)));
    return plan;
}

KernelPlan Planner::plan_loop_condition(std::uint64_t handle, const Repeat& repeat, std::uint64_t counter,
                                        bool is_first) {
    namespace words = codegen::cuda;
    KernelPlan plan{.source = std::make_shared<words::Source>(words::generate_loop_condition_source()),
                    .block_count = 1,
                    .block_size = 1,
                    .words = std::vector<std::uint64_t>(words::loop_word_count)};
    plan.words[words::loop_handle_word] = handle;
    if (repeat.condition) {
        plan.words[words::loop_condition_word] = get_device_address(*repeat.condition);
        plan.words[words::loop_condition_bytes_word] = repeat.condition->type().size();
    }
    plan.words[words::loop_counter_word] = counter;
    plan.words[words::loop_max_iterations_word] = repeat.iteration_count;
    plan.words[words::loop_is_first_word] = is_first ? 1 : 0;
    return plan;
}

} // namespace weft::runtime::cuda
