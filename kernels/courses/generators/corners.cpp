// The bezier and hull generators. Both start from random corners, sorted by angle about their centroid.

#include "kernels/courses/curves.hpp"
#include "kernels/courses/generators/generators.hpp"
#include "kernels/courses/splines.hpp"

namespace weft::courses {
namespace {

/// Draws a grid cell that is not among the first `used_count` elements of `cells`. After `max_retries`
/// retries it returns the last draw, even if that is a duplicate.
Int draw_cell(UInt& state, const Int& grid_size, const Row<int>& cells, const Int& used_count) {
    constexpr int max_retries = 8;
    Int cell;
    for ([[maybe_unused]] const Int retry : range(1 + max_retries)) {
        cell = randi(state, 0, grid_size * grid_size);
        Bool is_duplicate = false;
        for (const Int k : range(used_count)) {
            is_duplicate |= cells[k] == cell;
        }
        WEFT_IF (!is_duplicate) {
            WEFT_BREAK;
        }
    }
    return cell;
}

/// Returns the forward Bézier handle at corner `k`, for an edge of length `edge_length`.
Vec2 compute_handle(const Polyline& corners, const Int& k, const Float& edge_length,
                    const Float& outgoing_weight, const Float& rad, const Float& clamp_fraction) {
    const Vec2 incoming = corners.cyclic(k) - corners.cyclic(k - 1);
    const Vec2 outgoing = corners.cyclic(k + 1) - corners.cyclic(k);
    const Vec2 direction = normalize(lerp(normalize(incoming), normalize(outgoing), outgoing_weight));
    return direction * min(rad * edge_length, clamp_fraction * min(length(incoming), length(outgoing)));
}

const Kernel draw_corners_kernel{
    "draw_corners_kernel(seed, attempt, min_count, grid_size, cell_size, scale, cells, corners)",
    [](PerRow<const int> seed, PerRow<const int> attempt, Int min_count, Int grid_size, Float cell_size,
       Float scale, Row<int> cells, Row<vec2> corners) {
    UInt state = random_stream(*seed, *attempt);
    const Int count = randi(state, min_count, corners.capacity() + 1);
    corners.resize(count);
    for (const Int k : range(count)) {
        const Int cell = draw_cell(state, grid_size, cells, k);
        const Float jitter_x = randf(state, -0.5F, 0.5F);
        const Float jitter_y = randf(state, -0.5F, 0.5F);
        cells[k] = cell;
        corners[k] =
            (Vec2(Vec2i(cell % grid_size, cell / grid_size)) * cell_size + Vec2(jitter_x, jitter_y)) * scale;
    }
}};

const Kernel handles_kernel{
    "handles_kernel(corners, edgy, rad, clamp_fraction, controls)",
    [](Polyline corners, Float edgy, Float rad, Float clamp_fraction, Row<vec2, 2> controls) {
    const Float outgoing_weight = 0.5F + atan(edgy) / std::numbers::pi;
    const Int k = element();
    const Vec2 start = corners[k];
    const Vec2 end = corners.cyclic(k + 1);
    const Float edge_length = length(end - start);
    controls(0, k) = start + compute_handle(corners, k, edge_length, outgoing_weight, rad, clamp_fraction);
    controls(1, k) = end - compute_handle(corners, k + 1, edge_length, outgoing_weight, rad, clamp_fraction);
}};

const Kernel midpoints_kernel{"midpoints_kernel(seed, attempt, corners, centroid, displacement, knots)",
                              [](PerRow<const int> seed, PerRow<const int> attempt, Polyline corners,
                                 PerRow<const vec2> centroid, Float displacement, Row<vec2> knots) {
    const Int k = element() >> 1;
    UInt state = random_stream(*seed, *attempt, 1 + k);
    const Vec2 midpoint = 0.5F * (corners[k] + corners.cyclic(k + 1));
    knots[element()] = select((element() & 1) == 0, corners[k],
                              midpoint + (midpoint - *centroid) * draw_jitter(state, displacement));
}};

} // namespace

RowArray<vec2> draw_corners(const Draw& draw) {
    const GeneratorSettings& settings = draw.settings;
    RowArray<vec2> corners = draw.points(settings.max_num_points);
    const double cell_size = 2 * settings.min_point_distance;
    const auto grid_size = static_cast<int>((1 / cell_size) + 1e-9); // 1 / 0.1 must not round down to 9.
    launch(draw_corners_kernel, each_row(corners, draw.active), draw.seeds, draw.attempt,
           settings.min_num_points, grid_size, cell_size, settings.scale, RowArray<int>(corners.rows()),
           corners);
    return corners;
}

Outline draw_bezier(const Draw& draw) {
    const GeneratorSettings& settings = draw.settings;
    const RowArray<vec2> corners = sort_by_angle(draw_corners(draw), draw.active);
    const RowArray<vec2, 2> controls(corners.rows(), 2);
    launch(handles_kernel, each_element(corners, draw.active), corners, settings.edgy, settings.rad,
           settings.handle_clamp_frac, controls);
    return {sample_cubics(corners, controls, settings.num_points_per_segment, draw.active), corners, false};
}

Outline draw_hull(const Draw& draw) {
    const RowArray<vec2> corners = sort_by_angle(draw_corners(draw), draw.active);
    const RowArray<vec2> knots = allocate_subdivided(corners, 2, draw.active);
    launch(midpoints_kernel, each_element(knots, draw.active), draw.seeds, draw.attempt, corners,
           compute_centroids(corners, draw.active), draw.settings.hull_displacement, knots);
    return {sample_catmull_rom(knots, draw.settings.num_points_per_segment, draw.active), knots, false};
}

} // namespace weft::courses
