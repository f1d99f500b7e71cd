#include "kernels/elastic/contact/slot_allocator.hpp"

#include <weft/kernels/primitives.hpp>

namespace weft::elastic {
namespace {

const Kernel sum_requests_kernel{
    "contact_sum_requests(requested_counts, offsets, capacity, allocated_count, peak_count, has_overflowed)",
    [](Array<const int> requested_counts, Array<const int> offsets, Int capacity, Array<int> allocated_count,
       Array<int> peak_count, Array<bool> has_overflowed) {
    const Int sum = offsets[offsets.size() - 1] + requested_counts[offsets.size() - 1];
    const Int total = select(sum < 0, INT32_MAX, sum);
    allocated_count[0] = select(total <= capacity, total, 0);
    peak_count[0] = max(peak_count[0], total);
    has_overflowed[0] = has_overflowed[0] | (total > capacity);
}};

} // namespace

SlotAllocator::SlotAllocator(const Device& device, std::int64_t thread_count, std::int64_t slot_count)
    : capacity(slot_count), requested_counts(device, thread_count), offsets(device, thread_count),
      allocated_count(device, 1), peak_count(device, 1) {}

void SlotAllocator::allocate(const DeviceArray<bool>& has_overflowed) const {
    array_scan(requested_counts, offsets, false);
    launch(sum_requests_kernel, 1, requested_counts, offsets, capacity, allocated_count, peak_count,
           has_overflowed);
}

std::int64_t SlotAllocator::take_peak_count() const {
    const std::int64_t peak = peak_count.read()[0];
    fill(peak_count, 0);
    return peak;
}

} // namespace weft::elastic
