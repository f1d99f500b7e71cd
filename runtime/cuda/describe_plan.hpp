#pragma once

#include "runtime/cuda/plan.hpp"

namespace weft::runtime::cuda {

/// Lists the number of dispatches in one replay, and then each kernel's configuration and stages. If NVRTC is
/// installed, it compiles the fused kernels to report their register usage.
std::string describe_dispatches(const Operations& operations, Planner& planner);

} // namespace weft::runtime::cuda
