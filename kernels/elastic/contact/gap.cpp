#include "kernels/elastic/contact/gap.hpp"

#include <cmath>

namespace weft::elastic {
namespace {

/// Returns the parameter in [0, 1] of the point on `edge` that is closest to `offset`. For a zero-length
/// edge, `clamp` discards the NaN.
Double project_onto_edge(const Vec3d& offset, const Vec3d& edge) {
    return clamp(dot(offset, edge) / length_sq(edge), 0, 1);
}

Vec4d compute_vertex_face_weights(const Corners& p) {
    const Vec3d normal = cross(p[2] - p[1], p[3] - p[1]);
    Vec4d interior_weights(1, 0, 0, 0);
    Vec4d boundary_weights;
    Double min_distance_sq = INFINITY;
    for (int k = 1; k < 4; ++k) {
        const int next = (k % 3) + 1;
        const Vec3d edge = p.at(next) - p.at(k);
        const Vec3d offset = p[0] - p.at(k);
        interior_weights[(next % 3) + 1] = dot(cross(edge, offset), normal) * (-1 / length_sq(normal));
        const Double t = project_onto_edge(offset, edge);
        const Double distance_sq = length_sq(offset - edge * t);
        Vec4d weights(1, 0, 0, 0);
        weights[k] = t - 1;
        weights[next] = -t;
        boundary_weights = select(distance_sq < min_distance_sq, weights, boundary_weights);
        min_distance_sq = min(min_distance_sq, distance_sq);
    }
    return select((interior_weights.y < 0) & (interior_weights.z < 0) & (interior_weights.w < 0),
                  interior_weights, boundary_weights);
}

/// Cross products stay accurate for nearly parallel edges. For exactly parallel edges, any initial parameter
/// is valid.
Vec4d compute_edge_edge_weights(const Corners& p) {
    const Vec3d first_edge = p[1] - p[0];
    const Vec3d second_edge = p[3] - p[2];
    const Vec3d offset = p[2] - p[0];
    const Double line_parameter =
        project_onto_edge(cross(offset, second_edge), cross(first_edge, second_edge));
    const Double t = project_onto_edge(first_edge * line_parameter - offset, second_edge);
    const Double s = project_onto_edge(second_edge * t + offset, first_edge);
    return {1 - s, s, t - 1, -t};
}

Gap make_gap(const Vec4d& weights, const Corners& p) {
    const Vec3d separation =
        (p[1] - p[0]) * weights.y + (p[2] - p[0]) * weights.z + (p[3] - p[0]) * weights.w;
    const Double distance = length(separation);
    return {weights, separation * (1 / distance), distance};
}

Gap compute_obstacle_gap(const Corners& p, const Var<Obstacle>& obstacle) {
    Gap gap{{0, 1, 0, 0}, obstacle.normal, dot(p[1] - obstacle.point, obstacle.normal)};
    WEFT_IF (obstacle.radius > 0) {
        const Gap center_gap = compute_vertex_face_gap({obstacle.point, p[1], p[2], p[3]});
        gap = {Vec4d(1, 0, 0, 0) - center_gap.weights, -center_gap.normal,
               center_gap.distance - obstacle.radius};
    }
    return gap;
}

} // namespace

Corners gather_corners(const Vec4i& vertices, const Array<const vec3d>& x) {
    return {x[vertices.x], x[vertices.y], x[vertices.z], x[vertices.w]};
}

Bool can_move(const Vec4i& vertices, const Array<const double>& inertia) {
    return inertia[vertices.x] + inertia[vertices.y] + inertia[vertices.z] + inertia[vertices.w] > 0;
}

Gap compute_vertex_face_gap(const Corners& p) {
    return make_gap(compute_vertex_face_weights(p), p);
}

Gap compute_edge_edge_gap(const Corners& p) {
    return make_gap(compute_edge_edge_weights(p), p);
}

Gap compute_gap(const Int& kind, const Corners& p, const Array<const Obstacle>& obstacles) {
    Gap gap;
    WEFT_IF (kind == ContactPair::edge_edge) {
        gap = compute_edge_edge_gap(p);
    } else WEFT_IF (kind == ContactPair::vertex_face) {
        gap = compute_vertex_face_gap(p);
    } else {
        gap = compute_obstacle_gap(p, obstacles[kind]);
    }
    return gap;
}

Double compute_safe_step(const Int& kind, const Gap& gap, const Corners& p, const Corners& displacement,
                         const Double& min_distance) {
    const auto compute_time_of_impact = [&](const Double& height, const Double& rate) {
        return select(height > min_distance,
                      select(height + rate < min_distance, (min_distance - height) / rate, 1), 0);
    };
    const auto bound_corner_pair = [&](int a, int b) {
        return compute_time_of_impact(dot(p.at(a) - p.at(b), gap.normal),
                                      dot(displacement.at(a) - displacement.at(b), gap.normal));
    };
    Double fraction = 1;
    WEFT_IF (kind < 0) {
        fraction =
            min(min(bound_corner_pair(0, 2), bound_corner_pair(0, 3)),
                select(kind == ContactPair::edge_edge, min(bound_corner_pair(1, 2), bound_corner_pair(1, 3)),
                       bound_corner_pair(0, 1)));
    } else {
        const Vec3d closest = (p[2] - p[1]) * gap.weights.z + (p[3] - p[1]) * gap.weights.w;
        for (int k = 1; k < 4; ++k) {
            fraction =
                min(fraction, compute_time_of_impact(gap.distance + dot(p.at(k) - p[1] - closest, gap.normal),
                                                     dot(displacement.at(k), gap.normal)));
        }
    }
    return fraction;
}

} // namespace weft::elastic
