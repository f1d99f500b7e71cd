#pragma once

#include <string_view>

namespace weft::runtime::cuda {

/// The scheduling decisions that `DeviceOptions::gpu_schedule` can override. None changes a result. For a
/// switch, 0 is off and 1 is on; for a size, 0 lets the planner choose.
struct ScheduleOptions {
    int merge_chains = 1;     ///< Element-wise launches become one kernel.
    int persistent = 1;       ///< Small grid launches become the stages of one kernel.
    int elide_barriers = 1;   ///< If off, every stage follows a barrier.
    int merge_stages = 1;     ///< Stages with no barrier between them share one loop.
    int dependent_launch = 1; ///< A kernel may start before its predecessor ends, on sm_90 and later.
    int block_size = 0;       ///< The block size of an unfused kernel.
    int row_threads = 0;      ///< The block size of fused rows.
    int row_shared_bytes = 0; ///< The maximum shared memory per row.
    int lanes_per_thread = 0; ///< The number of lanes that a thread's loops are distributed over.
    int cluster_size = 0;     ///< The block count of a persistent kernel.

    /// Parses "name=value,name=value", or `WEFT_GPU_SCHEDULE` if `text` is empty. Throws `UserError` for an
    /// unknown name or an invalid value.
    static ScheduleOptions parse(std::string_view text);
};

} // namespace weft::runtime::cuda
