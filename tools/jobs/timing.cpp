#include "tools/jobs/timing.hpp"

#include <algorithm>
#include <format>

namespace weft::jobs {

double compute_median(std::vector<double> times) {
    std::ranges::sort(times);
    return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
}

std::string format_progress_bar(std::int64_t completed_count, std::int64_t total_count) {
    constexpr int width = 30;
    return std::format("[{:{}}] {} of {}", std::string(width * completed_count / total_count, '#'), width,
                       completed_count, total_count);
}

std::string append_replay_number(const std::string& activity, int replay_number, int replay_count) {
    return replay_count > 1 ? std::format("{}, replay {} of {}", activity, replay_number, replay_count)
                            : activity;
}

} // namespace weft::jobs
