#include "codegen/merge_kernels.hpp"

#include "codegen/passes/passes.hpp"
#include "codegen/passes/rewrite.hpp"

#include <weft/dsl/join_text.hpp>

#include <algorithm>
#include <ranges>

namespace weft::codegen {
namespace {

using ir::Op;

/// Replaces each `return` with a `break` out of `loop_depth` + 1 loops.
void replace_returns(ir::Block& block, int loop_depth) {
    for (ir::Instr& instr : block.instrs) {
        if (instr.op == Op::Return) {
            instr = {.op = Op::Break, .attributes = ir::Attributes::from_outer_loop_count(loop_depth)};
        }
        for (ir::Block& nested : instr.blocks) {
            replace_returns(nested, loop_depth + (instr.op == Op::Loop ? 1 : 0));
        }
    }
}

/// Returns the instructions of `body`, rewritten to fall through instead of returning.
std::vector<ir::Instr> remove_returns(ir::Block body) {
    int return_count = 0;
    ir::for_each_instr(body, [&](const ir::Instr& instr) { return_count += instr.op == Op::Return ? 1 : 0; });
    if (return_count == 1) {
        body.instrs.pop_back();
        return std::move(body.instrs);
    }
    replace_returns(body, 0);
    return {{.op = Op::Loop, .blocks = {std::move(body)}}};
}

class ChainMerger {
public:
    ChainMerger(std::vector<ir::Symbol> promoted_arrays, int tid_rank)
        : merged_{.symbols = std::move(promoted_arrays),
                  .lines = {{}},
                  .tid_rank = tid_rank,
                  .allows_contraction = false},
          promoted_count_(static_cast<int>(merged_.symbols.size())) {}

    ir::Function merge(std::span<const ChainStep> steps) && {
        append_steps(steps, merged_.body);
        merged_.body.instrs.push_back({.op = Op::Return});
        merged_.name = join_text(names_, " + ");
        return promote_elements(std::move(merged_), promoted_count_);
    }

private:
    void append_steps(std::span<const ChainStep> steps, ir::Block& block) {
        for (const ChainStep& step : steps) {
            step.kernel != nullptr ? append_kernel(step, block) : append_loop(step, block);
        }
    }

    int add_symbol(ir::Symbol symbol) {
        symbol.origin.reset();
        merged_.symbols.push_back(std::move(symbol));
        return static_cast<int>(merged_.symbols.size()) - 1;
    }

    void append_kernel(const ChainStep& step, ir::Block& block) {
        // Contraction runs on each kernel separately, so that merging does not change rounding.
        ir::Function kernel = *step.kernel;
        kernel = remove_custom_gradients(kernel.allows_contraction ? contract_multiply_add(std::move(kernel))
                                                                   : std::move(kernel));

        std::vector<int> symbols;
        for (const auto [symbol, promoted_index] : std::views::zip(kernel.symbols, step.promoted_indices)) {
            symbols.push_back(promoted_index >= 0 ? promoted_index : add_symbol(symbol));
        }
        const auto first_value = static_cast<ir::ValueId>(merged_.types.size());
        const auto renumber_values = [&](ir::Values& values) {
            std::ranges::for_each(values, [&](ir::ValueId& value) { value += first_value; });
        };
        ir::for_each_instr(kernel.body, [&](ir::Instr& instr) {
            renumber_values(instr.operands);
            renumber_values(instr.results);
            std::ranges::for_each(instr.blocks, renumber_values, &ir::Block::parameters);
            instr.line += static_cast<int>(merged_.lines.size());
            if (ir::references_symbol(instr.op)) {
                instr.set_symbol(ir::SymbolId(symbols[instr.symbol()]));
            } else if (instr.op == Op::Check || instr.op == Op::Print) {
                instr.set_text(ir::TextId(instr.text() + static_cast<int>(merged_.texts.size())));
            }
        });
        merged_.types.append_range(kernel.types);
        merged_.texts.append_range(kernel.texts);
        for (const ir::SourceLine& source : kernel.lines) {
            merged_.lines.push_back({source.file, source.line, kernel.name});
        }
        if (!std::ranges::contains(names_, kernel.name)) {
            names_.push_back(kernel.name);
        }
        block.instrs.append_range(remove_returns(std::move(kernel.body)) | std::views::as_rvalue);
    }

    void append_loop(const ChainStep& step, ir::Block& block) {
        const auto emit_value = [&](ir::Block& destination, ir::Instr instr, Scalar type = Scalar::I32) {
            instr.results = {merged_.add_value(type)};
            return destination.instrs.emplace_back(std::move(instr)).result();
        };
        const ir::ValueId iteration_count = emit_value(
            block,
            {.op = Op::Argument,
             .attributes = ir::SymbolId(add_symbol({.name = "iteration_count", .type = Scalar::I32}))});
        const ir::ValueId zero = emit_value(block, {.op = Op::Constant});
        const ir::ValueId one =
            emit_value(block, {.op = Op::Constant, .attributes = ir::Attributes::from_bits(1)});
        // The iteration count is always positive. `max` makes that provable, so the back end can eliminate
        // the initial load of an element that the loop overwrites.
        const ir::ValueId bound = emit_value(block, {.op = Op::Max, .operands = {iteration_count, one}});
        ir::Block body{{merged_.add_value(Scalar::I32)}};
        const ir::ValueId condition =
            emit_value(body, {.op = Op::Lt, .operands = {body.parameters[0], bound}}, Scalar::Bool);
        body.instrs.push_back({.op = Op::If,
                               .operands = {condition},
                               .blocks = {{{}, {{.op = Op::Yield}}}, {{}, {{.op = Op::Break}}}}});
        append_steps(step.body, body);
        const ir::ValueId next = emit_value(body, {.op = Op::Add, .operands = {body.parameters[0], one}});
        body.instrs.push_back({.op = Op::Continue, .operands = {next}});
        block.instrs.push_back({.op = Op::Loop, .operands = {zero}, .blocks = {std::move(body)}});
    }

    ir::Function merged_;
    int promoted_count_;
    std::vector<std::string> names_;
};

} // namespace

ir::Function merge_kernels(std::span<const ChainStep> steps, std::vector<ir::Symbol> promoted_arrays,
                           int tid_rank) {
    ir::Function merged = ChainMerger(std::move(promoted_arrays), tid_rank).merge(steps);
    ir::verify(merged);
    return merged;
}

} // namespace weft::codegen
