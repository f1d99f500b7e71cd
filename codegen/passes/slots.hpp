#pragma once

#include "codegen/lowered_kernel.hpp"

#include <weft/dsl/value.hpp>

#include <map>

namespace weft::codegen {

/// Adds argument slots to a kernel, each at its first use. `assign_argument_slots` names them.
class SlotTable {
public:
    explicit SlotTable(LoweredKernel& kernel);

    /// Returns the symbol of `slot`. If the slot is new, its declaration is `symbol`.
    ir::SymbolId get_or_add_symbol(const Slot& slot, ir::Symbol symbol);

    /// Emits a load of the scalar in `slot`.
    dynamic::Value load_slot(const Slot& slot, Scalar type = Scalar::I32);

private:
    LoweredKernel& kernel_;
    std::map<Slot, int> symbols_;
};

/// Emits a load of one of the `coordinate_count` coordinates that a back end supplies.
dynamic::Value load_coordinate(int coordinate);

/// Emits a load of the coordinate that is the current row in a launch of `kind`.
dynamic::Value load_row_coordinate(ir::LaunchKind kind);

} // namespace weft::codegen
