#pragma once

#include "codegen/cpu/compile.hpp"
#include "runtime/core/backend.hpp"
#include "runtime/core/operations.hpp"

namespace weft::runtime {

/// Returns the listing that `options` selects. Allocates no device memory.
std::string show(Recording recording, const Backend& backend, const ShowOptions& options);

/// Lists the dispatches in order, with the stages and private arrays of each fusion group.
std::string describe(const Schedule& schedule);

/// Lists each source line of a kernel whose CPU code contains a gather, scatter, atomic update or run-time
/// check.
std::string describe_remarks(const ir::Function& traced, const codegen::LoweredKernel& kernel,
                             const std::vector<codegen::cpu::Remark>& remarks);

} // namespace weft::runtime
