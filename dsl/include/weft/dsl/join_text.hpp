#pragma once

#include <format>
#include <ranges>
#include <string>
#include <string_view>

#pragma GCC visibility push(default)

namespace weft {

/// Formats each element of `elements` with "{}" and concatenates the results, with `separator` between them.
template <std::ranges::input_range Range>
std::string join_text(Range&& elements, std::string_view separator) {
    return elements | std::views::transform([](const auto& element) { return std::format("{}", element); }) |
           std::views::join_with(separator) | std::ranges::to<std::string>();
}

} // namespace weft

#pragma GCC visibility pop
