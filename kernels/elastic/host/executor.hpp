#pragma once

#include <weft/runtime/device.hpp>

#include <mutex>

namespace weft::elastic {

/// Runs parallel loops on the host with a thread limit, and forwards progress reports to a callback.
class HostExecutor {
public:
    using ProgressCallback = std::function<void(const std::string&)>;

    /// A `thread_count` of 0 means no limit.
    explicit HostExecutor(int thread_count = 0, ProgressCallback progress_callback = {})
        : thread_count_(thread_count), progress_callback_(std::move(progress_callback)) {}

    /// Calls `body` for each index in [0, `count`). Nested calls share the same threads. An
    /// exception from `body` cancels only this loop, and is rethrown.
    void parallel_for(std::int64_t count, const std::function<void(int)>& body) const;

    void report_progress(const std::string& activity) const;
    void report_progress(const std::string& activity, double completed_fraction) const;

private:
    int thread_count_;
    ProgressCallback progress_callback_;
    mutable std::mutex mutex_;
};

} // namespace weft::elastic
