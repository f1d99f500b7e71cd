#include "kernels/elastic/contact/narrow_phase.hpp"

#include <cmath>

namespace weft::elastic {
namespace {

constexpr int max_advancement_count = 32;
/// Barrier stiffness relative to a body's inertia per face. At this value, the weight of several similar
/// bodies, or an impact of a few activation distances per step, compresses a gap to about half the activation
/// distance.
constexpr double stiffness_per_inertia = 60;
/// The edge-edge barrier is mollified when the squared sine of the angle between the edges is below this
/// value.
constexpr double mollifier_sine_sq = 1e-3;

/// Returns the minimum barrier stiffness κ of each vertex.
std::vector<double> compute_base_stiffness(const Model& model, const Settings& settings) {
    const double gravity_displacement =
        compute_distance(settings.gravity, {}) * settings.time_step * settings.time_step;
    const double factor =
        stiffness_per_inertia * std::max(gravity_displacement / settings.contact_distance, 1.0);
    std::vector<double> stiffness;
    for (const Model::BodyInfo& body : model.bodies) {
        const double inertia = std::accumulate(model.inertia.begin() + body.first_vertex,
                                               model.inertia.begin() + body.end_vertex, 0.0);
        stiffness.resize(body.end_vertex,
                         inertia > 0 ? factor * inertia / (body.end_face - body.first_face) : INFINITY);
    }
    return stiffness;
}

/// Pairs every vertex with every obstacle. A sphere could pass between vertices, so it is also paired with
/// every face.
std::vector<ContactPair> build_obstacle_pairs(const Device& device, const Model& model) {
    device.require_memory(100.0 * static_cast<double>(model.obstacles.size() *
                                                      (model.rest_positions.size() + model.faces.size())),
                          "the obstacles");
    std::vector<ContactPair> pairs;
    for (int k = 0; k < std::ssize(model.obstacles); ++k) {
        for (int i = 0; i < model.vertex_count(); ++i) {
            if (!model.incident_corners[i].empty()) {
                pairs.push_back({{i, i, i, i}, k});
            }
        }
        for (const auto& [a, b, c] :
             std::span(model.faces).first(model.obstacles[k].radius > 0 ? model.faces.size() : 0)) {
            pairs.push_back({{a, a, b, c}, k});
        }
    }
    return pairs;
}

Var<ContactPair> load_candidate(const Array<const ContactPair>& obstacle_pairs,
                                const Array<const ContactPair>& candidates) {
    Var<ContactPair> pair;
    WEFT_IF (tid() < obstacle_pairs.size()) {
        pair = obstacle_pairs[tid()];
    } else {
        pair = candidates[tid() - obstacle_pairs.size()];
    }
    return pair;
}

/// Conservative advancement: each iteration advances by a collision-free step and recomputes the gap.
Double advance_conservatively(const Int& kind, Gap gap, const Corners& start, const Corners& displacement,
                              const Array<const Obstacle>& obstacles, const Double& initial_gap,
                              const Double& min_gap_ratio) {
    Double step_length = 0;
    Corners p = start;
    for ([[maybe_unused]] const Int iteration : range(max_advancement_count)) {
        step_length += compute_safe_step(kind, gap, p, displacement, min_gap_ratio * initial_gap);
        WEFT_IF (step_length >= 1) {
            WEFT_BREAK;
        }
        for (int k = 0; k < 4; ++k) {
            p.at(k) = start.at(k) + displacement.at(k) * step_length;
        }
        gap = compute_gap(kind, p, obstacles);
        WEFT_IF (gap.distance < lerp(min_gap_ratio, 1, 0.1) * initial_gap) {
            WEFT_BREAK;
        }
    }
    return min(step_length, 1);
}

/// Within one body, the activation distance is limited to half the pair's rest distance. Pairs that touch at
/// rest, as along an open seam, are treated as adjacent and skipped.
const Kernel run_ccd_kernel{
    "contact_run_ccd(obstacle_pairs, candidate_count, candidates, obstacles, body_indices, inertia, "
    "rest_positions, x, displacement, distances, min_gap_ratio, step_lengths, activation_distances, "
    "is_barrier_pair)",
    [](Array<const ContactPair> obstacle_pairs, Array<const int> candidate_count,
       Array<const ContactPair> candidates, Array<const Obstacle> obstacles, Array<const int> body_indices,
       Array<const double> inertia, Array<const vec3d> rest_positions, Array<const vec3d> x,
       Array<const vec3d> displacement, Vec3d distances, Double min_gap_ratio, Array<double> step_lengths,
       Array<double> activation_distances, Array<int> is_barrier_pair) {
    step_lengths[tid()] = 1;
    is_barrier_pair[tid()] = 0;
    WEFT_IF (tid() >= obstacle_pairs.size() + candidate_count[0]) {
        WEFT_RETURN();
    }
    const Var<ContactPair> pair = load_candidate(obstacle_pairs, candidates);
    const Corners p = gather_corners(pair.vertices, x);
    const Corners corner_displacements = gather_corners(pair.vertices, displacement);
    const Gap gap = compute_gap(pair.kind, p, obstacles);
    Double activation_distance = select(pair.kind < 0, distances.y, distances.x);
    const auto may_activate = [&] {
        return compute_safe_step(pair.kind, gap, p, corner_displacements, activation_distance) < 1;
    };
    WEFT_IF (may_activate() && can_move(pair.vertices, inertia)) {
        WEFT_IF (pair.kind < 0 && body_indices[pair.vertices.x] == body_indices[pair.vertices.w]) {
            const Double rest_distance =
                compute_gap(pair.kind, gather_corners(pair.vertices, rest_positions), obstacles).distance;
            activation_distance = min(rest_distance / 2, activation_distance);
            WEFT_IF (!(rest_distance > distances.z && may_activate())) {
                WEFT_RETURN();
            }
        }
        step_lengths[tid()] = advance_conservatively(pair.kind, gap, p, corner_displacements, obstacles,
                                                     min(gap.distance, activation_distance), min_gap_ratio);
        activation_distances[tid()] = activation_distance;
        is_barrier_pair[tid()] = 1;
    }
}};

const Kernel write_barrier_pairs_kernel{
    "contact_write_barrier_pairs(requested_counts, output_offsets, obstacle_pairs, candidates, "
    "activation_distances, rest_positions, stiffness, barrier_pairs)",
    [](Array<const int> requested_counts, Array<const int> output_offsets,
       Array<const ContactPair> obstacle_pairs, Array<const ContactPair> candidates,
       Array<const double> activation_distances, Array<const vec3d> rest_positions,
       Array<const double> stiffness, Array<BarrierPair> barrier_pairs) {
    WEFT_IF (requested_counts[tid()] > 0) {
        Var<BarrierPair> barrier_pair;
        barrier_pair.pair = load_candidate(obstacle_pairs, candidates);
        barrier_pair.activation_distance = activation_distances[tid()];
        barrier_pair.stiffness =
            min(stiffness[barrier_pair.pair.vertices.x], stiffness[barrier_pair.pair.vertices.w]);
        WEFT_IF (barrier_pair.pair.kind == ContactPair::edge_edge) {
            const Corners p = gather_corners(barrier_pair.pair.vertices, rest_positions);
            barrier_pair.mollifier_threshold =
                mollifier_sine_sq * length_sq(p[1] - p[0]) * length_sq(p[3] - p[2]);
        }
        barrier_pairs[output_offsets[tid()]] = barrier_pair;
    }
}};

} // namespace

NarrowPhase::NarrowPhase(const Model& model, const Settings& settings, const DeviceArray<double>& inertia)
    : slots(inertia.device(), 0, 0), barrier_pairs(inertia.device(), 0),
      obstacles(inertia.device(), model.obstacles),
      obstacle_pairs(inertia.device(), build_obstacle_pairs(inertia.device(), model)),
      distances_{settings.contact_distance, model.surface_contact_distance, model.touch_tolerance},
      rest_positions_(inertia.device(), model.rest_positions), inertia_(inertia),
      stiffness_(inertia.device(), compute_base_stiffness(model, settings)),
      step_lengths_(inertia.device(), 0), activation_distances_(inertia.device(), 0) {}

void NarrowPhase::reserve(std::int64_t candidate_capacity, std::int64_t capacity) {
    const Device device = barrier_pairs.device();
    slots = SlotAllocator(device, obstacle_pairs.size() + candidate_capacity, capacity);
    barrier_pairs = DeviceArray<BarrierPair>(device, capacity);
    step_lengths_ = DeviceArray<double>(device, slots.requested_counts.size());
    activation_distances_ = DeviceArray<double>(device, slots.requested_counts.size());
}

void NarrowPhase::compute_max_step(const BroadPhase& broad_phase, const Positions& x,
                                   const Positions& displacement, double min_gap_ratio,
                                   const DeviceArray<double>& max_step,
                                   const DeviceArray<bool>& has_overflowed) const {
    launch(run_ccd_kernel, step_lengths_.size(), obstacle_pairs, broad_phase.slots.allocated_count,
           broad_phase.pairs, obstacles, broad_phase.body_indices, inertia_, rest_positions_, x, displacement,
           distances_, min_gap_ratio, step_lengths_, activation_distances_, slots.requested_counts);
    array_min(step_lengths_, max_step);
    slots.allocate(has_overflowed);
    x.device().when(slots.allocated_count, [&] {
        launch(write_barrier_pairs_kernel, step_lengths_.size(), slots.requested_counts, slots.offsets,
               obstacle_pairs, broad_phase.pairs, activation_distances_, rest_positions_, stiffness_,
               barrier_pairs);
    });
}

} // namespace weft::elastic
