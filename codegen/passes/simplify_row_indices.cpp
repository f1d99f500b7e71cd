#include "codegen/passes/passes.hpp"
#include "codegen/passes/rewrite.hpp"

namespace weft::codegen {

using dynamic::Value;
using ir::Op;

ir::Function simplify_row_indices(ir::Function function) {
    const Definitions definitions(function);
    const auto is_coordinate = [&](ir::ValueId value, int coordinate) {
        const ir::Instr* tid = definitions.find(value, Op::Tid);
        return tid != nullptr && tid->dimension() == coordinate;
    };
    const auto is_neighbor = [&](ir::ValueId value, Op op) {
        const ir::Instr* step = definitions.find(value, op);
        return step != nullptr && is_coordinate(step->operands[0], lane_coordinate) &&
               definitions.get_constant_bits(step->operands[1]) == 1;
    };
    rewrite_instructions(function, [&](ir::Builder& /*builder*/, const ir::Instr& instr) -> Replacement {
        if ((instr.op != Op::LoweredCheck && instr.op != Op::Wrap) ||
            !is_coordinate(instr.operands[1], count_coordinate)) {
            return {};
        }
        const Value index = Value::from_id(instr.operands[0]);
        const Value count = Value::from_id(instr.operands[1]);
        const bool is_element = is_coordinate(index.id(), lane_coordinate);
        if (instr.op == Op::LoweredCheck) {
            return is_element || definitions.get_constant_bits(index.id()) == 0 ? Replacement(ir::Values())
                                                                                : std::nullopt;
        }
        if (is_neighbor(index.id(), Op::Add)) {
            return select(index == count, 0, index).ids();
        }
        if (is_neighbor(index.id(), Op::Sub)) {
            return select(index < 0, count - 1, index).ids();
        }
        return is_element ? Replacement(index.ids()) : std::nullopt;
    });
    return function;
}

} // namespace weft::codegen
