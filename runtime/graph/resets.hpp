#pragma once

#include "runtime/core/operations.hpp"

namespace weft::runtime {

enum class ResetForm : std::uint8_t {
    Fusible,    ///< A launch over the domain of the array's first access, where possible.
    WholeArray, ///< Always a `Fill` or a `Copy`.
};

/// Replaces the creation markers of `recording` with operations that reset the arrays to their initial
/// contents, so that every replay and every loop iteration starts from a new array. A reset that no later
/// operation can observe is omitted.
///
/// The result has no reset for an array of `recording.created` that was created outside every loop: the
/// caller resets all of those before the first operation.
Recording insert_resets(Recording recording, ResetForm form);

} // namespace weft::runtime
