#pragma once

#include "runtime/core/context.hpp"

#include <chrono>
#include <set>

namespace weft::runtime {

using Clock = std::chrono::steady_clock;

class CompiledGraph : public std::enable_shared_from_this<CompiledGraph> {
public:
    /// `start` is the time at which the capture began, for `GraphStatistics::compile_ms`.
    CompiledGraph(std::shared_ptr<Context> context, Recording source, const GraphOptions& options = {},
                  Clock::time_point start = Clock::now());

    const std::shared_ptr<Context>& context() const { return context_; }
    void replay(const std::shared_ptr<Queue>& queue);
    const GraphStatistics& statistics() const { return statistics_; }
    KernelTimes kernel_times();

    Recording recording; ///< Kept for `save_graph` and rescheduling. Set only by `Device::capture`.

private:
    void allocate_arrays();
    void reschedule_for_new_arrays();

    std::shared_ptr<Context> context_;
    GraphOptions options_;
    std::mutex mutex_;
    /// Maps each counts array that the graph modifies to the last seen generation of its registry.
    std::map<StoragePtr, std::uint64_t> registry_generations_;
    Schedule schedule_;
    std::set<StoragePtr> padded_arrays_;
    std::unique_ptr<Executable> executable_;
    std::shared_ptr<CompiledGraph> rescheduled_graph_;
    std::shared_ptr<Queue> last_queue_;
    GraphStatistics statistics_;
};

/// Records `operation` if the calling thread is capturing on `context`, and otherwise runs it.
void submit(const std::shared_ptr<Context>& context, Operation operation);

} // namespace weft::runtime
