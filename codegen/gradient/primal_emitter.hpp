#pragma once

#include "codegen/gradient/adjoint_analysis.hpp"

#include <weft/dsl/builder.hpp>

namespace weft::codegen::gradient {

/// The storage that an adjoint kernel requires, as determined by a dry run of adjoint generation.
struct StorageRequirements {
    std::set<ir::ValueId> logged_loads; ///< The loads to log, identified by their first result.
    int checkpoint_count = 0;           ///< The capacity of each loop's checkpoint stack.
};

/// Owns a generated kernel, and emits copies of the primal instructions into it.
class PrimalEmitter {
public:
    /// If `requirements` is null, this is a dry run: it emits no log stores, and tags each log load with the
    /// primal load that it replaces.
    PrimalEmitter(const AdjointAnalysis& analysis, const StorageRequirements* requirements,
                  const std::string& suffix);

    dynamic::Value operator[](ir::ValueId original) const {
        return dynamic::Value::from_id(value_map_[original]);
    }
    void define(ir::ValueId original, const dynamic::Value& value) { value_map_[original] = value.id(); }

    /// `recomputed_block` is the block being recomputed, or null for the first execution.
    void emit_instructions(std::span<const ir::Instr> instrs, const ir::Block* recomputed_block);

    /// For the most recently emitted copy of a loop or branch: its iteration count, and the log cursor at its
    /// start.
    const dynamic::Value& get_iteration_count(const ir::Instr& loop) const {
        return iteration_counts_.at(&loop);
    }
    const dynamic::Value& get_entry_cursor(const ir::Instr& instr) const { return entry_cursors_.at(&instr); }
    const dynamic::Variable& cursor() const { return cursor_; }

    int get_or_add_symbol(ParameterRole role);
    /// Adds an uninitialized local array, and returns its symbol.
    int add_checkpoint_array(Scalar type);
    /// Returns the element of `symbol` at the indices of the primal instruction `access`.
    dynamic::ElementRef remap_element(int symbol, const ir::Instr& access) const;
    /// Returns the current thread's element of `LogEntryCounts`, or the only element of another `kind`.
    dynamic::ElementRef get_log_state_element(ParameterRole::Kind kind);

    /// Makes the generated code count log entries instead of storing them.
    void enable_count_only() { is_count_only_ = true; }

    GeneratedKernel finish() &&;
    /// Valid only for a dry run.
    StorageRequirements compute_requirements() &&;

private:
    /// If `symbol` is set, the copy accesses it instead of the original array.
    void emit_copy(const ir::Instr& instr, std::optional<int> symbol = {});
    void emit_load(const ir::Instr& load, const ir::Block* recomputed_block);
    void emit_write(const ir::Instr& write, const ir::Block* recomputed_block);
    void emit_nested(const ir::Instr& instr, const ir::Block* recomputed_block);
    dynamic::ElementRef advance_log_cursor();
    int get_writable_symbol(int symbol) {
        return analysis_.is_local(symbol) ? symbol
                                          : get_or_add_symbol({ParameterRole::Kind::Scratch, symbol});
    }
    int add_symbol(ir::Symbol symbol, std::optional<ParameterRole> role, int workspace);
    void finalize_body();

    const AdjointAnalysis& analysis_;
    const StorageRequirements* requirements_;
    ir::Function function_;
    ir::Builder builder_;
    ir::Values value_map_;
    std::vector<std::optional<ParameterRole>> roles_;
    std::vector<int> workspaces_;
    std::set<int> checkpoint_arrays_;
    /// Maps the result of each load from the log to the first result of the primal load that it replaces.
    std::map<ir::ValueId, ir::ValueId> logged_primal_loads_;
    /// A placeholder array from which the results of atomics are loaded. Pruning must remove all of those
    /// loads.
    int atomic_result_symbol_;
    dynamic::Variable cursor_;
    std::map<const ir::Instr*, dynamic::Value> iteration_counts_;
    std::map<const ir::Instr*, dynamic::Value> entry_cursors_;
    bool is_count_only_ = false;
};

} // namespace weft::codegen::gradient
