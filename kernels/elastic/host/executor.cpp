#include "kernels/elastic/host/executor.hpp"

#include <weft/dsl/float_mode.hpp>

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <format>

namespace weft::elastic {

void HostExecutor::parallel_for(std::int64_t count, const std::function<void(int)>& body) const {
    const auto run_loop = [&] {
        // A bound context would inherit the cancellation of an enclosing task group or loop, and skip
        // indices.
        tbb::task_group_context context(tbb::task_group_context::isolated);
        tbb::parallel_for(0, static_cast<int>(count), [&](int k) {
            const DefaultFloatMode mode;
            body(k);
        }, context);
    };
    if (thread_count_ == 0 || tbb::this_task_arena::max_concurrency() <= thread_count_) {
        return run_loop();
    }
    tbb::task_arena(thread_count_).execute(run_loop);
}

void HostExecutor::report_progress(const std::string& activity) const {
    if (progress_callback_) {
        const std::scoped_lock lock(mutex_);
        progress_callback_(activity);
    }
}

void HostExecutor::report_progress(const std::string& activity, double completed_fraction) const {
    report_progress(std::format("{}, {:.0f}%", activity, 100 * completed_fraction));
}

} // namespace weft::elastic
