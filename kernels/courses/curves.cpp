#include "kernels/courses/curves.hpp"

namespace weft::courses {
namespace {

const Kernel edge_length_kernel{"edge_length_kernel(polyline, edges)",
                                [](Polyline polyline, Row<float> edges) {
    const Int i = element();
    edges[i] = length(polyline.cyclic(i + 1) - polyline[i]);
}};

const Kernel arc_length_kernel{
    "arc_length_kernel(cumulative, total)",
    [](Row<float> cumulative, PerRow<float> total) { *total = row_exclusive_scan(cumulative, cumulative); }};

const Kernel resample_kernel{"resample_kernel(polyline, cumulative, total, spacing, out)",
                             [](Polyline polyline, Row<const float> cumulative, PerRow<const float> total,
                                Float spacing, Row<vec2> out) {
    const Int i = element();
    WEFT_IF (polyline.size() == 0) {
        out[i] = nan_point;
        WEFT_RETURN();
    }
    const Float target_length = Float(i) * select(spacing > 0, spacing, *total / Float(out.size()));

    // Binary search for the edge. Every thread of the row runs the same number of iterations.
    Int edge = 0;
    Int remaining = polyline.size();
    WEFT_WHILE (remaining > 1) {
        const Int half = remaining >> 1;
        edge = select(cumulative[edge + half] <= target_length, edge + half, edge);
        remaining -= half;
    }
    const Vec2 start = polyline[edge];
    const Vec2 edge_vector = polyline.cyclic(edge + 1) - start;
    out[i] = start +
             edge_vector * min((target_length - cumulative[edge]) / max(length(edge_vector), min_length), 1);
}};

const Kernel subdivide_kernel{
    "subdivide_kernel(polyline, factor, subdivided)",
    [](Polyline polyline, Int factor, Row<vec2> subdivided) { subdivided.resize(polyline.size() * factor); }};

/// `transform` receives the center of the bounding box in x and y, and the scale factor in z.
const Kernel normalization_transform_kernel{"normalization_transform_kernel(points, side_length, transform)",
                                            [](Polyline points, Float side_length, PerRow<vec3> transform) {
    const Vec2 low = row_min(points);
    const Vec2 high = row_max(points);
    const Vec2 center = 0.5F * (low + high);
    *transform = {center.x, center.y, side_length / max(max(high.x - low.x, high.y - low.y), min_length)};
}};

const Kernel normalize_points_kernel{"normalize_points_kernel(transforms, points)",
                                     [](PerRow<const vec3> transforms, Row<vec2> points) {
    const Vec3 transform = *transforms;
    points[element()] = (points[element()] - Vec2(transform.x, transform.y)) * transform.z;
}};

const Kernel centroid_kernel{"centroid_kernel(points, centroid)", [](Polyline points, PerRow<vec2> centroid) {
    *centroid = row_sum(points) / Float(points.size());
}};

const Kernel polar_angle_kernel{"polar_angle_kernel(points, centroid, angles)",
                                [](Polyline points, PerRow<const vec2> centroid, Row<float> angles) {
    const Vec2 offset = points[element()] - *centroid;
    const Float angle = atan2(offset.y, offset.x);
    angles[element()] = select(isnan(angle), 0, angle);
}};

const Kernel rank_sort_kernel{"rank_sort_kernel(points, keys, sorted)",
                              [](Polyline points, Row<const float> keys, Row<vec2> sorted) {
    const Int i = element();
    Int rank = 0;
    for (const Int j : range(points.size())) {
        rank += Int(select(j < i, keys[j] <= keys[i], keys[j] < keys[i]));
    }
    sorted[rank] = points[i];
}};

} // namespace

void compute_arc_lengths(const RowArray<vec2>& polylines, const ArcLengths& arc_lengths,
                         const RowMask& active) {
    launch(edge_length_kernel, each_element(polylines, active), polylines, arc_lengths.cumulative);
    launch(arc_length_kernel, each_row(polylines, active), arc_lengths.cumulative, arc_lengths.total);
}

void resample(const RowArray<vec2>& polylines, const ArcLengths& arc_lengths, double spacing,
              const RowArray<vec2>& out, const RowMask& active) {
    launch(resample_kernel, each_element(out, active), polylines, arc_lengths.cumulative, arc_lengths.total,
           spacing, out);
}

void resample_evenly(const RowArray<vec2>& polylines, const RowArray<vec2>& out, const RowMask& active) {
    const ArcLengths arc_lengths(polylines.rows());
    compute_arc_lengths(polylines, arc_lengths, active);
    resample(polylines, arc_lengths, 0, out, active);
}

RowArray<vec2> allocate_subdivided(const RowArray<vec2>& polylines, int factor, const RowMask& active) {
    RowArray<vec2> subdivided(Rows(polylines.device(), polylines.rows().size(),
                                   std::int64_t{polylines.rows().capacity()} * factor));
    launch(subdivide_kernel, each_row(polylines, active), polylines, factor, subdivided);
    return subdivided;
}

void normalize_points(const RowArray<vec2>& points, double scale, const RowMask& active) {
    const DeviceArray<vec3> transforms(points.device(), points.rows().size());
    launch(normalization_transform_kernel, each_row(points, active), points, 1.44 * scale, transforms);
    launch(normalize_points_kernel, each_element(points, active), transforms, points);
}

DeviceArray<vec2> compute_centroids(const RowArray<vec2>& points, const RowMask& active) {
    DeviceArray<vec2> centroids(points.device(), points.rows().size());
    launch(centroid_kernel, each_row(points, active), points, centroids);
    return centroids;
}

RowArray<vec2> sort_by_key(const RowArray<float>& keys, const RowArray<vec2>& points, const RowMask& active) {
    RowArray<vec2> sorted(points.rows());
    launch(rank_sort_kernel, each_element(points, active), points, keys, sorted);
    return sorted;
}

RowArray<vec2> sort_by_angle(const RowArray<vec2>& points, const RowMask& active) {
    const RowArray<float> angles(points.rows());
    launch(polar_angle_kernel, each_element(points, active), points, compute_centroids(points, active),
           angles);
    return sort_by_key(angles, points, active);
}

} // namespace weft::courses
