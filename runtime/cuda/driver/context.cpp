#include "runtime/cuda/driver/context.hpp"

#include <weft/dsl/integers.hpp>
#include <weft/runtime/memory.hpp>

#include <algorithm>
#include <bit>

namespace weft::runtime::cuda {

PrimaryContext::PrimaryContext(CUdevice device) : device_(device) {
    get_driver().DevicePrimaryCtxRetain(&context_, device);
}

// Errors during release are ignored. They occur only after the driver has shut down or the context is lost,
// and then the resources no longer exist.

PrimaryContext::~PrimaryContext() {
    get_driver().DevicePrimaryCtxRelease.unchecked(device_);
}

PrimaryContext::Scope::Scope(const PrimaryContext& context) {
    get_driver().CtxPushCurrent(context.context_);
    get_driver().ThreadExchangeStreamCaptureMode.unchecked(&mode_); // Fails only for an invalid mode.
}

PrimaryContext::Scope::~Scope() {
    get_driver().ThreadExchangeStreamCaptureMode.unchecked(&mode_);
    CUcontext popped = nullptr;
    get_driver().CtxPopCurrent.unchecked(&popped);
}

void PrimaryContext::release(bool synchronize, const std::function<void()>& destroy) noexcept {
    try {
        const Scope scope(*this);
        if (synchronize) {
            wait_until_idle();
        }
        destroy();
    } catch (const Error&) { // NOLINT(bugprone-empty-catch)
    }
}

std::shared_ptr<CUstream_st> PrimaryContext::make_stream() {
    const Scope scope(*this);
    CUstream stream = nullptr;
    get_driver().StreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    // Synchronize first, because a destroyed stream's pending work cannot be waited for.
    const auto owner = make_owner(stream, false, [](CUstream released) {
        get_driver().StreamSynchronize(released);
        get_driver().StreamDestroy(released);
    });
    const std::scoped_lock lock(mutex_);
    std::erase_if(streams_, [](const auto& weak) { return weak.expired(); });
    streams_.push_back(owner);
    return owner;
}

std::shared_ptr<CUevent_st> PrimaryContext::make_event(unsigned flags) {
    const Scope scope(*this);
    CUevent event = nullptr;
    get_driver().EventCreate(&event, flags);
    return make_owner(event, false, get_driver().EventDestroy);
}

void PrimaryContext::wait_until_idle() {
    std::unique_lock lock(mutex_);
    const std::vector<std::weak_ptr<CUstream_st>> streams = streams_;
    lock.unlock();
    const Scope scope(*this);
    for (const auto& weak : streams) {
        if (const auto stream = weak.lock()) {
            get_driver().StreamSynchronize(stream.get());
        }
    }
}

std::shared_ptr<std::byte> PrimaryContext::allocate(std::size_t bytes) {
    const Scope scope(*this);
    CUdeviceptr address = 0;
    // The driver rejects an empty allocation, and 8-bit and 16-bit atomics access whole words.
    const CUresult result = get_driver().MemAlloc.unchecked(
        &address, round_up(std::max<std::int64_t>(static_cast<std::int64_t>(bytes), 1), 4));
    if (result == CUDA_ERROR_OUT_OF_MEMORY) {
        throw OutOfMemory("the GPU is out of memory: it cannot allocate " +
                          format_bytes(static_cast<double>(bytes)));
    }
    check_cuda_result(result, "cuMemAlloc");
    return make_owner(std::bit_cast<std::byte*>(address), true,
                      [](const std::byte* memory) { get_driver().MemFree(to_device_pointer(memory)); });
}

std::shared_ptr<std::byte> PrimaryContext::allocate_pinned(std::size_t bytes) {
    const Scope scope(*this);
    void* memory = nullptr;
    const CUresult result = get_driver().MemAllocHost.unchecked(&memory, std::max<std::size_t>(bytes, 1));
    if (result == CUDA_ERROR_OUT_OF_MEMORY) {
        throw OutOfMemory("cannot pin " + format_bytes(static_cast<double>(bytes)) + " of host memory");
    }
    check_cuda_result(result, "cuMemAllocHost");
    return make_owner(static_cast<std::byte*>(memory), true, get_driver().MemFreeHost);
}

} // namespace weft::runtime::cuda
