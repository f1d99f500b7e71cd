#include "kernels/courses/attempts.hpp"

namespace weft::courses {
namespace {

const Kernel finish_attempt_kernel{
    "finish_attempt_kernel(faults, valid, pending, attempt_count)",
    [](PerRow<const int> faults, PerRow<bool> valid, PerRow<bool> pending, PerRow<int> attempt_count) {
    *valid = *faults == 0;
    *pending = *faults != 0;
    *attempt_count += 1;
}};

} // namespace

AttemptTracker::AttemptTracker(Rows rows, DeviceArray<int> attempt_counts, const RowMask& active)
    : rows_(std::move(rows)), attempt_counts_(std::move(attempt_counts)),
      pending_(rows_.device(), rows_.size()) {
    fill(attempt_counts_, 0, each_row(rows_, active));
    fill(pending_, true, each_row(rows_, active));
}

void AttemptTracker::finish_attempt(const DeviceArray<int>& faults, const DeviceArray<bool>& valid) const {
    launch(finish_attempt_kernel, each_row(rows_, pending_), faults, valid, pending_, attempt_counts_);
}

} // namespace weft::courses
