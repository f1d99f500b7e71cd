#include "codegen/passes/passes.hpp"
#include "codegen/passes/rewrite.hpp"

#include <algorithm>

namespace weft::codegen {
namespace {

using ir::Op;

/// The approximate cost of a mask test plus occasional branch mispredictions, in simple operations.
constexpr int branch_cost = 30;

int get_speculation_cost(const ir::Instr& instr, int division_cost) {
    switch (instr.op) {
        case Op::Constant:
        case Op::Argument:
        case Op::Tid:
        case Op::Yield: return 0;
        case Op::Div:
        case Op::Sqrt: return division_cost;
        case Op::Rem:
        case Op::Wrap: return branch_cost + 1;
        default: return ir::get_op_info(instr.op).effect == ir::Effect::Pure ? 1 : branch_cost + 1;
    }
}

class IfConversion {
public:
    explicit IfConversion(int division_cost) : division_cost_(division_cost) {}

    void visit_block(ir::Block& block) {
        std::vector<ir::Instr> rewritten;
        for (ir::Instr& instr : block.instrs) {
            replacements_.apply(instr);
            int cost = 0;
            for (ir::Block& nested : instr.blocks) {
                visit_block(nested);
                for (const ir::Instr& inner : nested.instrs) {
                    cost += get_speculation_cost(inner, division_cost_);
                }
            }
            if (instr.op == Op::If && cost <= branch_cost) {
                convert_to_selects(instr, rewritten);
            } else {
                rewritten.push_back(std::move(instr));
            }
        }
        block.instrs = std::move(rewritten);
    }

private:
    void convert_to_selects(ir::Instr& branch, std::vector<ir::Instr>& block) {
        for (ir::Block& arm : branch.blocks) {
            std::move(arm.instrs.begin(), arm.instrs.end() - 1, std::back_inserter(block));
        }
        const ir::ValueId condition = branch.operands[0];
        for (std::size_t k = 0; k < branch.results.size(); ++k) {
            const ir::ValueId if_true = branch.blocks[0].instrs.back().operands[k];
            const ir::ValueId if_false = branch.blocks[1].instrs.back().operands[k];
            if (if_true == if_false) {
                replacements_.add({branch.results[k]}, {if_true});
            } else if (if_false == condition) { // The pattern that `&&` traces to.
                block.push_back(
                    {.op = Op::And, .operands = {condition, if_true}, .results = {branch.results[k]}});
            } else {
                block.push_back({.op = Op::Select,
                                 .operands = {condition, if_true, if_false},
                                 .results = {branch.results[k]}});
            }
        }
    }

    int division_cost_;
    ValueReplacements replacements_;
};

} // namespace

ir::Function convert_ifs_to_selects(ir::Function function, bool speculates_division) {
    IfConversion(speculates_division ? 8 : branch_cost + 1).visit_block(function.body);
    return function;
}

} // namespace weft::codegen
