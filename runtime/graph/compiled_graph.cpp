#include "runtime/graph/compiled_graph.hpp"

#include "runtime/graph/builtin_kernels.hpp"
#include "runtime/graph/deterministic_atomics.hpp"
#include "runtime/graph/schedule.hpp"
#include "runtime/graph/timed_dispatches.hpp"

#include <algorithm>
#include <utility>

namespace weft {

void Graph::replay() const {
    compiled_->replay(compiled_->context()->backend().default_queue());
}

const GraphStatistics& Graph::statistics() const {
    return compiled_->statistics();
}

KernelTimes Graph::kernel_times() const {
    return compiled_->kernel_times();
}

namespace runtime {

CompiledGraph::CompiledGraph(std::shared_ptr<Context> context, Recording source, const GraphOptions& options,
                             Clock::time_point start)
    : context_(std::move(context)), options_(options) {
    const DefaultFloatMode mode;
    for (const Launch* launch : collect_launches(source.operations)) {
        for (const StoragePtr& counts : collect_resized_counts(*launch)) {
            registry_generations_[counts] = counts->row_registry->generation();
        }
    }
    source.operations = expand_deterministic_atomics(std::move(source.operations));
    schedule_ = make_schedule(std::move(source), options, context_->backend().get_fusion_policy());
    for (const Launch* launch : collect_launches(schedule_.operations)) {
        if (launch->implicit) {
            padded_arrays_.insert(launch->arguments.front().array);
        }
    }

    const Clock::time_point before_allocation = Clock::now();
    allocate_arrays();
    start += Clock::now() - before_allocation;
    executable_ = context_->backend().lower(schedule_);
    if (options.profile && !executable_->start_timing()) {
        executable_ = lower_with_event_timing(context_->backend(), schedule_);
    }
    statistics_ = {schedule_.launch_count, schedule_.dispatch_count,
                   std::chrono::duration<double, std::milli>(Clock::now() - start).count()};
}

/// Allocates the arrays of `schedule_`. Throws `OutOfMemory` before any allocation if their total size
/// exceeds the device's available memory.
void CompiledGraph::allocate_arrays() {
    std::set<StoragePtr> unallocated_arrays;
    double bytes = 0;
    for (const Operation& operation : schedule_.operations) {
        for (const ArrayUse& use : collect_uses(operation)) {
            if (use.array->scope != Storage::Scope::Private && !use.array->has_memory() &&
                unallocated_arrays.insert(use.array).second) {
                bytes += use.array->bytes();
            }
        }
    }
    context_->require_memory(bytes, "the arrays");
    std::ranges::for_each(unallocated_arrays, &Storage::require_addressable);
    std::ranges::for_each(unallocated_arrays, &Storage::address);
}

void CompiledGraph::replay(const std::shared_ptr<Queue>& queue) {
    context_->require_not_capturing("replay a graph");
    const DefaultFloatMode mode;
    const std::scoped_lock lock(mutex_);
    // Replays share the graph's arrays, so a replay on another queue is ordered after the previous one.
    if (last_queue_ && last_queue_ != queue) {
        queue->wait_for_queue(*last_queue_);
    }
    last_queue_ = queue;
    reschedule_for_new_arrays();
    if (rescheduled_graph_) {
        rescheduled_graph_->replay(queue);
    } else if (queue->is_captured()) {
        context_->backend().add_to_capture(schedule_, *queue, shared_from_this());
    } else {
        executable_->run(*queue);
    }
}

KernelTimes CompiledGraph::kernel_times() {
    const std::scoped_lock lock(mutex_);
    KernelTimes times = rescheduled_graph_ ? rescheduled_graph_->kernel_times() : KernelTimes();
    executable_->add_times(times);
    return times;
}

/// Schedules `recording` again if row arrays were created after the capture on rows that the graph resizes.
/// Their padding must be restored after each resize, because a later resize may grow the rows again.
void CompiledGraph::reschedule_for_new_arrays() {
    const auto is_new = [&](const StoragePtr& array) {
        return array->scope == Storage::Scope::Visible && !padded_arrays_.contains(array);
    };
    bool has_new_arrays = false;
    for (auto& [counts, generation] : registry_generations_) {
        if (const std::uint64_t latest = counts->row_registry->generation();
            std::exchange(generation, latest) != latest) {
            has_new_arrays |= std::ranges::any_of(counts->row_registry->collect_live_arrays(), is_new);
        }
    }
    if (has_new_arrays && !recording.operations.empty()) {
        rescheduled_graph_.reset();
        rescheduled_graph_ = std::make_shared<CompiledGraph>(context_, recording, options_);
    }
}

void submit(const std::shared_ptr<Context>& context, Operation operation) {
    if (Recording* recording = context->recording()) {
        recording->operations.push_back(std::move(operation));
    } else {
        CompiledGraph(context, {.operations = {std::move(operation)}})
            .replay(context->backend().default_queue());
    }
}

} // namespace runtime
} // namespace weft
