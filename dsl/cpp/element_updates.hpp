#pragma once

#include <weft/dsl/ir.hpp>

namespace weft::ir {

/// Replaces each `if` whose condition is in `markers` (see `Builder::mark_update`) with its non-atomic branch
/// if no two threads of a `launch_kind` launch can update the same element of the array, and with its atomic
/// branch otherwise. Throws `TraceError` if that update has no atomic form. `launch_kind` is empty for a
/// launch of one thread.
void resolve_updates(Function& function, const Values& markers, std::optional<LaunchKind> launch_kind);

/// Returns the launch kind that the indices and parameters of `function` imply.
LaunchKind infer_launch_kind(const Function& function);

} // namespace weft::ir
