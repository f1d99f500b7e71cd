#include "runtime/cuda/cuda_backend.hpp"

#include "runtime/cuda/driver/executable.hpp"
#include "runtime/cuda/driver/host_capture.hpp"
#include "runtime/cuda/driver/queue.hpp"

#include <weft/runtime/memory.hpp>

#include <algorithm>
#include <array>
#include <format>

namespace weft::runtime {
namespace {

using cuda::get_driver;
using Scope = cuda::PrimaryContext::Scope;

int get_device_count() {
    int count = 0;
    get_driver().DeviceGetCount(&count);
    return count;
}

CUdevice find_device(int ordinal) {
    if (const int count = get_device_count(); ordinal >= count) {
        throw UserError(std::format("device cuda:{} does not exist: the driver reports {} GPU{}", ordinal,
                                    count, count == 1 ? "" : "s"));
    }
    CUdevice device = 0;
    get_driver().DeviceGet(&device, ordinal);
    return device;
}

cuda::Limits query_limits(CUdevice device) {
    const auto get_attribute = [&](CUdevice_attribute attribute) {
        int value = 0;
        get_driver().DeviceGetAttribute(&value, attribute, device);
        return value;
    };
    cuda::Limits limits =
        cuda::Limits::from_architecture((10 * get_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)) +
                                        get_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
    limits.shared_bytes = get_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    limits.multiprocessor_count = get_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    return limits;
}

const codegen::cuda::Nvrtc& load_compiler(const cuda::Limits& limits) {
    const int major = get_driver().version / 1000;
    const codegen::cuda::Nvrtc& nvrtc = codegen::cuda::Nvrtc::load(major);
    if (nvrtc.get_major_version() > major) {
        throw UserError(std::format("the NVIDIA driver is too old for NVRTC {}: it supports CUDA {}",
                                    nvrtc.get_major_version(),
                                    cuda::format_cuda_version(get_driver().version)));
    }
    nvrtc.choose_architecture(limits.architecture);
    return nvrtc;
}

/// Returns `limits` without the features that the driver or NVRTC version does not support.
cuda::Limits restrict_to_toolchain(cuda::Limits limits) {
    const codegen::cuda::Nvrtc& nvrtc = load_compiler(limits);
    if (std::min(get_driver().version, nvrtc.get_version()) < cuda::min_version_for_large_parameters) {
        limits.parameter_bytes = cuda::Limits().parameter_bytes;
    }
    return limits;
}

class CudaBackend final : public Backend {
public:
    CudaBackend(int ordinal, CUdevice device, const cuda::Limits& limits, const DeviceOptions& options)
        : ordinal_(ordinal), gpu_schedule_(options.gpu_schedule),
          gpu_(device, load_compiler(limits), limits, options),
          queue_(std::make_shared<cuda::CudaQueue>(gpu_.context, gpu_.faults)),
          setup_stream_(gpu_.context->make_stream()) {}

    std::string name() const override { return std::format("cuda:{}", ordinal_); }
    std::optional<int> architecture() const override { return gpu_.planner.limits().architecture; }
    std::string get_gpu_schedule() const override { return gpu_schedule_; }

    std::int64_t get_available_memory() override {
        const Scope scope(*gpu_.context);
        std::size_t free_bytes = 0;
        std::size_t total_bytes = 0;
        get_driver().MemGetInfo(&free_bytes, &total_bytes);
        return static_cast<std::int64_t>(free_bytes);
    }

    std::shared_ptr<std::byte> allocate(std::size_t count, const Constant& fill) override {
        const std::span bytes(fill.bytes(), fill.type().size());
        std::shared_ptr<std::byte> memory = gpu_.context->allocate(count * bytes.size());
        if (count == 0) {
            return memory;
        }
        // Copy one element and repeatedly double the filled range, which avoids compiling a kernel.
        const Scope scope(*gpu_.context);
        const CUdeviceptr address = cuda::to_device_pointer(memory.get());
        const std::size_t total_bytes = count * bytes.size();
        if (std::ranges::count(bytes, bytes[0]) == std::ssize(bytes)) {
            get_driver().MemsetD8Async(address, static_cast<unsigned char>(bytes[0]), total_bytes,
                                       setup_stream_.get());
        } else {
            get_driver().MemcpyHtoDAsync(address, bytes.data(), bytes.size(), setup_stream_.get());
            for (std::size_t filled_bytes = bytes.size(); filled_bytes < total_bytes; filled_bytes *= 2) {
                get_driver().MemcpyDtoDAsync(address + filled_bytes, address,
                                             std::min(filled_bytes, total_bytes - filled_bytes),
                                             setup_stream_.get());
            }
        }
        get_driver().StreamSynchronize(setup_stream_.get());
        return memory;
    }

    std::shared_ptr<std::byte> allocate_staging(std::size_t bytes) override {
        return gpu_.context->allocate_pinned(bytes);
    }

    std::shared_ptr<std::byte> import_memory(std::shared_ptr<std::byte> memory, std::size_t bytes) override {
        const Scope scope(*gpu_.context);
        for (const std::size_t offset : {std::size_t{0}, bytes - 1}) {
            int ordinal = -1;
            const CUresult result =
                get_driver().PointerGetAttribute.unchecked(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                                           cuda::to_device_pointer(memory.get()) + offset);
            if (result != CUDA_SUCCESS || ordinal != ordinal_) {
                throw UserError(
                    std::format("cannot wrap {} at {}: the range is not entirely in the memory of {}",
                                format_bytes(static_cast<double>(bytes)),
                                static_cast<const void*>(memory.get()), name()));
            }
        }
        return gpu_.context->make_owner(memory.get(), true, [memory](std::byte* /*start*/) {});
    }

    const std::shared_ptr<Queue>& default_queue() override { return queue_; }
    std::shared_ptr<Queue> make_queue() override {
        return std::make_shared<cuda::CudaQueue>(gpu_.context, gpu_.faults);
    }
    std::shared_ptr<Queue> wrap_queue(void* handle) override {
        return std::make_shared<cuda::CudaQueue>(gpu_.context, gpu_.faults, static_cast<CUstream>(handle));
    }
    void wait_until_idle() override {
        cuda::free_released_graphs();
        gpu_.context->wait_until_idle();
    }

    /// Arrays and modules are released only after enqueued work completes, so `node` need not outlive the
    /// call.
    bool try_launch(const Launch& launch) override {
        cuda::Node node(gpu_.planner.plan_kernel(launch));
        if (!node.is_empty()) {
            const Scope scope(*gpu_.context);
            auto* const stream = static_cast<CUstream>(queue_->handle());
            node.bind(gpu_, gpu_.modules.load({node.get_plan()}).front());
            node.refresh(stream);
            node.launch(stream);
        }
        return true;
    }

    FusionPolicy get_fusion_policy() const override { return gpu_.planner.get_fusion_policy(); }
    std::unique_ptr<Executable> lower(const Schedule& schedule) override {
        return cuda::make_executable(gpu_, schedule);
    }

    void add_to_capture(const Schedule& schedule, Queue& queue, std::shared_ptr<void> owner) override {
        cuda::free_released_graphs();
        cuda::add_to_capture(gpu_, schedule, static_cast<CUstream>(queue.handle()), setup_stream_.get(),
                             std::move(owner));
    }

private:
    int ordinal_;
    std::string gpu_schedule_;
    cuda::Gpu gpu_;
    std::shared_ptr<Queue> queue_;
    std::shared_ptr<CUstream_st> setup_stream_; ///< Fills new arrays independently of other work.
};

DeviceInfo describe_gpu(int ordinal) {
    DeviceInfo info{std::format("cuda:{}", ordinal)};
    try {
        const CUdevice device = find_device(ordinal);
        std::array<char, 256> model{};
        get_driver().DeviceGetName(model.data(), static_cast<int>(model.size()), device);
        const cuda::Limits limits = query_limits(device);
        info.description = std::format("{}, sm_{}, driver for CUDA {}", model.data(), limits.architecture,
                                       cuda::format_cuda_version(get_driver().version));
        load_compiler(limits);
        info.usable = true;
    } catch (const Error& error) {
        info.description += (info.description.empty() ? "" : "; ") + std::string(error.what());
    }
    return info;
}

} // namespace

std::unique_ptr<Backend> make_cuda_backend(int ordinal, const DeviceOptions& options) {
    const CUdevice device = find_device(ordinal);
    return std::make_unique<CudaBackend>(ordinal, device, restrict_to_toolchain(query_limits(device)),
                                         options);
}

std::optional<std::string> diagnose_gpu() {
    try {
        load_compiler(query_limits(find_device(0)));
        return {};
    } catch (const cuda::NoGpuError&) {
        return {};
    } catch (const Error& error) {
        return error.what();
    }
}

std::vector<DeviceInfo> list_cuda_devices() {
    try {
        std::vector<DeviceInfo> devices(std::max(get_device_count(), 1));
        for (int ordinal = 0; DeviceInfo& device : devices) {
            device = describe_gpu(ordinal++);
        }
        return devices;
    } catch (const Error& error) {
        return {{"cuda", false, error.what()}};
    }
}

} // namespace weft::runtime
