#include "kernels/courses/relax_kernels.hpp"

namespace weft::courses {
namespace {

/// Returns the index of the lowest set bit: the exponent of that bit converted to a float.
Int count_trailing_zeros(const Int& bits) {
    return ((bit_cast<int>(Float(bits & -bits)) >> 23) & 0xFF) - 127;
}

/// Calls `visit(j)`, in index order, for each bead j that is more than `band` indices from bead `i` and
/// closer than `max_distance` to it. Contacts are first collected in a 32-bit mask, so that the scan is
/// branch-free and the threads of a SIMD group call `visit` in lockstep.
template <class Visit>
void for_each_contact(const Polyline& x, const Int& i, const Int& band, const Float& max_distance,
                      const Visit& visit) {
    const Vec2 p = x[i];
    for (const Int first : range(0, x.size(), 32)) {
        Int contact_mask = 0;
        for (const Int j : range(first, min(first + 32, x.size()))) {
            const Int index_distance = abs(i - j);
            const Bool is_near = length_sq(p - x[j]) < max_distance * max_distance;
            contact_mask |=
                select(is_near && min(index_distance, x.size() - index_distance) > band, 1 << (j - first), 0);
        }
        WEFT_WHILE (contact_mask != 0) {
            visit(first + count_trailing_zeros(contact_mask));
            contact_mask &= contact_mask - 1;
        }
    }
}

/// Accumulates the mean displacement of a bead away from the beads closer than `min_distance`.
class SeparationAccumulator {
public:
    SeparationAccumulator(const Vec2& bead, const Float& min_distance)
        : bead_(bead), min_distance_(min_distance) {}

    void add(const Vec2& other) {
        const Vec2 offset = bead_ - other;
        const Float distance_squared = length_sq(offset);
        WEFT_IF (distance_squared < min_distance_ * min_distance_) {
            const Float distance = max(sqrt(distance_squared), min_length);
            sum_ += offset * ((min_distance_ - distance) / distance);
            contact_count_ += 1;
        }
    }

    Vec2 compute_mean() const { return sum_ * (0.5F / max(contact_count_, 1)); }

private:
    Vec2 bead_;
    Float min_distance_;
    Vec2 sum_;
    Float contact_count_;
};

/// Returns the position of bead `i` after one Jacobi sweep, before user constraints.
Vec2 compute_next_position(const Polyline& x, const Int& i, const SeparationAccumulator& separation,
                           const Float& rest_length, const Float& radius, const Vec3& gains) {
    const Vec2 a = x.cyclic(i - 1);
    const Vec2 p = x[i];
    const Vec2 b = x.cyclic(i + 1);
    const auto compute_stretch = [&](const Vec2& edge) {
        const Float edge_length = max(length(edge), min_length);
        return edge * ((edge_length - rest_length) / edge_length);
    };
    const Vec2 spacing = 0.25F * (compute_stretch(b - p) - compute_stretch(p - a));
    const Float radius_deficit = max(1 - 1 / (compute_curvature(a, p, b) * radius), 0);
    const Vec2 bending = min(gains.z * radius_deficit, 1) * (0.5F * (a + b) - p);
    return p + gains.x * separation.compute_mean() + gains.y * spacing + bending;
}

} // namespace

decltype(rest_length_kernel) rest_length_kernel{
    "rest_length_kernel(x, half_width, fixed_band, rest_length, band)",
    [](Polyline x, Float half_width, Int fixed_band, PerRow<float> rest_length, PerRow<int> band) {
    const Float spacing = compute_perimeter(x) / Float(x.size());
    *rest_length = spacing;
    *band = select(fixed_band > 0, fixed_band, compute_band(half_width, spacing));
}};

decltype(step_kernel) step_kernel{"step_kernel(x, rest_length, band, radius, gains, out)",
                                  [](Polyline x, PerRow<const float> rest_length, PerRow<const int> band,
                                     Float radius, Vec3 gains, Row<vec2> out,
                                     const TracedConstraints& constraints) {
    const Int i = element();
    SeparationAccumulator separation(x[i], 2 * radius);
    WEFT_IF (gains.x != 0) {
        for_each_contact(x, i, *band, 2 * radius, [&](const Int& j) { separation.add(x[j]); });
    }
    out[i] = constraints.add_displacements(
        compute_next_position(x, i, separation, *rest_length, radius, gains), x, i);
}};

decltype(build_sep_cache_kernel) build_sep_cache_kernel{
    "build_sep_cache_kernel(x, band, max_distance, candidate_counts, candidates)",
    [](Polyline x, PerRow<const int> band, Float max_distance, Row<int> candidate_counts,
       Row<int, 2> candidates) {
    const Int i = element();
    Int count = 0;
    for_each_contact(x, i, *band, max_distance, [&](const Int& j) {
        WEFT_IF (count < candidates.extent(0)) {
            candidates(count, i) = j;
        }
        ++count;
    });
    candidate_counts[i] = count;
}};

decltype(count_overflow_kernel) count_overflow_kernel{
    "count_overflow_kernel(candidate_counts, slot_count, overflow)",
    [](Row<const int> candidate_counts, Int slot_count, PerRow<int> overflow) {
    *overflow = row_reduce(candidate_counts, 0, [&](const Int& total, const Int& count) {
        return total + Int(count > slot_count);
    });
}};

decltype(step_cached_kernel) step_cached_kernel{
    "step_cached_kernel(x, rest_length, candidate_counts, candidates, radius, gains, out)",
    [](Polyline x, PerRow<const float> rest_length, Row<const int> candidate_counts,
       Row<const int, 2> candidates, Float radius, Vec3 gains, Row<vec2> out,
       const TracedConstraints& constraints) {
    const Int i = element();
    SeparationAccumulator separation(x[i], 2 * radius);
    for (const Int slot : range(min(candidate_counts[i], candidates.extent(0)))) {
        separation.add(x[candidates(slot, i)]);
    }
    out[i] = constraints.add_displacements(
        compute_next_position(x, i, separation, *rest_length, radius, gains), x, i);
}};

decltype(accel_blend_kernel) accel_blend_kernel{
    "accel_blend_kernel(next, current, previous, omega, gamma)",
    [](Row<vec2> next, Polyline current, Polyline previous, Float omega, Float gamma) {
    const Int i = element();
    next[i] = omega * (gamma * (next[i] - current[i]) + (current[i] - previous[i])) + previous[i];
}};

decltype(taubin_kernel) taubin_kernel{"taubin_kernel(x, factor, out)",
                                      [](Polyline x, Float factor, Row<vec2> out) {
    const Int i = element();
    const Vec2 midpoint = 0.5F * (x.cyclic(i - 1) + x.cyclic(i + 1));
    out[i] = x[i] + factor * (midpoint - x[i]);
}};

} // namespace weft::courses
