#include "codegen/passes/passes.hpp"
#include "codegen/passes/rewrite.hpp"

#include <weft/dsl/builtins.hpp>

#include <unordered_map>

namespace weft::codegen {

using dynamic::Value;
using ir::Op;

ir::Function contract_multiply_add(ir::Function function) {
    const std::vector<int> use_counts = ir::count_uses(function);
    std::unordered_map<ir::ValueId, ir::Values> factors;
    rewrite_instructions(function, [&](ir::Builder& /*builder*/, ir::Instr& instr) -> Replacement {
        if (instr.op == Op::Mul && is_float(function.types[instr.result()]) &&
            use_counts[instr.result()] == 1) {
            factors[instr.result()] = instr.operands;
        }
        if (instr.op != Op::Add && instr.op != Op::Sub) {
            return {};
        }
        // Selects the product by operand position. Trace order depends on the C++ compiler's evaluation
        // order.
        for (const int operand_index : {1, 0}) {
            if (const auto found = factors.find(instr.operands[operand_index]); found != factors.end()) {
                const Value a = Value::from_id(found->second[0]);
                const Value addend = Value::from_id(instr.operands[1 - operand_index]);
                const bool subtracts = instr.op == Op::Sub;
                return fma(subtracts && operand_index == 1 ? -a : a, Value::from_id(found->second[1]),
                           subtracts && operand_index == 0 ? -addend : addend)
                    .ids();
            }
        }
        return {};
    });
    return function;
}

} // namespace weft::codegen
