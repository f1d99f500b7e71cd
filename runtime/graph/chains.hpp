#pragma once

#include "runtime/core/operations.hpp"

namespace weft::runtime {

/// Selects the chains to merge. A chain is a sequence of grid launches with equal dimensions, and of repeats
/// of such launches, that has no data dependence between different threads.
enum class ChainMerging : std::uint8_t {
    None,
    LongRepeats, ///< Only chains that contain a repeat with many threads or iterations.
    All,
};

/// Replaces each chain that `merging` selects with one launch of the kernel from `codegen::merge_kernels`.
Operations merge_chains(Operations operations, ChainMerging merging);

} // namespace weft::runtime
