#include "runtime/cuda/driver/modules.hpp"

#include "runtime/core/disk_cache.hpp"
#include "runtime/cuda/driver/profiler_range.hpp"

#include <format>

namespace weft::runtime::cuda {

using codegen::cuda::Source;

std::vector<LoadedKernel> ModuleCache::load(const std::vector<const KernelPlan*>& plans) {
    constexpr std::size_t max_cached_modules = 256;
    struct Request {
        const Source* source = nullptr;
        LoadedKernel kernel;
    };
    std::unordered_map<std::string_view, Request> requests;
    std::vector<Request*> missing;

    std::unique_lock lock(mutex_);
    for (const KernelPlan* plan : plans) {
        if (const auto [entry, inserted] =
                requests.try_emplace(plan->source->text, Request{plan->source.get()});
            inserted) {
            if (const auto found = kernels_by_source_.find(plan->source->text);
                found != kernels_by_source_.end()) {
                entry->second.kernel = found->second;
            } else {
                missing.push_back(&entry->second);
            }
        }
    }
    if (!missing.empty()) {
        lock.unlock();
        workers_.parallel_for(std::ssize(missing), 1,
                              [&](int /*worker*/, std::int64_t begin, std::int64_t end) {
            for (Request* request : std::span(missing).subspan(begin, end - begin)) {
                request->kernel = compile_and_load(*request->source);
            }
        });
        lock.lock();
        if (kernels_by_source_.size() > max_cached_modules) {
            std::erase_if(kernels_by_source_,
                          [](const auto& entry) { return entry.second.module.use_count() == 1; });
        }
        for (const Request* request : missing) {
            kernels_by_source_.emplace(request->source->text, request->kernel);
        }
    }

    std::vector<LoadedKernel> kernels;
    kernels.reserve(plans.size());
    for (const KernelPlan* plan : plans) {
        kernels.push_back(requests.at(plan->source->text).kernel);
    }
    return kernels;
}

LoadedKernel ModuleCache::compile_and_load(const Source& source) const {
    const ProfilerRange range("weft: compile");
    const int architecture = nvrtc_.choose_architecture(limits_.architecture);
    const auto output =
        architecture == limits_.architecture ? codegen::cuda::Output::Cubin : codegen::cuda::Output::Ptx;
    const std::string image = load_or_compile(
        log_, source.entry,
        std::format("{} sm_{}\n{}", nvrtc_.get_fingerprint(), limits_.architecture, source.text),
        [&] { return nvrtc_.compile(source, architecture, output); });
    const PrimaryContext::Scope scope(*context_);
    CUmodule module = nullptr;
    get_driver().ModuleLoadData(&module, image.c_str());
    LoadedKernel kernel{context_->make_owner(module, true, get_driver().ModuleUnload)};
    get_driver().ModuleGetFunction(&kernel.function, module, source.entry.c_str());
    // A kernel must opt in to more than 48 KiB. This sets only the maximum: each launch specifies its size.
    get_driver().FuncSetAttribute(kernel.function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                  static_cast<int>(limits_.shared_bytes));
    if (source.cluster_size > limits_.portable_cluster_size) {
        get_driver().FuncSetAttribute(kernel.function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
                                      1);
    }
    return kernel;
}

} // namespace weft::runtime::cuda
