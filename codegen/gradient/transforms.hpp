#pragma once

#include "codegen/gradient/adjoint.hpp"

#include <weft/dsl/value.hpp>

/// The passes and derivative rules that adjoint generation uses.
namespace weft::codegen::gradient {

/// Returns `kernel` in a reversible form: multiply-adds are contracted, checks and prints are removed, and
/// every block has a single exit. Each loop body ends with its continuation test, and induction variables
/// advance in every iteration. Atomics on unshared arrays become loads and stores, except additions whose
/// result is unused.
ir::Function convert_to_single_exit(const ir::Function& kernel, const LaunchProperties& properties);

/// Traces the contribution of `adjoint` to the adjoint of operand `operand` of a pure instruction. The
/// contribution is 0 if `adjoint` is 0, even if the derivative is not finite, as in the unselected operand of
/// a `select`.
dynamic::Value compute_operand_adjoint(ir::Op op, std::size_t operand,
                                       const std::vector<dynamic::Value>& operands,
                                       const dynamic::Value& result, const dynamic::Value& adjoint);

/// Aggressive dead-code elimination: removes all instructions, including branches and loops, that no
/// externally visible write depends on. `workspaces` has one entry for each symbol: -1 if writes to it are
/// externally visible, and otherwise an id that aliasing symbols share.
ir::Function prune_dead_code(ir::Function function, const std::vector<int>& workspaces);

} // namespace weft::codegen::gradient
