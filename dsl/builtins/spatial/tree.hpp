#pragma once

#include <weft/dsl.hpp>
#include <weft/dsl/spatial.hpp>
#include <weft/dsl/tree_traversal.hpp>

namespace weft::spatial {

using BoxTest = std::function<BoxTestResult(const Vec3& low, const Vec3& high, const Int& node)>;

/// Returns a traversal of the BVH `tree` that applies `test` to each box.
TreeTraversal make_bvh_traversal(const dynamic::ResourceRef& tree, Int& node, Int& trail,
                                 const BoxTest& test);

/// If `is_enabled` is true, traces `visit(leaf)` for each leaf that a traversal from the root reaches.
void for_each_leaf(const dynamic::ResourceRef& tree, const Bool& is_enabled, const BoxTest& test,
                   const std::function<void(const Int& leaf)>& visit);

Float compute_squared_box_distance(const Vec3& point, const Vec3& low, const Vec3& high);

/// Returns zero if `disc` contains NaN.
Float compute_squared_disc_distance(const Vec3& point, const Var<Disc>& disc);

/// A conservative ray-box test: it accepts every box that the exact ray intersects. `distance` is the entry
/// parameter, which may be negative.
BoxTestResult intersect_ray_box(const Vec3& start, const Vec3& inverse_direction, const Vec3& low,
                                const Vec3& high);

} // namespace weft::spatial
