#pragma once

#include "runtime/cuda/driver/node.hpp"

namespace weft::runtime::cuda {

/// Adds the nodes of `schedule` to the graph into which the host is capturing `stream`. That graph and its
/// instances then retain `owner`, which must own `schedule` and `gpu`. `setup_stream` must not be capturing.
void add_to_capture(Gpu& gpu, const Schedule& schedule, CUstream stream, CUstream setup_stream,
                    std::shared_ptr<void> owner);

/// Frees the resources retained by graphs that the host has destroyed.
void free_released_graphs();

} // namespace weft::runtime::cuda
