#pragma once

#include <algorithm>
#include <array>
#include <chrono>

namespace weft::benchmarks {

/// Returns the time of one call of `action` in microseconds: the median of nine samples of `call_count`
/// calls. `prepare` runs before each sample, and is not timed.
template <class Action, class Prepare = void (*)()>
double measure_median_microseconds(int call_count, const Action& action, const Prepare& prepare = [] {}) {
    std::array<double, 9> times{};
    for (double& time : times) {
        prepare();
        const auto start = std::chrono::steady_clock::now();
        for (int call = 0; call < call_count; ++call) {
            action();
        }
        time = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() /
               call_count;
    }
    std::ranges::sort(times);
    return times[times.size() / 2];
}

} // namespace weft::benchmarks
