#include "codegen/gradient/transforms.hpp"
#include "codegen/passes/passes.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace weft::codegen::gradient {
namespace {

using ir::Instr;
using ir::Op;

class Liveness {
public:
    Liveness(const ir::Function& function, const std::vector<int>& workspaces)
        : workspaces_(workspaces), definitions_(function.types.size()),
          incoming_values_(function.types.size()), live_values_(function.types.size()) {
        collect_dependencies(function.body, nullptr);
        while (!instruction_worklist_.empty() || !value_worklist_.empty()) {
            if (value_worklist_.empty()) {
                mark_live(pop_worklist(instruction_worklist_));
            } else if (const ir::ValueId value = pop_worklist(value_worklist_); !live_values_[value]) {
                live_values_[value] = true;
                instruction_worklist_.push_back(definitions_[value]);
                value_worklist_.append_range(incoming_values_[value]);
            }
        }
    }

    void remove_dead_instructions(ir::Block& block) const {
        std::vector<Instr> rewritten;
        for (Instr& instr : block.instrs) {
            std::ranges::for_each(instr.blocks, [&](ir::Block& nested) { remove_dead_instructions(nested); });
            if (live_instructions_.contains(&instr) ||
                ir::get_op_info(instr.op).effect == ir::Effect::Terminator) {
                rewritten.push_back(std::move(instr));
            }
        }
        block.instrs = std::move(rewritten);
    }

private:
    template <class T>
    static T pop_worklist(std::vector<T>& pending) {
        const T last = pending.back();
        pending.pop_back();
        return last;
    }

    void collect_dependencies(const ir::Block& block, const Instr* parent) {
        std::ranges::for_each(block.parameters, [&](ir::ValueId value) { definitions_[value] = parent; });
        for (const Instr& instr : block.instrs) {
            parents_[&instr] = parent;
            std::ranges::for_each(instr.results, [&](ir::ValueId value) { definitions_[value] = &instr; });
            ir::for_each_transfer(instr, [&](const ir::Values& receivers, const ir::Values& passed) {
                for (std::size_t k = 0; k < receivers.size(); ++k) {
                    incoming_values_[receivers[k]].push_back(passed[k]);
                }
            });
            const ir::Effect effect = ir::get_op_info(instr.op).effect;
            if (ir::is_access(instr.op) && effect == ir::Effect::Writes && workspaces_[instr.symbol()] >= 0) {
                writes_[workspaces_[instr.symbol()]].push_back(&instr);
            } else if (effect == ir::Effect::Writes || effect == ir::Effect::Faults ||
                       instr.op == Op::Return) {
                instruction_worklist_.push_back(&instr);
            }
            std::ranges::for_each(instr.blocks,
                                  [&](const ir::Block& nested) { collect_dependencies(nested, &instr); });
        }
    }

    void mark_live(const Instr* instr) {
        if (instr == nullptr || !live_instructions_.insert(instr).second) {
            return;
        }
        instruction_worklist_.push_back(parents_.at(instr));
        if (instr->op == Op::Loop) {
            ir::for_each_loop_jump(instr->blocks[0], [&](const Instr& jump, int /*outer_loop_count*/) {
                instruction_worklist_.push_back(&jump);
            });
        } else if (ir::get_op_info(instr->op).effect != ir::Effect::Terminator) {
            value_worklist_.append_range(instr->operands);
        }
        if (instr->op == Op::Load) {
            instruction_worklist_.append_range(std::exchange(writes_[workspaces_[instr->symbol()]], {}));
        }
    }

    const std::vector<int>& workspaces_;
    std::vector<const Instr*> definitions_;
    std::vector<ir::Values> incoming_values_;
    std::unordered_map<const Instr*, const Instr*> parents_;
    /// For each workspace, the writes that are not yet known to be live.
    std::map<int, std::vector<const Instr*>> writes_;
    std::vector<const Instr*> instruction_worklist_;
    ir::Values value_worklist_;
    std::vector<bool> live_values_;
    std::unordered_set<const Instr*> live_instructions_;
};

} // namespace

ir::Function prune_dead_code(ir::Function function, const std::vector<int>& workspaces) {
    Liveness(function, workspaces).remove_dead_instructions(function.body);
    return eliminate_dead_code(std::move(function));
}

} // namespace weft::codegen::gradient
