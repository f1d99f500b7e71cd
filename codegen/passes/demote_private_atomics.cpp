#include "codegen/passes/passes.hpp"
#include "codegen/passes/rewrite.hpp"

namespace weft::codegen {

void demote_private_atomics(LoweredKernel& kernel) {
    ir::Function& function = kernel.function;
    rewrite_instructions(function, [&](ir::Builder& /*builder*/, const ir::Instr& instr) -> Replacement {
        if (!ir::is_atomic(instr.op)) {
            return {};
        }
        const ir::Symbol& array = function.symbols[instr.symbol()];
        if (array.kind != ir::SymbolKind::Local &&
            !kernel.variant.get_array(instr.symbol()).has_single_writer) {
            return {};
        }
        return demote_atomic(instr, array.rank, function.types[instr.result()]).ids();
    });
}

} // namespace weft::codegen
