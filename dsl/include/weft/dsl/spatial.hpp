#pragma once

#include <weft/dsl/control.hpp>
#include <weft/dsl/structs.hpp>

#pragma GCC visibility push(default)

/// Queries on hash grids, BVHs and meshes, with Warp's function names. Each takes an id that must be a kernel
/// argument. <weft/kernels/spatial.hpp> builds the structures.
namespace weft {

/// The point on triangle (a, b, c) is u a + v b + (1 - u - v) c. All fields are zero if `result` is false.
struct MeshQueryPoint {
    bool result;
    float sign; ///< -1 inside, 1 outside, or 0 if the query does not compute the sign.
    int face;
    float u, v;
};

struct MeshQueryRay {
    bool result;
    float sign; ///< Positive if the ray hits the front face.
    int face;
    float t, u, v;
    vec3 normal;
};

/// The iteration state of a hash grid query. It visits spans of cells that are adjacent along x.
struct HashGridQuery {
    std::uint64_t id;
    vec3i first_cell, cell_counts, cell_offset;
    int point_index, point_end; ///< The remaining range of sorted points in the current span.
};

/// The iteration state of a BVH query. For a ray, `low` is the origin and `high` is the reciprocal of the
/// direction.
struct BvhQuery {
    std::uint64_t id;
    bool is_ray;
    vec3 low, high;
    int node, trail;
};

/// The iteration state of a box query on a mesh.
struct MeshQueryAABB {
    BvhQuery bvh_query;
};

/// Data layouts shared by the construction kernels and the queries.
namespace spatial {

inline constexpr const char* grid_kind = "hash grid";
inline constexpr const char* bvh_kind = "BVH";
inline constexpr const char* mesh_kind = "mesh";

/// A BVH is a complete binary tree with at most one item per leaf. The root is node 1, and node n has
/// children 2n and 2n + 1. The entry of a node contains the low and high corners of its first child, then
/// those of its second.
using NodePair = vec<float, 12>;

/// A bounding volume of a mesh node: its faces lie within `radius` of `center`, and within `thickness` of it
/// along `normal`, which may be zero. For surfaces that are not axis-aligned this is much tighter than a box,
/// so queries from distant points visit few faces.
struct Disc {
    vec3 center;
    float radius;
    vec3 normal;
    float thickness;
};

/// Returns log2(`power`), where `power` is a power of two. Used to compute tree levels.
Int compute_exact_log2(const Int& power);

struct GridState {
    float inverse_width;
    int count; ///< The point count, or -1 until the grid is built.
};

} // namespace spatial
} // namespace weft

WEFT_STRUCT(weft::MeshQueryPoint, result, sign, face, u, v);
WEFT_STRUCT(weft::MeshQueryRay, result, sign, face, t, u, v, normal);
WEFT_STRUCT(weft::HashGridQuery, id, first_cell, cell_counts, cell_offset, point_index, point_end);
WEFT_STRUCT(weft::BvhQuery, id, is_ray, low, high, node, trail);
WEFT_STRUCT(weft::MeshQueryAABB, bvh_query);
WEFT_STRUCT(weft::spatial::Disc, center, radius, normal, thickness);
WEFT_STRUCT(weft::spatial::GridState, inverse_width, count);

namespace weft {

/// Returns the coordinates of the cell that contains `point`, before wrapping them to the grid's dimensions.
Vec3i compute_grid_cell(const Vec3& point, const Float& inverse_width);

/// Returns the original index of the point at position `index` in cell order. Assigning points to threads in
/// this order improves memory locality.
Int hash_grid_point_id(const UInt64& id, const Int& index, Location location = Location::here());

/// Explicit query iteration. Each `advance_*` function sets `index` to the next match and returns true, or
/// returns false if there is none.
namespace search {

Var<HashGridQuery> begin_grid_query(const UInt64& id, const Vec3& point, const Float& max_dist,
                                    Location location);
Var<BvhQuery> begin_bvh_aabb_query(const UInt64& id, const Vec3& low, const Vec3& high, Location location);
Var<BvhQuery> begin_bvh_ray_query(const UInt64& id, const Vec3& start, const Vec3& dir, Location location);
Var<MeshQueryAABB> begin_mesh_aabb_query(const UInt64& id, const Vec3& low, const Vec3& high,
                                         Location location);

Bool advance_grid_query(Var<HashGridQuery>& query, Int& index, Location location);
Bool advance_bvh_query(Var<BvhQuery>& query, Int& index, const Float& max_dist, Location location);
Bool advance_mesh_query(Var<MeshQueryAABB>& query, Int& index, Location location);

} // namespace search

/// The indices that match a query, as a range for a traced loop: `for (Int j : hash_grid_query(grid, x,
/// radius))`.
class QueryRange {
public:
    using Advance = std::function<Bool(Int& index)>;

    QueryRange(Advance advance, Location location) : advance_(std::move(advance)), location_(location) {}

    class Iterator : detail::LoopGuard {
    public:
        explicit Iterator(const QueryRange& query) : LoopGuard("loop", query.location_) {
            open();
            test(query.advance_(index_));
        }

        Int operator*() const { return index_; }
        void operator++() { close(); }
        bool operator!=(range::End /*end*/) const { return is_open(); }

    private:
        Int index_;
    };

    Iterator begin() const { return Iterator(*this); }
    static range::End end() { return {}; }

private:
    Advance advance_;
    Location location_;
};

/// Yields all points in the cells that overlap the cube of half-width `max_dist` centered at `point`,
/// including points farther than `max_dist`.
QueryRange hash_grid_query(const UInt64& id, const Vec3& point, const Float& max_dist,
                           Location location = Location::here());

/// These yield the boxes, or the faces by their bounding boxes, that intersect the query box or ray.
QueryRange bvh_query_aabb(const UInt64& id, const Vec3& low, const Vec3& high,
                          Location location = Location::here());
QueryRange bvh_query_ray(const UInt64& id, const Vec3& start, const Vec3& dir,
                         Location location = Location::here());
QueryRange mesh_query_aabb(const UInt64& id, const Vec3& low, const Vec3& high,
                           Location location = Location::here());

/// These find the closest point within `max_dist`. `mesh_query_point` computes the sign by casting three
/// rays. `mesh_query_point_sign_normal` uses the pseudonormal of the closest face, edge or vertex, which is
/// faster but requires a closed mesh. It closes cracks up to `epsilon` times the face's mean edge length.
Var<MeshQueryPoint> mesh_query_point_no_sign(const UInt64& id, const Vec3& point, const Float& max_dist,
                                             Location location = Location::here());
Var<MeshQueryPoint> mesh_query_point(const UInt64& id, const Vec3& point, const Float& max_dist,
                                     Location location = Location::here());
Var<MeshQueryPoint> mesh_query_point_sign_normal(const UInt64& id, const Vec3& point, const Float& max_dist,
                                                 const Float& epsilon = 1e-3,
                                                 Location location = Location::here());

/// Finds the first hit at `start` + t `dir` with 0 <= t < `max_t`. The test is watertight across shared
/// edges.
Var<MeshQueryRay> mesh_query_ray(const UInt64& id, const Vec3& start, const Vec3& dir, const Float& max_t,
                                 Location location = Location::here());
Bool mesh_query_ray_anyhit(const UInt64& id, const Vec3& start, const Vec3& dir, const Float& max_t,
                           Location location = Location::here());
Int mesh_query_ray_count_intersections(const UInt64& id, const Vec3& start, const Vec3& dir,
                                       Location location = Location::here());

Vec3 mesh_eval_position(const UInt64& id, const Int& face, const Float& u, const Float& v,
                        Location location = Location::here());
/// Returns zero for a mesh without velocities.
Vec3 mesh_eval_velocity(const UInt64& id, const Int& face, const Float& u, const Float& v,
                        Location location = Location::here());
Vec3 mesh_eval_face_normal(const UInt64& id, const Int& face, Location location = Location::here());

/// In these functions `index` is an offset into the mesh's index array: 3 * face + corner.
Int mesh_get_index(const UInt64& id, const Int& index, Location location = Location::here());
Vec3 mesh_get_point(const UInt64& id, const Int& index, Location location = Location::here());
Vec3 mesh_get_velocity(const UInt64& id, const Int& index, Location location = Location::here());

} // namespace weft

#pragma GCC visibility pop
