#include "codegen/passes/passes.hpp"
#include "codegen/passes/rewrite.hpp"

#include <map>

namespace weft::codegen {
namespace {

using ir::Effect;
using ir::Op;

class CommonSubexpressionElimination {
public:
    explicit CommonSubexpressionElimination(const ir::Function& function)
        : function_(function), epochs_(function.symbols.size()) {}

    void visit_block(ir::Block& block) {
        std::vector<Table::iterator> scope_entries;
        std::vector<ir::Instr> rewritten;
        for (ir::Instr& instr : block.instrs) {
            replacements_.apply(instr);
            const Effect effect = ir::get_op_info(instr.op).effect;
            if (effect == Effect::Pure || effect == Effect::Reads || effect == Effect::Faults) {
                const auto [entry, inserted] = available_.try_emplace(make_key(instr), instr.results);
                if (!inserted) {
                    replacements_.add(instr.results, entry->second);
                    continue;
                }
                scope_entries.push_back(entry);
            } else if (instr.op == Op::Loop) {
                // A store in one iteration precedes every load of the next iteration.
                advance_epochs(instr.blocks[0]);
            } else if (effect == Effect::Writes) {
                advance_epochs({{}, {instr}});
            }
            if (instr.op == Op::Store) {
                const ir::Values stored(instr.operands.begin() + 1, instr.operands.end());
                const ir::Instr load{Op::Load, {instr.operands[0]}, stored, {}, instr.attributes};
                scope_entries.push_back(available_.emplace(make_key(load), stored).first);
            }
            for (ir::Block& nested : instr.blocks) {
                visit_block(nested);
            }
            rewritten.push_back(std::move(instr));
        }
        block.instrs = std::move(rewritten);
        for (const auto entry : scope_entries) {
            available_.erase(entry);
        }
    }

private:
    using Key = std::tuple<Op, ir::Values, Scalar, std::size_t, ir::Attributes, std::uint64_t>;
    using Table = std::map<Key, ir::Values>;

    /// The key of a check omits its site, which only affects the error message. The key of a load includes
    /// the epoch of its array, which increases at each write.
    Key make_key(const ir::Instr& instr) const {
        if (instr.op == Op::LoweredCheck) {
            return {instr.op, instr.operands, {}, 0, {}, 0};
        }
        return {instr.op,
                instr.operands,
                function_.types[instr.result()],
                instr.results.size(),
                instr.attributes,
                instr.op == Op::Load ? epochs_[instr.symbol()] : 0};
    }

    void advance_epochs(const ir::Block& block) {
        for (std::size_t s = 0; const bool written : find_written_symbols(block, function_)) {
            epochs_[s++] += written ? 1 : 0;
        }
    }

    const ir::Function& function_;
    Table available_;
    ValueReplacements replacements_;
    std::vector<std::uint64_t> epochs_;
};

} // namespace

ir::Function eliminate_common_subexpressions(ir::Function function) {
    CommonSubexpressionElimination(function).visit_block(function.body);
    return function;
}

} // namespace weft::codegen
