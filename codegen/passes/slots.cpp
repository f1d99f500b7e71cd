#include "codegen/passes/slots.hpp"

#include <ranges>

namespace weft::codegen {

SlotTable::SlotTable(LoweredKernel& kernel) : kernel_(kernel) {
    for (const auto [index, slot] : std::views::enumerate(kernel.slots)) {
        symbols_.emplace(slot, index);
    }
}

ir::SymbolId SlotTable::get_or_add_symbol(const Slot& slot, ir::Symbol symbol) {
    const auto [entry, inserted] = symbols_.try_emplace(slot);
    if (inserted) {
        entry->second = kernel_.add_symbol(slot, std::move(symbol));
    }
    return ir::SymbolId(entry->second);
}

dynamic::Value SlotTable::load_slot(const Slot& slot, Scalar type) {
    return dynamic::load_argument(get_or_add_symbol(slot, {.type = type}));
}

dynamic::Value load_coordinate(int coordinate) {
    return dynamic::get_thread_index(coordinate, coordinate_count);
}

dynamic::Value load_row_coordinate(ir::LaunchKind kind) {
    return load_coordinate(kind == ir::LaunchKind::EachRow ? lane_coordinate : row_coordinate);
}

} // namespace weft::codegen
