#pragma once

#include "runtime/core/backend.hpp"
#include "runtime/cpu/device_state.hpp"

namespace weft::runtime::cpu {

/// Compiles the kernels of `schedule` in parallel and builds its dispatches. A fault skips the remaining
/// dispatches of that replay.
std::unique_ptr<Executable> make_executable(DeviceState& device, const Schedule& schedule);

} // namespace weft::runtime::cpu
