#include "codegen/passes/passes.hpp"
#include "codegen/passes/slots.hpp"

#include <format>
#include <ranges>

namespace weft::codegen {
namespace {

/// `symbols` starts with the parameters of the traced function.
std::string get_slot_name(const Slot& slot, const std::vector<ir::Symbol>& symbols) {
    const auto get_parameter_name = [&] {
        return symbols[slot.argument].name + (slot.is_row_counts ? ".counts" : "");
    };
    switch (slot.field) {
        case Slot::Field::Dimension: return std::format("dimension{}", slot.index);
        case Slot::Field::Multiplier: return std::format("multiplier{}", slot.index);
        case Slot::Field::Shift: return std::format("shift{}", slot.index);
        case Slot::Field::Size: return get_parameter_name() + ".size";
        case Slot::Field::Extent: return std::format("{}.extent{}", get_parameter_name(), slot.index);
        case Slot::Field::Stride: return std::format("{}.stride{}", get_parameter_name(), slot.index);
        case Slot::Field::Origin: return get_parameter_name() + ".origin";
        case Slot::Field::Private: return get_parameter_name() + ".private";
        default:
            return slot.index == 0 ? get_parameter_name()
                                   : std::format("{}.{}", get_parameter_name(), slot.index);
    }
}

} // namespace

void assign_argument_slots(LoweredKernel& kernel) {
    ir::Function& function = kernel.function;
    SlotTable table(kernel);
    ir::for_each_instr(function.body, [&](ir::Instr& instr) {
        if (instr.op == ir::Op::Argument && kernel.slots[instr.symbol()].field == Slot::Field::Parameter) {
            instr.attributes =
                table.get_or_add_symbol({Slot::Field::Component, instr.symbol(), instr.component()},
                                        {.type = function.types[instr.result()]});
        }
    });
    std::vector<int> kept_symbols;
    std::vector<Slot> kept_slots;
    for (const auto [index, slot] : std::views::enumerate(kernel.slots)) {
        if (slot.field != Slot::Field::Parameter) {
            function.symbols[index].name = get_slot_name(slot, function.symbols);
            kept_symbols.push_back(static_cast<int>(index));
            kept_slots.push_back(slot);
        }
    }
    ir::keep_symbols(function, kept_symbols);
    kernel.slots = std::move(kept_slots);
}

} // namespace weft::codegen
