#include "codegen/gradient/adjoint_analysis.hpp"

#include "codegen/gradient/data_flow_graph.hpp"
#include "codegen/gradient/transforms.hpp"

#include <algorithm>
#include <format>

namespace weft::codegen::gradient {
namespace {

using ir::Op;

bool is_write(const ir::Instr& instr) {
    return ir::is_access(instr.op) && instr.op != Op::Load;
}

std::vector<bool> intersect_sets(std::vector<bool> a, const std::vector<bool>& b) {
    for (std::size_t k = 0; k < a.size(); ++k) {
        a[k] = a[k] && b[k];
    }
    return a;
}

} // namespace

AdjointAnalysis::AdjointAnalysis(const ir::Function& kernel, const LaunchProperties& launch)
    : function(convert_to_single_exit(kernel, launch)), properties(launch), definitions(function),
      levels_(function.types.size()) {
    std::vector<bool> varied;
    std::vector<bool> useful;
    for (const ArgumentProperties& argument : properties.arguments) {
        varied.push_back(argument.varied);
        useful.push_back(argument.useful);
    }
    const DataFlowGraph flow(function);
    const DataFlowGraph::ReachableSet varied_set = flow.find_dependents(varied);
    const DataFlowGraph::ReachableSet useful_set = flow.find_dependencies(useful);
    active_values_ = intersect_sets(varied_set.values, useful_set.values);
    active_symbols_ = intersect_sets(varied_set.symbols, useful_set.symbols);

    BlockPath path;
    analyze_block(function.body, path, 0);
    std::set<int> written;
    find_loads_after_writes(function.body, nullptr, written);
}

void AdjointAnalysis::throw_not_differentiable(const ir::Instr& instr, const std::string& reason) const {
    const ir::SourceLine& source = function.lines[instr.line];
    throw TraceError({source.file.c_str(), source.line},
                     std::format("kernel \"{}\" cannot be differentiated: {}", function.name, reason));
}

void AdjointAnalysis::check_differentiable(const ir::Instr& instr) const {
    if (instr.op == Op::Resize) {
        throw_not_differentiable(instr,
                                 std::format("it resizes a row of {}; move the resize to a separate kernel",
                                             function.symbols[instr.symbol()].name));
    }
    if (instr.op == Op::Bitcast && is_active(instr.result())) {
        throw_not_differentiable(instr, "the result depends on a bitcast of a floating-point value");
    }
    if (ir::is_atomic(instr.op) && has_gradient(instr.symbol()) && is_float(function.types[instr.result()]) &&
        (instr.op != Op::AtomicAdd || is_active(instr.result()))) {
        throw_not_differentiable(instr, std::format("the result of {} on {} depends on the order of threads",
                                                    ir::get_op_info(instr.op).name,
                                                    function.symbols[instr.symbol()].name));
    }
}

void AdjointAnalysis::record_access(const ir::Instr& instr, const BlockPath& path) {
    if (is_write(instr)) {
        written_.insert(get_alias_id(instr.symbol()));
    }
    if (is_local(instr.symbol())) {
        BlockPath& scope = local_scopes_.try_emplace(instr.symbol(), path).first->second;
        scope.erase(std::ranges::mismatch(scope, path).in1, scope.end());
    }
}

/// Returns whether any instruction in `block` requires adjoint code.
bool AdjointAnalysis::analyze_block(const ir::Block& block, BlockPath& path, int loop_depth) {
    path.push_back(&block);
    std::ranges::for_each(block.parameters, [&](ir::ValueId value) { levels_[value] = loop_depth; });
    bool has_active = false;
    for (const ir::Instr& instr : block.instrs) {
        check_differentiable(instr);
        bool is_instruction_active =
            std::ranges::any_of(instr.results, [&](ir::ValueId result) { return is_active(result); }) ||
            (is_write(instr) && has_gradient(instr.symbol()));
        for (const ir::Block& nested : instr.blocks) {
            is_instruction_active |= analyze_block(nested, path, loop_depth + (instr.op == Op::Loop ? 1 : 0));
        }
        if (ir::is_access(instr.op)) {
            record_access(instr, path);
        }
        int level = ir::is_access(instr.op) || !instr.blocks.empty() ? loop_depth : 0;
        std::ranges::for_each(instr.operands,
                              [&](ir::ValueId operand) { level = std::max(level, levels_[operand]); });
        std::ranges::for_each(instr.results, [&](ir::ValueId result) { levels_[result] = level; });
        if (is_instruction_active) {
            has_active = active_instructions_.insert(&instr).second;
        }
    }
    path.pop_back();
    return has_active;
}

/// `recomputed_block` is the innermost enclosing block that the reverse sweep recomputes, or null.
void AdjointAnalysis::find_loads_after_writes(const ir::Block& block, const ir::Block* recomputed_block,
                                              std::set<int>& written) {
    const auto record_write = [&](const ir::Instr& instr) {
        if (is_write(instr)) {
            written.insert(get_alias_id(instr.symbol()));
        }
    };
    for (const ir::Instr& instr : block.instrs) {
        record_write(instr);
        if (instr.op == Op::Loop) {
            ir::for_each_instr(instr.blocks[0], record_write);
        } else if (instr.op == Op::Load &&
                   (is_local(instr.symbol()) || written.contains(get_alias_id(instr.symbol())))) {
            loads_after_writes_.insert(&instr);
            if (recomputed_block != nullptr && !is_scoped_to(instr.symbol(), *recomputed_block)) {
                logged_loads_.insert(&instr);
            }
        }
        for (const ir::Block& nested : instr.blocks) {
            find_loads_after_writes(
                nested,
                requires_adjoint(instr) && &instr != find_tail_branch(block) ? &nested : recomputed_block,
                written);
        }
    }
}

std::span<const ir::Instr> AdjointAnalysis::get_body_instructions(const ir::Block& block) {
    return std::span(block.instrs)
        .first(block.instrs.size() - (block.instrs.back().op == Op::Continue ? 2 : 1));
}

const ir::Instr* AdjointAnalysis::find_tail_branch(const ir::Block& block) const {
    const std::span instructions = get_body_instructions(block);
    return !instructions.empty() && instructions.back().op == Op::If && requires_adjoint(instructions.back())
               ? &instructions.back()
               : nullptr;
}

const ir::Instr* AdjointAnalysis::find_exit_branch(const ir::Block& body) const {
    const ir::Instr* tail = find_tail_branch(body);
    for (std::size_t k = 0; tail != nullptr && k < tail->results.size(); ++k) {
        const auto get_yielded_constant = [&](int arm) {
            return definitions.get_constant_bits(tail->blocks[arm].instrs.back().operands[k]);
        };
        if (tail->results[k] == body.instrs.end()[-2].operands[0] && get_yielded_constant(0) == 1U &&
            get_yielded_constant(1) == 0U) {
            return tail;
        }
    }
    return nullptr;
}

bool AdjointAnalysis::is_scoped_to(int symbol, const ir::Block& block) const {
    return is_local(symbol) && std::ranges::contains(local_scopes_.at(symbol), &block);
}

bool AdjointAnalysis::is_sum_of_squares(ir::ValueId value) const {
    for (const Op op : {Op::Rounded, Op::Add, Op::Mul, Op::Fma}) {
        if (const ir::Instr* instr = definitions.find(value, op)) {
            const std::size_t factor_count = op == Op::Mul || op == Op::Fma ? 2 : 0;
            return (factor_count == 0 || instr->operands[0] == instr->operands[1]) &&
                   std::ranges::all_of(std::span(instr->operands).subspan(factor_count),
                                       [&](ir::ValueId term) { return is_sum_of_squares(term); });
        }
    }
    return false;
}

} // namespace weft::codegen::gradient
