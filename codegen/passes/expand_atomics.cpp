#include "codegen/passes/passes.hpp"
#include "codegen/passes/rewrite.hpp"

namespace weft::codegen {

using ir::Op;

ir::Function expand_atomics(ir::Function function) {
    rewrite_instructions(function, [&](ir::Builder& /*builder*/, const ir::Instr& instr) -> Replacement {
        if (!ir::is_atomic(instr.op)) {
            return {};
        }
        const Scalar type = function.types[instr.result()];
        const bool is_min_or_max = instr.op == Op::AtomicMin || instr.op == Op::AtomicMax;
        if ((get_compute_type(type) != type && instr.op != Op::AtomicCas) ||
            (is_float(type) && is_min_or_max)) {
            return get_accessed_element(instr)
                .update_atomically(type, std::bind_front(compute_atomic_update, std::cref(instr)))
                .ids();
        }
        return {};
    });
    return function;
}

} // namespace weft::codegen
