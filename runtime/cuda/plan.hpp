#pragma once

#include "codegen/cuda/stages.hpp"
#include "runtime/core/kernel_table.hpp"
#include "runtime/cuda/limits.hpp"
#include "runtime/cuda/schedule_options.hpp"
#include "runtime/graph/arguments.hpp"
#include "runtime/graph/schedule.hpp"

/// Plans the CUDA kernels of a schedule. It does not call the driver, so listings work without a GPU.
namespace weft::runtime::cuda {

using LoweredPtr = std::shared_ptr<const codegen::LoweredKernel>;

/// The indices of one launch's arguments in a kernel's words.
struct Binding {
    const Launch* launch = nullptr;
    LoweredPtr kernel;
    std::size_t launch_position = 0;
    std::vector<std::size_t> slot_positions;
};

/// One kernel launch on the GPU.
struct KernelPlan {
    std::shared_ptr<const codegen::cuda::Source> source;
    /// With a scratch area this is the row count, and fewer blocks may be launched.
    std::int64_t block_count = 0;
    int block_size = 0;
    /// The kernel's arguments. `Node::bind` sets the addresses of the fault record and the scratch area.
    std::vector<std::uint64_t> words;
    std::vector<Binding> bindings;

    codegen::cuda::FusedKernel fused;         ///< Has no stages unless the kernel is fused.
    std::shared_ptr<const Operations> stages; ///< The launches of a fused kernel, which `bindings` point to.
};

class Planner {
public:
    /// `resolve_address` returns the address of an array that is not private.
    Planner(Limits limits, ScheduleOptions options, AddressResolver resolve_address)
        : limits_(limits), options_(options), resolve_address_(resolve_address) {}

    const Limits& limits() const { return limits_; }
    const ScheduleOptions& options() const { return options_; }

    /// The policy holds a pointer to this planner.
    FusionPolicy get_fusion_policy() const;

    /// Set `is_frozen` if the kernel's node cannot be updated. The kernel then reads parameters from device
    /// memory.
    KernelPlan plan_kernel(const Launch& launch, bool is_frozen = false);
    KernelPlan plan_kernel(const FusionGroup& group, bool is_frozen = false);

    KernelPlan plan_fill(std::uint64_t address, std::int64_t count, const Constant& value) const;
    /// Plans the kernel that sets a conditional node's `handle`: before the first iteration of `repeat` if
    /// `is_first`, and otherwise after each iteration.
    static KernelPlan plan_loop_condition(std::uint64_t handle, const Repeat& repeat, std::uint64_t counter,
                                          bool is_first);

private:
    struct GeneratedKernel {
        codegen::LoweredKernel lowered;
        codegen::cuda::Source source;
    };

    class FusedPlanner;

    /// Generates the kernel with as many lanes per thread as its loops can use, up to `max_lanes` in total.
    std::shared_ptr<const GeneratedKernel> generate_kernel(const Launch& launch, std::int64_t max_lanes);
    int choose_block_size(std::int64_t thread_count) const;
    int get_max_cluster_size() const;
    bool is_persistent_candidate(const Launch& launch) const;

    Limits limits_;
    ScheduleOptions options_;
    AddressResolver resolve_address_;
    KernelTable<GeneratedKernel> kernels_;
};

} // namespace weft::runtime::cuda
