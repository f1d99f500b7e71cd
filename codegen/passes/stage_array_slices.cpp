#include "codegen/passes/passes.hpp"
#include "codegen/passes/rewrite.hpp"

#include <weft/dsl/builtins.hpp>

#include <map>

namespace weft::codegen {
namespace {

enum class CopyDirection : std::uint8_t { ToLocal, FromLocal };

/// Emits a loop that copies the current thread's slice of `array` to or from `local_copy`. A thread whose
/// slice is out of range copies nothing, and fails a check at its first access.
void copy_slice(ir::Builder& builder, ir::SymbolId array, ir::SymbolId local_copy, CopyDirection direction) {
    using dynamic::Value;
    const ir::Symbol& local_symbol = builder.function().symbols[local_copy];
    const auto emit_loop = [&](ir::Values indices) {
        const dynamic::Variable next_index(Value::zero(Scalar::I32));
        dynamic::begin_loop();
        const Value index = next_index.get();
        dynamic::continue_while(index < local_symbol.shape.front());
        indices.push_back(index.id());
        dynamic::ElementRef source = get_accessed_element(
            {.op = ir::Op::Load, .operands = indices, .attributes = array}, static_cast<int>(indices.size()));
        dynamic::ElementRef destination =
            get_accessed_element({.op = ir::Op::Load, .operands = index.ids(), .attributes = local_copy});
        if (direction == CopyDirection::FromLocal) {
            std::swap(source, destination);
        }
        destination.store(source.load(local_symbol.type));
        next_index.set(index + 1);
        dynamic::end_loop();
    };
    if (builder.function().symbols[array].kind == ir::SymbolKind::Row) {
        return emit_loop({});
    }
    const Value slice = emit_index_query(builder, ir::Op::Tid, ir::Attributes::from_dimension(0));
    dynamic::begin_if(slice < emit_index_query(builder, ir::Op::Extent, {array, 0}));
    emit_loop(slice.ids());
    dynamic::begin_else();
    dynamic::end_if();
}

} // namespace

void stage_array_slices(LoweredKernel& kernel) {
    ir::Function& function = kernel.function;
    std::map<ir::SymbolId, ir::SymbolId> local_copies;
    for (int array = 0; array < std::ssize(kernel.variant.arrays); ++array) {
        if (const ArraySpecialization& specialization = kernel.variant.arrays[array]; specialization.staged) {
            const ir::Symbol& symbol = function.symbols[array];
            local_copies.emplace(array, kernel.add_symbol({Slot::Field::Unused, array},
                                                          {.name = symbol.name,
                                                           .kind = ir::SymbolKind::Local,
                                                           .type = symbol.type,
                                                           .rank = 1,
                                                           .writable = true,
                                                           .shape = {specialization.last_extent}}));
        }
    }
    if (local_copies.empty()) {
        return;
    }
    rewrite_instructions(function, [&](ir::Builder& builder, ir::Instr& instr) -> Replacement {
        if (ir::is_access(instr.op) && local_copies.contains(instr.symbol())) {
            instr.operands.erase(instr.operands.begin(),
                                 instr.operands.begin() + function.symbols[instr.symbol()].rank - 1);
            instr.set_symbol(local_copies.at(instr.symbol()));
        }
        for (const auto [array, local_copy] : local_copies) {
            if (instr.op == ir::Op::Return && function.symbols[array].writable) {
                copy_slice(builder, array, local_copy, CopyDirection::FromLocal);
            }
        }
        return {};
    });
    ir::Builder prologue(function, {});
    for (const auto [array, local_copy] : local_copies) {
        copy_slice(prologue, array, local_copy, CopyDirection::ToLocal);
    }
    function.body.instrs.insert_range(function.body.instrs.begin(), prologue.take_instructions());
}

} // namespace weft::codegen
