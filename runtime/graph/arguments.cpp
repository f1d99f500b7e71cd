#include "runtime/graph/arguments.hpp"

#include <algorithm>
#include <bit>

namespace weft::runtime {
namespace {

using Field = codegen::Slot::Field;

/// Returns the value of `slot` for a view. A packed view is passed as an ordinary array. A strided view is
/// passed as its base array with an origin and strides.
std::uint64_t compute_slot_value(const codegen::Slot& slot, const View& view, const Storage& array,
                                 std::uint64_t address) {
    const int alignment = view.type.alignment();
    switch (slot.field) {
        case Field::Data: return address + (view.is_packed() ? view.offset : 0);
        case Field::Size:
            return view.is_packed() ? view.size() : array.size() * array.type().size() / alignment;
        case Field::Origin: return view.offset / alignment;
        case Field::Stride: return static_cast<std::uint32_t>(view.strides[slot.index] / alignment);
        default: return view.shape[slot.index];
    }
}

std::uint64_t compute_slot_value(const codegen::Slot& slot, const Launch& launch,
                                 const Placement& placement) {
    switch (slot.field) {
        case Field::Unused: return 0;
        case Field::Dimension: return launch.dimensions[slot.index];
        case Field::Multiplier:
        case Field::Shift: {
            // Granlund and Montgomery's division by invariant integers, for dividends of 31 bits.
            const auto divisor = static_cast<std::uint64_t>(std::max<std::int64_t>(
                slot.index == 0 ? get_tid_divisor(launch) : launch.dimensions[slot.index], 1));
            const int shift = 31 + std::bit_width(divisor - 1);
            return slot.field == Field::Shift ? shift : ((std::uint64_t{1} << shift) / divisor) + 1;
        }
        case Field::Component: {
            const Argument& argument = launch.arguments[slot.argument];
            return (argument.parameter ? argument.parameter->get() : argument.value).bits(slot.index);
        }
        default: break;
    }
    Storage& array = *get_slot_array(slot, launch);
    if (const std::shared_ptr<const View>& view = launch.arguments[slot.argument].view) {
        return compute_slot_value(slot, *view, array, placement.address(array));
    }
    const bool is_private = array.scope == Storage::Scope::Private;
    switch (slot.field) {
        case Field::Data: return placement.address(array);
        case Field::Size: return is_private ? placement.row_count * array.row_size() : array.size();
        case Field::Private: return is_private ? ~std::uint32_t{0} : 0;
        default: return array.shape[slot.index];
    }
}

} // namespace

std::int64_t get_tid_divisor(const Launch& launch) {
    const std::optional<ir::Instr>& divisor = launch.kernel->usage.tid_divisor;
    if (!divisor || launch.kind != Domain::Kind::Grid || launch.dimensions.size() != 1 ||
        launch.kernel->tid_rank != 1) {
        return 0;
    }
    if (divisor->op == ir::Op::Constant) {
        return static_cast<int>(divisor->bits());
    }
    const Argument& argument = launch.arguments[divisor->symbol()];
    return argument.parameter ? 0
           : argument.array   ? argument.shape()[divisor->dimension()]
                              : static_cast<int>(argument.value.bits(divisor->component()));
}

const StoragePtr& get_slot_array(const codegen::Slot& slot, const Launch& launch) {
    const Argument& argument = launch.arguments[slot.argument];
    return slot.is_row_counts ? argument.counts : argument.array;
}

void pack_arguments(const codegen::LoweredKernel& kernel, const Launch& launch, const Placement& placement,
                    std::vector<std::uint64_t>& words) {
    for (const codegen::Slot& slot : kernel.slots) {
        words.push_back(compute_slot_value(slot, launch, placement));
    }
}

std::uint64_t get_device_address(Storage& array) {
    return reinterpret_cast<std::uintptr_t>(array.address());
}

codegen::Variant make_variant(const Launch& launch, bool flattens_grid) {
    codegen::Variant variant{.kind = launch.kind,
                             .is_flat = flattens_grid && launch.kind == Domain::Kind::Grid,
                             .launch_rank = static_cast<int>(launch.dimensions.size()),
                             .arrays_overlap = has_overlapping_arrays(launch),
                             .arrays = std::vector<codegen::ArraySpecialization>(launch.arguments.size())};
    for (std::size_t k = 0; k < launch.arguments.size(); ++k) {
        const Argument& argument = launch.arguments[k];
        const ir::Symbol& parameter = launch.kernel->symbols[k];
        codegen::ArraySpecialization& specialization = variant.arrays[k];
        specialization.strided = argument.view && !argument.view->is_packed();
        specialization.has_launch_row_counts = argument.counts && argument.counts == launch.counts;
        constexpr std::int64_t max_specialized_extent = 16;
        if (parameter.kind == ir::SymbolKind::Array && parameter.rank > 1 &&
            argument.shape().back() <= max_specialized_extent) {
            specialization.last_extent = static_cast<std::uint8_t>(argument.shape().back());
        }
    }
    return variant;
}

} // namespace weft::runtime
