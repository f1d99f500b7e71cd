#include "codegen/gradient/primal_emitter.hpp"

#include "codegen/gradient/transforms.hpp"

#include <weft/dsl/builtins.hpp>

#include <algorithm>
#include <format>

namespace weft::codegen::gradient {
namespace {

using dynamic::ElementRef;
using dynamic::Value;
using dynamic::Variable;
using ir::Op;
using ir::SymbolKind;

constexpr int externally_visible = -1;

ir::Function make_empty_function(const AdjointAnalysis& analysis, const std::string& suffix) {
    const ir::Function& original = analysis.function;
    const bool is_grid = analysis.properties.kind == ir::LaunchKind::Grid;
    return {.name = original.name + suffix,
            .lines = original.lines,
            .tid_rank = is_grid ? std::max(original.tid_rank, analysis.properties.rank) : 0,
            .accepts_any_launch_rank = original.accepts_any_launch_rank,
            .has_deterministic_atomics = original.has_deterministic_atomics};
}

Value encode_log_entry(const Value& value) {
    return convert(
        is_float(value.scalar()) ? bitcast(value, get_unsigned_type(get_scalar_size(value.scalar()))) : value,
        Scalar::U64);
}

Value decode_log_entry(const Value& entry, Scalar type) {
    return is_float(type) ? bitcast(convert(entry, get_unsigned_type(get_scalar_size(type))), type)
                          : convert(entry, type);
}

} // namespace

PrimalEmitter::PrimalEmitter(const AdjointAnalysis& analysis, const StorageRequirements* requirements,
                             const std::string& suffix)
    : analysis_(analysis), requirements_(requirements), function_(make_empty_function(analysis, suffix)),
      builder_(function_, {}), value_map_(analysis.function.types.size()),
      atomic_result_symbol_(static_cast<int>(analysis.function.symbols.size())),
      cursor_(Value::zero(Scalar::I32)) {
    for (int s = 0; ir::Symbol symbol : analysis.function.symbols) {
        symbol.writable = analysis.is_local(s);
        add_symbol(symbol,
                   analysis.is_local(s) ? std::nullopt
                                        : std::optional(ParameterRole{ParameterRole::Kind::Original, s}),
                   analysis.is_local(s) ? s : externally_visible);
        ++s;
    }
    add_symbol({.kind = SymbolKind::Array, .type = Scalar::U64, .rank = 1}, {}, externally_visible);
}

int PrimalEmitter::add_symbol(ir::Symbol symbol, std::optional<ParameterRole> role, int workspace) {
    roles_.push_back(role);
    workspaces_.push_back(workspace);
    return dynamic::add_parameter(std::move(symbol));
}

int PrimalEmitter::get_or_add_symbol(ParameterRole role) {
    if (const auto existing = std::ranges::find(roles_, std::optional(role)); existing != roles_.end()) {
        return static_cast<int>(existing - roles_.begin());
    }
    const auto add_log_parameter = [&](const char* name, Scalar type, int rank) {
        return add_symbol({name, SymbolKind::Array, type, rank, true}, role,
                          role.kind == ParameterRole::Kind::Log ? atomic_result_symbol_ : externally_visible);
    };
    switch (role.kind) {
        case ParameterRole::Kind::LogEntryCounts:
            return add_log_parameter("log_entry_counts", Scalar::I32, analysis_.properties.rank);
        case ParameterRole::Kind::Log: return add_log_parameter("log", Scalar::U64, 1);
        case ParameterRole::Kind::LogAllocatedCount:
            return add_log_parameter("log_allocated_count", Scalar::I64, 1);
        case ParameterRole::Kind::LogOverflow: return add_log_parameter("log_overflow", Scalar::Bool, 1);
        default: break;
    }
    ir::Symbol symbol = analysis_.function.symbols[role.argument];
    symbol.writable = true;
    if (role.kind == ParameterRole::Kind::Scratch) {
        return add_symbol(symbol, role, analysis_.get_alias_id(role.argument));
    }
    symbol.name += ".grad";
    return add_symbol(symbol, role, externally_visible);
}

int PrimalEmitter::add_checkpoint_array(Scalar type) {
    const int slot_count = requirements_ != nullptr ? requirements_->checkpoint_count : 1;
    return *checkpoint_arrays_
                .insert(add_symbol({"checkpoints", SymbolKind::Local, type, 1, true, {slot_count}}, {},
                                   static_cast<int>(roles_.size())))
                .first;
}

ElementRef PrimalEmitter::remap_element(int symbol, const ir::Instr& access) const {
    ElementRef element = get_accessed_element(access, analysis_.function.symbols[access.symbol()].rank);
    element.symbol = symbol;
    std::ranges::for_each(element.indices, [&](ir::ValueId& index) { index = value_map_[index]; });
    return element;
}

ElementRef PrimalEmitter::get_log_state_element(ParameterRole::Kind kind) {
    const int rank = kind == ParameterRole::Kind::LogEntryCounts ? analysis_.properties.rank : 1;
    std::vector<Value> indices;
    indices.reserve(rank);
    for (int d = 0; d < rank; ++d) {
        indices.push_back(kind != ParameterRole::Kind::LogEntryCounts ? 0
                          : analysis_.properties.kind == ir::LaunchKind::Grid
                              ? dynamic::get_thread_index(d, function_.tid_rank)
                          : d == 0 ? dynamic::get_row_index()
                                   : dynamic::get_element_index());
    }
    return {dynamic::ArrayRef(get_or_add_symbol({kind})), indices, {}};
}

/// Returns the log entry at the cursor and increments the cursor, which saturates instead of overflowing.
ElementRef PrimalEmitter::advance_log_cursor() {
    const Value entry_index = cursor_.get();
    cursor_.set(min(entry_index, INT32_MAX - 1) + 1);
    return {dynamic::ArrayRef(get_or_add_symbol({ParameterRole::Kind::Log})), {entry_index}, {}};
}

void PrimalEmitter::emit_copy(const ir::Instr& instr, std::optional<int> symbol) {
    ir::Instr new_instruction = instr;
    if (symbol) {
        new_instruction.set_symbol(ir::SymbolId(*symbol));
    }
    new_instruction.results.clear();
    std::ranges::for_each(new_instruction.operands,
                          [&](ir::ValueId& operand) { operand = value_map_[operand]; });
    std::vector<Scalar> types;
    std::ranges::transform(instr.results, std::back_inserter(types),
                           [&](ir::ValueId result) { return analysis_.function.types[result]; });
    const ir::Values results = instr.op == Op::Custom
                                   ? ir::Values(new_instruction.operands.begin() + instr.input_count(),
                                                new_instruction.operands.end())
                                   : builder_.emit(std::move(new_instruction), types);
    for (std::size_t k = 0; k < results.size(); ++k) {
        value_map_[instr.results[k]] = results[k];
    }
}

void PrimalEmitter::emit_load(const ir::Instr& load, const ir::Block* recomputed_block) {
    const bool is_logged = analysis_.is_logged(load) &&
                           (requirements_ == nullptr || requirements_->logged_loads.contains(load.result()));
    if (!is_logged || recomputed_block == nullptr) {
        emit_copy(load, analysis_.may_observe_writes(load) ? get_writable_symbol(load.symbol())
                                                           : int{load.symbol()});
    }
    for (const ir::ValueId result : is_logged ? load.results : ir::Values()) {
        const ElementRef entry = advance_log_cursor();
        if (recomputed_block != nullptr) {
            const ir::Instr log_load{
                .op = Op::Load, .operands = entry.indices, .attributes = ir::SymbolId(entry.symbol)};
            const Value logged(builder_.emit(log_load, {Scalar::U64}));
            logged_primal_loads_[logged.id()] = load.result();
            define(result, decode_log_entry(logged, analysis_.function.types[result]));
        } else if (requirements_ != nullptr && !is_count_only_) {
            entry.store(encode_log_entry((*this)[result]));
        }
    }
}

void PrimalEmitter::emit_write(const ir::Instr& write, const ir::Block* recomputed_block) {
    if (recomputed_block == nullptr || analysis_.is_scoped_to(write.symbol(), *recomputed_block)) {
        emit_copy(write, get_writable_symbol(write.symbol()));
    }
    if (!write.results.empty()) {
        const ir::Instr placeholder_load{.op = Op::Load,
                                         .operands = Value(0).ids(),
                                         .attributes = ir::SymbolId(atomic_result_symbol_),
                                         .line = write.line};
        define(write.result(), decode_log_entry(Value(builder_.emit(placeholder_load, {Scalar::U64})),
                                                analysis_.function.types[write.result()]));
    }
}

/// The results of a single-exit loop are the values that it would pass to its next iteration.
void PrimalEmitter::emit_nested(const ir::Instr& instr, const ir::Block* recomputed_block) {
    entry_cursors_.insert_or_assign(&instr, cursor_.get());
    const bool is_loop = instr.op == Op::Loop;
    std::vector<Variable> results;
    results.reserve(instr.results.size());
    for (std::size_t k = 0; k < instr.results.size(); ++k) {
        results.emplace_back(is_loop ? (*this)[instr.operands[k]]
                                     : Value::zero(analysis_.function.types[instr.results[k]]));
    }
    const auto define_from_results = [&](const ir::Values& receivers) {
        for (std::size_t k = 0; k < receivers.size(); ++k) {
            define(receivers[k], results[k].get());
        }
    };
    const auto emit_block = [&](const ir::Block& block) {
        define_from_results(block.parameters);
        emit_instructions(AdjointAnalysis::get_body_instructions(block), recomputed_block);
        for (std::size_t k = 0; k < results.size(); ++k) {
            results[k].set((*this)[block.instrs.back().operands[k]]);
        }
    };
    if (is_loop) {
        const Variable iteration_count(Value::zero(Scalar::I32));
        dynamic::begin_loop();
        iteration_count.set(iteration_count.get() + 1);
        emit_block(instr.blocks[0]);
        dynamic::continue_while((*this)[instr.blocks[0].instrs.end()[-2].operands[0]]);
        dynamic::end_loop();
        iteration_counts_.insert_or_assign(&instr, iteration_count.get());
    } else {
        dynamic::begin_if((*this)[instr.operands[0]]);
        emit_block(instr.blocks[0]);
        dynamic::begin_else();
        emit_block(instr.blocks[1]);
        dynamic::end_if();
    }
    define_from_results(instr.results);
}

void PrimalEmitter::emit_instructions(std::span<const ir::Instr> instrs, const ir::Block* recomputed_block) {
    for (const ir::Instr& instr : instrs) {
        if (!instr.blocks.empty()) {
            emit_nested(instr, recomputed_block);
        } else if (ir::is_access(instr.op)) {
            instr.op == Op::Load ? emit_load(instr, recomputed_block) : emit_write(instr, recomputed_block);
        } else {
            emit_copy(instr);
        }
    }
}

void PrimalEmitter::finalize_body() {
    builder_.emit({.op = Op::Return});
    function_.body.instrs = builder_.take_instructions();
    function_ = prune_dead_code(std::move(function_), workspaces_);
    ir::for_each_instr(function_.body, [&](const ir::Instr& instr) {
        if (instr.op == Op::Load && instr.symbol() == atomic_result_symbol_) {
            analysis_.throw_not_differentiable(
                instr, "its adjoint requires the result of an atomic, which depends on the order of "
                       "threads; store that result in a separate kernel");
        }
    });
}

StorageRequirements PrimalEmitter::compute_requirements() && {
    finalize_body();
    StorageRequirements requirements;
    std::set<int> used;
    ir::for_each_instr(function_.body, [&](const ir::Instr& instr) {
        if (ir::is_access(instr.op)) {
            used.insert(instr.symbol());
        }
        if (instr.op == Op::Load && roles_[instr.symbol()] == ParameterRole{ParameterRole::Kind::Log}) {
            requirements.logged_loads.insert(logged_primal_loads_.at(instr.result()));
        }
    });
    int available_bytes = ir::max_local_bytes;
    int checkpoint_bytes = 0;
    for (int s = 0; s < std::ssize(function_.symbols); ++s) {
        // Reserve every primal local array, even if unused here: the code that writes the log may access it.
        const ir::Symbol& symbol = function_.symbols[s];
        const int bytes = used.contains(s) || s < atomic_result_symbol_
                              ? symbol.get_element_count() * symbol.type.size()
                              : 0;
        checkpoint_arrays_.contains(s) ? checkpoint_bytes += bytes : available_bytes -= bytes;
    }
    if (available_bytes < checkpoint_bytes) {
        analysis_.throw_not_differentiable(
            {}, std::format("its local arrays, their gradients and one checkpoint require {} bytes; "
                            "the maximum is {}",
                            ir::max_local_bytes - available_bytes + checkpoint_bytes, ir::max_local_bytes));
    }
    constexpr int max_checkpoint_count = 64;
    requirements.checkpoint_count =
        std::min(available_bytes / std::max(checkpoint_bytes, 1), max_checkpoint_count);
    return requirements;
}

GeneratedKernel PrimalEmitter::finish() && {
    finalize_body();
    std::set<int> used;
    std::set<int> written;
    ir::for_each_instr(function_.body, [&](const ir::Instr& instr) {
        if (ir::references_symbol(instr.op)) {
            used.insert(instr.symbol());
        }
        if (ir::is_access(instr.op) && instr.op != Op::Load) {
            written.insert(instr.symbol());
        }
    });
    std::vector<int> order(used.begin(), used.end());
    std::ranges::stable_partition(
        order, [&](int symbol) { return function_.symbols[symbol].kind != SymbolKind::Local; });
    GeneratedKernel generated;
    for (const int symbol : order) {
        function_.symbols[symbol].writable = written.contains(symbol);
        if (function_.symbols[symbol].kind != SymbolKind::Local) {
            generated.roles.push_back(roles_[symbol].value());
        }
    }
    ir::keep_symbols(function_, order);
    ir::verify(function_);
    generated.function = std::move(function_);
    return generated;
}

} // namespace weft::codegen::gradient
