#pragma once

#include "runtime/graph/chains.hpp"

namespace weft::runtime {

struct FusionPolicy {
    std::function<bool(const FusionGroup&)> is_fusion_profitable;
    ChainMerging chain_merging = ChainMerging::None;
    bool fuses_grid_launches = false;
    /// If empty, no persistent groups are formed.
    std::function<bool(const Launch&)> is_persistent_candidate;
};

/// Converts `recording` to a schedule. The steps are device-independent; `policy` supplies the back end's
/// choices.
///
/// 1. Arrays created during the capture that have no user handle become local to the graph.
/// 2. Each launch that resizes rows is followed by launches that restore the padding of visible arrays,
///    and of each local array whose erased elements an operation could read.
/// 3. Consecutive row launches without dependences between rows form fusion groups.
/// 4. Graph-local arrays that only one group uses, row by row, become private to it. A group that fails
///    `is_fusion_profitable` is split into separate launches.
/// 5. Fills that reset the other created arrays are prepended.
/// 6. Chains of grid launches without dependences between threads are merged into one launch, or marked
///    `is_fused_with_previous`.
/// 7. Consecutive small grid launches form persistent fusion groups.
///
/// `options.profile` disables the merging in step 6 and all of step 7, because per-kernel timing needs kernel
/// boundaries.
Schedule make_schedule(Recording recording, const GraphOptions& options, const FusionPolicy& policy);

} // namespace weft::runtime
