#pragma once

#include "runtime/core/backend.hpp"
#include "runtime/cuda/driver/node.hpp"

namespace weft::runtime::cuda {

/// Lowers `schedule` to CUDA graphs. A repeat that exceeds the unroll limit becomes a loop of graph launches.
std::unique_ptr<Executable> make_executable(Gpu& gpu, const Schedule& schedule);

} // namespace weft::runtime::cuda
