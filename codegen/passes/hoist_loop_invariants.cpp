#include "codegen/passes/passes.hpp"
#include "codegen/passes/rewrite.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>

namespace weft::codegen {
namespace {

using ir::Effect;
using ir::Op;

bool may_jump(const ir::Instr& instr) {
    bool found = false;
    for (const ir::Block& nested : instr.blocks) {
        ir::for_each_instr(nested, [&](const ir::Instr& inner) {
            found |= ir::get_op_info(inner.op).effect == Effect::Terminator && inner.op != Op::Yield;
        });
    }
    return found;
}

class LoopInvariantCodeMotion {
public:
    explicit LoopInvariantCodeMotion(ir::Function& function) : function_(function) {}

    void visit_block(ir::Block& block) {
        std::vector<ir::Instr> rewritten;
        for (ir::Instr& instr : block.instrs) {
            for (ir::Block& nested : instr.blocks) {
                visit_block(nested);
            }
            if (instr.op == Op::Loop && ir::can_repeat(instr.blocks[0])) {
                hoist_invariants(instr, rewritten);
            }
            rewritten.push_back(std::move(instr));
        }
        block.instrs = std::move(rewritten);
    }

private:
    /// Returns, for each instruction of `body`, whether every iteration executes it with the same operands.
    std::vector<bool> find_invariants(const ir::Block& body, std::size_t guard_index) const {
        const std::vector<bool> written = find_written_symbols(body, function_);
        std::unordered_set<ir::ValueId> variant_values(body.parameters.begin(), body.parameters.end());
        std::vector<bool> invariant(body.instrs.size());
        for (std::size_t k = 0; k < body.instrs.size() && (k == guard_index || !may_jump(body.instrs[k]));
             ++k) {
            const ir::Instr& instr = body.instrs[k];
            const bool movable = ir::get_op_info(instr.op).effect == Effect::Pure ||
                                 instr.op == Op::LoweredCheck ||
                                 (instr.op == Op::Load && !written[instr.symbol()]);
            invariant[k] = movable && std::ranges::none_of(instr.operands, [&](ir::ValueId v) {
                return variant_values.contains(v);
            });
            if (!invariant[k]) {
                variant_values.insert(instr.results.begin(), instr.results.end());
            }
        }
        return invariant;
    }

    /// Rewrites `loop` as `if (initial condition) { invariants; loop }`, and appends the instructions that
    /// compute the initial condition to `preheader`.
    void hoist_invariants(ir::Instr& loop, std::vector<ir::Instr>& preheader) {
        std::vector<ir::Instr>& body = loop.blocks[0].instrs;
        const auto is_pure = [](const ir::Instr& instr) {
            return ir::get_op_info(instr.op).effect == Effect::Pure;
        };
        const std::size_t guard_index = std::ranges::find_if_not(body, is_pure) - body.begin();
        const std::vector<bool> invariant = find_invariants(loop.blocks[0], guard_index);
        bool has_invariant_load = false;
        for (std::size_t k = 0; k < body.size(); ++k) {
            has_invariant_load |= invariant[k] && body[k].op == Op::Load;
        }
        if (!is_loop_guard(body[guard_index]) || !has_invariant_load) {
            return;
        }
        Cloner first_iteration(function_);
        for (const auto [parameter, initial] : std::views::zip(loop.blocks[0].parameters, loop.operands)) {
            first_iteration.map(parameter, initial);
        }
        for (const ir::Instr& instr : std::span(body).first(guard_index)) {
            preheader.push_back(first_iteration.clone(instr));
        }
        ir::Instr branch = first_iteration.clone(body[guard_index]);
        branch.blocks[1].instrs[0].op = Op::Yield;
        branch.results = loop.results;
        assign_new_values(loop.results);

        std::vector<ir::Instr> guarded;
        std::vector<ir::Instr> remaining;
        for (std::size_t k = 0; k < body.size(); ++k) {
            (invariant[k] ? guarded : remaining).push_back(std::move(body[k]));
        }
        body = std::move(remaining);
        ir::Instr yield{.op = Op::Yield, .operands = loop.results};
        guarded.push_back(std::move(loop));
        guarded.push_back(std::move(yield));
        branch.blocks[0].instrs = std::move(guarded);
        loop = std::move(branch);
    }

    void assign_new_values(ir::Values& values) {
        for (ir::ValueId& value : values) {
            value = function_.add_value(function_.types[value]);
        }
    }

    ir::Function& function_;
};

} // namespace

ir::Function hoist_loop_invariants(ir::Function function) {
    LoopInvariantCodeMotion(function).visit_block(function.body);
    return function;
}

} // namespace weft::codegen
