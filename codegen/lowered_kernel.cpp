#include "codegen/lowered_kernel.hpp"

#include <format>

namespace weft::codegen {

LoweredKernel::LoweredKernel(ir::Function traced, Variant kernel_variant)
    : function(std::move(traced)), variant(std::move(kernel_variant)) {
    for (int index = 0; const ir::Symbol& symbol : function.symbols) {
        slots.push_back(
            {symbol.kind == ir::SymbolKind::Local ? Slot::Field::Unused : Slot::Field::Parameter, index++});
    }
}

ir::SymbolId LoweredKernel::add_symbol(const Slot& slot, ir::Symbol symbol) {
    slots.push_back(slot);
    function.symbols.push_back(std::move(symbol));
    return ir::SymbolId(static_cast<int>(slots.size()) - 1);
}

ArrayLayout LoweredKernel::get_layout(ir::SymbolId array) const {
    const Slot& slot = slots[array];
    const Type type = function.symbols[array].type;
    if (slot.field != Slot::Field::Data || slot.is_row_counts) {
        return {{}, type.size()};
    }
    const ArraySpecialization specialization = variant.get_array(slot.argument);
    return {specialization, specialization.strided ? type.alignment() : type.size()};
}

std::string to_string(const LoweredKernel& kernel) {
    std::string text = to_string(kernel.function);
    for (int index = 0; const ir::Symbol& symbol : kernel.function.symbols) {
        const ArrayLayout layout = kernel.get_layout(ir::SymbolId(index));
        const std::string properties = std::format(
            "{}{}{}{}",
            layout.strided ? std::format(" strided in units of {} bytes", layout.offset_unit) : "",
            layout.planar ? " planar" : "", layout.exclusive ? " exclusive" : "",
            layout.has_no_guard_region ? " unguarded" : "");
        if (!properties.empty()) {
            text += std::format("layout of {}@{}:{}\n", symbol.name, index, properties);
        }
        ++index;
    }
    return text;
}

} // namespace weft::codegen
