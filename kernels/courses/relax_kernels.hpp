#pragma once

#include "kernels/courses/constraints.hpp"

namespace weft::courses {

/// In these kernels, `gains` is the weights of (separation, spacing, bending). `radius` is the minimum bend
/// radius, and half the minimum distance between far beads.
extern const Kernel<void(Polyline, Float, Int, PerRow<float>, PerRow<int>)> rest_length_kernel;
extern const ConstrainedKernel<void(Polyline, PerRow<const float>, PerRow<const int>, Float, Vec3, Row<vec2>)>
    step_kernel;
extern const Kernel<void(Polyline, PerRow<const int>, Float, Row<int>, Row<int, 2>)> build_sep_cache_kernel;
extern const Kernel<void(Row<const int>, Int, PerRow<int>)> count_overflow_kernel;
extern const ConstrainedKernel<void(Polyline, PerRow<const float>, Row<const int>, Row<const int, 2>, Float,
                                    Vec3, Row<vec2>)>
    step_cached_kernel;
extern const Kernel<void(Row<vec2>, Polyline, Polyline, Float, Float)> accel_blend_kernel;
extern const Kernel<void(Polyline, Float, Row<vec2>)> taubin_kernel;

} // namespace weft::courses
