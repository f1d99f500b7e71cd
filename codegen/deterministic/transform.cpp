#include "codegen/deterministic/transform.hpp"

#include "codegen/passes/passes.hpp"
#include "codegen/passes/rewrite.hpp"

#include <algorithm>
#include <format>
#include <map>
#include <numeric>
#include <utility>

namespace weft::codegen::deterministic {
namespace {

using dynamic::ArrayRef;
using dynamic::Value;
using ir::Op;
using ir::SymbolKind;

std::unique_ptr<Accumulator> make_accumulator(ir::Function& function, const SumTarget& target,
                                              const SumPlan& sum) {
    return sum.method == SumMethod::Records
               ? make_record_accumulator(function, target)
               : make_bin_accumulator(function, target, sum.method, sum.counts_updates);
}

/// Replaces each `Return` in `block` with an exit from the loop that is `loop_depth` loops further out.
void replace_returns_with_breaks(ir::Block& block, int loop_depth) {
    for (ir::Instr& instr : block.instrs) {
        if (instr.op == Op::Return) {
            instr = {.op = Op::Break, .attributes = ir::Attributes::from_outer_loop_count(loop_depth)};
        }
        for (ir::Block& nested : instr.blocks) {
            replace_returns_with_breaks(nested, loop_depth + (instr.op == Op::Loop ? 1 : 0));
        }
    }
}

class MainKernelTransform {
public:
    // Contraction runs first, so that an atomic addition that becomes a plain one is not contracted.
    MainKernelTransform(const ir::Function& kernel, const AtomicUsage& usage, const AtomicPlan& plan)
        : function_(kernel.allows_contraction ? contract_multiply_add(kernel) : kernel), usage_(usage),
          plan_(plan), first_extent_symbol_(static_cast<int>(function_.symbols.size())) {
        function_.allows_contraction = function_.has_deterministic_atomics = false;
        for (int d = 0; d < plan.launch_rank; ++d) {
            function_.symbols.push_back({.name = std::format("launch_extent{}", d), .type = Scalar::I32});
        }
        for (const SumPlan& sum : plan.sums) {
            accumulators_[sum.target_index] =
                make_accumulator(function_, usage.sum_targets[sum.target_index], sum);
        }
    }

    ir::Function run() && {
        emit_prologue();
        rewrite_instructions(function_, std::bind_front(&MainKernelTransform::visit, this));
        if (plan_.is_serial) {
            serialize_threads();
        }
        std::vector<int> order(function_.symbols.size());
        std::ranges::iota(order, 0);
        std::ranges::stable_partition(order,
                                      [&](int s) { return function_.symbols[s].kind != SymbolKind::Local; });
        ir::keep_symbols(function_, order);
        ir::verify(function_);
        return std::move(function_);
    }

private:
    void emit_prologue() {
        ir::Builder builder(function_, {});
        for (const auto& [target_index, accumulator] : accumulators_) {
            accumulator->begin_thread();
        }
        function_.body.instrs.insert_range(function_.body.instrs.begin(), builder.take_instructions());
    }

    Replacement visit(ir::Builder& builder, ir::Instr& instr) {
        if (instr.op == Op::Return) {
            for (const auto& [target_index, accumulator] : accumulators_) {
                accumulator->end_thread();
            }
        }
        if (!ir::is_atomic(instr.op) || instr.symbol() >= std::ssize(plan_.is_unshared)) {
            return {};
        }
        const Scalar type = function_.types[instr.result()];
        if (plan_.is_unshared[instr.symbol()]) {
            return demote_atomic(instr, function_.symbols[instr.symbol()].rank, type).ids();
        }
        if (const std::optional<std::size_t> target_index = usage_.find_sum_target(instr)) {
            accumulate_term(builder, instr, *target_index);
            return Value::zero(type).ids();
        }
        if (is_float(type)) {
            // The minimum or maximum of -0 and +0 depends on their order. Adding +0 turns -0 into +0.
            instr.operands.back() = (Value::from_id(instr.operands.back()) + 0).id();
        }
        return {};
    }

    void accumulate_term(ir::Builder& builder, const ir::Instr& atomic, std::size_t target_index) {
        const SumTarget& target = usage_.sum_targets[target_index];
        pending_terms_.resize(target.type.component_count);
        pending_terms_[atomic.component() - target.first_component] =
            convert(Value::from_id(atomic.operands.back()), get_compute_type(target.type.scalar));
        if (usage_.update_ends.contains(atomic.result())) {
            const Value element = compute_checked_element_index(builder, atomic);
            accumulators_.at(target_index)
                ->add_terms(element, compute_thread_index(builder), std::exchange(pending_terms_, {}));
        }
    }

    /// Checks the subscripts of `atomic`, and returns the row-major index of its element in the argument.
    static Value compute_checked_element_index(ir::Builder& builder, const ir::Instr& atomic) {
        const ArrayRef array(atomic.symbol());
        const ir::Symbol& symbol = array.declaration();
        Value index = symbol.kind == SymbolKind::Array ? Value(0) : dynamic::get_row_index();
        for (int d = 0; d < symbol.rank; ++d) {
            const Value extent = array.extent(d);
            const bool is_row_dimension = symbol.kind == SymbolKind::Row && d + 1 == symbol.rank;
            builder.emit({.op = Op::Check,
                          .operands = {atomic.operands[d], extent.id()},
                          .attributes = builder.intern_text(
                              is_row_dimension  ? "that row of " + symbol.name
                              : symbol.rank > 1 ? std::format("dimension {} of {}", d, symbol.name)
                                                : symbol.name),
                          .line = atomic.line});
            const Value subscript = Value::from_id(atomic.operands[d]);
            index = index.is_literal() ? subscript
                                       : (index * (is_row_dimension ? array.capacity() : extent)) + subscript;
        }
        return index;
    }

    Value load_launch_extent(int dimension) const {
        return dynamic::load_argument(first_extent_symbol_ + dimension);
    }

    Value compute_thread_index(ir::Builder& builder) {
        if (plan_.kind != ir::LaunchKind::Grid) {
            const Value row = dynamic::get_row_index();
            return plan_.launch_rank == 1 ? row
                                          : (row * load_launch_extent(1)) + dynamic::get_element_index();
        }
        function_.tid_rank = std::max(function_.tid_rank, plan_.launch_rank);
        Value index = emit_index_query(builder, Op::Tid, ir::Attributes::from_dimension(0));
        for (int d = 1; d < plan_.launch_rank; ++d) {
            index = (index * load_launch_extent(d)) +
                    emit_index_query(builder, Op::Tid, ir::Attributes::from_dimension(d));
        }
        return index;
    }

    /// Wraps the body in one loop for each dimension of the launch.
    void serialize_threads() {
        ir::Builder builder(function_, {});
        std::vector<Value> coordinates(max_rank, Value::zero(Scalar::I32));
        for (int d = 0; d < plan_.launch_rank; ++d) {
            coordinates[d] = dynamic::begin_range(0, load_launch_extent(d));
        }
        rewrite_instructions(function_, [&](ir::Builder& /*builder*/, const ir::Instr& instr) {
            return instr.op == Op::Tid ? Replacement(coordinates[instr.dimension()].ids()) : std::nullopt;
        });
        replace_returns_with_breaks(function_.body, 0);
        builder.emit({.op = Op::Loop, .blocks = {std::move(function_.body)}});
        for (int d = 0; d < plan_.launch_rank; ++d) {
            dynamic::end_loop();
        }
        builder.emit({.op = Op::Return});
        function_.body = {.instrs = builder.take_instructions()};
        function_.tid_rank = 0;
        function_.name += ".serial";
    }

    ir::Function function_;
    const AtomicUsage& usage_;
    const AtomicPlan& plan_;
    int first_extent_symbol_;
    std::map<std::size_t, std::unique_ptr<Accumulator>> accumulators_; ///< Keyed by target index.
    std::vector<std::optional<Value>> pending_terms_;                  ///< The terms of the current update.
};

SumKernel generate_sum_kernel(const ir::Function& kernel, SumTarget target, const SumPlan& sum) {
    ir::Symbol symbol = kernel.symbols[std::exchange(target.symbol, 0)];
    const int rank = symbol.rank = get_argument_rank(symbol);
    symbol.kind = SymbolKind::Array;
    symbol.origin.reset();
    ir::Function function{.name = kernel.name + ".sum", .symbols = {symbol}, .allows_contraction = false};
    const std::unique_ptr<Accumulator> accumulator = make_accumulator(function, target, sum);
    for (ir::Symbol& scratch : std::span(function.symbols).subspan(1)) {
        scratch.writable = false;
    }

    ir::Builder builder(function, {kernel.lines.front().file.c_str(), kernel.lines.front().line});
    const ArrayRef array(target.symbol);
    std::vector<Value> subscripts{dynamic::get_thread_index(0, rank)};
    Value element = subscripts[0];
    for (int d = 1; d < rank; ++d) {
        element = (element * array.extent(d)) + subscripts.emplace_back(dynamic::get_thread_index(d, rank));
    }
    dynamic::ElementRef destination(array, subscripts, {});
    destination.component = target.first_component;
    accumulator->apply_sum(element, destination);
    builder.finish();
    return {std::make_shared<ir::TracedFunction>(std::move(function)), accumulator->get_scratch_arrays()};
}

} // namespace

TransformedKernels transform_kernel(const ir::Function& kernel, const AtomicUsage& usage,
                                    const AtomicPlan& plan) {
    TransformedKernels kernels{
        std::make_shared<ir::TracedFunction>(MainKernelTransform(kernel, usage, plan).run())};
    for (const SumPlan& sum : plan.sums) {
        kernels.sums.push_back(generate_sum_kernel(kernel, usage.sum_targets[sum.target_index], sum));
    }
    return kernels;
}

} // namespace weft::codegen::deterministic
