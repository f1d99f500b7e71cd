#pragma once

#include "kernels/elastic/host/cholesky.hpp"

namespace weft::elastic {

/// Consecutive rows of a dense matrix-vector product, one per thread. Offsets are in floats from the start of
/// the front vectors.
struct Tile {
    int first_block_column, block_column_count; ///< A block column is the three columns of one vertex.
    int input_offset, output_offset;
    int first_accumulated_row; ///< Rows from this index on add the product to the front vector.
};

} // namespace weft::elastic

WEFT_STRUCT(weft::elastic::Tile, first_block_column, block_column_count, input_offset, output_offset,
            first_accumulated_row);

namespace weft::elastic {

/// Level-scheduled triangular solves with a Cholesky factor on the device, in float32. In both the forward
/// and the backward substitution, each level of the elimination tree gathers the front vectors of its nodes
/// and multiplies each by a dense matrix.
class LevelSolver {
public:
    LevelSolver(const Device& device, const Cholesky& factor, const HostExecutor& executor);

    /// Estimates the device memory that a solver for `dissection` requires.
    static double estimate_bytes(const Dissection& dissection);

    /// The caller writes the right-hand side to the start of this array. `solve` stores the solution for each
    /// vertex at `get_solution_index(vertex)`.
    const DeviceArray<vec3>& values() const { return values_; }
    int get_solution_index(int vertex) const { return solution_indices_[vertex]; }

    void solve() const;

private:
    struct Stage {
        int front_offset;
        DeviceArray<vec3i> sources; ///< Per front entry: the indices of the three values to sum.
        DeviceArray<Tile> tiles;
        DeviceArray<float, 3> entries; ///< Indexed by (block column, column, row).
    };
    class Planner;

    explicit LevelSolver(const Planner& planner);

    std::vector<int> solution_indices_;
    DeviceArray<vec3> values_, fronts_;
    std::vector<Stage> stages_;
};

} // namespace weft::elastic
