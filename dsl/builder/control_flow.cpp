// Structured control flow. Closing a scope converts the variables that it assigned into SSA results.

#include <weft/dsl/builder.hpp>

#include <algorithm>
#include <array>
#include <format>
#include <set>
#include <unordered_map>

namespace weft::ir {

Builder::CarriedVariable& Builder::Scope::find_carried(VariableId variable) {
    return *std::ranges::find(carried, variable, &CarriedVariable::variable);
}

void Builder::open_scope(ScopeKind kind, Location location) {
    throw_deferred_error();
    const Location resolved = location.line > 0 || scopes_.empty() ? location : scope_location();
    scopes_.push_back({.kind = kind, .location = resolved, .serial = ++event_count_});
}

Builder::Scope Builder::close_scope() {
    throw_deferred_error();
    Scope scope = std::move(scopes_.back());
    scopes_.pop_back();
    return scope;
}

void Builder::begin_if(ValueId condition, Location location) {
    open_scope(ScopeKind::Then, location);
    scopes_.back().condition = condition;
}

void Builder::begin_else() {
    then_scopes_.push_back(close_scope());
    open_scope(ScopeKind::Else, then_scopes_.back().location);
}

void Builder::end_if() {
    std::array branch_scopes{std::move(then_scopes_.back()), close_scope()};
    then_scopes_.pop_back();

    std::set<VariableId> merged_variables;
    for (const Scope& scope : branch_scopes) {
        for (const auto& [variable, value] : scope.overrides) {
            if (!scope.is_terminated) {
                merged_variables.insert(variable);
            }
        }
    }
    Instr if_instr{.op = Op::If, .operands = {branch_scopes[0].condition}};
    for (Scope& scope : branch_scopes) {
        if (!scope.is_terminated) {
            Instr yield{.op = Op::Yield};
            for (const VariableId variable : merged_variables) {
                const auto assigned = scope.overrides.find(variable);
                yield.operands.push_back(assigned != scope.overrides.end() ? assigned->second
                                                                           : read_variable(variable));
            }
            scope.block.instrs.push_back(std::move(yield));
        }
        if_instr.blocks.push_back(std::move(scope.block));
    }
    for (const VariableId variable : merged_variables) {
        if_instr.results.push_back(function_.add_value(get_type(variables_[variable].value)));
    }
    auto variable = merged_variables.begin();
    for (const ValueId result : emit(std::move(if_instr))) {
        write_variable(*variable++, result);
    }
}

void Builder::begin_loop(Location location) {
    open_scope(ScopeKind::Loop, location);
}

void Builder::end_loop() {
    emit_jump(Op::Continue, scopes_.size() - 1);
    close_loop();
}

void Builder::break_loop(Location location) {
    emit_jump(Op::Break, find_innermost_loop("break", location));
}

void Builder::continue_loop(Location location) {
    emit_jump(Op::Continue, find_innermost_loop("continue", location));
}

void Builder::begin_function(Location location) {
    open_scope(ScopeKind::Function, location);
}

void Builder::end_function() {
    emit_return();
    close_loop();
}

void Builder::emit_return() {
    for (std::size_t depth = scopes_.size(); depth-- > 0;) {
        if (scopes_[depth].kind == ScopeKind::Function) {
            return emit_jump(Op::Break, depth);
        }
    }
    emit({.op = Op::Return});
}

std::size_t Builder::find_innermost_loop(const char* statement, Location location) const {
    for (std::size_t depth = scopes_.size() - 1; depth > 0 && scopes_[depth].kind != ScopeKind::Function;
         --depth) {
        if (scopes_[depth].kind == ScopeKind::Loop) {
            return depth;
        }
    }
    throw TraceError(location, std::format("{} is outside any traced loop", statement));
}

/// Emits a jump to the loop at `depth`. Its operands are the variables that the loop carries at this point.
void Builder::emit_jump(Op op, std::size_t depth) {
    Instr instr{.op = op};
    for (const CarriedVariable& carried : scopes_[depth].carried) {
        instr.operands.push_back(read_variable(carried.variable));
    }
    instr.attributes = Attributes::from_outer_loop_count(
        static_cast<int>(std::ranges::count_if(std::span(scopes_).subspan(depth + 1), &Scope::is_loop)));
    emit(std::move(instr));
}

/// Appends jump operands for the variables whose first use was traced after the jump. At the jump, they still
/// have their values from the start of the current iteration of `loop`.
void Builder::complete_jumps(Scope& loop) {
    std::vector<const Scope*> targets{&loop};
    for (std::size_t depth = scopes_.size(); depth-- > 0;) {
        if (scopes_[depth].is_loop()) {
            targets.push_back(&scopes_[depth]);
        }
    }
    for_each_loop_jump(loop.block, [&](Instr& instr, int outer_loop_count) {
        const std::vector<CarriedVariable>& target_variables = targets[outer_loop_count]->carried;
        for (std::size_t k = instr.operands.size(); k < target_variables.size(); ++k) {
            instr.operands.push_back(loop.find_carried(target_variables[k].variable).parameter);
        }
    });
}

void Builder::close_loop() {
    Scope scope = close_scope();
    complete_jumps(scope);

    Instr loop{.op = Op::Loop};
    std::unordered_map<ValueId, ValueId> invariant_values;
    std::vector<VariableId> written_variables;
    for (const CarriedVariable& carried : scope.carried) {
        if (carried.is_written && scope.kind == ScopeKind::Loop) {
            loop.operands.push_back(carried.initial);
            scope.block.parameters.push_back(carried.parameter);
        } else {
            invariant_values[carried.parameter] = carried.initial;
        }
        if (carried.is_written) {
            written_variables.push_back(carried.variable);
            loop.results.push_back(function_.add_value(get_type(carried.initial)));
        }
    }
    for_each_loop_jump(scope.block, [&](Instr& instr, int outer_loop_count) {
        if (outer_loop_count == 0) {
            Values jump_operands;
            for (std::size_t k = 0; k < scope.carried.size(); ++k) {
                if (scope.carried[k].is_written) {
                    jump_operands.push_back(instr.operands[k]);
                }
            }
            instr.operands = std::move(jump_operands);
        }
    });
    for_each_instr(scope.block, [&](Instr& instr) {
        for (ValueId& operand : instr.operands) {
            const auto found = invariant_values.find(operand);
            operand = found != invariant_values.end() ? found->second : operand;
        }
    });
    loop.blocks.push_back(std::move(scope.block));
    auto variable = written_variables.begin();
    for (const ValueId result : emit(std::move(loop))) {
        write_variable(*variable++, result);
    }
}

} // namespace weft::ir
