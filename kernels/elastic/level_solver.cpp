// With E = [L⁻¹; -W], forward substitution at a node maps its front vector [f_s; f_b] to [0; f_b] + E f_s,
// and backward substitution computes x_s = Eᵀ [y_s; x_b]. Both E and Eᵀ are stored, so that a warp or a SIMD
// vector reads contiguous memory in both directions.

#include "kernels/elastic/level_solver.hpp"

#include <weft/dsl/integers.hpp>

namespace weft::elastic {
namespace {

constexpr int tile_height = 32;

const Kernel gather_kernel{
    "rest_gather(sources, values, front_offset, fronts)",
    [](Array<const vec3i> sources, Array<const vec3> values, Int front_offset, Array<vec3> fronts) {
    const Vec3i source_indices = sources[tid()];
    fronts[front_offset + tid()] =
        values[source_indices.x] + values[source_indices.y] + values[source_indices.z];
}};

const Kernel multiply_kernel{"rest_multiply(tiles, entries, fronts, values)",
                             [](Array<const Tile> tiles, Array<const float, 3> entries,
                                Array<const float> fronts, Array<float> values) {
    const auto [index, row] = tid<2>();
    const Var<Tile> tile = tiles[index];
    Vec3 sums;
    for (const Int step : range(tile.block_column_count)) {
        for (int k = 0; k < 3; ++k) {
            sums[k] +=
                entries(tile.first_block_column + step, k, row) * fronts[tile.input_offset + 3 * step + k];
        }
    }
    const Float accumulator = select(row >= tile.first_accumulated_row, fronts[tile.output_offset + row], 0);
    values[tile.output_offset + row] = accumulator + (sums.x + sums.y + sums.z);
}};

DeviceArray<float> as_floats(const DeviceArray<vec3>& vectors) {
    return DeviceArray<float>(vectors.reshaped({3 * vectors.size()}, type_descriptor<float>));
}

/// Returns the half-open range of front vertices that `tile` reads. It excludes the zeros above the diagonal
/// of L⁻¹.
std::pair<int, int> get_column_range(const Dissection::Node& node, int tile, bool is_forward) {
    const int end_vertex = static_cast<int>(ceil_div((tile + 1) * tile_height, 3));
    return is_forward ? std::pair(0, std::min(node.pivot_count, end_vertex))
                      : std::pair(tile * tile_height / 3, static_cast<int>(node.front.size()));
}

int count_tiles(const Dissection::Node& node, bool is_forward) {
    const std::int64_t vertex_count = is_forward ? std::ssize(node.front) : node.pivot_count;
    return static_cast<int>(ceil_div(3 * vertex_count, tile_height));
}

} // namespace

/// Computes the layout of the value array: the right-hand side, one zero, and then the front vectors in level
/// order, each padded to a whole number of tiles.
class LevelSolver::Planner {
public:
    Planner(Device target_device, const Cholesky& factor, const HostExecutor& executor)
        : device(std::move(target_device)), tree(factor.dissection()),
          zero_index(static_cast<int>(tree.elimination_indices.size())), value_count(zero_index + 1),
          front_offset(tree.nodes.size()), factor_(factor), executor_(executor) {
        int level_count = 0;
        std::ranges::for_each(tree.nodes,
                              [&](const Node& node) { level_count = std::max(level_count, node.level + 1); });
        levels = IndexLists::build(level_count, [&](const auto& add) {
            for (int index = 0; index < std::ssize(tree.nodes); ++index) {
                add(tree.nodes[index].level, index);
            }
        });
        for (const int index : levels.indices) {
            front_offset[index] = value_count;
            value_count += get_front_capacity(tree.nodes[index]);
        }
    }

    int get_solution_index(int vertex) const {
        const int node_index = tree.owner_nodes[vertex];
        return node_index < 0
                   ? zero_index
                   : front_offset[node_index] + tree.find_front_index(tree.nodes[node_index], vertex);
    }

    /// Returns the forward and backward stages of `level`.
    std::array<Stage, 2> build_stages(std::span<const int> level) const {
        std::array<HostStage, 2> host_stages{plan_stage(level, true), plan_stage(level, false)};
        executor_.parallel_for(std::ssize(level), [&](int k) {
            const std::vector<double> elimination_matrix = factor_.compute_elimination_matrix(level[k]);
            for (HostStage& host_stage : host_stages) {
                fill_entries(host_stage, k, tree.nodes[level[k]], elimination_matrix);
            }
        });
        const auto upload = [&](HostStage host_stage) -> Stage {
            return {front_offset[level[0]],
                    {device, host_stage.sources},
                    {device, host_stage.tiles},
                    {device,
                     {std::ssize(host_stage.entries) / (3 * tile_height), 3, tile_height},
                     host_stage.entries}};
        };
        return {upload(std::move(host_stages[0])), upload(std::move(host_stages[1]))};
    }

    Device device;
    const Dissection& tree;
    int zero_index;
    int value_count;
    std::vector<int> front_offset; ///< Indexed by node.
    IndexLists levels;

private:
    using Node = Dissection::Node;

    struct HostStage {
        bool is_forward;
        std::vector<vec3i> sources;
        std::vector<Tile> tiles;
        std::vector<int> first_tiles; ///< Per node of the level.
        std::vector<float> entries;
    };

    static int get_front_capacity(const Node& node) {
        return static_cast<int>(ceil_div(round_up(3 * std::ssize(node.front), tile_height), 3));
    }

    HostStage plan_stage(std::span<const int> level, bool is_forward) const {
        HostStage host_stage{.is_forward = is_forward};
        int block_column_count = 0;
        for (const int index : level) {
            const Node& node = tree.nodes[index];
            host_stage.sources.append_range(build_sources(index, is_forward));
            host_stage.first_tiles.push_back(static_cast<int>(host_stage.tiles.size()));
            for (int tile = 0; tile < count_tiles(node, is_forward); ++tile) {
                const auto [first, last] = get_column_range(node, tile, is_forward);
                host_stage.tiles.push_back(
                    {block_column_count, last - first, 3 * (front_offset[index] + first),
                     (3 * front_offset[index]) + (tile * tile_height),
                     is_forward ? (3 * node.pivot_count) - (tile * tile_height) : tile_height});
                block_column_count += last - first;
            }
        }
        host_stage.entries.resize(std::size_t{3} * tile_height * block_column_count);
        return host_stage;
    }

    std::vector<vec3i> build_sources(int index, bool is_forward) const {
        const Node& node = tree.nodes[index];
        std::vector<vec3i> sources(get_front_capacity(node), {zero_index, zero_index, zero_index});
        for (int k = 0; k < (is_forward ? node.pivot_count : std::ssize(node.front)); ++k) {
            sources[k].z = is_forward ? node.front[k] : get_solution_index(node.front[k]);
        }
        for (int child_index = 0; is_forward && child_index < std::ssize(node.children); ++child_index) {
            const Node& child = tree.nodes[node.children[child_index]];
            for (int k = child.pivot_count; k < std::ssize(child.front); ++k) {
                sources[tree.find_front_index(node, child.front[k])][child_index] =
                    front_offset[node.children[child_index]] + k;
            }
        }
        return sources;
    }

    static void fill_entries(HostStage& host_stage, int position, const Node& node,
                             const std::vector<double>& elimination_matrix) {
        const std::size_t height = 3 * node.front.size();
        const int row_count = host_stage.is_forward ? static_cast<int>(height) : 3 * node.pivot_count;
        for (int tile = 0; tile < count_tiles(node, host_stage.is_forward); ++tile) {
            const auto [first, last] = get_column_range(node, tile, host_stage.is_forward);
            float* entries = host_stage.entries.data() +
                             (std::size_t{3} * tile_height *
                              host_stage.tiles[host_stage.first_tiles[position] + tile].first_block_column);
            for (int column = 3 * first; column < 3 * last; ++column, entries += tile_height) {
                for (int row = tile * tile_height; row < std::min(row_count, (tile + 1) * tile_height);
                     ++row) {
                    const double entry = elimination_matrix[host_stage.is_forward ? (column * height) + row
                                                                                  : (row * height) + column];
                    // Blocks between distant vertices of a soft body decay to subnormals, which are slow and
                    // negligible. Flush them to zero.
                    entries[row % tile_height] = std::abs(entry) < 1e-18 ? 0 : static_cast<float>(entry);
                }
            }
        }
    }

    const Cholesky& factor_;
    const HostExecutor& executor_;
};

LevelSolver::LevelSolver(const Device& device, const Cholesky& factor, const HostExecutor& executor)
    : LevelSolver(Planner(device, factor, executor)) {}

LevelSolver::LevelSolver(const Planner& planner)
    : values_(planner.device, planner.value_count), fronts_(planner.device, planner.value_count) {
    for (int vertex = 0; vertex < planner.zero_index; ++vertex) {
        solution_indices_.push_back(planner.get_solution_index(vertex));
    }
    for (int level = 0; level < planner.levels.size(); ++level) {
        const std::array<Stage, 2> level_stages = planner.build_stages(planner.levels[level]);
        stages_.insert(stages_.begin() + level, level_stages.begin(), level_stages.end());
    }
}

double LevelSolver::estimate_bytes(const Dissection& dissection) {
    double block_column_count = 0;
    for (const Dissection::Node& node : dissection.nodes) {
        for (const bool is_forward : {true, false}) {
            for (int tile = 0; tile < count_tiles(node, is_forward); ++tile) {
                const auto [first, last] = get_column_range(node, tile, is_forward);
                block_column_count += last - first;
            }
        }
    }
    return block_column_count * 3 * tile_height * sizeof(float);
}

void LevelSolver::solve() const {
    for (const Stage& stage : stages_) {
        launch(gather_kernel, stage.sources.size(), stage.sources, values_, stage.front_offset, fronts_);
        launch(multiply_kernel, {stage.tiles.size(), tile_height}, stage.tiles, stage.entries,
               as_floats(fronts_), as_floats(values_));
    }
}

} // namespace weft::elastic
