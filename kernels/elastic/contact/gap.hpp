#pragma once

#include "kernels/elastic/model.hpp"

/// Distance functions between contact primitives, for use in kernels.
namespace weft::elastic {

/// A vertex-face or edge-edge pair if `kind` is negative. Otherwise `kind` is an obstacle index, and the last
/// three `vertices` are a face, or one vertex repeated.
struct ContactPair {
    static constexpr int vertex_face = -2;
    static constexpr int edge_edge = -1;

    vec4i vertices;
    int kind;
};

} // namespace weft::elastic

WEFT_STRUCT(weft::elastic::ContactPair, vertices, kind);

namespace weft::elastic {

using Corners = std::array<Vec3d, 4>;

Corners gather_corners(const Vec4i& vertices, const Array<const vec3d>& x);

Bool can_move(const Vec4i& vertices, const Array<const double>& inertia);

/// The gradient of `distance` with respect to corner k is `weights[k] * normal`, for any configuration of the
/// closest points.
struct Gap {
    Vec4d weights;
    Vec3d normal; ///< Points toward the primitive that contains the first corner.
    Double distance;
};

Gap compute_vertex_face_gap(const Corners& p);
Gap compute_edge_edge_gap(const Corners& p);
/// Returns the gap of a pair of any `kind`. The distance is negative inside an obstacle.
Gap compute_gap(const Int& kind, const Corners& p, const Array<const Obstacle>& obstacles);

/// Returns a fraction of `displacement` over which the pair's distance stays at least `min_distance`, using a
/// separating plane with normal `gap.normal`. The bound is conservative even for an inexact normal, and
/// tangential displacement does not reduce it.
Double compute_safe_step(const Int& kind, const Gap& gap, const Corners& p, const Corners& displacement,
                         const Double& min_distance);

} // namespace weft::elastic
