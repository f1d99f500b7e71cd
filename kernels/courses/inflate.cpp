#include "kernels/courses/inflate.hpp"

#include "kernels/courses/constraints.hpp"
#include "kernels/courses/crossings.hpp"
#include "kernels/courses/curves.hpp"

#include <numbers>

namespace weft::courses {
namespace {

/// `terms` receives each point's term of three sums: the total turning angle, and the shoelace sums of the
/// left and right borders.
const Kernel frame_kernel{
    "frame_kernel(center, half_width, tangent, normal, terms)",
    [](Polyline center, Float half_width, Row<vec2> tangent, Row<vec2> normal, Row<vec3> terms) {
    const Int i = element();
    const Vec2 direction = compute_tangent(center, i);
    tangent[i] = direction;
    normal[i] = rotate_ccw(direction);

    const Vec2 incoming = center[i] - center.cyclic(i - 1);
    const Vec2 outgoing = center.cyclic(i + 1) - center[i];
    const auto compute_shoelace_term = [&](const Float& offset) {
        const Vec2 current = center[i] - center[0] + offset * rotate_ccw(direction);
        const Vec2 next =
            center.cyclic(i + 1) - center[0] + offset * rotate_ccw(compute_tangent(center, i + 1));
        return cross(current, next);
    };
    terms[i] = {atan2(cross(incoming, outgoing), dot(incoming, outgoing)), compute_shoelace_term(half_width),
                compute_shoelace_term(-half_width)};
}};

const Kernel orientation_kernel{"orientation_kernel(terms, tolerance, outward_sign, winding, faults)",
                                [](Row<const vec3> terms, Float tolerance, PerRow<float> outward_sign,
                                   PerRow<int> winding, PerRow<int> faults) {
    const Vec3 sums = row_sum(terms);
    *outward_sign = select(abs(sums.y) > abs(sums.z), Float(1), -1);
    *winding = select(sums.y + sums.z < 0, Int(-1), 1);
    WEFT_IF (terms.size() < 3) {
        *faults = select(*faults == 0, track_fault::too_few_points, *faults);
    } else WEFT_IF (abs(abs(sums.x) - 2 * std::numbers::pi) > tolerance) {
        *faults |= track_fault::turning;
    }
}};

const Kernel border_kernel{
    "border_kernel(relaxed, center, normal, outward_sign, half_width, outer, inner, faults)",
    [](Polyline relaxed, Polyline center, Polyline normal, PerRow<const float> outward_sign, Float half_width,
       Row<vec2> outer, Row<vec2> inner, PerRow<int> faults) {
    const Int i = element();
    const Vec2 offset = normal[i] * (*outward_sign * half_width);
    outer[i] = center[i] + offset;
    inner[i] = center[i] - offset;
    set_fault_if(!isfinite(relaxed[i]) || !isfinite(outer[i]), faults, track_fault::not_finite);
}};

const Kernel thickness_kernel{"thickness_kernel(center, perimeter, half_width, min_radius, faults)",
                              [](Polyline center, PerRow<const float> perimeter, Float half_width,
                                 Float min_radius, PerRow<int> faults) {
    const Int i = element();
    const Vec2 p = center[i];
    set_fault_if(compute_curvature(center.cyclic(i - 1), p, center.cyclic(i + 1)) * min_radius > 1, faults,
                 track_fault::too_tight);

    const Int band = min(compute_band(half_width, *perimeter / Float(center.size())), center.size());
    Bool is_too_close = false;
    for (const Int step : range(band + 1, center.size() / 2 + 1)) {
        is_too_close |= length_sq(center.cyclic(i + step) - p) < 4 * min_radius * min_radius;
    }
    set_fault_if(is_too_close, faults, track_fault::too_close);
}};

const Kernel borders_cross_kernel{"borders_cross_kernel(crossing_count, faults)",
                                  [](PerRow<int> crossing_count, PerRow<int> faults) {
    *faults |= select(*crossing_count > 0, Int(track_fault::borders_cross), 0);
    *crossing_count = 0;
}};

const ConstrainedKernel<void(Polyline, Float, PerRow<int>)> constraint_kernel{
    "constraint_kernel(center, tolerance, faults)",
    [](Polyline center, Float tolerance, PerRow<int> faults, const TracedConstraints& constraints) {
    set_fault_if(!(length(constraints.add_displacements({}, center, element())) <= tolerance), faults,
                 track_fault::constraint);
}};

} // namespace

void inflate_tracks(const TrackSettings& settings, const Tracks& tracks, const RowMask& active) {
    const double half_width = settings.relax.half_width;
    const Domain each_point = each_element(tracks.rows, active);

    resample_evenly(tracks.relaxed, tracks.center, active);
    compute_arc_lengths(tracks.center, {tracks.arclen, tracks.length}, active);

    const RowArray<vec3> terms(tracks.rows);
    const DeviceArray<float> outward_sign(tracks.rows.device(), tracks.rows.size());
    launch(frame_kernel, each_point, tracks.center, half_width, tracks.tangent, tracks.normal, terms);
    launch(orientation_kernel, each_row(tracks.rows, active), terms, settings.turning_tol, outward_sign,
           tracks.winding, tracks.faults);
    launch(border_kernel, each_point, tracks.relaxed, tracks.center, tracks.normal, outward_sign, half_width,
           tracks.outer, tracks.inner, tracks.faults);

    launch(thickness_kernel, each_point, tracks.center, tracks.length, half_width,
           (1 - settings.relax_tol) * half_width, tracks.faults);
    for (const Constraint& constraint : settings.relax.constraints) {
        constraint_kernel.instantiate({&constraint, 1})(
            each_point, tracks.center, constraint.tolerance.value_or(0.1 * half_width), tracks.faults);
    }
    const DeviceArray<int> crossing_count(tracks.rows.device(), tracks.rows.size());
    const ChunkedPolylines inner(tracks.inner, active);
    inner.count_self_crossings(crossing_count);
    inner.count_crossings(tracks.outer, crossing_count);
    ChunkedPolylines(tracks.outer, active).count_self_crossings(crossing_count);
    launch(borders_cross_kernel, each_row(tracks.rows, active), crossing_count, tracks.faults);
}

} // namespace weft::courses
