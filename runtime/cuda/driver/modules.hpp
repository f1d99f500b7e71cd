#pragma once

#include "codegen/cuda/nvrtc.hpp"
#include "runtime/core/log.hpp"
#include "runtime/core/worker_pool.hpp"
#include "runtime/cuda/driver/context.hpp"
#include "runtime/cuda/plan.hpp"

#include <unordered_map>

namespace weft::runtime::cuda {

/// A kernel loaded on the GPU. The module is unloaded when the last copy is destroyed.
struct LoadedKernel {
    std::shared_ptr<CUmod_st> module;
    CUfunction function = nullptr;
};

/// Compiles sources for one GPU, through the disk cache, and keeps recent ones loaded.
class ModuleCache {
public:
    ModuleCache(std::shared_ptr<PrimaryContext> context, const codegen::cuda::Nvrtc& nvrtc, Limits limits,
                const DeviceOptions& options)
        : context_(std::move(context)), nvrtc_(nvrtc), limits_(limits), workers_(options.threads),
          log_(options.log) {}

    const codegen::cuda::Nvrtc& get_compiler() const { return nvrtc_; }

    /// Returns the kernel for each plan. Kernels that are not yet loaded are compiled in parallel.
    std::vector<LoadedKernel> load(const std::vector<const KernelPlan*>& plans);

private:
    LoadedKernel compile_and_load(const codegen::cuda::Source& source) const;

    std::shared_ptr<PrimaryContext> context_;
    const codegen::cuda::Nvrtc& nvrtc_;
    Limits limits_;
    WorkerPool workers_;
    Log log_;
    std::mutex mutex_;
    std::unordered_map<std::string, LoadedKernel> kernels_by_source_;
};

} // namespace weft::runtime::cuda
