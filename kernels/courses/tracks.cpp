#include "kernels/courses/attempts.hpp"
#include "kernels/courses/curves.hpp"
#include "kernels/courses/generators/generators.hpp"
#include "kernels/courses/inflate.hpp"

#include <weft/kernels/tracks.hpp>

#include <cmath>

namespace weft {

using namespace courses;

namespace {

const Kernel count_beads_kernel{
    "count_beads_kernel(perimeter, spacing, beads, faults)",
    [](PerRow<const float> perimeter, Float spacing, Row<vec2> beads, PerRow<int> faults) {
    const Int count(ceil(*perimeter / spacing));
    const Int fault = select(!isfinite(*perimeter), track_fault::not_finite,
                             select(count <= beads.capacity(), Int(0), track_fault::too_many_points));
    beads.resize(select(fault == 0, count, 0));
    *faults = fault;
}};

void sample_beads(const RowArray<vec2>& centerlines, const TrackSettings& settings, const Tracks& tracks,
                  const RowMask& active) {
    const ArcLengths arc_lengths(centerlines.rows());
    compute_arc_lengths(centerlines, arc_lengths, active);
    launch(count_beads_kernel, each_row(tracks.rows, active), arc_lengths.total, settings.bead_spacing(),
           tracks.relaxed, tracks.faults);
    resample(centerlines, arc_lengths, settings.bead_spacing(), tracks.relaxed, active);
}

/// Runs the stages of one attempt that follow bead sampling: relaxation, inflation and validation.
void relax_and_validate(const RowArray<vec2>& beads, const TrackSettings& settings, const Tracks& tracks,
                        const AttemptTracker& tracker) {
    RelaxScratch scratch(tracks.rows, settings.relax);
    scratch.overflow = tracks.cache_overflow;
    xpbd_solve(beads, tracks.relaxed, settings.relax, scratch, tracker.pending());
    inflate_tracks(settings, tracks, tracker.pending());
    tracker.finish_attempt(tracks.faults, tracks.valid);
}

} // namespace

Tracks::Tracks(const Rows& track_rows)
    : rows(track_rows), relaxed(track_rows, nan_point), center(track_rows, nan_point),
      outer(track_rows, nan_point), inner(track_rows, nan_point), tangent(track_rows, nan_point),
      normal(track_rows, nan_point), arclen(track_rows, padding),
      length(track_rows.device(), track_rows.size()), valid(track_rows.device(), track_rows.size()),
      winding(track_rows.device(), track_rows.size()), faults(track_rows.device(), track_rows.size()),
      attempts(track_rows.device(), track_rows.size()),
      cache_overflow(track_rows.device(), track_rows.size()) {}

void generate_tracks(const DeviceArray<int>& seeds, const TrackSettings& settings, const Tracks& tracks,
                     const RowMask& active) {
    const DefaultFloatMode mode;
    validate(settings);
    const AttemptTracker tracker(tracks.rows, tracks.attempts, active);
    tracks.rows.device().repeat(settings.attempts, [&] {
        sample_beads(draw_centerline({settings.shape, seeds, tracks.attempts, tracker.pending()}), settings,
                     tracks, tracker.pending());
        relax_and_validate(tracks.relaxed, settings, tracks, tracker);
    });
}

void widen_centrelines(const RowArray<vec2>& centerlines, const TrackSettings& settings,
                       const Tracks& tracks) {
    const DefaultFloatMode mode;
    validate(settings);
    sample_beads(centerlines, settings, tracks, {});
    relax_and_validate(tracks.relaxed, settings, tracks, {tracks.rows, tracks.attempts, {}});
}

double count_required_beads(const RowArray<vec2>& centerlines, const TrackSettings& settings) {
    const DefaultFloatMode mode;
    validate(settings);
    const ArcLengths arc_lengths(centerlines.rows());
    compute_arc_lengths(centerlines, arc_lengths, {});
    float max_perimeter = 0;
    for (const float perimeter : arc_lengths.total.read()) {
        max_perimeter = std::isfinite(perimeter) ? std::max(max_perimeter, perimeter) : max_perimeter;
    }
    return std::ceil(max_perimeter / static_cast<float>(settings.bead_spacing()));
}

void finish_tracks(const RowArray<vec2>& beads, const TrackSettings& settings, const Tracks& tracks) {
    const DefaultFloatMode mode;
    validate(settings);
    fill(tracks.faults, 0, each_row(tracks.rows));
    relax_and_validate(beads, settings, tracks, {tracks.rows, tracks.attempts, {}});
}

} // namespace weft
