#include "kernels/courses/attempts.hpp"
#include "kernels/courses/curves.hpp"
#include "kernels/courses/generators/generators.hpp"

#include <weft/kernels/gates.hpp>

namespace weft {

using namespace courses;

namespace {

constexpr float coincidence_tolerance = 1e-8F;

/// Returns a pseudorandom separation direction for the coincident gates `i` and `j`, which also depends on
/// `iteration` and `env`. The angle is large, so each product is rounded separately, without FMA contraction,
/// as in TrackGen.
Vec2 compute_tie_break_direction(const Int& i, const Int& j, const Int& iteration, const Int& env) {
    const auto compute_term = [](float weight, const Int& index) {
        return rounded(weight * Float(index + 1));
    };
    const Float angle = compute_term(12.9898F, i) + compute_term(78.233F, j) +
                        compute_term(37.719F, iteration) + compute_term(19.371F, env);
    return make_direction(angle);
}

const Kernel gate_spheres_kernel{"relax_gate_spheres(gates, min_distance, iteration_count, first_env)",
                                 [](Row<vec2> gates, Float min_distance, Int iteration_count, Int first_env) {
    for (const Int iteration : range(iteration_count)) {
        Bool moved = false;
        for (const Int i : range(gates.size())) {
            Vec2 p = gates[i];
            for (const Int j : range(i + 1, gates.size())) {
                const Vec2 offset = gates[j] - p;
                const Float distance = length(offset);
                WEFT_IF (distance + coincidence_tolerance < min_distance) {
                    Vec2 direction = offset / distance;
                    WEFT_IF (distance <= coincidence_tolerance) {
                        direction = compute_tie_break_direction(i, j, iteration, first_env + row());
                    }
                    const Vec2 correction = 0.5F * (min_distance - distance) * direction;
                    p -= correction;
                    gates[j] += correction;
                    moved = true;
                }
            }
            gates[i] = p;
        }
        WEFT_IF (!moved) {
            WEFT_BREAK;
        }
    }
}};

const Kernel count_gates_kernel{"count_gates_kernel(anchors, min_gates, position, faults)",
                                [](Polyline anchors, Int min_gates, Row<vec2> position, PerRow<int> faults) {
    const Bool fits = anchors.size() <= position.capacity();
    position.resize(select(fits, anchors.size(), 0));
    *faults = select(fits, select(anchors.size() < min_gates, Int(gate_fault::too_few_gates), 0),
                     gate_fault::too_many_gates);
}};

const Kernel copy_anchors_kernel{
    "copy_anchors_kernel(anchors, position)",
    [](Polyline anchors, Row<vec2> position) { position[element()] = anchors[element()]; }};

const Kernel gate_frame_kernel{"gate_frame_kernel(position, width, tangent, normal, left, right, faults)",
                               [](Polyline position, Float width, Row<vec2> tangent, Row<vec2> normal,
                                  Row<vec2> left, Row<vec2> right, PerRow<int> faults) {
    const Int i = element();
    const Vec2 direction = compute_tangent(position, i);
    const Vec2 half_bar = 0.5F * width * rotate_ccw(direction);
    tangent[i] = direction;
    normal[i] = rotate_ccw(direction);
    left[i] = position[i] + half_bar;
    right[i] = position[i] - half_bar;
    set_fault_if(!isfinite(position[i]), faults, gate_fault::not_finite);
    set_fault_if(direction == Vec2(0), faults, gate_fault::no_tangent);
}};

const Kernel gate_pairs_kernel{
    "gate_pairs_kernel(position, left, right, min_distance, faults)",
    [](Polyline position, Polyline left, Polyline right, Float min_distance, PerRow<int> faults) {
    const Int i = element();
    Bool is_too_close = false;
    Bool has_crossing = false;
    for (const Int j : range(position.size())) {
        is_too_close |= j != i && length(position[j] - position[i]) < min_distance;
        has_crossing |= j != i && edges_cross(left[i], right[i], left[j], right[j]);
    }
    set_fault_if(is_too_close, faults, gate_fault::too_close);
    set_fault_if(has_crossing, faults, gate_fault::bars_cross);
}};

/// Gives both anchors of a pair the same random sort key. The stream indices are negative because generators
/// use those from 0 up.
const Kernel pair_keys_kernel{"pair_keys_kernel(seed, attempt, keys)",
                              [](PerRow<const int> seed, PerRow<const int> attempt, Row<float> keys) {
    UInt state = random_stream(*seed, *attempt, -1 - (element() >> 1));
    keys[element()] = randf(state);
}};

RowArray<vec2> draw_ordered_anchors(const Draw& draw, const std::string& ordering) {
    const RowArray<vec2> anchors = draw_anchors(draw);
    if (ordering == "ccw") {
        return sort_by_angle(anchors, draw.active);
    }
    const RowArray<float> keys(anchors.rows());
    if (ordering == "random_pairs") {
        launch(pair_keys_kernel, each_element(anchors, draw.active), draw.seeds, draw.attempt, keys);
    }
    return sort_by_key(keys, anchors, draw.active);
}

/// Runs the stages of one attempt that follow anchor generation: separation, frames and validation.
void separate_and_validate(const RowArray<vec2>& anchors, const GateSettings& settings, const Gates& gates,
                           const ValueOrParameter<int>& first_env, const AttemptTracker& tracker) {
    constexpr double relative_tolerance = 1e-4;
    const Domain each_gate = each_element(gates.rows, tracker.pending());
    launch(count_gates_kernel, each_row(gates.rows, tracker.pending()), anchors, settings.min_gates,
           gates.position, gates.faults);
    launch(copy_anchors_kernel, each_gate, anchors, gates.position);
    relax_gate_spheres(gates.position, settings, first_env, tracker.pending());
    launch(gate_frame_kernel, each_gate, gates.position, settings.gate_width, gates.tangent, gates.normal,
           gates.left, gates.right, gates.faults);
    launch(gate_pairs_kernel, each_gate, gates.position, gates.left, gates.right,
           2 * settings.gate_radius * (1 - relative_tolerance), gates.faults);
    tracker.finish_attempt(gates.faults, gates.valid);
}

Rows make_gate_rows(const Device& device, std::int64_t env_count, const GateSettings& settings) {
    validate(settings);
    return {device, env_count, settings.max_gates};
}

} // namespace

Gates::Gates(const Device& device, std::int64_t env_count, const GateSettings& settings)
    : rows(make_gate_rows(device, env_count, settings)), position(rows, nan_point), tangent(rows, nan_point),
      normal(rows, nan_point), left(rows, nan_point), right(rows, nan_point), valid(device, env_count),
      faults(device, env_count), attempts(device, env_count) {}

void relax_gate_spheres(const RowArray<vec2>& position, const GateSettings& settings,
                        const ValueOrParameter<int>& first_env, const RowMask& active) {
    const DefaultFloatMode mode;
    validate(settings);
    if (settings.gate_solve_iters > 0 && settings.gate_radius > 0) {
        launch(gate_spheres_kernel, each_row(position, active), position, 2 * settings.gate_radius,
               settings.gate_solve_iters, first_env);
    }
}

void generate_gates(const DeviceArray<int>& seeds, const GateSettings& settings, const Gates& gates,
                    const ValueOrParameter<int>& first_env, const RowMask& active) {
    const DefaultFloatMode mode;
    validate(settings);
    const AttemptTracker tracker(gates.rows, gates.attempts, active);
    gates.rows.device().repeat(settings.attempts, [&] {
        const RowArray<vec2> anchors = draw_ordered_anchors(
            {settings.shape, seeds, gates.attempts, tracker.pending()}, settings.gate_ordering);
        normalize_points(anchors, settings.shape.scale, tracker.pending());
        separate_and_validate(anchors, settings, gates, first_env, tracker);
    });
}

void finish_gates(const RowArray<vec2>& anchors, const GateSettings& settings, const Gates& gates,
                  int first_env) {
    const DefaultFloatMode mode;
    validate(settings);
    separate_and_validate(anchors, settings, gates, first_env, {gates.rows, gates.attempts, {}});
}

} // namespace weft
