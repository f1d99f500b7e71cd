#include <weft/dsl/spelling.hpp>

#include <algorithm>
#include <cctype>
#include <numeric>

namespace weft {
namespace {

/// Returns the case-insensitive Levenshtein distance.
std::size_t compute_edit_distance(std::string_view from, std::string_view to) {
    std::vector<std::size_t> costs(to.size() + 1);
    std::ranges::iota(costs, 0);
    for (const unsigned char character : from) {
        std::size_t diagonal = costs[0]++;
        for (std::size_t k = 1; k < costs.size(); ++k) {
            const bool is_match =
                std::tolower(character) == std::tolower(static_cast<unsigned char>(to[k - 1]));
            const std::size_t substitution_cost = diagonal + (is_match ? 0 : 1);
            diagonal = costs[k];
            costs[k] = std::min({substitution_cost, costs[k] + 1, costs[k - 1] + 1});
        }
    }
    return costs.back();
}

} // namespace

std::string find_closest_match(std::string_view word, const std::vector<std::string>& candidates,
                               std::size_t max_distance) {
    constexpr std::size_t max_length = 128;
    const auto distance = [&](std::string_view candidate) {
        return compute_edit_distance(word.substr(0, max_length), candidate.substr(0, max_length));
    };
    const auto best = std::ranges::min_element(candidates, {}, distance);
    return best != candidates.end() && distance(*best) <= max_distance ? *best : std::string();
}

} // namespace weft
