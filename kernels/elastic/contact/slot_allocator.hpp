#pragma once

#include <weft/weft.hpp>

namespace weft::elastic {

/// Allocates consecutive ranges of a fixed-capacity buffer to threads, in thread order, by a prefix sum.
struct SlotAllocator {
    SlotAllocator(const Device& device, std::int64_t thread_count, std::int64_t slot_count);

    /// Computes `offsets` and `allocated_count` from `requested_counts`. If the total exceeds `capacity`,
    /// sets `allocated_count` to 0 and `has_overflowed` to true.
    void allocate(const DeviceArray<bool>& has_overflowed) const;
    /// Returns the largest total requested since the last call. Synchronizes with the device.
    std::int64_t take_peak_count() const;

    std::int64_t capacity;
    DeviceArray<int> requested_counts, offsets; ///< Indexed by thread.
    DeviceArray<int> allocated_count, peak_count;
};

} // namespace weft::elastic
