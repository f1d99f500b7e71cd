#include <weft/dsl/usage.hpp>

#include <algorithm>

namespace weft::ir {
namespace {

class UsageAnalysis {
public:
    UsageAnalysis(const Function& function, Usage& usage)
        : function_(function), usage_(usage), use_counts_(count_uses(function)),
          definitions_(function.types.size()) {}

    void analyze_block(const Block& block, double execution_count) {
        for (const Instr& instr : block.instrs) {
            for (const ValueId result : instr.results) {
                definitions_[result] = &instr;
            }
            analyze_instr(instr, execution_count);
            may_have_returned_ |= instr.op == Op::Return;
            if (instr.op == Op::Store && &block == &function_.body && !may_have_returned_) {
                const Symbol& array = function_.symbols[instr.symbol()];
                usage_.arrays[instr.symbol()].is_always_stored |=
                    std::ssize(instr.operands) - array.rank == array.type.component_count;
            }
            usage_.instruction_count += instr.operands.empty() ? 0 : 1;
            usage_.operation_cost += execution_count * estimate_cost(instr);
            usage_.atomic_count += is_atomic(instr.op) ? execution_count : 0;
            constexpr double assumed_trip_count = 16;
            for (const Block& nested : instr.blocks) {
                analyze_block(nested, instr.op == Op::Loop && can_repeat(nested)
                                          ? std::min(execution_count * assumed_trip_count, 1e6)
                                          : execution_count);
            }
        }
    }

private:
    static double estimate_cost(const Instr& instr) {
        if (instr.operands.empty()) {
            return 0;
        }
        const bool is_expensive = is_division(instr.op) || instr.op == Op::Sqrt || is_access(instr.op);
        return get_op_info(instr.op).typing == Typing::Elementary ? 30 : is_expensive ? 6 : 1;
    }

    bool is_defined_by(ValueId value, Op op) const {
        return definitions_[value] != nullptr && definitions_[value]->op == op;
    }

    bool is_tid(ValueId value, int dimension) const {
        return is_defined_by(value, Op::FromEnd)
                   ? is_tid(definitions_[value]->operands[0], dimension)
                   : is_defined_by(value, Op::Tid) && definitions_[value]->dimension() == dimension;
    }

    void analyze_instr(const Instr& instr, double execution_count) {
        usage_.uses_row_index |= instr.op == Op::Row;
        usage_.uses_element_index |= instr.op == Op::Element;
        usage_.has_print |= instr.op == Op::Print;
        usage_.has_loops |= instr.op == Op::Loop && can_repeat(instr.blocks[0]);
        if (instr.op == Op::Resize) {
            usage_.has_resize = usage_.arrays[instr.symbol()].is_resized = true;
        } else if (is_access(instr.op)) {
            analyze_access(instr);
            usage_.arrays[instr.symbol()].access_count += execution_count;
        } else if (is_division(instr.op) && !usage_.tid_divisor &&
                   is_defined_by(instr.operands[0], Op::Tid)) {
            const ValueId divisor = instr.operands[1];
            if (is_defined_by(divisor, Op::Constant) || is_defined_by(divisor, Op::Argument) ||
                (is_defined_by(divisor, Op::Extent) &&
                 function_.symbols[definitions_[divisor]->symbol()].kind == SymbolKind::Array)) {
                usage_.tid_divisor = *definitions_[divisor];
            }
        }
    }

    void analyze_access(const Instr& instr) {
        ArrayUsage& array = usage_.arrays[instr.symbol()];
        const int rank = function_.symbols[instr.symbol()].rank;
        array.accesses_only_tid_element &= rank == function_.tid_rank;
        array.accesses_only_tid_slice &= rank == function_.tid_rank + 1;
        for (int d = 0; d < rank; ++d) {
            array.accesses_only_tid_element &= is_tid(instr.operands[d], d);
            array.accesses_only_tid_slice &= d + 1 == rank || is_tid(instr.operands[d], d);
        }
        array.is_indexed_by_element &= rank > 0 && is_defined_by(instr.operands[rank - 1], Op::Element);
        array.is_read |= instr.op != Op::Store;
        array.has_atomics |= is_atomic(instr.op);
        array.is_only_accumulated &= instr.op == Op::AtomicAdd && use_counts_[instr.result()] == 0;
    }

    const Function& function_;
    Usage& usage_;
    std::vector<int> use_counts_;
    std::vector<const Instr*> definitions_;
    bool may_have_returned_ = false;
};

} // namespace

Usage::Usage(const Function& function) : arrays(function.symbols.size()) {
    UsageAnalysis(function, *this).analyze_block(function.body, 1);
}

} // namespace weft::ir
