#pragma once

#include "codegen/deterministic/accumulator.hpp"

#include <weft/dsl/usage.hpp>

/// Transforms a kernel with `has_deterministic_atomics` into ordinary kernels whose results do not depend on
/// the order of threads.
namespace weft::codegen::deterministic {

struct SumPlan {
    std::size_t target_index = 0; ///< Index into `AtomicUsage::sum_targets`.
    SumMethod method = SumMethod::Records;
    bool counts_updates = false; ///< True if the launch may exceed `max_binned_update_count`.

    auto operator<=>(const SumPlan&) const = default;
};

/// The launch-dependent choices of a transformation. They do not depend on the device.
struct AtomicPlan {
    ir::LaunchKind kind = ir::LaunchKind::Grid;
    int launch_rank = 1; ///< The number of indices that identify a thread.
    /// If true, one thread executes all threads of a grid launch in row-major order.
    bool is_serial = false;
    /// For each parameter, whether each element is accessed by at most one executing thread.
    std::vector<bool> is_unshared;
    std::vector<SumPlan> sums;

    auto operator<=>(const AtomicPlan&) const = default;
};

/// The kernel that adds the accumulated terms to one `SumTarget`. It has one thread per element, and its
/// parameters are the target's array and `scratch_arrays`.
struct SumKernel {
    std::shared_ptr<const ir::TracedFunction> function;
    std::vector<ScratchArray> scratch_arrays;
};

struct TransformedKernels {
    /// Its parameters are those of the original kernel, the `launch_rank` extents of the original launch, and
    /// the scratch arrays of all `sums`.
    std::shared_ptr<const ir::TracedFunction> main;
    std::vector<SumKernel> sums; ///< One for each of `AtomicPlan::sums`.
};

TransformedKernels transform_kernel(const ir::Function& kernel, const AtomicUsage& usage,
                                    const AtomicPlan& plan);

} // namespace weft::codegen::deterministic
