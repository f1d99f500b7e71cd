#pragma once

#include <weft/weft.hpp>

#include <limits>
#include <numbers>

/// 2D geometry shared by the course kernels. Each row of points is a closed polyline.
namespace weft::courses {

using Polyline = Row<const vec2>;

inline constexpr float padding = std::numeric_limits<float>::quiet_NaN();
inline constexpr vec2 nan_point{padding, padding};

inline constexpr float infinity = std::numeric_limits<float>::infinity();
inline constexpr float two_pi = 2 * std::numbers::pi_v<float>;

/// The lower bound on a length that is used as a divisor.
inline constexpr float min_length = 1e-9F;

inline Vec2 make_direction(const Float& angle) {
    return {cos(angle), sin(angle)};
}

/// Wraps `angle` to [-π, π].
inline Float wrap_angle(const Float& angle) {
    return angle - two_pi * rint(angle * (1 / two_pi));
}

/// Draws uniformly from -`amplitude` to `amplitude`.
inline Float draw_jitter(UInt& state, const Float& amplitude) {
    return randf(state, -amplitude, amplitude);
}

inline Float compute_perimeter(const Polyline& polyline) {
    Float perimeter = 0;
    for (const Int i : range(polyline.size())) {
        perimeter += length(polyline.cyclic(i + 1) - polyline[i]);
    }
    return perimeter;
}

inline Vec2 rotate_ccw(const Vec2& v) {
    return {-v.y, v.x};
}

/// Returns the normalized central difference at point `i`.
inline Vec2 compute_tangent(const Polyline& polyline, const Int& i) {
    return normalize(polyline.cyclic(i + 1) - polyline.cyclic(i - 1));
}

/// Returns the Menger curvature: the inverse radius of the circle through `a`, `p` and `b`.
inline Float compute_curvature(const Vec2& a, const Vec2& p, const Vec2& b) {
    const Float side_product =
        max(length(p - a), min_length) * max(length(b - p), min_length) * length(b - a);
    return max(2 * abs(cross(p - a, b - p)) / max(side_product, 1e-12F), 1e-12F);
}

/// A collinear point counts as on the right, so a curve that passes through a vertex crosses exactly one
/// edge.
inline Bool is_left_of(const Vec2& from, const Vec2& to, const Vec2& point) {
    return cross(to - from, point - from) > 0;
}

inline Bool boxes_overlap(const Vec2& low, const Vec2& high, const Vec2& other_low, const Vec2& other_high) {
    return (low.x <= other_high.x) & (other_low.x <= high.x) & (low.y <= other_high.y) &
           (other_low.y <= high.y);
}

/// Whether the edges ab and pq intersect. For collinear edges, rounding error decides the orientation tests,
/// so the bounding boxes must also overlap.
inline Bool edges_cross(const Vec2& a, const Vec2& b, const Vec2& p, const Vec2& q) {
    return is_left_of(a, b, p) != is_left_of(a, b, q) && is_left_of(p, q, a) != is_left_of(p, q, b) &&
           boxes_overlap(min(a, b), max(a, b), min(p, q), max(p, q));
}

/// Returns the road width in units of `rest_length`. Two beads are *far* if their cyclic index distance
/// exceeds this band. Only far beads are subject to separation.
inline Int compute_band(const Float& half_width, const Float& rest_length) {
    return max(Int(round(2 * half_width / rest_length)), 1);
}

/// Atomically sets `bit` in the row's `faults` if `condition` is true.
inline void set_fault_if(const Bool& condition, const PerRow<int>& faults, const Int& bit) {
    WEFT_IF (condition) {
        atomic_or(*faults, bit);
    }
}

} // namespace weft::courses
