#include "kernels/elastic/contact/intersections.hpp"

#include "kernels/elastic/host/dissection.hpp"
#include "kernels/elastic/host/eigen.hpp"

#include <format>
#include <numbers>

namespace weft::elastic {
namespace {

constexpr const char* gap_hint = R"(leave a gap of about "contact_distance")";

Double compute_triple_product(const Vec3d& a, const Vec3d& b, const Vec3d& c, const Vec3d& d) {
    return dot(cross(b - a, c - a), d - a);
}

/// Intersection and distance tests between an edge and a face.
struct EdgeFaceIntersection {
    EdgeFaceIntersection(const Vec3i& edge, const Vec3i& face, const Array<const vec3d>& x)
        : p(x[edge.x]), q(x[edge.y]), corners{x[face.x], x[face.y], x[face.z]} {}

    /// For a coplanar edge the signs would depend on rounding, so both endpoints must be farther than
    /// `touch_tolerance` from the face's plane.
    Bool intersects(const Double& touch_tolerance) const {
        const auto& [a, b, c] = corners;
        const Vec3d normal = normalize(cross(b - a, c - a));
        const Vec2d heights(dot(p - a, normal), dot(q - a, normal));
        const Vec3d orientations(compute_triple_product(p, q, a, b), compute_triple_product(p, q, b, c),
                                 compute_triple_product(p, q, c, a));
        return (min(heights) < 0) & (max(heights) > 0) & (min(abs(heights)) > touch_tolerance) &
               ((min(orientations) > 0) | (max(orientations) < 0));
    }

    /// Returns the distance between the edge and the face. It is valid only if they do not intersect.
    Double compute_separation() const {
        const auto& [a, b, c] = corners;
        Double min_distance = min(compute_vertex_face_gap({p, a, b, c}).distance,
                                  compute_vertex_face_gap({q, a, b, c}).distance);
        for (int k = 0; k < 3; ++k) {
            min_distance = min(
                min_distance, compute_edge_edge_gap({p, q, corners.at(k), corners.at((k + 1) % 3)}).distance);
        }
        return min_distance;
    }

    Vec3d p, q;
    std::array<Vec3d, 3> corners;
};

/// Touching is allowed between fixed primitives, and between primitives of one body that touch at rest, as
/// along a seam.
const Kernel find_intersections_kernel{
    "contact_find_intersections(leaves, edge_nodes, edges, face_nodes, faces, x, rest_positions, inertia, "
    "body_indices, touch_tolerance, is_tangled, first_intersected_body)",
    [](Array<const int> leaves, Array<const MotionBox> edge_nodes, Array<const vec3i> edges,
       Array<const MotionBox> face_nodes, Array<const vec3i> faces, Array<const vec3d> x,
       Array<const vec3d> rest_positions, Array<const double> inertia, Array<const int> body_indices,
       Double touch_tolerance, Array<int> is_tangled, Array<int> first_intersected_body) {
    const Vec3i edge = edges[leaves[tid()] - edges.size()];
    const Int body = body_indices[edge.x];
    for_each_overlap(face_nodes, faces, edge_nodes[leaves[tid()]], std::nullopt, [&](const Vec3i& face) {
        const EdgeFaceIntersection current(edge, face, x);
        const Bool has_free_vertex = can_move(Vec4i(edge.x, face), inertia) | (inertia[edge.y] > 0);
        WEFT_IF (have_disjoint_vertices(edge, face) &&
                 select(current.compute_separation() <= touch_tolerance, has_free_vertex,
                        current.intersects(touch_tolerance))) {
            WEFT_IF (body_indices[face.x] != body) {
                atomic_min(first_intersected_body[body], body_indices[face.x]);
            } else WEFT_IF (EdgeFaceIntersection(edge, face, rest_positions).compute_separation() >
                            touch_tolerance) {
                is_tangled[body] = 1;
            }
        }
    });
}};

/// A violation is encoded as 2 * pair index + (1 if the pair touches without penetration).
const Kernel find_obstacle_violations_kernel{
    "contact_find_obstacle_violations(pairs, obstacles, x, inertia, touch_tolerance, first_violation)",
    [](Array<const ContactPair> pairs, Array<const Obstacle> obstacles, Array<const vec3d> x,
       Array<const double> inertia, Double touch_tolerance, Array<std::int64_t> first_violation) {
    const Var<ContactPair> pair = pairs[tid()];
    const Double distance = compute_gap(pair.kind, gather_corners(pair.vertices, x), obstacles).distance;
    WEFT_IF (distance < select(can_move(pair.vertices, inertia), touch_tolerance, -touch_tolerance)) {
        atomic_min(first_violation[0], 2 * Int64(tid()) + Int64(distance >= -touch_tolerance));
    }
}};

/// A body with an inverted element must pass through itself to recover, even if its surface does not
/// self-intersect yet.
const Kernel find_inversions_kernel{"contact_find_inversions(tets, x, body_indices, is_tangled)",
                                    [](Array<const Simplex> tets, Array<const vec3d> x,
                                       Array<const int> body_indices, Array<int> is_tangled) {
    const Vec4i corners = tets[tid()].corners;
    WEFT_IF (std::apply(compute_triple_product, gather_corners(corners, x)) <= 0) {
        is_tangled[body_indices[corners.x]] = 1;
    }
}};

const Kernel resume_self_contact_kernel{
    "contact_resume_self_contact(is_tangled, self_contact_modes, is_any_suspended)",
    [](Array<const int> is_tangled, Array<int> self_contact_modes, Array<bool> is_any_suspended) {
    WEFT_IF (self_contact_modes[tid()] == self_contact::suspended) {
        WEFT_IF (is_tangled[tid()] == 0) {
            self_contact_modes[tid()] = self_contact::on;
        } else {
            is_any_suspended[0] = true;
        }
    }
}};

std::string format_obstacle_name(const Model& model, int index) {
    const auto plane_count = std::ranges::count(model.obstacles, 0, &Obstacle::radius);
    return index < plane_count ? std::format("the obstacle plane {}", index)
                               : std::format("the obstacle sphere {}", index - plane_count);
}

/// Tests whether `point` is inside `body`, using the winding number of its surface.
bool encloses(const Model& model, const Model::BodyInfo& body, const Vector3d& point) {
    double angle = 0;
    for (const vec3i& face :
         std::span(model.faces).subspan(body.first_face, body.end_face - body.first_face)) {
        const auto get_direction_to = [&](int vertex) {
            return (as_eigen(model.start_positions[vertex]) - point).normalized().eval();
        };
        const Vector3d a = get_direction_to(face.x);
        const Vector3d b = get_direction_to(face.y);
        const Vector3d c = get_direction_to(face.z);
        angle += 2 * std::atan2(a.dot(b.cross(c)), 1 + a.dot(b) + b.dot(c) + c.dot(a));
    }
    return std::abs(angle) > 2 * std::numbers::pi;
}

/// Throws `UserError` if a body contains a spherical obstacle or a component of another body. No surfaces
/// intersect at this point, so one vertex per connected component is a sufficient test.
void check_containment(const Model& model) {
    const IndexLists components = find_connected_components(model.neighbors);
    std::vector<int> test_vertices;
    for (int component_index = 0; component_index < components.size(); ++component_index) {
        if (components[component_index].size() > 1) {
            test_vertices.push_back(components[component_index][0]);
        }
    }
    const auto get_x = [&](int vertex) { return model.start_positions[vertex].x; };
    std::ranges::sort(test_vertices, {}, get_x);
    for (const Model::BodyInfo& body : model.bodies) {
        Eigen::AlignedBox3d bounds;
        for (int i = body.first_vertex; body.is_solid && i < body.end_vertex; ++i) {
            bounds.extend(as_eigen(model.start_positions[i]));
        }
        for (int k = 0; const Obstacle& obstacle : model.obstacles) {
            if (obstacle.radius > 0 && bounds.contains(as_eigen(obstacle.point)) &&
                encloses(model, body, as_eigen(obstacle.point))) {
                throw UserError(
                    std::format("{} is inside {} at the start", format_obstacle_name(model, k), body.name));
            }
            ++k;
        }
        for (auto test_vertex = std::ranges::lower_bound(test_vertices, bounds.min().x(), {}, get_x);
             test_vertex != test_vertices.end() && get_x(*test_vertex) <= bounds.max().x(); ++test_vertex) {
            const Model::BodyInfo& other = model.bodies[model.body_indices[*test_vertex]];
            const Vector3d point = as_eigen(model.start_positions[*test_vertex]);
            if (&other != &body && bounds.contains(point) && encloses(model, body, point)) {
                throw UserError(std::format("{} is inside {} at the start", other.name, body.name));
            }
        }
    }
}

} // namespace

IntersectionDetector::IntersectionDetector(const Model& model, const Elements& elements,
                                           DeviceArray<double> inertia)
    : model_(model), tets_(elements.tets), rest_positions_(tets_.device(), model.rest_positions),
      inertia_(std::move(inertia)), is_tangled_(tets_.device(), std::ssize(model.bodies)),
      first_intersected_body_(tets_.device(), is_tangled_.size()), is_any_suspended_(tets_.device(), 1) {}

void IntersectionDetector::detect_intersections(const BroadPhase& broad_phase, const Positions& x) const {
    broad_phase.rebuild(x);
    fill(is_tangled_, 0);
    fill(first_intersected_body_, INT32_MAX);
    fill(is_any_suspended_, false);
    launch(find_intersections_kernel, broad_phase.edges.leaves.size(), broad_phase.edges.leaves,
           broad_phase.edges.nodes, broad_phase.edges.leaf_primitives, broad_phase.faces.nodes,
           broad_phase.faces.leaf_primitives, x, rest_positions_, inertia_, broad_phase.body_indices,
           model_.touch_tolerance, is_tangled_, first_intersected_body_);
    launch(find_inversions_kernel, tets_.size(), tets_, x, broad_phase.body_indices, is_tangled_);
    launch(resume_self_contact_kernel, is_tangled_.size(), is_tangled_, broad_phase.self_contact_modes,
           is_any_suspended_);
}

void IntersectionDetector::check_obstacles(const NarrowPhase& narrow_phase, const Positions& x) const {
    const DeviceArray<std::int64_t> first_violation(x.device(), 1, INT64_MAX);
    launch(find_obstacle_violations_kernel, narrow_phase.obstacle_pairs.size(), narrow_phase.obstacle_pairs,
           narrow_phase.obstacles, x, inertia_, model_.touch_tolerance, first_violation);
    if (const std::int64_t violation = first_violation.read()[0]; violation != INT64_MAX) {
        const auto [vertices, obstacle] = narrow_phase.obstacle_pairs.read(violation / 2, 1)[0];
        const Model::BodyInfo& body = model_.bodies[model_.body_indices[vertices.y]];
        throw UserError(std::format(
            "{} {} {} at the start, with {}vertex {}; {}", body.name,
            violation % 2 == 0 ? "intersects" : "touches", format_obstacle_name(model_, obstacle),
            vertices.y == vertices.z ? "" : "a face at ", vertices.y - body.first_vertex, gap_hint));
    }
}

void IntersectionDetector::check_start(const BroadPhase& broad_phase, const NarrowPhase& narrow_phase,
                                       const Positions& x) const {
    check_obstacles(narrow_phase, x);
    std::vector<int> self_contact_modes(model_.bodies.size());
    std::ranges::transform(model_.bodies, self_contact_modes.begin(), [](const Model::BodyInfo& body) {
        return body.self_contact ? self_contact::suspended : self_contact::off;
    });
    broad_phase.self_contact_modes.write(self_contact_modes);
    detect_intersections(broad_phase, x);
    for (int body = 0; const int other : first_intersected_body_.read()) {
        if (other != INT32_MAX) {
            throw UserError(std::format("{} and {} intersect or touch at the start; {}",
                                        model_.bodies[std::min(body, other)].name,
                                        model_.bodies[std::max(body, other)].name, gap_hint));
        }
        ++body;
    }
    check_containment(model_);
}

int IntersectionDetector::count_suspended(const BroadPhase& broad_phase) {
    return static_cast<int>(
        std::ranges::count(broad_phase.self_contact_modes.read(), self_contact::suspended));
}

void IntersectionDetector::resume_self_contact(const BroadPhase& broad_phase, const Positions& x) const {
    x.device().when(is_any_suspended_, [&] { detect_intersections(broad_phase, x); });
}

} // namespace weft::elastic
