#include <weft/kernels/spatial.hpp>

#include <bit>
#include <format>

namespace weft {
namespace {

using spatial::GridState;

constexpr vec2i empty_cell{INT32_MAX, 0};

const Kernel clear_cells_kernel{"clear_cells(state, keys, cells)",
                                [](Array<const GridState> state, Array<const int> keys, Array<vec2i> cells) {
    WEFT_IF (tid() < state[0].count) {
        cells[keys[tid()]] = empty_cell;
    }
}};

const Kernel initialize_grid_kernel{"initialize_grid(radius, count, state)",
                                    [](Float radius, Int count, Array<GridState> state) {
    require((radius > 0) & isfinite(1 / radius), "received a radius that is not positive");
    state[0].inverse_width = 1 / radius;
    state[0].count = count;
}};

const Kernel find_cells_kernel{"find_cells(points, state, dimensions, keys, order)",
                               [](Array<const vec3> points, Array<const GridState> state, Vec3i dimensions,
                                  Array<int> keys, Array<int> order) {
    const Vec3i cell = compute_grid_cell(points[tid()], state[0].inverse_width);
    keys[tid()] = (wrap(cell.z, dimensions.z) * dimensions.y + wrap(cell.y, dimensions.y)) * dimensions.x +
                  wrap(cell.x, dimensions.x);
    order[tid()] = tid();
}};

const Kernel mark_cells_kernel{"mark_cells(keys, cells)", [](Array<const int> keys, Array<vec2i> cells) {
    const Int i = tid();
    WEFT_IF (i == 0 || keys[i - 1] != keys[i]) {
        cells[keys[i]].x = i;
    }
    WEFT_IF (i + 1 == keys.size() || keys[i + 1] != keys[i]) {
        cells[keys[i]].y = i + 1;
    }
}};

std::int64_t count_cells(vec3i dimensions) {
    if (dimensions.x < 1 || dimensions.y < 1 || dimensions.z < 1 ||
        std::int64_t{dimensions.x} * dimensions.y > (1 << 30) / dimensions.z) {
        throw UserError(std::format("HashGrid: dimensions must give 1 to 2^30 cells, not {} x {} x {}",
                                    dimensions.x, dimensions.y, dimensions.z));
    }
    return std::int64_t{dimensions.x} * dimensions.y * dimensions.z;
}

} // namespace

HashGrid::HashGrid(const Device& device, vec3i dimensions, std::int64_t capacity)
    : dimensions_(dimensions), state_(device, 1, {0, -1}),
      cells_(device, count_cells(dimensions), empty_cell), keys_(device, capacity), order_(device, capacity),
      sort_(keys_, order_),
      resource_(
          spatial::grid_kind,
          {{"dimensions", Constant(dimensions)}, {"state", state_}, {"cells", cells_}, {"order", order_}}) {}

/// Clears only the cells that the previous build used, so the cost is independent of the cell count.
void HashGrid::build(const DeviceArray<vec3>& points, const ValueOrParameter<float>& radius) const {
    const std::int64_t count = points.size();
    if (count > keys_.size()) {
        throw UserError(
            std::format("HashGrid::build: points has {} elements, but capacity is {}", count, keys_.size()));
    }
    const DeviceArray<int> keys = keys_.slice(0, 0, count);
    launch(clear_cells_kernel, keys_.size(), state_, keys_, cells_);
    launch(initialize_grid_kernel, 1, radius, count, state_);
    launch(find_cells_kernel, count, points, state_, dimensions_, keys, order_);
    sort_(keys, order_.slice(0, 0, count), std::bit_width(static_cast<std::uint64_t>(cells_.size() - 1)));
    launch(mark_cells_kernel, count, keys, cells_);
}

} // namespace weft
