#pragma once

#include <weft/weft.hpp>

namespace weft::courses {

/// Tracks which rows of a batch have no valid course yet, and the attempt count of each row.
class AttemptTracker {
public:
    /// Marks the `active` rows as pending and zeroes their `attempt_counts`. Other rows are unchanged.
    AttemptTracker(Rows rows, DeviceArray<int> attempt_counts, const RowMask& active);

    const DeviceArray<bool>& pending() const { return pending_; }

    /// Increments the attempt count of each pending row. If its `faults` is 0, sets `valid` and clears
    /// pending.
    void finish_attempt(const DeviceArray<int>& faults, const DeviceArray<bool>& valid) const;

private:
    Rows rows_;
    DeviceArray<int> attempt_counts_;
    DeviceArray<bool> pending_;
};

} // namespace weft::courses
