#pragma once

#include "codegen/fault_record.hpp"
#include "runtime/core/operations.hpp"

namespace weft::runtime {

/// Formats the `KernelFault` message, such as `push.cpp:12: kernel "push" read x[384] in thread 383, but x
/// has 384 elements`. `line_length` is the number of threads per value of the row coordinate if the launch is
/// delinearized, and otherwise 0.
std::string describe_fault(const Launch& launch, const codegen::LoweredKernel& kernel,
                           const codegen::FaultRecord& fault, std::int64_t line_length = 0);

} // namespace weft::runtime
