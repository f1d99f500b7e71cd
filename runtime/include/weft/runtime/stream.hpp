#pragma once

#include <weft/runtime/array.hpp>

namespace weft::runtime {
class BackendEvent;
class Queue;
} // namespace weft::runtime

#pragma GCC visibility push(default)

namespace weft {

/// A zero-initialized host buffer for asynchronous `Stream` copies.
class HostBuffer {
public:
    /// Allocates a buffer with the size of `array`, for copies on the device of `array`.
    explicit HostBuffer(const AnyArray& array);

    std::span<std::byte> bytes() const { return {memory_.get(), size_}; }

    template <HostType T>
    std::span<T> as() const {
        return {reinterpret_cast<T*>(memory_.get()), size_ / sizeof(T)};
    }

private:
    friend class Stream;

    Device device_;
    std::size_t size_;
    std::shared_ptr<std::byte> memory_;
};

/// Signals the completion of the work submitted to a stream before `Stream::record`.
class Event {
public:
    bool done() const;
    void synchronize() const;

    /// Waits for both events, and returns the device time from `earlier` to this event.
    double milliseconds_since(const Event& earlier) const;

private:
    friend class Stream;
    Event(Device device, std::shared_ptr<runtime::BackendEvent> event)
        : device_(std::move(device)), event_(std::move(event)) {}

    Device device_;
    std::shared_ptr<runtime::BackendEvent> event_;
};

/// An in-order command queue that may run concurrently with other streams. On the CPU every call is
/// synchronous.
class Stream {
public:
    /// Creates a stream that is ordered after all work already submitted to the default stream.
    explicit Stream(const Device& device);

    /// Returns the stream that `launch`, `copy`, `fill` and `Graph::replay` use.
    static Stream default_of(const Device& device);

    /// Wraps an external `CUstream` or `cudaStream_t`, which must belong to the GPU's primary context. Weft
    /// uses `cuda_stream` only during calls on this object.
    static Stream wrap(const Device& device, void* cuda_stream);
    /// Returns the `CUstream`, for synchronizing external work with it; null on the CPU. CUDA stream capture
    /// is allowed only on wrapped streams.
    void* handle() const;

    /// If the host program is capturing this stream, adds `graph` to the CUDA graph under capture with the
    /// current parameter values. That CUDA graph keeps `graph` alive.
    void replay(const Graph& graph) const;
    /// Captures `body` and replays it once. Use it to launch, copy and fill on this stream.
    void run(const std::function<void()>& body) const { replay(device_.capture(body)); }

    /// Asynchronous copies. The host buffer must not be read or modified until the copy has completed.
    void copy(const HostBuffer& from, const AnyArray& to) const;
    void copy(const AnyArray& from, const HostBuffer& to) const;

    Event record() const;
    /// Orders later work on this stream after `event`.
    void wait(const Event& event) const;

    /// Waits for this stream, and throws the device's pending `KernelFault`, if any.
    void synchronize() const;

private:
    Stream(Device device, std::shared_ptr<runtime::Queue> queue)
        : device_(std::move(device)), queue_(std::move(queue)) {}

    Device device_;
    std::shared_ptr<runtime::Queue> queue_;
};

} // namespace weft

#pragma GCC visibility pop
