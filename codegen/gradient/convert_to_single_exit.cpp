#include "codegen/gradient/transforms.hpp"
#include "codegen/passes/passes.hpp"
#include "codegen/passes/rewrite.hpp"

#include <weft/dsl/builder.hpp>
#include <weft/dsl/builtins.hpp>

#include <algorithm>

namespace weft::codegen::gradient {
namespace {

using dynamic::Value;
using dynamic::Variable;
using ir::Op;
using Instrs = std::span<const ir::Instr>;

/// Returns whether a jump in `block` can end the current iteration of the loop that is `depth` levels outside
/// it.
bool may_exit_iteration(const ir::Block& block, int depth = 0) {
    return std::ranges::any_of(block.instrs, [&](const ir::Instr& instr) {
        return instr.op == Op::Return ||
               ((instr.op == Op::Break || instr.op == Op::Continue) && instr.outer_loop_count() >= depth) ||
               std::ranges::any_of(instr.blocks, [&](const ir::Block& nested) {
            return may_exit_iteration(nested, depth + (instr.op == Op::Loop ? 1 : 0));
        });
    });
}

class SingleExitConversion {
public:
    SingleExitConversion(const ir::Function& source, const LaunchProperties& properties, ir::Function& result)
        : source_(source), properties_(properties), definitions_(source), use_counts_(ir::count_uses(source)),
          builder_(result, {}), value_map_(source.types.size()) {}

    void run() && {
        iterations_.push_back({make_flag(), make_flag()});
        copy_instructions(source_.body.instrs, {});
        builder_.finish();
    }

private:
    /// The state of the current iteration of a loop, or of the kernel body.
    struct IterationState {
        Variable has_exited;
        Variable continues;
        std::vector<std::optional<Variable>> next; ///< Empty for an induction variable.
        std::vector<Variable> results;
    };

    /// Emits the code that follows a block's `yield`.
    using Continuation = std::function<void(const ir::Values& yielded)>;

    static Variable make_flag() { return Variable(Value::zero(Scalar::Bool)); }
    Value get_copy(ir::ValueId value) const { return Value::from_id(value_map_[value]); }

    std::vector<Variable> make_variables(const ir::Values& values) const {
        std::vector<Variable> variables;
        for (const ir::ValueId value : values) {
            variables.emplace_back(Value::zero(source_.types[value]));
        }
        return variables;
    }

    void define_values(const ir::Values& values, const std::vector<Variable>& variables) {
        for (std::size_t k = 0; k < values.size(); ++k) {
            value_map_[values[k]] = variables[k].get().id();
        }
    }

    void assign_variables(const std::vector<Variable>& variables, const ir::Values& values) const {
        for (std::size_t k = 0; k < values.size(); ++k) {
            variables[k].set(get_copy(values[k]));
        }
    }

    void copy_instructions(Instrs instrs, const Continuation& continuation) {
        for (; !instrs.empty(); instrs = instrs.subspan(1)) {
            const ir::Instr& instr = instrs.front();
            const Instrs remaining = instrs.subspan(1);
            if (instr.op == Op::Yield) {
                return continuation(instr.operands);
            }
            if (ir::get_op_info(instr.op).effect == ir::Effect::Terminator) {
                return convert_jump(instr);
            }
            if (instr.op == Op::If && copy_guard(instr, remaining, continuation)) {
                return;
            }
            instr.op == Op::If     ? copy_branch(instr)
            : instr.op == Op::Loop ? copy_loop(instr)
                                   : copy_operation(instr);
            const int depth = instr.op == Op::Loop ? 1 : 0;
            if (std::ranges::any_of(instr.blocks, [&](const ir::Block& nested) {
                return may_exit_iteration(nested, depth);
            })) {
                return dynamic::emit_if(~iterations_.back().has_exited.get(),
                                        [&] { copy_instructions(remaining, continuation); });
            }
        }
    }

    void copy_arms(const ir::Instr& branch, const Continuation& continuation) {
        dynamic::begin_if(get_copy(branch.operands[0]));
        copy_instructions(branch.blocks[0].instrs, continuation);
        dynamic::begin_else();
        copy_instructions(branch.blocks[1].instrs, continuation);
        dynamic::end_if();
    }

    /// If one arm of `branch` always jumps, emits `remaining` at the end of the other arm and returns true.
    bool copy_guard(const ir::Instr& branch, Instrs remaining, const Continuation& continuation) {
        if (std::ranges::all_of(branch.blocks,
                                [](const ir::Block& arm) { return arm.instrs.back().op == Op::Yield; })) {
            return false;
        }
        copy_arms(branch, [&](const ir::Values& yielded) {
            for (std::size_t k = 0; k < yielded.size(); ++k) {
                value_map_[branch.results[k]] = value_map_[yielded[k]];
            }
            copy_instructions(remaining, continuation);
        });
        return true;
    }

    void copy_branch(const ir::Instr& branch) {
        const std::vector<Variable> results = make_variables(branch.results);
        copy_arms(branch, [&](const ir::Values& yielded) { assign_variables(results, yielded); });
        define_values(branch.results, results);
    }

    /// Returns the increment of parameter `k` if every `continue` adds the same integer constant to it.
    std::optional<std::uint64_t> find_induction_step(const ir::Block& body, std::size_t k) const {
        std::set<std::optional<std::uint64_t>> steps;
        ir::for_each_loop_jump(body, [&](const ir::Instr& jump, int /*outer_loop_count*/) {
            if (jump.op == Op::Continue) {
                const ir::Instr* sum = definitions_.find(jump.operands[k], Op::Add);
                steps.insert(sum != nullptr && sum->operands[0] == body.parameters[k]
                                 ? definitions_.get_constant_bits(sum->operands[1])
                                 : std::nullopt);
            }
        });
        return steps.size() == 1 && is_integer(source_.types[body.parameters[k]]) ? *steps.begin()
                                                                                  : std::nullopt;
    }

    void copy_loop(const ir::Instr& loop) {
        const ir::Block& body = loop.blocks[0];
        const std::vector<Variable> state = make_variables(body.parameters);
        const std::vector<Variable> results = make_variables(loop.results);
        assign_variables(state, loop.operands);
        const bool repeats = ir::can_repeat(body);
        if (repeats) {
            dynamic::begin_loop();
        }
        define_values(body.parameters, state);
        IterationState iteration{make_flag(), make_flag(), {state.begin(), state.end()}, results};
        for (std::size_t k = 0; k < state.size(); ++k) {
            if (const std::optional<std::uint64_t> step = find_induction_step(body, k)) {
                state[k].set(state[k].get() + Value(Constant(state[k].type(), &*step)));
                iteration.next[k].reset();
            }
        }
        iterations_.push_back(iteration);
        copy_instructions(body.instrs, {});
        iterations_.pop_back();
        if (repeats) {
            dynamic::continue_while(iteration.continues.get());
            dynamic::end_loop();
        }
        define_values(loop.results, results);
    }

    void convert_jump(const ir::Instr& instr) {
        const auto target =
            instr.op == Op::Return ? iterations_.begin() : iterations_.end() - 1 - instr.outer_loop_count();
        const Value true_value(Constant(true));
        std::for_each(target, iterations_.end(),
                      [&](const IterationState& iteration) { iteration.has_exited.set(true_value); });
        if (instr.op != Op::Continue) {
            return assign_variables(target->results, instr.operands);
        }
        target->continues.set(true_value);
        for (std::size_t k = 0; k < instr.operands.size(); ++k) {
            if (target->next[k]) {
                target->next[k]->set(get_copy(instr.operands[k]));
            }
        }
    }

    bool can_demote_atomic(const ir::Instr& instr) const {
        return ir::is_atomic(instr.op) && (instr.op != Op::AtomicAdd || use_counts_[instr.result()] > 0) &&
               (instr.symbol() >= std::ssize(properties_.arguments) ||
                properties_.arguments[instr.symbol()].unshared);
    }

    void copy_operation(const ir::Instr& instr) {
        if (instr.op == Op::Check || instr.op == Op::Print) {
            return;
        }
        ir::Instr new_instruction = instr;
        new_instruction.results.clear();
        std::ranges::for_each(new_instruction.operands,
                              [&](ir::ValueId& operand) { operand = value_map_[operand]; });
        std::vector<Scalar> types;
        std::ranges::transform(instr.results, std::back_inserter(types),
                               [&](ir::ValueId result) { return source_.types[result]; });
        ir::Values results;
        if (can_demote_atomic(instr)) {
            const dynamic::ElementRef element =
                get_accessed_element(new_instruction, source_.symbols[instr.symbol()].rank);
            results = element.load(types[0]).ids();
            element.store(compute_atomic_update(new_instruction, Value(results)));
        } else {
            results = builder_.emit(std::move(new_instruction), types);
        }
        // Prevents further contraction, so the product rounds as in the primal kernel even if its use count
        // changes.
        if (instr.op == Op::Mul && is_float(types[0])) {
            results = rounded(Value(results)).ids();
        }
        for (std::size_t k = 0; k < results.size(); ++k) {
            value_map_[instr.results[k]] = results[k];
        }
    }

    const ir::Function& source_;
    const LaunchProperties& properties_;
    Definitions definitions_;
    std::vector<int> use_counts_;
    ir::Builder builder_;
    ir::Values value_map_;
    std::vector<IterationState> iterations_;
};

} // namespace

ir::Function convert_to_single_exit(const ir::Function& kernel, const LaunchProperties& properties) {
    const ir::Function source = kernel.allows_contraction ? contract_multiply_add(kernel) : kernel;
    ir::Function result = source;
    result.types.clear();
    std::ranges::for_each(result.symbols, [](ir::Symbol& symbol) { symbol.origin.reset(); });
    SingleExitConversion(source, properties, result).run();
    return result;
}

} // namespace weft::codegen::gradient
