#pragma once

#include "codegen/deterministic/transform.hpp"
#include "runtime/core/operations.hpp"

namespace weft::runtime {

/// Chooses how to make the atomics of `launch` deterministic. The plan depends only on the kernel and on the
/// shapes and aliasing of the arguments, so it is the same on every device. Throws `TraceError` if a launch
/// over rows would need serial execution.
codegen::deterministic::AtomicPlan plan_atomics(const Launch& launch,
                                                const codegen::deterministic::AtomicUsage& usage);

std::int64_t count_elements(const Argument& argument);

} // namespace weft::runtime
