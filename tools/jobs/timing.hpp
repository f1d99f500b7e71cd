#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

/// Timing and progress reporting for jobs.
namespace weft::jobs {

/// Adds its lifetime, in milliseconds, to a total on destruction.
class Stopwatch {
public:
    explicit Stopwatch(double& milliseconds) : total_(milliseconds) {}
    ~Stopwatch() {
        total_ +=
            std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start_).count();
    }
    Stopwatch(const Stopwatch&) = delete;
    Stopwatch& operator=(const Stopwatch&) = delete;

private:
    double& total_;
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

double compute_median(std::vector<double> times);

std::string format_progress_bar(std::int64_t completed_count, std::int64_t total_count);
/// Appends the one-based `replay_number` to `activity` if `replay_count` is greater than 1.
std::string append_replay_number(const std::string& activity, int replay_number, int replay_count);

} // namespace weft::jobs
