#include "codegen/passes/passes.hpp"
#include "codegen/passes/rewrite.hpp"

#include <weft/dsl/builtins.hpp>

namespace weft::codegen {

ir::Function expand_elementary_functions(ir::Function function) {
    rewrite_instructions(function, [](ir::Builder& /*builder*/, ir::Instr& instr) -> Replacement {
        if (ir::get_op_info(instr.op).typing != ir::Typing::Elementary) {
            return {};
        }
        return dynamic::expand_elementary(instr.op, to_values(instr.operands)).ids();
    });
    return function;
}

} // namespace weft::codegen
