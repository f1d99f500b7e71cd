#include "codegen/passes/passes.hpp"
#include "codegen/passes/rewrite.hpp"

namespace weft::codegen {
namespace {

/// Emits one access for each run of contiguous components with one scalar type. Returns the loaded values.
ir::Values split_access(const ir::Instr& access, Type type) {
    const bool is_load = access.op == ir::Op::Load;
    const int count = static_cast<int>(is_load ? access.results.size() : access.operands.size() - 1);
    dynamic::ElementRef element = get_accessed_element(access);
    ir::Values results;
    for (int begin = 0, end = 1; begin < count; begin = end++) {
        element.component = access.component() + begin;
        const auto [scalar, offset] = type.get_component_layout(element.component);
        while (end < count &&
               type.get_component_layout(access.component() + end) ==
                   ComponentLayout{scalar, offset + ((end - begin) * get_scalar_size(scalar))}) {
            ++end;
        }
        if (is_load) {
            element.load(Type::vector(scalar, end - begin)).append_to(results);
        } else {
            const auto values = access.operands.begin() + 1;
            element.store(dynamic::Value(ir::Values(values + begin, values + end)));
        }
    }
    return results;
}

} // namespace

ir::Function split_struct_accesses(ir::Function function) {
    rewrite_instructions(function, [&](ir::Builder& /*builder*/, const ir::Instr& instr) -> Replacement {
        if (instr.op != ir::Op::Load && instr.op != ir::Op::Store) {
            return {};
        }
        const Type type = function.symbols[instr.symbol()].type;
        return type.kind == TypeKind::Struct ? split_access(instr, type) : Replacement();
    });
    return function;
}

} // namespace weft::codegen
