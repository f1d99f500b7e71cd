#pragma once

#include "codegen/lowered_kernel.hpp"
#include "runtime/core/operations.hpp"

#include <map>

namespace weft::runtime {

using AddressResolver = std::uint64_t (*)(Storage& array);

/// Returns the device address of `array`, allocating it if necessary.
std::uint64_t get_device_address(Storage& array);

/// Maps the arrays of a launch to addresses.
struct Placement {
    AddressResolver resolve_address = get_device_address;
    /// Addresses of back-end storage that replaces an array: a privatized copy, or the current block of
    /// `row_count` rows of a private array.
    std::map<const Storage*, std::uint64_t> private_addresses;
    int row_count = 0;

    std::uint64_t address(Storage& array) const {
        const auto found = private_addresses.find(&array);
        return found != private_addresses.end() ? found->second : resolve_address(array);
    }
};

/// Returns the device-independent specialization of `launch`. `flattens_grid` sets `Variant::is_flat` for a
/// grid launch.
codegen::Variant make_variant(const Launch& launch, bool flattens_grid);

/// Returns the value by which the kernel of a one-dimensional grid launch divides `tid`. The result is not
/// positive if there is no such divisor or if it can change between replays.
std::int64_t get_tid_divisor(const Launch& launch);

/// Returns the array that `slot` describes.
const StoragePtr& get_slot_array(const codegen::Slot& slot, const Launch& launch);

/// Appends a launch's argument block to `words`.
void pack_arguments(const codegen::LoweredKernel& kernel, const Launch& launch, const Placement& placement,
                    std::vector<std::uint64_t>& words);

/// Calls `visit(slot_index, word)` with the current value of each slot that is bound to a `Parameter`.
template <class Visit>
void for_each_parameter_word(const codegen::LoweredKernel& kernel, const Launch& launch, const Visit& visit) {
    for (std::size_t s = 0; s < kernel.slots.size(); ++s) {
        const codegen::Slot& slot = kernel.slots[s];
        if (slot.field == codegen::Slot::Field::Component && launch.arguments[slot.argument].parameter) {
            visit(s, launch.arguments[slot.argument].parameter->get().bits(slot.index));
        }
    }
}

} // namespace weft::runtime
