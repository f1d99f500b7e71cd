#pragma once

#include "runtime/core/backend.hpp"

namespace weft::runtime {

/// Lowers each dispatch of `schedule` separately and times it with a pair of events. Used for back ends that
/// cannot time the kernels within a dispatch.
std::unique_ptr<Executable> lower_with_event_timing(Backend& backend, const Schedule& schedule);

} // namespace weft::runtime
