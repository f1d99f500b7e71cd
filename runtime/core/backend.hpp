#pragma once

#include <weft/runtime/graph.hpp>

#include <memory>
#include <optional>
#include <span>

namespace weft::runtime {

struct FusionPolicy;
struct Launch;
struct Schedule;

/// Signals the completion of the work submitted to a queue before `Queue::record_event`.
class BackendEvent {
public:
    virtual ~BackendEvent() = default;

    virtual bool is_complete() = 0;
    virtual void wait() = 0;
    /// Both events must be complete.
    virtual double milliseconds_since(BackendEvent& earlier) = 0;
};

/// An in-order command queue. Commands may execute asynchronously.
class Queue {
public:
    virtual ~Queue() = default;

    virtual void upload(std::byte* to, std::span<const std::byte> from) = 0;
    virtual void download(std::span<std::byte> to, const std::byte* from) = 0;

    virtual std::shared_ptr<BackendEvent> record_event() = 0;
    /// Orders later commands after `event`, which must belong to the same device.
    virtual void wait_for_event(BackendEvent& event) = 0;
    /// Orders later commands after all that Weft has submitted to `earlier`, another queue of the same
    /// device.
    virtual void wait_for_queue(Queue& earlier) = 0;

    virtual void* handle() const { return nullptr; }
    /// Returns true if the host program is capturing this queue into a CUDA graph.
    virtual bool is_captured() const { return false; }

    /// Waits for the queue. Throws the device's pending `KernelFault`, if any, and clears it.
    virtual void synchronize() = 0;
};

/// A schedule lowered for one device.
class Executable {
public:
    virtual ~Executable() = default;

    /// Enqueues the schedule with the current parameter values. Calls are never concurrent.
    virtual void run(Queue& queue) = 0;

    /// Enables per-kernel timing for later calls of `run`. Returns false if the back end does not support it.
    virtual bool start_timing() { return false; }
    virtual void add_times(KernelTimes& /*times*/) const {}
};

/// The interface that each device type implements.
class Backend {
public:
    virtual ~Backend() = default;

    virtual std::string name() const = 0;
    virtual int thread_count() const { return 0; }
    /// The instruction set of a CPU, such as "avx2", and the architecture of a GPU, such as 90 for sm_90.
    virtual std::string instruction_set() const { return {}; }
    virtual std::optional<int> architecture() const { return {}; }
    /// The `DeviceOptions::gpu_schedule` of a GPU.
    virtual std::string get_gpu_schedule() const { return {}; }

    virtual std::int64_t get_available_memory() = 0;
    /// Allocates `count` elements and synchronously initializes them to `fill`. The deleter waits for pending
    /// work that uses the memory.
    virtual std::shared_ptr<std::byte> allocate(std::size_t count, const Constant& fill) = 0;
    /// Allocates host memory for asynchronous copies. The deleter waits for pending work that uses it.
    virtual std::shared_ptr<std::byte> allocate_staging(std::size_t bytes) = 0;
    /// Validates that `bytes` bytes at the external address `memory` are accessible to the device. The result
    /// releases `memory` after pending work that uses it has completed.
    virtual std::shared_ptr<std::byte> import_memory(std::shared_ptr<std::byte> memory,
                                                     std::size_t bytes) = 0;

    virtual const std::shared_ptr<Queue>& default_queue() = 0;
    virtual std::shared_ptr<Queue> make_queue() = 0;
    virtual std::shared_ptr<Queue> wrap_queue(void* handle) = 0;
    /// Waits for every queue. Does not throw or clear a pending fault.
    virtual void wait_until_idle() = 0;

    /// Fast path that enqueues a grid launch on the default queue without building a schedule. Returns false
    /// if the back end has none.
    virtual bool try_launch(const Launch& /*launch*/) { return false; }

    virtual FusionPolicy get_fusion_policy() const = 0;

    /// `schedule` must outlive the result, and all its arrays except private ones must be allocated.
    virtual std::unique_ptr<Executable> lower(const Schedule& schedule) = 0;
    /// Adds `schedule` to the CUDA graph that is capturing `queue`. That graph retains `owner`.
    virtual void add_to_capture(const Schedule& /*schedule*/, Queue& /*queue*/,
                                std::shared_ptr<void> /*owner*/) {}
};

} // namespace weft::runtime
