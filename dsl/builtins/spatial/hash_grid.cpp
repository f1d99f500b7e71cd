#include <weft/dsl.hpp>
#include <weft/dsl/spatial.hpp>

namespace weft {
namespace {

class GridData {
public:
    GridData(const UInt64& id, Location location)
        : resource_(id.value(), spatial::grid_kind, location), location_(location) {}

    Var<spatial::GridState> load_state() const {
        Var<spatial::GridState> state(
            resource_.load_element("state", type_descriptor<spatial::GridState>, 0));
        require(state.count >= 0, "queried a hash grid before it was built", location_);
        return state;
    }

    Vec3i load_dimensions() const {
        return Vec3i(resource_.load_value("dimensions", type_descriptor<vec3i>));
    }
    Int load_point_index(const Int& sorted_index) const {
        return Int(resource_.load_element("order", Scalar::I32, sorted_index.value()));
    }
    /// Returns the range of sorted point indices in cell `index`. An empty cell has the maximum start and the
    /// minimum end.
    Vec2i load_cell_range(const Int& index) const {
        return Vec2i(resource_.load_element("cells", type_descriptor<vec2i>, index.value()));
    }

private:
    dynamic::ResourceRef resource_;
    Location location_;
};

/// Advances `query` to the next span of cells along x. Points are sorted by cell, so the points of a span
/// form one contiguous range.
void load_next_span(const GridData& grid, Var<HashGridQuery>& query) {
    // Covers a query radius of one cell width, and is small enough to unroll.
    constexpr int max_span_length = 3;
    const Vec3i size = grid.load_dimensions();
    Vec3i cell = query.first_cell + query.cell_offset;
    for (int axis = 0; axis < 3; ++axis) {
        cell[axis] -= select(cell[axis] >= size[axis], size[axis], 0);
    }
    const Int length = min(min(query.cell_counts.x - query.cell_offset.x, size.x - cell.x), max_span_length);
    const Int first_cell_index = (cell.z * size.y + cell.y) * size.x + cell.x;
    query.point_index = INT32_MAX;
    query.point_end = 0;
    for (int k = 0; k < max_span_length; ++k) {
        const Vec2i point_range = grid.load_cell_range(first_cell_index + min(k, length - 1));
        query.point_index = min(query.point_index, point_range.x);
        query.point_end = max(query.point_end, point_range.y);
    }
    query.cell_offset.x += length;
    for (int axis = 0; axis < 2; ++axis) {
        const Bool carries = query.cell_offset[axis] == query.cell_counts[axis];
        query.cell_offset[axis] = select(carries, 0, query.cell_offset[axis]);
        query.cell_offset[axis + 1] += Int(carries);
    }
}

} // namespace

/// The clamp prevents overflow in differences of cell coordinates.
Vec3i compute_grid_cell(const Vec3& point, const Float& inverse_width) {
    return Vec3i(clamp(floor(point * inverse_width), -0x1p29, 0x1p29));
}

Int hash_grid_point_id(const UInt64& id, const Int& index, Location location) {
    const GridData grid(id, location);
    dynamic::check_index(index.value(), grid.load_state().count.value(), "the hash grid", location);
    return grid.load_point_index(index);
}

Var<HashGridQuery> search::begin_grid_query(const UInt64& id, const Vec3& point, const Float& max_dist,
                                            Location location) {
    const GridData grid(id, location);
    const Float inverse_width = grid.load_state().inverse_width;
    const Vec3i low = compute_grid_cell(point - max_dist, inverse_width);
    const Vec3i size = grid.load_dimensions();
    Var<HashGridQuery> query;
    query.id = id;
    query.first_cell = Vec3i(wrap(low.x, size.x), wrap(low.y, size.y), wrap(low.z, size.z));
    query.cell_counts = clamp(compute_grid_cell(point + max_dist, inverse_width) - low + 1, 1, size);
    return query;
}

Bool search::advance_grid_query(Var<HashGridQuery>& query, Int& index, Location location) {
    const GridData grid(query.id, location);
    WEFT_WHILE ((query.point_index >= query.point_end) & (query.cell_offset.z < query.cell_counts.z)) {
        load_next_span(grid, query);
    }
    const Bool has_match = query.point_index < query.point_end;
    WEFT_IF (has_match) {
        index = grid.load_point_index(query.point_index);
        query.point_index += 1;
    }
    return has_match;
}

QueryRange hash_grid_query(const UInt64& id, const Vec3& point, const Float& max_dist, Location location) {
    return {[query = search::begin_grid_query(id, point, max_dist, location), location](Int& index) mutable {
        return search::advance_grid_query(query, index, location);
    }, location};
}

} // namespace weft
