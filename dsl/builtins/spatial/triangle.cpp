#include "dsl/builtins/spatial/triangle.hpp"

namespace weft::spatial {
namespace {

ClosestPoint select_closest(const Bool& condition, const ClosestPoint& a, const ClosestPoint& b) {
    return {select(condition, a.squared_distance, b.squared_distance), select(condition, a.u, b.u),
            select(condition, a.v, b.v)};
}

/// Kahan's 2x2 determinant. Its sign is exact, so adjacent faces agree on which side of their shared edge a
/// ray passes.
Float compute_signed_area(const Vec3& a, const Vec3& b) {
    const Float product = rounded(a.y * b.x);
    return fma(a.x, b.y, -product) + fma(-a.y, b.x, product);
}

} // namespace

Vec3 compute_normal(const Triangle& triangle) {
    return normalize(cross(triangle[1] - triangle[0], triangle[2] - triangle[0]));
}

Vec3 interpolate_barycentric(const Triangle& triangle, const Float& u, const Float& v) {
    return triangle[0] * u + triangle[1] * v + triangle[2] * (1 - u - v);
}

ClosestPoint find_closest_on_edge(const Triangle& triangle, int edge, const Vec3& point) {
    const Vec3 edge_vector = triangle.at((edge + 1) % 3) - triangle.at(edge);
    const Vec3 offset = point - triangle.at(edge);
    const Float projection = dot(offset, edge_vector) / length_sq(edge_vector);
    // A zero-length edge yields NaN, which maps to 0.
    const Float t = select(projection > 0, select(projection < 1, projection, 1), 0);
    const std::array<Float, 3> weights{1 - t, t, 0};
    return {length_sq(offset - edge_vector * t), weights.at((3 - edge) % 3), weights.at((4 - edge) % 3)};
}

ClosestPoint find_closest_on_triangle(const Triangle& triangle, const Vec3& point) {
    ClosestPoint edge_result = find_closest_on_edge(triangle, 0, point);
    for (const int edge : {1, 2}) {
        const ClosestPoint other = find_closest_on_edge(triangle, edge, point);
        edge_result =
            select_closest(other.squared_distance < edge_result.squared_distance, other, edge_result);
    }
    const Vec3 ab = triangle[1] - triangle[0];
    const Vec3 ac = triangle[2] - triangle[0];
    const Vec3 offset = point - triangle[0];
    const Vec3 normal = cross(ab, ac);
    const Vec3 scaled_cross = cross(normal, offset) * (1 / length_sq(normal));
    const Float b = dot(scaled_cross, ac);
    const Float c = -dot(scaled_cross, ab);
    const Bool is_inside =
        (b >= 0) & (c >= 0) & (b + c <= 1) & (length_sq(normal) > 1e-11 * length_sq(ab) * length_sq(ac));
    return select_closest(is_inside, {length_sq(offset - ab * b - ac * c), 1 - b - c, b}, edge_result);
}

ShearedRay::ShearedRay(const Vec3& start, const Vec3& direction)
    : start_(start), is_x_dominant_(abs(direction.x) >= max(abs(direction.y), abs(direction.z))),
      is_y_dominant_(abs(direction.y) >= abs(direction.z)) {
    const Vec3 permuted = permute_axes(direction);
    shear_ = Vec3(permuted.x, permuted.y, 1) / permuted.z;
}

Vec3 ShearedRay::permute_axes(const Vec3& v) const {
    return select(is_x_dominant_, Vec3(v.y, v.z, v.x), select(is_y_dominant_, Vec3(v.z, v.x, v.y), v));
}

RayHit ShearedRay::intersect(const Triangle& triangle) const {
    Triangle sheared;
    for (std::size_t k = 0; k < sheared.size(); ++k) {
        const Vec3 vertex = permute_axes(triangle.at(k) - start_);
        sheared.at(k) =
            Vec3(fma(-shear_.x, vertex.z, vertex.x), fma(-shear_.y, vertex.z, vertex.y), shear_.z * vertex.z);
    }
    const Vec3 areas(compute_signed_area(sheared[2], sheared[1]), compute_signed_area(sheared[0], sheared[2]),
                     compute_signed_area(sheared[1], sheared[0]));
    const Float total = areas.x + areas.y + areas.z;
    const Float t = fma(areas.x, sheared[0].z, fma(areas.y, sheared[1].z, areas.z * sheared[2].z)) / total;
    const Bool is_inside = ((areas.x >= 0) & (areas.y >= 0) & (areas.z >= 0)) |
                           ((areas.x <= 0) & (areas.y <= 0) & (areas.z <= 0));
    return {is_inside & (total != 0) & (t >= 0), select(shear_.z < 0, -total, total), t, areas.x / total,
            areas.y / total};
}

} // namespace weft::spatial
