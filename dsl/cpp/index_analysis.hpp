#pragma once

#include <weft/dsl/ir.hpp>

namespace weft::ir {

/// Returns, for each symbol, whether the indices prove that no two threads of a `launch_kind` launch reach
/// the same element through `accesses`, which are instructions of `function`.
std::vector<bool> find_partitioned_arrays(const Function& function, const std::vector<const Instr*>& accesses,
                                          LaunchKind launch_kind);

} // namespace weft::ir
