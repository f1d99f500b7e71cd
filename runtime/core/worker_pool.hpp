#pragma once

#include <weft/dsl/float_mode.hpp>

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <future>

namespace weft::runtime {

/// The CPU threads of a device. All devices draw them from one oneTBB pool.
class WorkerPool {
public:
    /// A `requested_count` of 0 selects all threads available to the process.
    explicit WorkerPool(int requested_count);

    int count() const { return count_; }

    /// Calls `body(worker, begin, end)` on subranges of [0, `item_count`). Runs on the calling thread if
    /// `item_count` is at most `grain_size`.
    template <class Body>
    void parallel_for(std::int64_t item_count, std::int64_t grain_size, const Body& body) {
        if (item_count <= grain_size || count_ == 1) {
            return body(0, 0, item_count);
        }
        const auto run_range = [&](int worker, std::int64_t begin, std::int64_t end) {
            const DefaultFloatMode mode;
            body(worker, begin, end);
        };
#ifdef WEFT_PLAIN_THREADS // ThreadSanitizer cannot observe synchronization inside the oneTBB library.
        std::vector<std::future<void>> tasks;
        for (int k = 0; k < count_; ++k) {
            tasks.push_back(std::async(std::launch::async, run_range, k, item_count * k / count_,
                                       item_count * (k + 1) / count_));
        }
        std::ranges::for_each(tasks, &std::future<void>::get);
#else
        arena_.execute([&] {
            // A bound context would inherit the cancellation of an enclosing task group, and skip subranges.
            tbb::task_group_context context(tbb::task_group_context::isolated);
            tbb::parallel_for(tbb::blocked_range<std::int64_t>(0, item_count, grain_size),
                              [&](const auto& range) {
                run_range(tbb::this_task_arena::current_thread_index(), range.begin(), range.end());
            }, context);
        });
#endif
    }

private:
    int count_;
    tbb::task_arena arena_;
};

} // namespace weft::runtime
