#pragma once

#include <weft/dsl.hpp>

namespace weft::spatial {

using Triangle = std::array<Vec3, 3>;

Vec3 compute_normal(const Triangle& triangle);
Vec3 interpolate_barycentric(const Triangle& triangle, const Float& u, const Float& v);

struct ClosestPoint {
    Float squared_distance;
    Float u;
    Float v;
};

/// Finds the closest point on the edge from vertex `edge` to the next vertex.
ClosestPoint find_closest_on_edge(const Triangle& triangle, int edge, const Vec3& point);
/// Finds the closest point on `triangle`. A degenerate triangle is treated as its three edges.
ClosestPoint find_closest_on_triangle(const Triangle& triangle, const Vec3& point);

struct RayHit {
    Bool is_hit; ///< Whether the ray intersects the triangle at some t >= 0.
    Float side;  ///< Positive for a front-face hit.
    Float t;
    Float u;
    Float v;
};

/// A ray that is sheared to align with a coordinate axis, following Woop, Benthin and Wald, "Watertight
/// ray/triangle intersection".
class ShearedRay {
public:
    ShearedRay(const Vec3& start, const Vec3& direction);

    RayHit intersect(const Triangle& triangle) const;

private:
    /// Cyclically permutes `v` so that the ray's dominant axis is last.
    Vec3 permute_axes(const Vec3& v) const;

    Vec3 start_;
    Bool is_x_dominant_;
    Bool is_y_dominant_;
    Vec3 shear_;
};

} // namespace weft::spatial
