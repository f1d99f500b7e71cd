// The polar generator: a Catmull-Rom spline through random knots around a circle.

#include "kernels/courses/generators/generators.hpp"
#include "kernels/courses/geometry.hpp"
#include "kernels/courses/splines.hpp"

namespace weft::courses {
namespace {

const Kernel ring_kernel{
    "ring_kernel(seed, attempt, stream_index, angle_jitter, min_radius, max_radius, radius_floor, points)",
    [](PerRow<const int> seed, PerRow<const int> attempt, Int stream_index, Float angle_jitter,
       Float min_radius, Float max_radius, Float radius_floor, Row<vec2> points) {
    UInt state = random_stream(*seed, *attempt, stream_index * points.size() + element());
    const Float steps = Float(element()) + draw_jitter(state, angle_jitter);
    points[element()] = make_direction(steps * two_pi / Float(points.size())) *
                        max(randf(state, min_radius, max_radius), radius_floor);
}};

} // namespace

void RingDistribution::draw_points(const Draw& draw, int stream_index, const RowArray<vec2>& points) const {
    launch(ring_kernel, each_element(points, draw.active), draw.seeds, draw.attempt, stream_index,
           angle_jitter, min_radius, max_radius, radius_floor, points);
}

RowArray<vec2> draw_knots(const Draw& draw) {
    const GeneratorSettings& settings = draw.settings;
    RowArray<vec2> knots = draw.points(settings.polar_num_knots);
    RingDistribution{settings.polar_angular_jitter, 1 - settings.polar_radial_jitter,
                     1 + settings.polar_radial_jitter, 0.1}
        .draw_points(draw, 0, knots);
    return knots;
}

Outline draw_polar(const Draw& draw) {
    return {sample_catmull_rom(draw_knots(draw), draw.settings.num_points_per_segment, draw.active)};
}

} // namespace weft::courses
