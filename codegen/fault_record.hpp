#pragma once

#include "codegen/lowered_kernel.hpp"

#include <array>

namespace weft::codegen {

/// A failed run-time check, as every back end reports it.
struct FaultRecord {
    int site = 0; ///< Index into `LoweredKernel::sites`.
    int index = 0;
    int extent = 0;
    std::array<int, coordinate_count> coordinates{}; ///< Of the faulting thread.
};

} // namespace weft::codegen
