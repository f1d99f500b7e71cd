// Incremental BVH queries, which a kernel advances one match at a time.

#include "dsl/builtins/spatial/tree.hpp"

#include <cmath>

namespace weft {
namespace {

using spatial::BoxTestResult;

Var<BvhQuery> begin_tree_query(const UInt64& id, const char* kind, bool is_ray, const Vec3& low,
                               const Vec3& high, Location location) {
    const dynamic::ResourceRef validated_tree(id.value(), kind, location);
    Var<BvhQuery> query;
    query.id = id;
    query.is_ray = is_ray;
    query.low = low;
    query.high = high;
    query.node = Int(is_ray ? isfinite(low) & !isnan(high) : Bool(true));
    return query;
}

/// `query.is_ray` is a constant, so only one of the two tests remains after constant folding.
Bool advance_tree_query(Var<BvhQuery>& query, const char* kind, Int& index, const Float& max_dist,
                        Location location) {
    const dynamic::ResourceRef tree(query.id.value(), kind, location);

    const auto test = [&](const Vec3& low, const Vec3& high, const Int& /*node*/) -> BoxTestResult {
        Bool overlaps = true;
        for (int axis = 0; axis < 3; ++axis) {
            overlaps &= (low[axis] <= query.high[axis]) & (high[axis] >= query.low[axis]);
        }
        const BoxTestResult ray = spatial::intersect_ray_box(query.low, query.high, low, high);
        return {select(query.is_ray, ray.is_accepted & (ray.distance < max_dist), overlaps),
                select(query.is_ray, ray.distance, 0)};
    };
    const spatial::TreeTraversal traversal = spatial::make_bvh_traversal(tree, query.node, query.trail, test);
    WEFT_WHILE (traversal.advance_to_leaf()) {
        // `max_dist` may have decreased since the leaf's box was tested.
        WEFT_IF (!query.is_ray || traversal.retest_leaf()) {
            index = Int(tree.load_element("items", Scalar::I32, traversal.get_leaf_index().value()));
            WEFT_BREAK;
        }
    }
    return query.node != 0;
}

QueryRange make_bvh_range(const Var<BvhQuery>& start, Location location) {
    return {[query = start, location](Int& index) mutable {
        return search::advance_bvh_query(query, index, INFINITY, location);
    }, location};
}

} // namespace

Var<BvhQuery> search::begin_bvh_aabb_query(const UInt64& id, const Vec3& low, const Vec3& high,
                                           Location location) {
    return begin_tree_query(id, spatial::bvh_kind, false, low, high, location);
}

Var<BvhQuery> search::begin_bvh_ray_query(const UInt64& id, const Vec3& start, const Vec3& dir,
                                          Location location) {
    return begin_tree_query(id, spatial::bvh_kind, true, start, 1 / dir, location);
}

Var<MeshQueryAABB> search::begin_mesh_aabb_query(const UInt64& id, const Vec3& low, const Vec3& high,
                                                 Location location) {
    Var<MeshQueryAABB> query;
    query.bvh_query = begin_tree_query(id, spatial::mesh_kind, false, low, high, location);
    return query;
}

Bool search::advance_bvh_query(Var<BvhQuery>& query, Int& index, const Float& max_dist, Location location) {
    return advance_tree_query(query, spatial::bvh_kind, index, max_dist, location);
}

Bool search::advance_mesh_query(Var<MeshQueryAABB>& query, Int& index, Location location) {
    return advance_tree_query(query.bvh_query, spatial::mesh_kind, index, 0, location);
}

QueryRange bvh_query_aabb(const UInt64& id, const Vec3& low, const Vec3& high, Location location) {
    return make_bvh_range(search::begin_bvh_aabb_query(id, low, high, location), location);
}

QueryRange bvh_query_ray(const UInt64& id, const Vec3& start, const Vec3& dir, Location location) {
    return make_bvh_range(search::begin_bvh_ray_query(id, start, dir, location), location);
}

QueryRange mesh_query_aabb(const UInt64& id, const Vec3& low, const Vec3& high, Location location) {
    return {[query = search::begin_mesh_aabb_query(id, low, high, location), location](Int& index) mutable {
        return search::advance_mesh_query(query, index, location);
    }, location};
}

} // namespace weft
