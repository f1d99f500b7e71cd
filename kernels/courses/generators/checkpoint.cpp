// The checkpoint generator: a walk that steers toward each checkpoint in turn, then is corrected to close.

#include "kernels/courses/crossings.hpp"
#include "kernels/courses/generators/generators.hpp"

namespace weft::courses {
namespace {

RingDistribution make_checkpoint_ring(const GeneratorSettings& settings) {
    return {settings.checkpoint_angle_jitter, settings.checkpoint_radius_min_frac, 1};
}

Float compute_polar_angle(const Vec2& v) {
    return atan2(v.y, v.x);
}

/// Writes the heading of each edge of the walk to `angles`. The last element is the closing edge.
const Kernel walk_kernel{
    "walk_kernel(checkpoints, lookahead, gain, turn_rate, angles)",
    [](Polyline checkpoints, Float lookahead, Float gain, Float turn_rate, Row<float> angles) {
    const Float step = compute_perimeter(checkpoints) / Float(angles.size());
    const Vec2 start = checkpoints[0];
    Vec2 position = start;
    Int goal_index = 1;
    Vec2 goal = checkpoints[goal_index];
    Float angle = compute_polar_angle(goal - position);
    for (const Int i : range(angles.size() - 1)) {
        WEFT_IF (length_sq(goal - position) < lookahead * lookahead) {
            ++goal_index;
            goal = checkpoints.cyclic(goal_index);
        }
        angle +=
            clamp(gain * wrap_angle(compute_polar_angle(goal - position) - angle), -turn_rate, turn_rate);
        position += step * make_direction(angle);
        angles[i] = angle;
    }
    angles[angles.size() - 1] = angle + wrap_angle(compute_polar_angle(start - position) - angle);
}};

/// Distributes the difference between 2π and the walk's total turning evenly over all edges.
const Kernel bend_walk_kernel{"bend_walk_kernel(angles, edges)",
                              [](Row<const float> angles, Row<vec2> edges) {
    const Int last = angles.size() - 1;
    const Float turning_deficit = two_pi - (angles[last] - angles[0]);
    edges[element()] = make_direction(angles[element()] + turning_deficit * Float(element()) / Float(last));
}};

/// Converts the edge vectors in `walk` to positions. Subtracting their mean closes the polyline.
const Kernel close_walk_kernel{"close_walk_kernel(walk, crossing_count)",
                               [](Row<vec2> walk, PerRow<int> crossing_count) {
    const Vec2 drift = row_sum(walk) / Float(walk.size());
    Vec2 position;
    for (const Int i : range(walk.size())) {
        const Vec2 edge = walk[i] - drift;
        walk[i] = position;
        position += edge;
    }
    *crossing_count = 0;
}};

/// Launched without a mask, so that `is_better` becomes false in rows where `is_searching` is false.
const Kernel compare_walks_kernel{
    "compare_walks_kernel(crossing_count, is_first, min_crossing_count, is_searching, is_better)",
    [](PerRow<const int> crossing_count, Bool is_first, PerRow<int> min_crossing_count,
       PerRow<bool> is_searching, PerRow<bool> is_better) {
    *is_better = *is_searching && (is_first || *crossing_count < *min_crossing_count);
    *min_crossing_count = select(*is_better, *crossing_count, *min_crossing_count);
    *is_searching &= *min_crossing_count > 0;
}};

} // namespace

RowArray<vec2> draw_checkpoints(const Draw& draw) {
    RowArray<vec2> checkpoints = draw.points(draw.settings.checkpoint_count);
    make_checkpoint_ring(draw.settings).draw_points(draw, 0, checkpoints);
    return checkpoints;
}

Outline draw_checkpoint_walk(const Draw& draw) {
    const GeneratorSettings& settings = draw.settings;
    const Device device = draw.seeds.device();
    const RowArray<vec2> checkpoints = draw.points(settings.checkpoint_count);
    const RowArray<vec2> best = draw.points(settings.num_points);
    const Rows& rows = best.rows();
    const RowArray<vec2> walk(rows);
    const RowArray<float> angles(rows);
    const DeviceArray<int> crossing_count(device, rows.size());
    const DeviceArray<int> min_crossing_count(device, rows.size());
    const DeviceArray<bool> is_searching(device, rows.size());
    const DeviceArray<bool> is_better(device, rows.size());

    // A candidate with no self-intersection is optimal, so its row stops searching.
    fill(is_searching, false, each_row(rows));
    fill(is_searching, true, each_row(rows, draw.active));
    for (int candidate = 0; candidate < settings.checkpoint_best_of_k; ++candidate) {
        make_checkpoint_ring(settings).draw_points({settings, draw.seeds, draw.attempt, is_searching},
                                                   candidate, checkpoints);
        launch(walk_kernel, each_row(rows, is_searching), checkpoints, settings.checkpoint_lookahead_frac,
               settings.checkpoint_steer_gain, settings.checkpoint_turn_rate, angles);
        launch(bend_walk_kernel, each_element(rows, is_searching), angles, walk);
        launch(close_walk_kernel, each_row(rows, is_searching), walk, crossing_count);
        ChunkedPolylines(walk, is_searching).count_self_crossings(crossing_count);
        launch(compare_walks_kernel, each_row(rows), crossing_count, candidate == 0, min_crossing_count,
               is_searching, is_better);
        copy(walk, best, each_element(rows, is_better));
    }
    return {best};
}

} // namespace weft::courses
