#include "codegen/passes/passes.hpp"
#include "codegen/passes/rewrite.hpp"

namespace weft::codegen {

ir::Function remove_custom_gradients(ir::Function function) {
    rewrite_instructions(function, [](ir::Builder& /*builder*/, const ir::Instr& instr) {
        return instr.op == ir::Op::Custom
                   ? Replacement(std::in_place, instr.operands.begin() + instr.input_count(),
                                 instr.operands.end())
                   : std::nullopt;
    });
    function.rules.clear();
    return function;
}

} // namespace weft::codegen
