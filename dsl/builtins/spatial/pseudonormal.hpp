#pragma once

#include "dsl/builtins/spatial/triangle.hpp"

/// Follows Bærentzen and Aanæs, "Signed distance computation using the angle weighted pseudonormal".
namespace weft::spatial {

/// A point of a surface, and the vertex, edge or face interior that contains it.
struct SurfaceFeature {
    Vec3 point;
    Vec3 edge_vector; ///< Zero unless the feature is an edge.
    Bool is_interior;
};

/// Moves `point`, which lies on `triangle`, to the nearest vertex, or else edge, within `tolerance`.
SurfaceFeature snap_to_feature(const Triangle& triangle, const Vec3& point, const Float& tolerance);

/// The sum of the normals of the faces that share a vertex or an edge, each weighted by its incident angle.
class Pseudonormal {
public:
    /// Adds `triangle` if it shares `feature`. Positions within `tolerance` are treated as equal.
    void add_face(const Triangle& triangle, const SurfaceFeature& feature, const Float& tolerance);

    Vec3 get_direction() const { return direction_; }
    /// Whether the added faces surround the feature.
    Bool is_closed() const { return length_sq(boundary_) < 1e-8; }

private:
    Vec3 direction_;
    /// The sum of the unit vectors from the feature along each incident edge, negated for incoming edges. The
    /// terms of two adjacent faces cancel.
    Vec3 boundary_;
};

} // namespace weft::spatial
