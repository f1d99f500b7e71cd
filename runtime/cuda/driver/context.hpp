#pragma once

#include "runtime/cuda/driver/api.hpp"

#include <weft/dsl/error.hpp>

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace weft::runtime::cuda {

/// A GPU's primary context, which is shared with the host program and other libraries, and Weft's streams in
/// it.
class PrimaryContext : public std::enable_shared_from_this<PrimaryContext> {
public:
    explicit PrimaryContext(CUdevice device);
    ~PrimaryContext();
    PrimaryContext(const PrimaryContext&) = delete;
    PrimaryContext& operator=(const PrimaryContext&) = delete;

    CUcontext handle() const { return context_; }

    /// Makes the context current and sets the relaxed capture mode, so that the thread can allocate, free and
    /// synchronize without invalidating a host stream capture. The destructor restores both.
    class Scope {
    public:
        explicit Scope(const PrimaryContext& context);
        ~Scope();
        Scope(const Scope&) = delete;
        Scope& operator=(const Scope&) = delete;

    private:
        CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
    };

    /// Takes ownership of `object`. The last owner calls `destroy` in this context, after synchronizing all
    /// of Weft's streams if `synchronize` is set.
    template <class T, class Destroy>
    std::shared_ptr<T> make_owner(T* object, bool synchronize, Destroy destroy) {
        return {object, [self = shared_from_this(), synchronize, destroy](T* owned) mutable {
            // The weak pointers in `streams_` keep this deleter alive, so release `self` to break the
            // cycle.
            const std::shared_ptr<PrimaryContext> context = std::move(self);
            context->release(synchronize, [&] { destroy(owned); });
        }};
    }

    /// Creates a stream that does not synchronize with the default stream.
    std::shared_ptr<CUstream_st> make_stream();
    std::shared_ptr<CUevent_st> make_event(unsigned flags);
    void wait_until_idle();

    std::shared_ptr<std::byte> allocate(std::size_t bytes);
    /// Allocates page-locked host memory, which kernels can access at the same address.
    std::shared_ptr<std::byte> allocate_pinned(std::size_t bytes);

private:
    void release(bool synchronize, const std::function<void()>& destroy) noexcept;

    CUdevice device_;
    CUcontext context_ = nullptr;
    std::mutex mutex_;
    std::vector<std::weak_ptr<CUstream_st>> streams_;
};

inline CUdeviceptr to_device_pointer(const std::byte* address) {
    return reinterpret_cast<CUdeviceptr>(address);
}

} // namespace weft::runtime::cuda
