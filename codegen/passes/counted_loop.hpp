#pragma once

#include "codegen/passes/rewrite.hpp"

#include <set>

namespace weft::codegen {

/// A loop `for (counter = start; counter < bound; ++counter)` with no other exit, partitioned so that its
/// iterations can run in different lanes. Each list of instructions is in program order.
struct CountedLoop {
    /// A loop-carried value whose update is `op(value, term)` for an associative `op`.
    struct Reduction {
        std::size_t parameter = 0;
        ir::Op op = ir::Op::Add;
        ir::ValueId term = 0;
    };

    std::size_t counter = 0; ///< Index among the loop's parameters.
    ir::ValueId bound = 0;
    /// The pure instructions that depend on no loop parameter. Includes `bound` if the loop body defines it.
    std::vector<const ir::Instr*> invariant;
    /// The loop-invariant extents that every iteration checks the counter against.
    ir::Values counter_extents;
    /// The remaining instructions that write no memory and depend on no loop-carried value except the
    /// counter.
    std::vector<const ir::Instr*> independent;
    /// The instructions that compute `ordered_parameters` and must run in iteration order. All are pure.
    std::vector<const ir::Instr*> recurrence;
    /// The loop's stores, and the instructions that compute their operands from loop-carried values.
    std::vector<const ir::Instr*> dependent;

    std::vector<Reduction> reductions;
    /// The loop-carried values that `recurrence` computes.
    std::vector<std::size_t> ordered_parameters;
    /// The counter and the results of `independent` that `recurrence` reads.
    std::set<ir::ValueId> recurrence_inputs;
};

/// Returns `nullopt` if `loop` is not a counted loop, or if one iteration may read an element that another
/// stores.
std::optional<CountedLoop> analyze_counted_loop(const ir::Instr& loop, const ir::Function& function,
                                                const Definitions& definitions);

} // namespace weft::codegen
