#include "tests/support/intersections.hpp"

#include <algorithm>
#include <array>

namespace weft::test {
namespace {

vec3d subtract(const vec3d& a, const vec3d& b) {
    return {a.x - b.x, a.y - b.y, a.z - b.z};
}

double compute_dot_product(const vec3d& a, const vec3d& b) {
    return (a.x * b.x) + (a.y * b.y) + (a.z * b.z);
}

double compute_triple_product(const vec3d& a, const vec3d& b, const vec3d& c) {
    return compute_dot_product(
        a, {(b.y * c.z) - (b.z * c.y), (b.z * c.x) - (b.x * c.z), (b.x * c.y) - (b.y * c.x)});
}

/// Solves a + u (b - a) + v (c - a) = p + t (q - p) by Cramer's rule.
bool intersects_face(std::span<const vec3d> x, int p, int q, const vec3i& face) {
    const vec3d first_edge = subtract(x[face.y], x[face.x]);
    const vec3d second_edge = subtract(x[face.z], x[face.x]);
    const vec3d reversed_edge = subtract(x[p], x[q]);
    const vec3d offset = subtract(x[p], x[face.x]);
    const double determinant = compute_triple_product(first_edge, second_edge, reversed_edge);
    const bool is_parallel =
        determinant * determinant <= 1e-22 * compute_dot_product(first_edge, first_edge) *
                                         compute_dot_product(second_edge, second_edge) *
                                         compute_dot_product(reversed_edge, reversed_edge);
    const double u = compute_triple_product(offset, second_edge, reversed_edge) / determinant;
    const double v = compute_triple_product(first_edge, offset, reversed_edge) / determinant;
    const double t = compute_triple_product(first_edge, second_edge, offset) / determinant;
    const bool is_adjacent =
        std::ranges::any_of(std::array{face.x, face.y, face.z}, [&](int k) { return k == p || k == q; });
    return !is_adjacent && !is_parallel && u >= 0 && v >= 0 && u + v <= 1 && t >= 0 && t <= 1;
}

struct BoundedFace {
    vec3i face;
    vec3d low, high;
};

int count_pair_intersections(const BoundedFace& a, const BoundedFace& b, std::span<const vec3d> x) {
    int count = 0;
    const bool boxes_overlap =
        a.low.y <= b.high.y && b.low.y <= a.high.y && a.low.z <= b.high.z && b.low.z <= a.high.z;
    for (int k = 0; boxes_overlap && k < 3; ++k) {
        count += static_cast<int>(intersects_face(x, a.face[k], a.face[(k + 1) % 3], b.face)) +
                 static_cast<int>(intersects_face(x, b.face[k], b.face[(k + 1) % 3], a.face));
    }
    return count;
}

} // namespace

std::vector<vec3i> collect_surface_faces(const elastic::Scene& scene) {
    std::vector<vec3i> faces;
    for (int first_vertex = 0; const elastic::Body& body : scene.bodies) {
        for (const auto& [a, b, c] : extract_surface(body)) {
            faces.push_back({first_vertex + a, first_vertex + b, first_vertex + c});
        }
        first_vertex += static_cast<int>(body.vertices.size());
    }
    return faces;
}

int count_intersections(const elastic::Scene& scene, const std::vector<vec3i>& faces,
                        std::span<const vec3d> x) {
    std::vector<BoundedFace> bounded_faces;
    for (const vec3i& face : faces) {
        BoundedFace& bounded_face = bounded_faces.emplace_back(BoundedFace{face, {}, {}});
        for (int k = 0; k < 3; ++k) {
            std::tie(bounded_face.low[k], bounded_face.high[k]) =
                std::minmax({x[face.x][k], x[face.y][k], x[face.z][k]});
        }
    }
    std::ranges::sort(bounded_faces, {}, [](const BoundedFace& bounded_face) { return bounded_face.low.x; });
    int count = 0;
    for (auto a = bounded_faces.begin(); a != bounded_faces.end(); ++a) {
        for (auto b = a + 1; b != bounded_faces.end() && b->low.x <= a->high.x; ++b) {
            count += count_pair_intersections(*a, *b, x);
        }
    }
    for (const vec3d& point : x) {
        for (const auto& [origin, normal] : scene.planes) {
            count += static_cast<int>(compute_dot_product(subtract(point, origin), normal) < 0);
        }
        for (const auto& [center, radius] : scene.spheres) {
            count += static_cast<int>(compute_dot_product(subtract(point, center), subtract(point, center)) <
                                      radius * radius);
        }
    }
    return count;
}

} // namespace weft::test
