#include "tools/jobs/origins.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

namespace weft::jobs {

vec2d choose_origin(std::span<const vec2d> points, double min_size) {
    auto finite_points =
        points | std::views::filter([](vec2d p) { return std::isfinite(p.x) && std::isfinite(p.y); });
    if (finite_points.empty()) {
        return {};
    }
    const auto [left, right] = std::ranges::minmax(finite_points, {}, [](vec2d p) { return p.x; });
    const auto [bottom, top] = std::ranges::minmax(finite_points, {}, [](vec2d p) { return p.y; });
    const vec2d center{std::midpoint(left.x, right.x), std::midpoint(bottom.y, top.y)};
    const double size = std::max({right.x - left.x, top.y - bottom.y, min_size});
    return std::hypot(center.x, center.y) > 10 * size ? center : vec2d{};
}

void narrow_points(std::span<const vec2d> points, vec2d origin, std::span<vec2> destination) {
    std::ranges::transform(points, destination.begin(), [&](vec2d p) {
        return vec2{static_cast<float>(p.x - origin.x), static_cast<float>(p.y - origin.y)};
    });
}

} // namespace weft::jobs
