#include "dsl/builtins/spatial/pseudonormal.hpp"

namespace weft::spatial {

SurfaceFeature snap_to_feature(const Triangle& triangle, const Vec3& point, const Float& tolerance) {
    SurfaceFeature feature{point, Vec3(), true};
    Float limit = tolerance * tolerance;
    const auto snap = [&](const Vec3& candidate, const Vec3& edge_vector) {
        const Float squared_distance = length_sq(candidate - point);
        const Bool is_near = squared_distance <= limit;
        limit = select(is_near, squared_distance, limit);
        feature.point = select(is_near, candidate, feature.point);
        feature.edge_vector = select(is_near, edge_vector, feature.edge_vector);
        feature.is_interior &= !is_near;
    };
    for (int edge = 0; edge < 3; ++edge) {
        const ClosestPoint closest = find_closest_on_edge(triangle, edge, point);
        snap(interpolate_barycentric(triangle, closest.u, closest.v),
             triangle.at((edge + 1) % 3) - triangle.at(edge));
    }
    limit = tolerance * tolerance;
    for (const Vec3& vertex : triangle) {
        snap(vertex, Vec3());
    }
    return feature;
}

/// A face that is merely near the feature is not added, because its normal could outweigh the others. The
/// feature may lie inside an edge of `triangle`, as at a T-junction.
void Pseudonormal::add_face(const Triangle& triangle, const SurfaceFeature& feature, const Float& tolerance) {
    const Float squared_tolerance = tolerance * tolerance;
    // The directions of the edges that leave the feature, in the order of the face's winding.
    Vec3 first_direction;
    Vec3 last_direction;
    for (int edge = 0; edge < 3; ++edge) {
        const Vec3 edge_vector = triangle.at((edge + 1) % 3) - triangle.at(edge);
        const Bool is_parallel =
            length_sq(cross(edge_vector, feature.edge_vector)) <=
            squared_tolerance * max(length_sq(edge_vector), length_sq(feature.edge_vector));
        const Bool is_incident =
            is_parallel &
            (find_closest_on_edge(triangle, edge, feature.point).squared_distance <= squared_tolerance);
        first_direction = select(is_incident, edge_vector, first_direction);
        last_direction = select(is_incident, -edge_vector, last_direction);
    }
    Float limit = select(length_sq(feature.edge_vector) == 0, squared_tolerance, -1);
    for (int k = 0; k < 3; ++k) {
        const Vec3& vertex = triangle.at(k);
        const Float squared_distance = length_sq(vertex - feature.point);
        const Bool is_incident = squared_distance <= limit;
        first_direction = select(is_incident, triangle.at((k + 1) % 3) - vertex, first_direction);
        last_direction = select(is_incident, triangle.at((k + 2) % 3) - vertex, last_direction);
        limit = select(is_incident, squared_distance, limit);
    }
    const Vec3 normal = compute_normal(triangle);
    const Vec3 first = normalize(first_direction);
    const Vec3 last = normalize(last_direction);
    WEFT_IF ((length_sq(first) > 0) & (length_sq(normal) > 0)) {
        direction_ += 2 * atan2(length(first - last), length(first + last)) * normal;
        boundary_ += first - last;
    }
}

} // namespace weft::spatial
