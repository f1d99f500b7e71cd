// A traversal determines only the face of the result. The result is then recomputed from that face, so the
// backward pass never has to differentiate the traversal.

#include "dsl/builtins/spatial/pseudonormal.hpp"
#include "dsl/builtins/spatial/tree.hpp"

#include <cmath>

namespace weft {
namespace {

using namespace spatial;

class MeshData {
public:
    MeshData(const UInt64& id, Location location) : resource(id.value(), mesh_kind, location) {}

    Int load_vertex_index(const Int& offset) const {
        return Int(resource.load_element("indices", Scalar::I32, offset.value()));
    }
    Vec3 load_point(const Int& index) const {
        return Vec3(resource.load_element("points", type_descriptor<vec3>, index.value()));
    }

    Vec3 load_velocity(const Int& index) const {
        const Array<const vec3> velocities(resource.get_array("velocities", type_descriptor<vec3>));
        Vec3 velocity;
        WEFT_IF (velocities.size() > 0) {
            velocity = Vec3(resource.load_element("velocities", type_descriptor<vec3>, index.value()));
        }
        return velocity;
    }

    /// Returns the three vertex indices of the face in `leaf`, followed by the face index.
    Vec4i load_leaf_indices(const Int& leaf) const {
        return Vec4i(resource.load_element("corners", type_descriptor<vec4i>, leaf.value()));
    }

    Triangle load_leaf_triangle(const Int& leaf) const {
        const Vec4i indices = load_leaf_indices(leaf);
        return {load_point(indices.x), load_point(indices.y), load_point(indices.z)};
    }

    /// Loads the three positions or velocities of `face`, depending on `load_vertex`.
    Triangle load_face(const Int& face, Vec3 (MeshData::*load_vertex)(const Int&) const,
                       Location location) const {
        dynamic::check_index(face.value(), resource.get_array("indices", Scalar::I32).extent(0) / 3,
                             "the mesh", location);
        return {(this->*load_vertex)(load_vertex_index(3 * face)),
                (this->*load_vertex)(load_vertex_index(3 * face + 1)),
                (this->*load_vertex)(load_vertex_index(3 * face + 2))};
    }

    dynamic::ResourceRef resource;
};

/// Traces `visit` for each leaf whose bounding volume has a squared distance to `point` below `limit`.
/// `visit` may decrease `limit`.
void for_each_nearby_leaf(const MeshData& mesh, const Vec3& point, const Float& limit,
                          const std::function<void(const Int& leaf)>& visit) {
    const auto test = [&](const Vec3& low, const Vec3& high, const Int& node) -> BoxTestResult {
        const Var<Disc> disc(mesh.resource.load_element("discs", type_descriptor<Disc>, node.value()));
        const Float squared_distance =
            max(compute_squared_box_distance(point, low, high), compute_squared_disc_distance(point, disc));
        return {squared_distance < limit, squared_distance};
    };
    for_each_leaf(mesh.resource, isfinite(point), test, visit);
}

/// Traces `visit` for each face that the ray hits at t < `limit`. `visit` may decrease `limit`.
void for_each_hit(const MeshData& mesh, const Vec3& start, const Vec3& dir, const Float& limit,
                  const std::function<void(const Int& leaf, const RayHit&)>& visit) {
    const ShearedRay ray(start, dir);
    const Vec3 inverse_direction = 1 / dir;
    const auto test = [&](const Vec3& low, const Vec3& high, const Int& /*node*/) -> BoxTestResult {
        const BoxTestResult box = intersect_ray_box(start, inverse_direction, low, high);
        return {box.is_accepted & (box.distance * (1 - 0x1p-21) < limit), box.distance};
    };
    for_each_leaf(mesh.resource, isfinite(start) & isfinite(dir), test, [&](const Int& leaf) {
        const RayHit hit = ray.intersect(mesh.load_leaf_triangle(leaf));
        WEFT_IF (hit.is_hit & (hit.t < limit)) {
            visit(leaf, hit);
        }
    });
}

Triangle translate_triangle(const Triangle& triangle, const Vec3& offset) {
    return {triangle[0] + offset, triangle[1] + offset, triangle[2] + offset};
}

} // namespace

Var<MeshQueryPoint> mesh_query_point_no_sign(const UInt64& id, const Vec3& point, const Float& max_dist,
                                             Location location) {
    const MeshData mesh(id, location);
    Float limit = max_dist * max_dist;
    Int best_leaf = -1;
    for_each_nearby_leaf(mesh, point, limit, [&](const Int& leaf) {
        const Float squared_distance =
            find_closest_on_triangle(mesh.load_leaf_triangle(leaf), point).squared_distance;
        best_leaf = select(squared_distance < limit, leaf, best_leaf);
        limit = select(squared_distance < limit, squared_distance, limit);
    });
    Var<MeshQueryPoint> query;
    query.result = best_leaf >= 0;
    WEFT_IF (query.result) {
        const ClosestPoint closest = find_closest_on_triangle(mesh.load_leaf_triangle(best_leaf), point);
        query.face = mesh.load_leaf_indices(best_leaf).w;
        query.u = closest.u;
        query.v = closest.v;
    }
    return query;
}

Var<MeshQueryPoint> mesh_query_point(const UInt64& id, const Vec3& point, const Float& max_dist,
                                     Location location) {
    Var<MeshQueryPoint> query = mesh_query_point_no_sign(id, point, max_dist, location);
    WEFT_IF (query.result) {
        Int back_face_count = 0;
        for (const Int axis : range(3)) {
            const Vec3 dir(Float(axis == 0), Float(axis == 1), Float(axis == 2));
            back_face_count += Int(mesh_query_ray(id, point, dir, INFINITY, location).sign < 0);
        }
        query.sign = select(back_face_count >= 2, Float(-1), 1);
    }
    return query;
}

Var<MeshQueryPoint> mesh_query_point_sign_normal(const UInt64& id, const Vec3& point, const Float& max_dist,
                                                 const Float& epsilon, Location location) {
    const MeshData mesh(id, location);
    Var<MeshQueryPoint> query = mesh_query_point_no_sign(id, point, max_dist, location);
    WEFT_IF (query.result) {
        // Coordinates are relative to the face, so that the tolerances do not grow with its distance from
        // zero.
        const Triangle absolute_face = mesh.load_face(query.face, &MeshData::load_point, location);
        const Vec3& origin = absolute_face[0];
        const Triangle face = translate_triangle(absolute_face, -origin);
        const Float perimeter = length(face[1]) + length(face[2] - face[1]) + length(face[2]);
        const SurfaceFeature feature = snap_to_feature(face, interpolate_barycentric(face, query.u, query.v),
                                                       0x1p-22 * (perimeter + length(point - origin)));
        const Float rounding_error = 0x1p-21 * (max(abs(origin)) + perimeter);
        Vec3 normal = compute_normal(face);
        // A second pass closes cracks, if the faces that share the feature exactly do not surround it.
        for (const Int pass : range(select(feature.is_interior, 0, Int(2)))) {
            const Float tolerance =
                select(pass == 0, 0x1p-22 * perimeter, epsilon * perimeter / 3 + rounding_error);
            const Float radius = tolerance + rounding_error;
            Pseudonormal pseudonormal;
            for_each_nearby_leaf(mesh, origin + feature.point, radius * radius, [&](const Int& leaf) {
                pseudonormal.add_face(translate_triangle(mesh.load_leaf_triangle(leaf), -origin), feature,
                                      tolerance);
            });
            normal = pseudonormal.get_direction();
            WEFT_IF (pseudonormal.is_closed()) {
                WEFT_BREAK;
            }
        }
        query.sign = select(dot(normal, point - origin - feature.point) > 0, Float(1), -1);
    }
    return query;
}

Var<MeshQueryRay> mesh_query_ray(const UInt64& id, const Vec3& start, const Vec3& dir, const Float& max_t,
                                 Location location) {
    const MeshData mesh(id, location);
    Float limit = max_t;
    Int best_leaf = -1;
    for_each_hit(mesh, start, dir, limit, [&](const Int& leaf, const RayHit& hit) {
        best_leaf = leaf;
        limit = hit.t;
    });
    Var<MeshQueryRay> query;
    query.result = best_leaf >= 0;
    WEFT_IF (query.result) {
        const Triangle triangle = mesh.load_leaf_triangle(best_leaf);
        const RayHit hit = ShearedRay(start, dir).intersect(triangle);
        query.sign = hit.side;
        query.face = mesh.load_leaf_indices(best_leaf).w;
        query.t = hit.t;
        query.u = hit.u;
        query.v = hit.v;
        query.normal = compute_normal(triangle);
    }
    return query;
}

Bool mesh_query_ray_anyhit(const UInt64& id, const Vec3& start, const Vec3& dir, const Float& max_t,
                           Location location) {
    Bool has_hit = false;
    for_each_hit(MeshData(id, location), start, dir, max_t, [&](const Int& /*leaf*/, const RayHit& /*hit*/) {
        has_hit = true;
        WEFT_BREAK;
    });
    return has_hit;
}

Int mesh_query_ray_count_intersections(const UInt64& id, const Vec3& start, const Vec3& dir,
                                       Location location) {
    Int count = 0;
    for_each_hit(MeshData(id, location), start, dir, INFINITY,
                 [&](const Int& /*leaf*/, const RayHit& /*hit*/) { count += 1; });
    return count;
}

Vec3 mesh_eval_position(const UInt64& id, const Int& face, const Float& u, const Float& v,
                        Location location) {
    return interpolate_barycentric(MeshData(id, location).load_face(face, &MeshData::load_point, location), u,
                                   v);
}

Vec3 mesh_eval_velocity(const UInt64& id, const Int& face, const Float& u, const Float& v,
                        Location location) {
    return interpolate_barycentric(MeshData(id, location).load_face(face, &MeshData::load_velocity, location),
                                   u, v);
}

Vec3 mesh_eval_face_normal(const UInt64& id, const Int& face, Location location) {
    return compute_normal(MeshData(id, location).load_face(face, &MeshData::load_point, location));
}

Int mesh_get_index(const UInt64& id, const Int& index, Location location) {
    return MeshData(id, location).load_vertex_index(index);
}

Vec3 mesh_get_point(const UInt64& id, const Int& index, Location location) {
    return MeshData(id, location).load_point(mesh_get_index(id, index, location));
}

Vec3 mesh_get_velocity(const UInt64& id, const Int& index, Location location) {
    return MeshData(id, location).load_velocity(mesh_get_index(id, index, location));
}

} // namespace weft
