#include "kernels/courses/splines.hpp"

#include "kernels/courses/curves.hpp"

namespace weft::courses {
namespace {

const Kernel cubic_kernel{
    "cubic_kernel(knots, controls, samples_per_segment, points)",
    [](Polyline knots, Row<const vec2, 2> controls, Int samples_per_segment, Row<vec2> points) {
    const Int i = element();
    const Int k = i / samples_per_segment;
    const Float t = Float(i - k * samples_per_segment) / Float(samples_per_segment);
    const Float s = 1 - t;
    points[i] = s * s * (s * knots[k] + 3 * t * controls(0, k)) +
                t * t * (3 * s * controls(1, k) + t * knots.cyclic(k + 1));
}};

const Kernel catmull_rom_kernel{"catmull_rom_kernel(knots, controls)",
                                [](Polyline knots, Row<vec2, 2> controls) {
    const Int k = element();
    controls(0, k) = knots[k] + (knots.cyclic(k + 1) - knots.cyclic(k - 1)) / 6;
    controls(1, k) = knots.cyclic(k + 1) - (knots.cyclic(k + 2) - knots[k]) / 6;
}};

} // namespace

RowArray<vec2> sample_cubics(const RowArray<vec2>& knots, const RowArray<vec2, 2>& controls,
                             int samples_per_segment, const RowMask& active) {
    RowArray<vec2> points = allocate_subdivided(knots, samples_per_segment, active);
    launch(cubic_kernel, each_element(points, active), knots, controls, samples_per_segment, points);
    return points;
}

RowArray<vec2> sample_catmull_rom(const RowArray<vec2>& knots, int samples_per_segment,
                                  const RowMask& active) {
    const RowArray<vec2, 2> controls(knots.rows(), 2);
    launch(catmull_rom_kernel, each_element(knots, active), knots, controls);
    return sample_cubics(knots, controls, samples_per_segment, active);
}

} // namespace weft::courses
