#pragma once

#include "codegen/gradient/adjoint.hpp"
#include "codegen/passes/rewrite.hpp"

#include <map>
#include <set>

namespace weft::codegen::gradient {

/// Analyses of a single-exit kernel that adjoint generation requires.
///
/// The adjoint kernel first executes the primal code once. To reverse a branch or a loop iteration, it
/// *recomputes* that block. Memory may have been overwritten by then, so a load in such a block that may
/// observe the thread's own writes is *logged*: the first execution stores its value in the log, and
/// recomputations read it from there.
class AdjointAnalysis {
public:
    AdjointAnalysis(const ir::Function& kernel, const LaunchProperties& launch);

    const ir::Function function;
    const LaunchProperties& properties;
    const Definitions definitions;

    bool is_active(ir::ValueId value) const { return active_values_[value]; }
    bool has_gradient(int symbol) const { return active_symbols_[symbol]; }
    /// Returns whether the reverse sweep emits any code for `instr`.
    bool requires_adjoint(const ir::Instr& instr) const { return active_instructions_.contains(&instr); }

    /// Returns the instructions of `block` without its `yield`, or without a loop body's exit test and
    /// `continue`.
    static std::span<const ir::Instr> get_body_instructions(const ir::Block& block);
    /// Returns the branch that ends `block` if it requires adjoint code, and otherwise null. Its adjoint
    /// follows it immediately, so it executes only once.
    const ir::Instr* find_tail_branch(const ir::Block& block) const;
    /// Returns the tail branch of the loop body `body` if the loop continues exactly when that branch takes
    /// its first arm, and otherwise null.
    const ir::Instr* find_exit_branch(const ir::Block& body) const;

    bool is_local(int symbol) const { return symbol >= std::ssize(properties.arguments); }
    bool is_unshared(int symbol) const { return is_local(symbol) || properties.arguments[symbol].unshared; }
    int get_alias_id(int symbol) const {
        return is_local(symbol) ? symbol : properties.arguments[symbol].alias_id;
    }
    bool is_written(int symbol) const { return written_.contains(get_alias_id(symbol)); }

    bool may_observe_writes(const ir::Instr& load) const { return loads_after_writes_.contains(&load); }
    bool is_logged(const ir::Instr& load) const { return logged_loads_.contains(&load); }
    /// Returns whether `symbol` is a local array that is accessed only within `block`, so that recomputing
    /// `block` also recomputes its contents.
    bool is_scoped_to(int symbol, const ir::Block& block) const;

    /// Returns the number of enclosing loops, counted from the outermost, in which `value` may vary.
    int get_loop_level(ir::ValueId value) const { return levels_[value]; }
    /// Returns whether `value`, the operand of a square root, is a sum of squares.
    bool is_sum_of_squares(ir::ValueId value) const;

    [[noreturn]] void throw_not_differentiable(const ir::Instr& instr, const std::string& reason) const;

private:
    using BlockPath = std::vector<const ir::Block*>;

    bool analyze_block(const ir::Block& block, BlockPath& path, int loop_depth);
    void record_access(const ir::Instr& instr, const BlockPath& path);
    void check_differentiable(const ir::Instr& instr) const;
    void find_loads_after_writes(const ir::Block& block, const ir::Block* recomputed_block,
                                 std::set<int>& written);

    std::vector<bool> active_values_;
    std::vector<bool> active_symbols_;
    std::set<const ir::Instr*> active_instructions_;
    std::set<int> written_;
    std::map<int, BlockPath> local_scopes_; ///< The blocks that enclose all accesses to each local array.
    std::vector<int> levels_;
    std::set<const ir::Instr*> loads_after_writes_;
    std::set<const ir::Instr*> logged_loads_;
};

} // namespace weft::codegen::gradient
