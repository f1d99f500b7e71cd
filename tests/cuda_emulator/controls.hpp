#pragma once

#include <cstdint>
#include <string_view>

/// Emulators of libcuda and NVRTC that run Weft's CUDA C++ on the host. They enforce the preconditions in
/// `cuda.h` and provide only its guarantees: work runs as late as possible, and unordered work runs in random
/// order.
namespace cuda_emulator {

/// Fault injection settings and counters for tests. The driver's exported function `emulator_get_controls`
/// returns the only instance.
struct Controls {
    std::int64_t memory_limit = std::int64_t{4} << 30;
    /// The 1-based indices of the barrier to skip in each block, and of the edge to drop from each graph.
    int skipped_barrier = 0;
    int dropped_edge = 0;

    std::int64_t kernel_launch_count = 0;
    std::int64_t instantiation_count = 0;
    std::int64_t device_allocation_count = 0;
    std::int64_t live_object_count = 0;
    int last_graph_node_count = 0;
    int last_graph_edge_count = 0;
    std::int64_t programmatic_edge_count = 0;
    int last_kernel_barrier_count = 0; ///< The barriers that one thread of the last kernel executed.
};

inline constexpr std::string_view ptx_prefix = "// PTX ";

/// The header that the emulated NVRTC prepends to a host library to form a "cubin".
struct ImageHeader {
    static constexpr std::uint64_t expected_magic = 0x726F74616C756D65; // "emulator"

    std::uint64_t magic = expected_magic;
    std::uint64_t library_bytes = 0;
    int architecture = 0;
};

} // namespace cuda_emulator
