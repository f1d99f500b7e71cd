#pragma once

#include "runtime/core/operations.hpp"

namespace weft::runtime {

/// Combines consecutive grid launches that satisfy `is_candidate`, and the copies, fills and unconditional
/// repeats between them, into persistent fusion groups.
Operations form_persistent_groups(Operations operations,
                                  const std::function<bool(const Launch&)>& is_candidate);

} // namespace weft::runtime
