#pragma once

#include <weft/weft.hpp>

#pragma GCC visibility push(default)

/// Reductions, scans and sorting over one-dimensional arrays. They are ordered with launches, can be
/// captured, and give bit-identical results on every device and for every thread count.
namespace weft {

// `result` has one element. A vector or matrix is reduced component by component.

void array_sum(const AnyArray& values, const AnyArray& result);
/// `array_min` and `array_max` ignore NaN. With no other value they return the identity: an infinity, or the
/// limit of the integer type.
void array_min(const AnyArray& values, const AnyArray& result);
void array_max(const AnyArray& values, const AnyArray& result);
/// Computes the sum of the products of all components, as a scalar.
void array_dot(const AnyArray& a, const AnyArray& b, const AnyArray& result);

/// Computes the inclusive or exclusive prefix sum of scalars. `values` and `sums` may be the same array.
void array_scan(const AnyArray& values, const AnyArray& sums, bool inclusive = true);

/// Stream compaction: copies the `values` whose flag is set to the start of `packed`, in order, and writes
/// their number to the single element of `count`.
void compact(const AnyArray& values, const DeviceArray<bool>& flags, const AnyArray& packed,
             const DeviceArray<int>& count);

/// A stable in-place sort of key-value pairs. The object owns the scratch buffers.
///
/// Keys are integers or floats of 32 or 64 bits. Floats are ordered by bit pattern: -0 precedes 0, a negative
/// NaN sorts first and a positive NaN sorts last.
class RadixSort {
public:
    /// Allocates scratch buffers for the element types of `keys` and `values`, and up to their size.
    RadixSort(const AnyArray& keys, const AnyArray& values);

    /// Pass `bits` if every key is in [0, 2^bits): the sort then needs fewer passes.
    void operator()(const AnyArray& keys, const AnyArray& values, std::optional<int> bits = {}) const;

private:
    std::vector<AnyArray> keys_;
    std::vector<AnyArray> values_;
    DeviceArray<int, 2> counters_;
    DeviceArray<int> totals_;
};

inline void radix_sort_pairs(const AnyArray& keys, const AnyArray& values) {
    RadixSort(keys, values)(keys, values);
}

} // namespace weft

#pragma GCC visibility pop
