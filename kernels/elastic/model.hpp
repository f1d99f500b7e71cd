#pragma once

#include "kernels/elastic/index_lists.hpp"

#include <weft/kernels/elastic.hpp>

namespace weft::elastic {

inline constexpr int max_element_count = 50'000'000;

/// A tetrahedron or a cloth triangle. A triangle's fourth corner equals its first.
struct Simplex {
    vec4i corners;
    /// The inverse of the matrix whose columns are the rest edges from the first corner. For a triangle, the
    /// third column is the unit normal.
    mat33d inverse_rest_matrix;
    double volume, mu, lambda;
};

/// Two cloth triangles that share an edge. The weighted sum of the corner positions is the discrete curvature
/// vector.
struct Hinge {
    vec4i corners;
    vec4d weights;
    double rest_curvature;
};

/// A sphere of `radius` about `point` or, if `normal` is nonzero, the half-space behind the plane through
/// `point`.
struct Obstacle {
    vec3d point, normal;
    double radius;
};

/// The edges of an element, as pairs of local corner indices.
inline constexpr std::array<vec2i, 6> element_edges{{{0, 1}, {0, 2}, {0, 3}, {1, 2}, {1, 3}, {2, 3}}};

inline int count_corners(const vec4i& corners) {
    return corners.w == corners.x ? 3 : 4;
}

/// A validated scene, stored as flat arrays.
struct Model {
    Model(const Scene& scene, const Settings& settings);

    int vertex_count() const { return static_cast<int>(rest_positions.size()); }
    bool is_free(int vertex) const { return inertia[vertex] > 0; }

    struct BodyInfo {
        std::string name;
        int first_vertex, end_vertex, first_face, end_face;
        bool is_solid, self_contact;
    };
    std::vector<BodyInfo> bodies;
    std::vector<Obstacle> obstacles;

    // Indexed by vertex.
    std::vector<vec3d> rest_positions, start_positions, start_velocities;
    std::vector<double> inertia; ///< Mass divided by the squared time step; 0 for a fixed vertex.
    std::vector<int> body_indices;

    std::vector<Simplex> tets, triangles;
    std::vector<Hinge> hinges;
    std::vector<vec4i> corners;  ///< Vertex indices of all elements: tets, then triangles, then hinges.
    IndexLists incident_corners; ///< Per vertex: 4 * element + corner.
    IndexLists neighbors;        ///< Per vertex: the vertices that share an element with it, sorted.

    std::vector<vec3i> faces; ///< The surface triangles.
    double scene_size = 0;    ///< The bounding box diagonal of the free vertices' initial positions.
    double surface_contact_distance = 0; ///< The barrier's activation distance between two surfaces.
    double touch_tolerance = 0;          ///< Gaps below this are too small for the barrier to separate.
};

double compute_distance(const vec3d& a, const vec3d& b);
/// Returns the length of the bounding box diagonal of `points`.
double compute_bounding_diagonal(std::span<const vec3d> points);

} // namespace weft::elastic

WEFT_STRUCT(weft::elastic::Simplex, corners, inverse_rest_matrix, volume, mu, lambda);
WEFT_STRUCT(weft::elastic::Hinge, corners, weights, rest_curvature);
WEFT_STRUCT(weft::elastic::Obstacle, point, normal, radius);
