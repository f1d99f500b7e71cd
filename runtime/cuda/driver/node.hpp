#pragma once

#include "runtime/cuda/driver/argument_table.hpp"
#include "runtime/cuda/driver/fault_log.hpp"
#include "runtime/cuda/driver/modules.hpp"

namespace weft::runtime::cuda {

/// The state shared by all graphs on one GPU.
struct Gpu {
    Gpu(CUdevice device, const codegen::cuda::Nvrtc& nvrtc, Limits limits, const DeviceOptions& options);

    std::shared_ptr<PrimaryContext> context;
    Planner planner;
    ModuleCache modules;
    FaultLog faults;
};

/// A kernel or a copy, which can be launched on a stream or added to any number of graphs. Member functions
/// other than the constructors require the context to be current.
class Node {
public:
    explicit Node(KernelPlan plan) : plan_(std::move(plan)) {}
    explicit Node(const Copy& copy);

    /// Returns null for a copy.
    const KernelPlan* get_plan() const { return plan_.source ? &plan_ : nullptr; }
    /// The driver rejects an empty launch or copy.
    bool is_empty() const { return plan_.block_count == 0 && copy_.WidthInBytes == 0; }

    /// Attaches the loaded `kernel`, registers the launches with the fault log, and allocates device memory.
    void bind(Gpu& gpu, LoadedKernel kernel);

    /// Rereads the parameters, and enqueues on `stream` the writes that must precede a launch. Returns
    /// whether the kernel's by-value argument changed, in which case its graph nodes require `update`.
    bool refresh(CUstream stream);

    void launch(CUstream stream);
    CUgraphNode add_to_graph(CUgraph graph, const std::vector<CUgraphNode>& dependencies, CUcontext context);
    void update(CUgraphExec graph, CUgraphNode node);

private:
    void allocate_scratch(Gpu& gpu);
    CUDA_KERNEL_NODE_PARAMS make_kernel_parameters();

    KernelPlan plan_;
    CUDA_MEMCPY3D copy_{};
    LoadedKernel kernel_;
    std::optional<ArgumentTable> table_; ///< Set if the words are passed indirectly.
    std::shared_ptr<std::byte> scratch_;
    bool is_initialized_ = false; ///< The table and the row queue have been written.
    std::vector<const Binding*> parameterized_bindings_;
    std::vector<std::shared_ptr<const FaultLog::Origin>> origins_;
    void* parameter_ = nullptr;
};

} // namespace weft::runtime::cuda
