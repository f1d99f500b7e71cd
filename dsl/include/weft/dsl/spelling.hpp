#pragma once

#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)

namespace weft {

/// Returns the candidate with the smallest edit distance to `word`, for suggestions in error messages.
/// Returns an empty string if that distance exceeds `max_distance`.
std::string find_closest_match(std::string_view word, const std::vector<std::string>& candidates,
                               std::size_t max_distance = std::string::npos);

} // namespace weft

#pragma GCC visibility pop
