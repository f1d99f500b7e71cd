#include "runtime/core/context.hpp"
#include "runtime/graph/builtin_kernels.hpp"
#include "runtime/graph/compiled_graph.hpp"

#include <weft/runtime/rows.hpp>

#include <format>

namespace weft {

using runtime::Storage;
using runtime::StoragePtr;

namespace {

Constant make_capacity_constant(std::int64_t capacity) {
    if (capacity < 0 || capacity >= runtime::max_elements) {
        throw UserError(
            std::format("Rows: capacity must be from 0 to {}, not {}", runtime::max_elements - 1, capacity));
    }
    return Constant(static_cast<int>(capacity));
}

AnyArray make_counts_array(const Device& device, std::int64_t size, std::int64_t capacity,
                           runtime::Initialization initialization) {
    const StoragePtr counts =
        runtime::make_storage(device, {size}, make_capacity_constant(capacity), initialization);
    const auto full_counts = std::make_shared<Storage>(device.context(), counts->shape, counts->fill);
    full_counts->is_full_counts = true;
    counts->row_registry = std::make_unique<runtime::RowArrayRegistry>(full_counts);
    return AnyArray(counts);
}

AnyArray get_counts_array(const AnyArray& array) {
    const StoragePtr& storage = array.storage();
    if (!storage->counts && !storage->row_registry) {
        throw UserError(std::format("array {} is not a row array", describe(*storage)));
    }
    return AnyArray(storage->row_registry ? storage : storage->counts);
}

void upload_counts(const Rows& rows, std::span<const int> counts) {
    if (std::ssize(counts) != rows.size()) {
        throw UserError(
            std::format("counts has {} elements, but there are {} rows", counts.size(), rows.size()));
    }
    for (std::size_t row = 0; row < counts.size(); ++row) {
        if (counts[row] < 0 || counts[row] > rows.capacity()) {
            throw UserError(std::format("counts[{}] is {}, but must be from 0 to the row capacity {}", row,
                                        counts[row], rows.capacity()));
        }
    }
    rows.counts().storage()->upload(std::as_bytes(counts));
}

} // namespace

Rows::Rows(const Device& device, std::int64_t size, std::int64_t capacity)
    : counts_(make_counts_array(device, size, capacity, runtime::Initialization::FillValue)) {}

Rows::Rows(const Device& device, std::span<const int> counts, std::int64_t capacity)
    : counts_(make_counts_array(device, std::ssize(counts), capacity, runtime::Initialization::Upload)) {
    upload_counts(*this, counts);
}

Rows::Rows(const AnyArray& array) : counts_(get_counts_array(array)) {}

int Rows::capacity() const {
    return static_cast<int>(counts_.storage()->fill.bits(0));
}

void Rows::set_counts(std::span<const int> counts) const {
    const StoragePtr& storage = counts_.storage();
    storage->context->require_not_capturing("set counts from the host");
    upload_counts(*this, counts);
    for (const StoragePtr& array : storage->row_registry->collect_live_arrays()) {
        if (array->scope == Storage::Scope::Visible && array->has_memory()) {
            runtime::submit(storage->context, runtime::make_padding_launch(array, nullptr));
        }
    }
}

AnyArray Rows::make_array(const Constant& fill, std::optional<std::int64_t> layers) const {
    const Shape shape = layers ? Shape{size(), *layers, capacity()} : Shape{size(), capacity()};
    const StoragePtr storage = runtime::make_storage(device(), shape, fill);
    storage->counts = counts_.storage();
    storage->counts->row_registry->add(storage);
    return AnyArray(storage);
}

} // namespace weft
