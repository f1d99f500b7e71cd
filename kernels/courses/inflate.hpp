#pragma once

#include <weft/kernels/tracks.hpp>

namespace weft::courses {

/// Computes the centerline, frames and borders from `tracks.relaxed`, and sets a bit in `tracks.faults` for
/// each validity check that fails.
void inflate_tracks(const TrackSettings& settings, const Tracks& tracks, const RowMask& active);

} // namespace weft::courses
