#pragma once

#include <cstdint>

namespace weft::runtime::cpu {

/// The constants from which the CPU back end chooses a launch's kernel variant and its parallelization. They
/// affect speed only, apart from the order of atomic updates. A constant has a "Benchmark" note if the case
/// that it was set for is known.
struct CostModel {
    // Estimated times in nanoseconds.

    /// The fixed cost of one packet.
    double packet_overhead_ns = 1;
    /// The cost of each of `ir::Usage::operation_cost` in one packet.
    double vector_operation_ns = 0.25;
    /// An atomic operation that is compiled to a load and a store.
    double non_atomic_update_ns = 0.5;
    /// A hardware atomic operation, which is far slower than a load and a store even without contention.
    double atomic_update_ns = 10;
    /// Reducing and resetting one byte of one worker's privatized copy.
    double privatized_byte_ns = 0.5;
    /// The latency of waking the worker threads.
    double worker_wakeup_ns = 5000;
    /// The minimum work per parallel task. Less work finishes before another worker has woken.
    double min_parallel_ns = 8000;

    // Staging of per-thread slices in local arrays.

    /// The maximum size of a staged slice.
    std::int64_t max_staged_bytes = 512;
    /// The minimum average number of accesses per element of a staged slice.
    double min_staged_reuse = 8;

    // Interleaving of several SIMD vectors in one packet.

    /// The interleave factor of a kernel with a loop and no atomic operations.
    int default_interleave_factor = 2;
    /// The maximum number of vectors per packet.
    int max_interleave_factor = 4;
    /// The maximum number of lanes per packet.
    int max_packet_lanes = 32;
    /// Larger kernels spill registers if they are interleaved.
    int max_interleaved_instructions = 200;
    /// A kernel of at most `max_short_line_instructions` gets the widest packet that keeps
    /// `min_lane_utilization` of the lanes active, if its lines have at most `max_short_line_length` threads.
    /// Benchmark: a batched matrix-vector product and a logistic map, with last extents from 16 to 128, on
    /// AVX2.
    int max_short_line_instructions = 100;
    std::int64_t max_short_line_length = 128;
    double min_lane_utilization = 0.6;
    /// With at least this many atomic operations per thread, a kernel uses the maximum interleave factor.
    int min_update_loop_atomics = 16;
    /// Any other line must contain this many interleaved packets.
    std::int64_t min_interleaved_packets_per_line = 4;

    // Mapping of threads to lanes.

    /// A grid with shorter lines is flattened, and a launch is not delinearized into shorter lines.
    std::int64_t min_vectors_per_line = 2;
    /// A kernel with a loop runs as scalar code if the launch has at most this many threads per worker.
    std::int64_t max_scalar_threads_per_worker = 2;
};

inline constexpr CostModel cost_model;

} // namespace weft::runtime::cpu
