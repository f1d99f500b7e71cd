#include "codegen/gradient/checkpoints.hpp"
#include "codegen/gradient/transforms.hpp"

#include <weft/dsl/builtins.hpp>

#include <algorithm>
#include <ranges>

namespace weft::codegen::gradient {
namespace {

using dynamic::ElementRef;
using dynamic::Value;
using dynamic::Variable;
using ir::Op;

/// The adjoint of each primal value. An adjoint without contributions is statically zero.
class Adjoints {
public:
    explicit Adjoints(const AdjointAnalysis& analysis)
        : analysis_(analysis), entries_(analysis.function.types.size()) {}

    /// Scopes the adjoints of the values of `block` to the builder's current block.
    void begin_block(const ir::Block& block) {
        const auto reset_entry = [&](ir::ValueId value) {
            entries_[value] = {ir::Builder::current().depth()};
        };
        std::ranges::for_each(block.parameters, reset_entry);
        std::ranges::for_each(
            block.instrs, [&](const ir::Instr& instr) { std::ranges::for_each(instr.results, reset_entry); });
    }

    bool is_required(ir::ValueId value) const {
        return analysis_.is_active(value) && is_float(analysis_.function.types[value]);
    }
    bool has_contribution(ir::ValueId value) const { return entries_[value].sum.has_value(); }
    Value operator[](ir::ValueId value) const {
        return has_contribution(value) ? entries_[value].sum->get()
                                       : Value::zero(get_compute_type(analysis_.function.types[value]));
    }

    void add(ir::ValueId value, const Value& contribution) {
        if (!is_required(value)) {
            return;
        }
        Entry& entry = entries_[value];
        const Value widened_contribution = convert(contribution, get_compute_type(contribution.scalar()));
        if (!entry.sum) {
            entry.sum = Variable::declare_hoisted(widened_contribution.type(), entry.depth);
            entry.initial_zero =
                // The constant that initializes `sum`.
                static_cast<ir::ValueId>(ir::Builder::current().function().types.size() - 1);
        }
        const Value previous = entry.sum->get();
        entry.sum->set(previous.id() == entry.initial_zero ? widened_contribution
                                                           : previous + widened_contribution);
    }

private:
    struct Entry {
        std::size_t depth = 0;
        std::optional<Variable> sum;
        ir::ValueId initial_zero = 0;
    };

    const AdjointAnalysis& analysis_;
    std::vector<Entry> entries_;
};

/// Emits the reverse sweep: visits the primal instructions in reverse order and accumulates adjoints.
class AdjointEmitter {
public:
    AdjointEmitter(const AdjointAnalysis& analysis, PrimalEmitter& primal)
        : analysis_(analysis), primal_(primal), adjoints_(analysis) {}

    void run() && {
        clear_local_gradients();
        reverse_block(analysis_.function.body, nullptr, {});
    }

private:
    using Seeds = std::vector<std::optional<Value>>;

    /// Contributions to a gradient element with a loop-invariant index. They are accumulated in registers,
    /// and added to memory after the loop.
    struct DeferredAccumulation {
        const ir::Instr* load;
        Variable was_executed;
        std::vector<Variable> indices;
        std::vector<std::optional<Variable>> sums;
    };

    struct EnclosingLoop {
        std::size_t outer_depth;
        std::vector<DeferredAccumulation> deferred;
    };

    int get_gradient_symbol(int symbol) {
        return primal_.get_or_add_symbol({ParameterRole::Kind::Gradient, symbol});
    }

    void clear_local_gradients() {
        for (int s = 0; s < std::ssize(analysis_.function.symbols); ++s) {
            if (const ir::Symbol& local = analysis_.function.symbols[s];
                analysis_.is_local(s) && analysis_.has_gradient(s)) {
                std::vector<Value> indices;
                std::ranges::transform(local.shape, std::back_inserter(indices),
                                       [](int extent) { return dynamic::begin_range(0, extent); });
                ElementRef(dynamic::ArrayRef(get_gradient_symbol(s)), indices, {})
                    .store(Value::zero(local.type));
                std::ranges::for_each(indices, [](const Value& /*index*/) { dynamic::end_loop(); });
            }
        }
    }

    /// `seeds` are the adjoints of the operands of the block's terminator. `arm` is the arm that the block's
    /// tail branch takes, or null if that is not statically known.
    void reverse_block(const ir::Block& block, const ir::Block* recomputed_block, const Seeds& seeds,
                       const ir::Block* arm = nullptr) {
        const std::span instructions = AdjointAnalysis::get_body_instructions(block);
        const ir::Instr* tail = analysis_.find_tail_branch(block);
        primal_.emit_instructions(instructions.first(instructions.size() - (tail != nullptr ? 1 : 0)),
                                  recomputed_block);
        adjoints_.begin_block(block);
        for (std::size_t k = 0; k < seeds.size(); ++k) {
            if (seeds[k]) {
                adjoints_.add(block.instrs.back().operands[k], *seeds[k]);
            }
        }
        for (const ir::Instr& instr : std::views::reverse(instructions)) {
            if (&instr == tail && arm != nullptr) {
                reverse_block(*arm, recomputed_block, collect_seeds(instr.results));
            } else if (instr.op == Op::If && analysis_.requires_adjoint(instr)) {
                reverse_branch(instr, &instr == tail ? std::optional(recomputed_block) : std::nullopt);
            } else if (analysis_.requires_adjoint(instr)) {
                reverse_instruction(instr);
            }
        }
    }

    void reverse_instruction(const ir::Instr& instr) {
        switch (instr.op) {
            case Op::Loop: return reverse_loop(instr);
            case Op::Load: return reverse_load(instr);
            case Op::Custom: return reverse_custom(instr);
            default: return ir::is_access(instr.op) ? reverse_write(instr) : reverse_arithmetic(instr);
        }
    }

    Seeds collect_seeds(const ir::Values& results) const {
        Seeds seeds;
        for (const ir::ValueId result : results) {
            seeds.push_back(adjoints_.has_contribution(result) ? std::optional(adjoints_[result])
                                                               : std::nullopt);
        }
        return seeds;
    }

    std::vector<Value> get_primal_operands(const ir::Instr& instr) const {
        std::vector<Value> operands;
        std::ranges::transform(instr.operands, std::back_inserter(operands),
                               [&](ir::ValueId operand) { return primal_[operand]; });
        return operands;
    }

    void reverse_arithmetic(const ir::Instr& instr) {
        if (!adjoints_.has_contribution(instr.result())) {
            return;
        }
        const Value result = primal_[instr.result()];
        Value adjoint = adjoints_[instr.result()];
        // A norm is not differentiable at 0. Use the subgradient 0 there.
        if (instr.op == Op::Sqrt && analysis_.is_sum_of_squares(instr.operands[0])) {
            adjoint = select(result == 0, 0, adjoint);
        }
        for (std::size_t k = 0; k < instr.operands.size(); ++k) {
            if (adjoints_.is_required(instr.operands[k])) {
                adjoints_.add(
                    instr.operands[k],
                    compute_operand_adjoint(instr.op, k, get_primal_operands(instr), result, adjoint));
            }
        }
    }

    void reverse_custom(const ir::Instr& instr) {
        ir::Values operands;
        std::ranges::transform(get_primal_operands(instr), std::back_inserter(operands),
                               [](const Value& operand) { return operand.id(); });
        ir::Values adjoints;
        Value any_nonzero = Value::zero(Scalar::Bool);
        for (const ir::ValueId result : instr.results) {
            adjoints.push_back(convert(adjoints_[result], analysis_.function.types[result]).id());
            any_nonzero =
                adjoints_.has_contribution(result) ? any_nonzero | (adjoints_[result] != 0) : any_nonzero;
        }
        const ir::Values contributions = analysis_.function.rules.at(instr.rule())(operands, adjoints);
        for (int k = 0; k < instr.input_count(); ++k) {
            if (adjoints_.is_required(instr.operands[k])) {
                adjoints_.add(instr.operands[k], select(any_nonzero, Value::from_id(contributions[k]), 0));
            }
        }
    }

    static ElementRef select_component(ElementRef element, std::size_t k) {
        element.component += static_cast<int>(k);
        return element;
    }

    void add_to_gradient(const ir::Instr& load, const ElementRef& element, const Seeds& contributions) const {
        for (std::size_t k = 0; k < contributions.size(); ++k) {
            if (contributions[k]) {
                select_component(element, k)
                    .atomic(Op::AtomicAdd,
                            {convert(*contributions[k], analysis_.function.types[load.results[k]])});
            }
        }
    }

    void reverse_load(const ir::Instr& load) {
        const ElementRef element = primal_.remap_element(get_gradient_symbol(load.symbol()), load);
        const Seeds contributions = collect_seeds(load.results);
        std::size_t level = 0;
        std::ranges::for_each(load.operands, [&](ir::ValueId index) {
            level = std::max<std::size_t>(level, analysis_.get_loop_level(index));
        });
        if (level >= loops_.size() || analysis_.is_written(load.symbol())) {
            return add_to_gradient(load, element, contributions);
        }
        const auto make_hoisted_variable = [&](Type type) {
            return Variable::declare_hoisted(type, loops_[level].outer_depth);
        };
        DeferredAccumulation& deferred = loops_[level].deferred.emplace_back(
            DeferredAccumulation{&load, make_hoisted_variable(Scalar::Bool)});
        deferred.was_executed.set(Value(Constant(true)));
        for (const ir::ValueId index : element.indices) {
            deferred.indices.emplace_back(make_hoisted_variable(Scalar::I32)).set(Value::from_id(index));
        }
        for (const std::optional<Value>& contribution : contributions) {
            if (const auto& sum = deferred.sums.emplace_back(
                    contribution ? std::optional(make_hoisted_variable(contribution->type()))
                                 : std::nullopt)) {
                sum->set(sum->get() + *contribution);
            }
        }
    }

    void flush_accumulation(const DeferredAccumulation& deferred) {
        dynamic::emit_if(deferred.was_executed.get(), [&] {
            ElementRef element = get_accessed_element(*deferred.load, 0);
            element.symbol = get_gradient_symbol(deferred.load->symbol());
            std::ranges::for_each(deferred.indices, [&](const Variable& index) {
                element.indices.push_back(index.get().id());
            });
            Seeds contributions;
            for (const std::optional<Variable>& sum : deferred.sums) {
                contributions.push_back(sum ? std::optional(sum->get()) : std::nullopt);
            }
            add_to_gradient(*deferred.load, element, contributions);
        });
    }

    /// The adjoint of a store moves the element's adjoint to the stored value, and zeroes the element's
    /// adjoint. If several threads stored to the element, exactly one of them receives it.
    void reverse_write(const ir::Instr& write) {
        const ElementRef element = primal_.remap_element(get_gradient_symbol(write.symbol()), write);
        const std::span stored = std::span(write.operands).subspan(element.indices.size());
        const Type element_type = analysis_.function.symbols[write.symbol()].type;
        const bool loads_whole_element = write.op == Op::Store && analysis_.is_unshared(write.symbol()) &&
                                         std::ssize(stored) == element_type.component_count;
        const std::optional<Value> element_adjoint =
            loads_whole_element ? std::optional(element.load()) : std::nullopt;
        for (std::size_t k = 0; k < stored.size(); ++k) {
            const Scalar type = analysis_.function.types[stored[k]];
            const ElementRef component = select_component(element, k);
            if (is_float(type)) {
                adjoints_.add(stored[k], element_adjoint ? (*element_adjoint)[static_cast<int>(k)]
                                         : write.op == Op::Store
                                             ? component.atomic(Op::AtomicExchange, {Value::zero(type)})
                                             : component.load(type));
            }
        }
        if (loads_whole_element) {
            element.store(Value::zero(element_type));
        }
    }

    /// For a tail branch, `tail_context` is the `recomputed_block` of the enclosing block, which the arms
    /// inherit.
    void reverse_branch(const ir::Instr& branch, std::optional<const ir::Block*> tail_context) {
        if (!tail_context) {
            primal_.cursor().set(primal_.get_entry_cursor(branch));
        }
        const Seeds seeds = collect_seeds(branch.results);
        dynamic::begin_if(primal_[branch.operands[0]]);
        reverse_block(branch.blocks[0], tail_context.value_or(branch.blocks.data()), seeds);
        dynamic::begin_else();
        reverse_block(branch.blocks[1], tail_context.value_or(&branch.blocks[1]), seeds);
        dynamic::end_if();
    }

    /// Computes parameter `k` of `loop` at `iteration` in closed form if it is an induction variable, which
    /// then needs no checkpoint.
    std::optional<Value> compute_induction_value(const ir::Instr& loop, std::size_t k,
                                                 const Value& iteration) const {
        const ir::Block& body = loop.blocks[0];
        const ir::Instr* sum = analysis_.definitions.find(body.instrs.back().operands[k], Op::Add);
        const Scalar type = analysis_.function.types[body.parameters[k]];
        const std::optional<std::uint64_t> step =
            sum != nullptr && sum->operands[0] == body.parameters[k] && is_integer(type)
                ? analysis_.definitions.get_constant_bits(sum->operands[1])
                : std::nullopt;
        return step ? std::optional(primal_[loop.operands[k]] +
                                    convert(iteration, type) * Value(Constant(type, &*step)))
                    : std::nullopt;
    }

    /// `state` contains the loop-carried values, followed by the log cursor.
    void enter_iteration(const ir::Instr& loop, const CheckpointStack::State& state, const Value& iteration) {
        for (std::size_t k = 0; k < loop.operands.size(); ++k) {
            primal_.define(loop.blocks[0].parameters[k],
                           compute_induction_value(loop, k, iteration).value_or(state[k]));
        }
        primal_.cursor().set(state.back());
    }

    void reverse_loop(const ir::Instr& loop) {
        const ir::Block& body = loop.blocks[0];
        CheckpointStack::State initial = get_primal_operands(loop);
        initial.push_back(primal_.get_entry_cursor(loop));
        const CheckpointStack checkpoints(primal_, initial);
        const auto advance_state = [&](const CheckpointStack::State& state, const Value& iteration) {
            enter_iteration(loop, state, iteration);
            primal_.emit_instructions(AdjointAnalysis::get_body_instructions(body), &body);
            CheckpointStack::State next = get_primal_operands(body.instrs.back());
            next.push_back(primal_.cursor().get());
            return next;
        };
        std::map<std::size_t, Variable> carried;
        for (std::size_t k = 0; k < loop.results.size(); ++k) {
            if (adjoints_.is_required(body.parameters[k]) || adjoints_.is_required(loop.results[k])) {
                carried.emplace(k, adjoints_[loop.results[k]]);
            }
        }

        const auto reverse_iteration = [&](const Value& iteration, const ir::Block* arm) {
            enter_iteration(loop, checkpoints.restore_state(iteration, advance_state), iteration);
            Seeds seeds(loop.results.size());
            std::ranges::for_each(carried,
                                  [&](const auto& entry) { seeds[entry.first] = entry.second.get(); });
            reverse_block(body, &body, seeds, arm);
            std::ranges::for_each(carried, [&](const auto& entry) {
                entry.second.set(adjoints_[body.parameters[entry.first]]);
            });
        };

        loops_.push_back({ir::Builder::current().depth()});
        Value last_iteration = primal_.get_iteration_count(loop) - 1;
        const ir::Instr* exit_branch = analysis_.find_exit_branch(body);
        // Only the last iteration takes the exit arm, so peeling it removes the branch.
        if (exit_branch != nullptr) {
            reverse_iteration(last_iteration, &exit_branch->blocks[1]);
            last_iteration = last_iteration - 1;
        }
        reverse_iteration(dynamic::begin_range(last_iteration, -1, -1),
                          exit_branch != nullptr ? exit_branch->blocks.data() : nullptr);
        dynamic::end_loop();

        std::ranges::for_each(loops_.back().deferred,
                              [&](const DeferredAccumulation& deferred) { flush_accumulation(deferred); });
        loops_.pop_back();
        std::ranges::for_each(carried, [&](const auto& entry) {
            adjoints_.add(loop.operands[entry.first], entry.second.get());
        });
    }

    const AdjointAnalysis& analysis_;
    PrimalEmitter& primal_;
    Adjoints adjoints_;
    std::vector<EnclosingLoop> loops_;
};

/// Emits the allocation of the thread's log entries. The thread exits if it completed in an earlier launch,
/// or if the log has insufficient free capacity in this launch.
void reserve_log(PrimalEmitter& primal) {
    const ElementRef entry_count_element = primal.get_log_state_element(ParameterRole::Kind::LogEntryCounts);
    const Value entry_count = entry_count_element.load();
    const Value capacity = dynamic::ArrayRef(primal.get_or_add_symbol({ParameterRole::Kind::Log})).extent(0);
    dynamic::emit_if(entry_count < 0, [] { ir::Builder::current().emit_return(); });
    dynamic::require(entry_count <= capacity,
                     "logged more overwritten values than the tape's log_entries option allows", {});
    const Value start = primal.get_log_state_element(ParameterRole::Kind::LogAllocatedCount)
                            .atomic(Op::AtomicAdd, {convert(entry_count, Scalar::I64)});
    dynamic::emit_if(start > convert(capacity - entry_count, Scalar::I64), [&] {
        primal.get_log_state_element(ParameterRole::Kind::LogOverflow).store(Value(Constant(true)));
        ir::Builder::current().emit_return();
    });
    entry_count_element.store(-1);
    primal.cursor().set(convert(start, Scalar::I32));
}

StorageRequirements analyze_requirements(const AdjointAnalysis& analysis) {
    PrimalEmitter primal(analysis, nullptr, "");
    AdjointEmitter(analysis, primal).run();
    return std::move(primal).compute_requirements();
}

GeneratedKernel generate_reverse_kernel(const AdjointAnalysis& analysis,
                                        const StorageRequirements& requirements) {
    PrimalEmitter primal(analysis, &requirements, ".backward");
    if (!requirements.logged_loads.empty()) {
        reserve_log(primal);
    }
    AdjointEmitter(analysis, primal).run();
    return std::move(primal).finish();
}

GeneratedKernel generate_counting_kernel(const AdjointAnalysis& analysis,
                                         const StorageRequirements& requirements) {
    PrimalEmitter primal(analysis, &requirements, ".count");
    primal.enable_count_only();
    primal.emit_instructions(AdjointAnalysis::get_body_instructions(analysis.function.body), nullptr);
    primal.get_log_state_element(ParameterRole::Kind::LogEntryCounts).store(primal.cursor().get());
    return std::move(primal).finish();
}

} // namespace

AdjointKernels differentiate_kernel(const ir::Function& kernel, const LaunchProperties& properties) {
    const AdjointAnalysis analysis(kernel, properties);
    const StorageRequirements requirements = analyze_requirements(analysis);
    return {generate_reverse_kernel(analysis, requirements),
            requirements.logged_loads.empty()
                ? std::nullopt
                : std::optional(generate_counting_kernel(analysis, requirements))};
}

} // namespace weft::codegen::gradient
