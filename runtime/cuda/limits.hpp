#pragma once

#include <cstdint>

namespace weft::runtime::cuda {

/// The compilation target if there is no GPU to query.
inline constexpr int default_architecture = 90;

inline constexpr int warp_size = 32;
inline constexpr int max_block_size = 1024;
inline constexpr int registers_per_multiprocessor = 65536;

/// The limits of a GPU, its driver and NVRTC that affect planning.
struct Limits {
    int architecture = 0;          ///< 90 for sm_90.
    std::int64_t shared_bytes = 0; ///< The maximum per block.
    int multiprocessor_count = 0;
    /// The maximum cluster size that every GPU of the architecture supports.
    int portable_cluster_size = 1;
    std::int64_t parameter_bytes = 4096; ///< The maximum per kernel.

    /// Returns NVIDIA's documented limits for `architecture`, assuming the multiprocessor count of an H100
    /// and a current driver.
    static Limits from_architecture(int architecture);

    /// Returns the shared memory that the driver reserves per resident block.
    std::int64_t get_reserved_shared_bytes() const { return architecture >= 80 ? 1024 : 0; }
    std::int64_t get_multiprocessor_shared_bytes() const {
        return shared_bytes + get_reserved_shared_bytes();
    }
};

} // namespace weft::runtime::cuda
