#pragma once

#include "runtime/core/operations.hpp"

namespace weft::runtime {

/// Returns true if `launch` has atomics that must be deterministic, so that a back end cannot run it before
/// `expand_deterministic_atomics`.
bool has_deterministic_atomics(const Launch& launch);

/// Replaces each such launch with ordinary operations: fills of scratch arrays, a launch of the transformed
/// kernel, and launches that add the accumulated terms to their arrays. The launches in `operations` share
/// their scratch arrays.
Operations expand_deterministic_atomics(Operations operations);

} // namespace weft::runtime
