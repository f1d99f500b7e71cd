#include "kernels/courses/crossings.hpp"

#include <weft/dsl/integers.hpp>

#include <bit>
#include <cmath>

namespace weft::courses {
namespace {

const Kernel chunk_boxes_kernel{"chunk_boxes_kernel(polyline, chunk_size, boxes)",
                                [](Polyline polyline, Int chunk_size, Row<vec4> boxes) {
    const Int first = element() * chunk_size;
    WEFT_IF (first < polyline.size()) {
        Vec2 low(infinity);
        Vec2 high(-infinity);
        for (const Int step : range(chunk_size + 1)) {
            const Vec2 point = polyline[select(first + step < polyline.size(), first + step, 0)];
            low = min(low, point);
            high = max(high, point);
        }
        boxes[element()] = {low.x, low.y, high.x, high.y};
    }
}};

/// With `is_self_test`, `polyline` and `chunked` are the same row, and each edge is tested only against
/// non-adjacent edges of higher index.
const Kernel crossings_kernel{"crossings_kernel(polyline, chunked, boxes, chunk_size, is_self_test, counts)",
                              [](Polyline polyline, Polyline chunked, Row<const vec4> boxes, Int chunk_size,
                                 Bool is_self_test, PerRow<int> counts) {
    const Int i = element();
    const Vec2 a = polyline[i];
    const Vec2 b = polyline.cyclic(i + 1);
    const Int begin = select(is_self_test, i + 2, 0);
    const Int end = chunked.size() - Int(is_self_test && i == 0);
    Int crossing_count = 0;
    for (const Int k : range((chunked.size() + chunk_size - 1) / chunk_size)) {
        const Vec4 box = boxes[k];
        const Int chunk_end = min((k + 1) * chunk_size, chunked.size());
        WEFT_IF (begin < chunk_end && boxes_overlap(min(a, b), max(a, b), {box.x, box.y}, {box.z, box.w})) {
            for (const Int j : range(k * chunk_size, chunk_end)) {
                const Bool crosses =
                    edges_cross(a, b, chunked[j], chunked[select(j + 1 < chunked.size(), j + 1, 0)]);
                crossing_count += Int(crosses && j >= begin && j < end);
            }
        }
    }
    WEFT_IF (crossing_count > 0) {
        atomic_add(*counts, crossing_count);
    }
}};

} // namespace

ChunkedPolylines::ChunkedPolylines(RowArray<vec2> polylines, RowMask active)
    : polylines_(std::move(polylines)), active_(std::move(active)),
      chunk_size_(static_cast<int>(
          std::bit_floor(1 + static_cast<unsigned>(std::sqrt(polylines_.rows().capacity() / 2))))),
      boxes_(Rows(polylines_.device(), polylines_.rows().size(),
                  ceil_div(polylines_.rows().capacity(), chunk_size_))) {
    launch(chunk_boxes_kernel, each_element(boxes_, active_), polylines_, chunk_size_, boxes_);
}

void ChunkedPolylines::count_self_crossings(const DeviceArray<int>& counts) const {
    launch(crossings_kernel, each_element(polylines_, active_), polylines_, polylines_, boxes_, chunk_size_,
           true, counts);
}

void ChunkedPolylines::count_crossings(const RowArray<vec2>& others, const DeviceArray<int>& counts) const {
    launch(crossings_kernel, each_element(others, active_), others, polylines_, boxes_, chunk_size_, false,
           counts);
}

} // namespace weft::courses
