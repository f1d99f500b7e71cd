#pragma once

#include <weft/kernels/generator.hpp>

namespace weft::courses {

RowArray<vec2> draw_corners(const Draw& draw);
Outline draw_bezier(const Draw& draw);
Outline draw_hull(const Draw& draw);

RowArray<vec2> draw_knots(const Draw& draw);
Outline draw_polar(const Draw& draw);

RowArray<vec2> draw_sites(const Draw& draw);
Outline draw_voronoi(const Draw& draw);

RowArray<vec2> draw_checkpoints(const Draw& draw);
Outline draw_checkpoint_walk(const Draw& draw);

inline constexpr std::array<std::string_view, 4> site_layouts{"void_ring", "ring", "mixed", "clustered"};

/// Points at evenly spaced angles, each perturbed by up to `angle_jitter` times the angular step. The radius
/// is uniform from `min_radius` to `max_radius`, then clamped to at least `radius_floor`. `stream_index`
/// selects the random streams.
struct RingDistribution {
    double angle_jitter;
    double min_radius;
    double max_radius;
    double radius_floor = 0;

    void draw_points(const Draw& draw, int stream_index, const RowArray<vec2>& points) const;
};

/// Calls the `anchors` function of the generator that `draw.settings.generator` names.
RowArray<vec2> draw_anchors(const Draw& draw);
/// Resamples that generator's outline to `num_points` points at equal arc-length intervals.
RowArray<vec2> draw_centerline(const Draw& draw);

} // namespace weft::courses
