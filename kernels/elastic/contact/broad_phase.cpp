#include "kernels/elastic/contact/broad_phase.hpp"

#include <cmath>

namespace weft::elastic {
namespace {

/// The counting pass caches this many hits per query. A query with more hits traverses the BVH again to write
/// them.
constexpr int max_cached_hit_count = 24;
/// The box margin of a vertex, relative to the length of its shortest incident edge.
constexpr double relative_margin = 0.2;

std::vector<vec3i> collect_surface_edges(const Model& model) {
    const IndexLists higher_neighbors =
        IndexLists::build_sorted_unique(model.rest_positions.size(), [&](const auto& add) {
        for (const vec3i& face : model.faces) {
            for (int k = 0; k < 3; ++k) {
                add(std::min(face[k], face[(k + 1) % 3]), std::max(face[k], face[(k + 1) % 3]));
            }
        }
    });
    std::vector<vec3i> edges;
    for (int a = 0; a < higher_neighbors.size(); ++a) {
        std::ranges::for_each(higher_neighbors[a], [&](int b) { edges.push_back({a, b, b}); });
    }
    return edges;
}

std::vector<int> collect_surface_vertices(const Model& model) {
    return IndexLists::build_sorted_unique(1, [&](const auto& add) {
        for (const vec3i& face : model.faces) {
            std::ranges::for_each(std::array{face.x, face.y, face.z}, [&](int vertex) { add(0, vertex); });
        }
    }).indices;
}

std::vector<float> compute_margins(const Model& model) {
    std::vector<float> margins(model.rest_positions.size(), INFINITY);
    for (const vec3i& face : model.faces) {
        for (int k = 0; k < 3; ++k) {
            const double edge =
                compute_distance(model.rest_positions[face[k]], model.rest_positions[face[(k + 1) % 3]]);
            margins[face[k]] = std::min(margins[face[k]], static_cast<float>(relative_margin * edge));
        }
    }
    return margins;
}

/// A BVH query: one vertex against all faces, or one edge against the edges that follow it in depth-first
/// order.
template <int Kind>
class Query {
public:
    Query(const Array<const int>& query_indices, const Array<const MotionBox>& boxes,
          const Array<const MotionBox>& nodes, const Array<const vec3i>& leaf_primitives)
        : nodes_(nodes), leaf_primitives_(leaf_primitives) {
        const Int query_index = query_indices[tid()];
        if constexpr (Kind == ContactPair::vertex_face) {
            primitive_ = Vec3i(query_index);
            box_ = boxes[query_index];

        } else {
            primitive_ = leaf_primitives[query_index - leaf_primitives.size()];
            box_ = nodes[query_index];
            previous_leaf_.emplace(query_index);
        }
    }

    Var<ContactPair> make_pair(const Vec3i& hit) const {
        Var<ContactPair> pair;
        pair.kind = Kind;
        pair.vertices = Kind == ContactPair::vertex_face ? Vec4i(primitive_.x, hit)
                                                         : Vec4i(primitive_.x, primitive_.y, hit.x, hit.y);
        return pair;
    }

    /// Skips adjacent primitives, pairs within a body whose self-contact is not on, and pairs with no free
    /// vertex.
    void for_each_hit(const Array<const int>& body_indices, const Array<const int>& self_contact_modes,
                      const Array<const double>& inertia,
                      const std::function<void(const Vec3i&)>& visit) const {
        const auto has_free_vertex = [&](const Vec3i& primitive) {
            return inertia[primitive.x] + inertia[primitive.y] + inertia[primitive.z] > 0;
        };
        const Int ignored_body = select(self_contact_modes[body_indices[primitive_.x]] == self_contact::on,
                                        -1, body_indices[primitive_.x]);
        const Bool is_query_free = has_free_vertex(primitive_);
        for_each_overlap(nodes_, leaf_primitives_, box_, previous_leaf_, [&](const Vec3i& hit) {
            WEFT_IF (have_disjoint_vertices(primitive_, hit) &&
                     (ignored_body < 0 || body_indices[hit.x] != ignored_body) &&
                     (is_query_free || has_free_vertex(hit))) {
                visit(hit);
            }
        });
    }

private:
    Array<const MotionBox> nodes_;
    Array<const vec3i> leaf_primitives_;
    Vec3i primitive_;
    Var<MotionBox> box_;
    std::optional<Int> previous_leaf_;
};

const Kernel compute_boxes_kernel{"contact_compute_boxes(points, x, displacement, radius, margins, boxes)",
                                  [](Array<const int> points, Array<const vec3d> x,
                                     Array<const vec3d> displacement, Float radius,
                                     Array<const float> margins, Array<MotionBox> boxes) {
    const Int i = points[tid()];
    const Vec3 start(x[i]);
    const Vec3 end(x[i] + displacement[i]);
    const auto bound_roundoff = [&](const Vec3& point) { return (abs(point) + radius) * 0x1p-21; };
    Var<MotionBox> box;
    box.start_low = start - (bound_roundoff(start) + radius);
    box.start_high = start + (bound_roundoff(start) + radius);
    box.end_low = end - (bound_roundoff(end) + radius + margins[i]);
    box.end_high = end + (bound_roundoff(end) + radius + margins[i]);
    boxes[i] = box;
}};

const Kernel check_box_containment_kernel{
    "contact_check_box_containment(points, x, displacement, radius, boxes, is_stale)",
    [](Array<const int> points, Array<const vec3d> x, Array<const vec3d> displacement, Double radius,
       Array<const MotionBox> boxes, Array<bool> is_stale) {
    const Int i = points[tid()];
    const Vec3d end = x[i] + displacement[i];
    const Vec3d lower_clearance = min(x[i], end) - Vec3d(boxes[i].end_low);
    const Vec3d upper_clearance = Vec3d(boxes[i].end_high) - max(x[i], end);
    WEFT_IF (min(min(lower_clearance, upper_clearance)) < radius) {
        is_stale[0] = true;
    }
}};

template <int Kind>
const Kernel count_candidates_kernel{
    "contact_count_candidates(query_indices, boxes, nodes, leaf_primitives, body_indices, "
    "self_contact_modes, inertia, first_query, cached_hits, requested_counts)",
    [](Array<const int> query_indices, Array<const MotionBox> boxes, Array<const MotionBox> nodes,
       Array<const vec3i> leaf_primitives, Array<const int> body_indices, Array<const int> self_contact_modes,
       Array<const double> inertia, Int first_query, Array<vec3i, 2> cached_hits,
       Array<int> requested_counts) {
    Int count = 0;
    const Query<Kind> query(query_indices, boxes, nodes, leaf_primitives);
    query.for_each_hit(body_indices, self_contact_modes, inertia, [&](const Vec3i& hit) {
        cached_hits(min(count, max_cached_hit_count - 1), first_query + tid()) = hit;
        count += 1;
    });
    requested_counts[first_query + tid()] = count;
}};

template <int Kind>
const Kernel write_candidates_kernel{
    "contact_write_candidates(query_indices, boxes, nodes, leaf_primitives, body_indices, "
    "self_contact_modes, inertia, first_query, cached_hits, requested_counts, output_offsets, pairs)",
    [](Array<const int> query_indices, Array<const MotionBox> boxes, Array<const MotionBox> nodes,
       Array<const vec3i> leaf_primitives, Array<const int> body_indices, Array<const int> self_contact_modes,
       Array<const double> inertia, Int first_query, Array<const vec3i, 2> cached_hits,
       Array<const int> requested_counts, Array<const int> output_offsets, Array<ContactPair> pairs) {
    const Query<Kind> query(query_indices, boxes, nodes, leaf_primitives);
    Int output_index = output_offsets[first_query + tid()];
    const auto add = [&](const Vec3i& hit) {
        pairs[output_index] = query.make_pair(hit);
        output_index += 1;
    };
    WEFT_IF (requested_counts[first_query + tid()] > max_cached_hit_count) {
        query.for_each_hit(body_indices, self_contact_modes, inertia, add);
    } else {
        for (const Int k : range(requested_counts[first_query + tid()])) {
            add(cached_hits(k, first_query + tid()));
        }
    }
}};

} // namespace

BroadPhase::BroadPhase(const Model& model, const DeviceArray<double>& inertia)
    : body_indices(inertia.device(), model.body_indices),
      self_contact_modes(inertia.device(), std::ssize(model.bodies)),
      points(inertia.device(), collect_surface_vertices(model)), faces(inertia.device(), model.faces),
      edges(inertia.device(), collect_surface_edges(model)), slots(inertia.device(), get_query_count(), 0),
      pairs(inertia.device(), 0), activation_distance_(model.surface_contact_distance), inertia_(inertia),
      margins_(inertia.device(), compute_margins(model)), boxes_(inertia.device(), inertia.size()),
      is_stale_(inertia.device(), 1),
      cached_hits_(inertia.device(), {max_cached_hit_count, get_query_count()}) {}

void BroadPhase::reserve(std::int64_t capacity) {
    slots = SlotAllocator(pairs.device(), get_query_count(), capacity);
    pairs = DeviceArray<ContactPair>(pairs.device(), capacity);
    fill(is_stale_, true);
}

void BroadPhase::refit(const Positions& x, const Positions& displacement) const {
    launch(compute_boxes_kernel, points.size(), points, x, displacement, activation_distance_ / 2, margins_,
           boxes_);
    faces.refit(boxes_);
    edges.refit(boxes_);
}

void BroadPhase::rebuild(const Positions& x) const {
    const Positions zero_displacement(x.device(), x.size());
    launch(compute_boxes_kernel, points.size(), points, x, zero_displacement, activation_distance_ / 2,
           margins_, boxes_);
    faces.rebuild(boxes_);
    edges.rebuild(boxes_);
    refit(x, zero_displacement);
    fill(is_stale_, true);
}

void BroadPhase::update(const Positions& x, const Positions& displacement,
                        const DeviceArray<bool>& has_overflowed) const {
    const auto launch_queries = [&](const auto& vertex_kernel, const auto& edge_kernel,
                                    const auto&... results) {
        launch(vertex_kernel, points.size(), points, boxes_, faces.nodes, faces.leaf_primitives, body_indices,
               self_contact_modes, inertia_, 0, cached_hits_, slots.requested_counts, results...);
        launch(edge_kernel, edges.leaves.size(), edges.leaves, boxes_, edges.nodes, edges.leaf_primitives,
               body_indices, self_contact_modes, inertia_, points.size(), cached_hits_,
               slots.requested_counts, results...);
    };
    launch(check_box_containment_kernel, points.size(), points, x, displacement, activation_distance_ / 2,
           boxes_, is_stale_);
    x.device().when(is_stale_, [&] {
        refit(x, displacement);
        launch_queries(count_candidates_kernel<ContactPair::vertex_face>,
                       count_candidates_kernel<ContactPair::edge_edge>);
        slots.allocate(has_overflowed);
        x.device().when(slots.allocated_count, [&] {
            launch_queries(write_candidates_kernel<ContactPair::vertex_face>,
                           write_candidates_kernel<ContactPair::edge_edge>, slots.offsets, pairs);
        });
        fill(is_stale_, false);
    });
}

} // namespace weft::elastic
