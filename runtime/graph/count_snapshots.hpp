#pragma once

#include "runtime/core/operations.hpp"

namespace weft::runtime {

/// Copy propagation for row counts. A launch that is bounded by a tape's snapshot of the counts uses the
/// original instead, while the two are known to be equal. `save_graph` supports only launches that are
/// bounded by the counts of a `Rows`.
void propagate_count_snapshots(Operations& operations);

} // namespace weft::runtime
