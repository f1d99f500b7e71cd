#include "runtime/cuda/schedule_options.hpp"

#include <weft/dsl/error.hpp>
#include <weft/dsl/join_text.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdlib>
#include <format>
#include <ranges>

namespace weft::runtime::cuda {
namespace {

struct Option {
    std::string_view name;
    int ScheduleOptions::* member;
    int min_value = 1; ///< 0 is also valid.
    int max_value = 1;
    bool is_power_of_two = false;
};

constexpr std::array<Option, 10> all_options{{
    {"merge_chains", &ScheduleOptions::merge_chains},
    {"persistent", &ScheduleOptions::persistent},
    {"elide_barriers", &ScheduleOptions::elide_barriers},
    {"merge_stages", &ScheduleOptions::merge_stages},
    {"dependent_launch", &ScheduleOptions::dependent_launch},
    {"block_size", &ScheduleOptions::block_size, 32, 256, true},
    {"row_threads", &ScheduleOptions::row_threads, 32, 1024, true},
    {"row_shared_bytes", &ScheduleOptions::row_shared_bytes, 1, 1 << 18},
    {"lanes_per_thread", &ScheduleOptions::lanes_per_thread, 1, 32, true},
    {"cluster_size", &ScheduleOptions::cluster_size, 1, 16, true},
}};

void apply_assignment(std::string_view assignment, ScheduleOptions& options) {
    const std::string_view name = assignment.substr(0, assignment.find('='));
    const auto* option = std::ranges::find(all_options, name, &Option::name);
    if (option == all_options.end()) {
        throw UserError(std::format("unknown GPU schedule option \"{}\"; expected one of {}", name,
                                    join_text(all_options | std::views::transform(&Option::name), ", ")));
    }
    const std::string_view text = assignment.substr(std::min(name.size() + 1, assignment.size()));
    int& value = options.*option->member;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    const bool in_range = value >= option->min_value && value <= option->max_value &&
                          (!option->is_power_of_two || std::has_single_bit(static_cast<unsigned>(value)));
    if (error != std::errc() || end != text.end() || (value != 0 && !in_range)) {
        throw UserError(std::format(
            R"(the GPU schedule option "{}" must be 0 or {}, not "{}")", name,
            option->max_value == 1
                ? "1"
                : std::format("{} from {} to {}", option->is_power_of_two ? "a power of two" : "an integer",
                              option->min_value, option->max_value),
            text));
    }
}

} // namespace

ScheduleOptions ScheduleOptions::parse(std::string_view text) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): Weft never modifies the environment
    if (const char* variable = std::getenv("WEFT_GPU_SCHEDULE"); text.empty() && variable != nullptr) {
        text = variable;
    }
    ScheduleOptions options;
    for (const auto assignment : text | std::views::split(',')) {
        apply_assignment(std::string_view(assignment), options);
    }
    return options;
}

} // namespace weft::runtime::cuda
