#pragma once

#include <weft/runtime/graph.hpp>

#include <functional>
#include <string_view>
#include <vector>

namespace weft::runtime {
class Context;
} // namespace weft::runtime

#pragma GCC visibility push(default)

namespace weft {

class AnyArray;

enum class LogLevel : std::uint8_t {
    Output,  ///< Text printed by a CPU kernel.
    Warning, ///< A problem that affects only performance, such as an unwritable cache.
    Info,    ///< One message per compilation.
};

/// May be called from any thread. Calls for one device are serialized. The callback must not use that device.
using LogCallback = std::function<void(LogLevel level, std::string_view message)>;

struct DeviceOptions {
    /// The maximum number of CPU threads that run or compile kernels, including the calling thread. 0 selects
    /// all threads available to the process.
    int threads = 0;
    /// "avx512", "avx2", "sse" or "neon". If empty, `WEFT_CPU` is used if set, and otherwise the widest
    /// instruction set that the processor supports.
    std::string instruction_set;
    /// If empty, kernels print to standard output and other messages are discarded.
    LogCallback log;
    /// Overrides of a GPU's scheduling decisions, such as "row_threads=64,persistent=0"; see docs/gpu.md.
    /// Empty means `WEFT_GPU_SCHEDULE` if that is set. Results do not depend on it.
    std::string gpu_schedule;
};

struct DeviceInfo {
    std::string name;
    bool usable = false;
    std::string description; ///< The hardware, or the reason why `usable` is false.
};

/// A CPU or GPU that stores arrays and runs kernels. Copies of this handle refer to the same device, and
/// arrays and graphs keep their device alive.
class Device {
public:
    static Device cpu(const DeviceOptions& options = {});

    /// `name` is "cpu", "cuda" or "cuda:N". An empty `name` selects the first usable GPU, or the CPU if there
    /// is none.
    static Device open(std::string_view name = {}, const DeviceOptions& options = {});

    static std::vector<DeviceInfo> list();

    explicit Device(std::shared_ptr<runtime::Context> context) : context_(std::move(context)) {}

    std::string name() const;
    /// The number of CPU threads that run kernels; 0 for a GPU.
    int threads() const;

    /// Throws `OutOfMemory` if `bytes` exceeds the available memory. `purpose` names the allocation in the
    /// message.
    void require_memory(double bytes, std::string_view purpose) const;

    /// Records the launches, copies and fills that `body` issues on this device from the calling thread, and
    /// compiles them.
    ///
    /// An array created in `body` is initialized again in every replay, and in every iteration of the loop
    /// whose body creates it. If no handle to it is alive when `body` returns, it is local to the graph and
    /// may never be allocated in full.
    Graph capture(const std::function<void()>& body, const GraphOptions& options = {}) const;

    /// Records `body` like `capture`, and returns the listing that `options` selects. Allocates no device
    /// memory.
    std::string show(const std::function<void()>& body, const ShowOptions& options) const;

    /// Runs `body` `times` times. During a capture, `body` is recorded once as a loop.
    void repeat(int times, const std::function<void()>& body) const;

    // A condition is an array of one bool or int, and is true if nonzero. In a captured graph the device
    // evaluates it at each replay, without host synchronization.

    /// Runs `body` while `condition` is true at the start of an iteration, for at most `most_rounds`
    /// iterations.
    void repeat_while(const AnyArray& condition, const std::function<void()>& body,
                      int most_rounds = INT32_MAX) const;
    void when(const AnyArray& condition, const std::function<void()>& then,
              const std::function<void()>& otherwise = {}) const;

    /// Waits for all submitted work, and throws the first `KernelFault` since the previous synchronization.
    /// Reading an array also synchronizes.
    void synchronize() const;

    const std::shared_ptr<runtime::Context>& context() const { return context_; }
    bool operator==(const Device&) const = default;

private:
    std::shared_ptr<runtime::Context> context_;
};

} // namespace weft

#pragma GCC visibility pop
