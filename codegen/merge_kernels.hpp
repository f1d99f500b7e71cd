#pragma once

#include <weft/dsl/usage.hpp>

namespace weft::codegen {

/// A kernel of a chain, or, if `kernel` is null, a loop around `body`.
struct ChainStep {
    const ir::TracedFunction* kernel = nullptr;
    /// For each parameter, its index among the promoted arrays, or -1 if it is not promoted.
    std::vector<int> promoted_indices;
    std::vector<ChainStep> body;

    bool operator==(const ChainStep&) const = default;
};

/// Merges `steps` into one kernel, in which thread t executes thread t of each step in order. Results are
/// bit-identical if no thread reads an element that another thread writes.
///
/// A promoted array is one that every kernel accesses only at `tid`, which must be in bounds. Its element is
/// loaded once, kept in SSA values, and stored once. The parameters of the result are `promoted_arrays`,
/// followed by the unpromoted parameters of each step. For a loop, these are its i32 iteration count and the
/// parameters of its body.
///
/// All kernels must have `tid_rank` dimensions and no local arrays.
ir::Function merge_kernels(std::span<const ChainStep> steps, std::vector<ir::Symbol> promoted_arrays,
                           int tid_rank);

} // namespace weft::codegen
