#pragma once

#include "kernels/courses/geometry.hpp"

namespace weft::courses {

/// Closed polylines with a bounding box for each chunk of about √n edges. An edge is tested only against the
/// chunks whose boxes overlap its own, so n edges cost about n√n tests.
class ChunkedPolylines {
public:
    ChunkedPolylines(RowArray<vec2> polylines, RowMask active);

    /// Both functions add the number of intersecting edge pairs in each row to `counts`.
    void count_self_crossings(const DeviceArray<int>& counts) const;
    void count_crossings(const RowArray<vec2>& others, const DeviceArray<int>& counts) const;

private:
    RowArray<vec2> polylines_;
    RowMask active_;
    int chunk_size_;
    RowArray<vec4> boxes_; ///< (min x, min y, max x, max y) of each chunk.
};

} // namespace weft::courses
