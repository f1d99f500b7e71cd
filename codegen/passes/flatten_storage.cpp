#include "codegen/passes/passes.hpp"
#include "codegen/passes/rewrite.hpp"
#include "codegen/passes/slots.hpp"

#include <weft/dsl/builtins.hpp>

#include <algorithm>

namespace weft::codegen {
namespace {

using dynamic::Value;
using ir::Op;
using ir::SymbolKind;

class StorageFlattener {
public:
    StorageFlattener(LoweredKernel& kernel, const ir::Usage& usage)
        : function_(kernel.function), variant_(kernel.variant), has_resize_(usage.has_resize), slots_(kernel),
          arrays_(kernel.function.symbols) {}

    void run() && {
        for (ir::Symbol& symbol : function_.symbols) {
            if (symbol.kind == SymbolKind::Local) {
                symbol.shape = {symbol.get_element_count()};
                symbol.rank = 1;
            }
        }
        // The counts of several row arrays may be one array, which a resize writes.
        function_.arrays_overlap = variant_.arrays_overlap || has_resize_;
        rewrite_instructions(function_, std::bind_front(&StorageFlattener::visit, this));
        function_.body.instrs.insert_range(function_.body.instrs.begin(), prologue_);
    }

private:
    Replacement visit(ir::Builder& builder, ir::Instr& instr) {
        if (instr.op == Op::Extent) {
            return get_extent(builder, instr.symbol(), instr.dimension()).ids();
        }
        if (instr.op == Op::Capacity) {
            return get_allocated_extent(instr.symbol(), arrays_[instr.symbol()].rank - 1).ids();
        }
        if (instr.op == Op::Resize) {
            instr = {.op = Op::Store,
                     .operands = {compute_stored_row(instr.symbol(), true).id(), instr.operands[0]},
                     .attributes = get_flat_array(instr.symbol(), true)};
        } else if (ir::is_access(instr.op)) {
            flatten_access(instr);
        }
        return {};
    }

    void flatten_access(ir::Instr& access) {
        const ir::SymbolId array = access.symbol();
        const ir::Symbol& symbol = arrays_[array];
        const bool is_strided = variant_.get_array(array).strided;
        std::optional<Value> offset;
        if (symbol.kind == SymbolKind::Row || symbol.kind == SymbolKind::PerRow) {
            offset = compute_stored_row(array, false);
        } else if (is_strided) {
            offset = slots_.load_slot({Slot::Field::Origin, array});
        }
        for (int dimension = 0; dimension < symbol.rank; ++dimension) {
            const Value index = Value::from_id(access.operands[dimension]);
            offset = is_strided ? *offset + index * slots_.load_slot({Slot::Field::Stride, array, dimension})
                     : offset   ? *offset * get_allocated_extent(array, dimension) + index
                                : index;
        }
        access.operands.erase(access.operands.begin(), access.operands.begin() + symbol.rank);
        access.operands.insert(access.operands.begin(), offset.value_or(0).id());
        if (symbol.kind != SymbolKind::Local) {
            access.set_symbol(get_flat_array(array, false));
        }
    }

    /// The storage of an array that is private to a group of rows starts at the group's first row.
    Value compute_stored_row(int array, bool is_row_counts) {
        return load_row_coordinate(variant_.kind) -
               (load_coordinate(group_coordinate) &
                slots_.load_slot({Slot::Field::Private, array, 0, is_row_counts}));
    }

    /// The extent in memory, which for the last dimension of a row is its capacity.
    Value get_allocated_extent(int array, int dimension) {
        const ir::Symbol& symbol = arrays_[array];
        if (symbol.kind == SymbolKind::Local) {
            return Value(symbol.shape[dimension]).as(Scalar::I32);
        }
        if (const int last_extent = variant_.get_array(array).last_extent;
            last_extent > 0 && dimension + 1 == symbol.rank) {
            return Value(last_extent).as(Scalar::I32);
        }
        return slots_.load_slot(
            {Slot::Field::Extent, array, dimension + (symbol.kind == SymbolKind::Row ? 1 : 0)});
    }

    Value get_extent(ir::Builder& builder, int array, int dimension) {
        const ir::Symbol& symbol = arrays_[array];
        if (symbol.kind != SymbolKind::Row || dimension + 1 < symbol.rank) {
            return get_allocated_extent(array, dimension);
        }
        return has_resize_ ? load_row_count(builder, array) : get_invariant_row_count(array);
    }

    /// Without a resize a count cannot change, so the prologue loads it once.
    Value get_invariant_row_count(int array) {
        if (variant_.get_array(array).has_launch_row_counts) {
            if (variant_.gpu && variant_.kind == ir::LaunchKind::EachElement) {
                return load_coordinate(count_coordinate);
            }
            array = static_cast<int>(
                std::ranges::find(variant_.arrays, true, &ArraySpecialization::has_launch_row_counts) -
                variant_.arrays.begin());
        }
        const auto [entry, inserted] = row_counts_.try_emplace(array);
        if (inserted) {
            ir::Builder builder(function_, {});
            entry->second = load_row_count(builder, array).id();
            prologue_.append_range(builder.take_instructions());
        }
        return Value::from_id(entry->second);
    }

    Value load_row_count(ir::Builder& builder, int array) {
        return Value(builder.emit({.op = Op::Load,
                                   .operands = compute_stored_row(array, true).ids(),
                                   .attributes = get_flat_array(array, true)},
                                  {Scalar::I32}));
    }

    /// Returns the one-dimensional array of the elements, or the row counts, of parameter `array`.
    ir::SymbolId get_flat_array(int array, bool is_row_counts) {
        const ir::Symbol& symbol = arrays_[array];
        const ir::SymbolId flat_array =
            slots_.get_or_add_symbol({Slot::Field::Data, array, 0, is_row_counts},
                                     {.kind = SymbolKind::Array,
                                      .type = is_row_counts ? Type{Scalar::I32} : symbol.type,
                                      .rank = 1,
                                      .writable = is_row_counts ? has_resize_ : symbol.writable});
        slots_.get_or_add_symbol({Slot::Field::Size, array, 0, is_row_counts}, {.type = Scalar::I32});
        return flat_array;
    }

    ir::Function& function_;
    const Variant& variant_;
    bool has_resize_;
    SlotTable slots_;
    std::vector<ir::Symbol> arrays_; ///< The symbols before this pass.
    std::map<int, ir::ValueId> row_counts_;
    std::vector<ir::Instr> prologue_;
};

} // namespace

void flatten_storage(LoweredKernel& kernel, const ir::Usage& usage) {
    StorageFlattener(kernel, usage).run();
}

} // namespace weft::codegen
