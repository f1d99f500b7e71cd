#pragma once

#include "kernels/courses/geometry.hpp"

/// Arc length, resampling and sorting for batches of closed polylines.
namespace weft::courses {

/// The arc length from point 0 to each point, and the perimeter of each polyline.
struct ArcLengths {
    explicit ArcLengths(const Rows& rows) : cumulative(rows), total(rows.device(), rows.size()) {}
    ArcLengths(RowArray<float> distances, DeviceArray<float> lengths)
        : cumulative(std::move(distances)), total(std::move(lengths)) {}

    RowArray<float> cumulative;
    DeviceArray<float> total;
};

void compute_arc_lengths(const RowArray<vec2>& polylines, const ArcLengths& arc_lengths,
                         const RowMask& active);

/// Fills `out` with points at arc-length intervals of `spacing`, starting at point 0. `arc_lengths` must have
/// been computed for `polylines`. If `spacing` is 0, the interval is the perimeter divided by the count of
/// `out`.
void resample(const RowArray<vec2>& polylines, const ArcLengths& arc_lengths, double spacing,
              const RowArray<vec2>& out, const RowMask& active);

void resample_evenly(const RowArray<vec2>& polylines, const RowArray<vec2>& out, const RowMask& active);

/// Allocates an array whose row counts are `factor` times those of `polylines`. The caller writes the points.
RowArray<vec2> allocate_subdivided(const RowArray<vec2>& polylines, int factor, const RowMask& active);

/// Moves the center of each row's bounding box to the origin, and scales its longer side to 1.44 * `scale`.
void normalize_points(const RowArray<vec2>& points, double scale, const RowMask& active);

DeviceArray<vec2> compute_centroids(const RowArray<vec2>& points, const RowMask& active);

/// Returns a copy of `points` with each row sorted by `keys`. The sort is stable.
RowArray<vec2> sort_by_key(const RowArray<float>& keys, const RowArray<vec2>& points, const RowMask& active);

/// Returns a copy of `points` with each row sorted counterclockwise about its centroid.
RowArray<vec2> sort_by_angle(const RowArray<vec2>& points, const RowMask& active);

} // namespace weft::courses
