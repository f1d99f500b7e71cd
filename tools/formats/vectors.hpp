#pragma once

#include <weft/dsl/host_types.hpp>

#include <cmath>

/// Vector arithmetic on the host. The DSL's operators accept only traced values.
namespace weft::formats {

inline vec3d operator+(vec3d a, vec3d b) {
    return {a.x + b.x, a.y + b.y, a.z + b.z};
}

inline vec3d operator-(vec3d a, vec3d b) {
    return {a.x - b.x, a.y - b.y, a.z - b.z};
}

inline vec3d operator*(double factor, vec3d a) {
    return {factor * a.x, factor * a.y, factor * a.z};
}

inline double dot(vec3d a, vec3d b) {
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

inline vec3d cross(vec3d a, vec3d b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

inline double length(vec3d a) {
    return std::sqrt(dot(a, a));
}

/// Returns the zero vector unchanged.
inline vec3d normalize(vec3d a) {
    const double size = length(a);
    return size > 0 ? (1 / size) * a : a;
}

/// Returns the normal of triangle (a, b, c), with a length of twice its area.
inline vec3d compute_area_normal(vec3d a, vec3d b, vec3d c) {
    return cross(b - a, c - a);
}

} // namespace weft::formats
