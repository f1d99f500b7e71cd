#include "codegen/passes/passes.hpp"

#include <algorithm>

namespace weft::codegen {
namespace {

using ir::Effect;
using ir::Op;

std::vector<bool> find_live_values(ir::Function& function) {
    std::vector<ir::Values> dependencies(function.types.size());
    ir::Values pending;
    ir::for_each_instr(function.body, [&](ir::Instr& instr) {
        const Effect effect = ir::get_op_info(instr.op).effect;
        if (effect == Effect::Pure || effect == Effect::Reads) {
            for (const ir::ValueId result : instr.results) {
                dependencies[result] = instr.operands;
            }
        } else if (effect != Effect::Terminator && instr.op != Op::Loop) {
            pending.append_range(instr.operands);
        }
        ir::for_each_transfer(instr, [&](const ir::Values& receivers, const ir::Values& passed) {
            for (std::size_t k = 0; k < receivers.size(); ++k) {
                dependencies[receivers[k]].push_back(passed[k]);
            }
        });
    });
    std::vector<bool> live(function.types.size());
    while (!pending.empty()) {
        const ir::ValueId value = pending.back();
        pending.pop_back();
        if (!live[value]) {
            live[value] = true;
            pending.append_range(dependencies[value]);
        }
    }
    return live;
}

void remove_dead_instructions(ir::Block& block, const std::vector<bool>& live) {
    const auto is_dead = [&](ir::ValueId value) { return !live[value]; };
    std::erase_if(block.instrs, [&](const ir::Instr& instr) {
        const Effect effect = ir::get_op_info(instr.op).effect;
        return (effect == Effect::Pure || effect == Effect::Reads) &&
               std::ranges::all_of(instr.results, is_dead);
    });
    for (ir::Instr& instr : block.instrs) {
        ir::for_each_transfer(instr, [&](const ir::Values& receivers, ir::Values& passed) {
            ir::Values live_operands;
            for (std::size_t k = 0; k < receivers.size(); ++k) {
                if (live[receivers[k]]) {
                    live_operands.push_back(passed[k]);
                }
            }
            passed = std::move(live_operands);
        });
        for (ir::Block& nested : instr.blocks) {
            std::erase_if(instr.results, is_dead);
            std::erase_if(nested.parameters, is_dead);
            remove_dead_instructions(nested, live);
        }
    }
}

} // namespace

ir::Function eliminate_dead_code(ir::Function function) {
    remove_dead_instructions(function.body, find_live_values(function));
    return function;
}

} // namespace weft::codegen
