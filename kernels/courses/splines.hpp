#pragma once

#include <weft/weft.hpp>

/// Closed cubic splines.
namespace weft::courses {

/// Samples `samples_per_segment` points on each cubic Bézier segment. Segment k runs from knot k to knot k +
/// 1, and `controls` contains its two inner control points.
RowArray<vec2> sample_cubics(const RowArray<vec2>& knots, const RowArray<vec2, 2>& controls,
                             int samples_per_segment, const RowMask& active);

/// Samples the uniform Catmull-Rom spline through `knots`.
RowArray<vec2> sample_catmull_rom(const RowArray<vec2>& knots, int samples_per_segment,
                                  const RowMask& active);

} // namespace weft::courses
