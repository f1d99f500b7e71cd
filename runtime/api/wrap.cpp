// Wraps external memory as arrays, and exposes the memory of arrays to the host program.

#include "runtime/graph/builtin_kernels.hpp"
#include "runtime/graph/compiled_graph.hpp"

#include <weft/dsl/join_text.hpp>

#include <algorithm>
#include <format>

namespace weft {
namespace {

using runtime::Storage;
using runtime::View;

/// Validates `memory` and returns its layout. Dimensions whose stride is irrelevant (extent 1, or an empty
/// array) get packed strides.
View validate_layout(const Device& device, Type type, const ArrayMemory& memory) {
    const Storage array(device.context(), memory.shape, Constant(type));
    array.require_addressable();
    const auto require = [&](bool condition, const std::string& reason) {
        if (!condition) {
            throw UserError(std::format("cannot wrap array {}: {}", describe(array), reason));
        }
    };
    const auto address = reinterpret_cast<std::uintptr_t>(memory.data);
    const int alignment = type.alignment();
    require(address != 0 || array.size() == 0, "memory.data is null");
    require(address % alignment == 0,
            std::format("memory.data ({:#x}) is not aligned to {} bytes", address, alignment));
    require(memory.strides.empty() || memory.strides.size() == memory.shape.size(),
            std::format("memory.strides has {} elements, but memory.shape has {}", memory.strides.size(),
                        memory.shape.size()));

    View view{type, memory.shape, runtime::compute_packed_strides(type, memory.shape)};
    double span_in_words = static_cast<double>(type.size()) / alignment;
    for (std::size_t d = 0; d < memory.strides.size(); ++d) {
        if (memory.shape[d] > 1 && array.size() > 0) {
            view.strides[d] = memory.strides[d];
            require(view.strides[d] % alignment == 0,
                    std::format("memory.strides[{}] is {}, which is not a multiple of {} bytes", d,
                                view.strides[d], alignment));
            span_in_words += std::abs(static_cast<double>(view.strides[d]) / alignment) *
                             static_cast<double>(view.shape[d] - 1);
        }
    }
    require(view.is_packed() || span_in_words <= runtime::max_elements,
            std::format("strides may span at most {} components", runtime::max_elements));
    if (array.size() > 0) {
        view.offset = -view.get_byte_range().first;
        view.misalignment =
            device.threads() == 0 ? static_cast<int>((address - view.offset) % runtime::max_access_bytes) : 0;
    }
    return view;
}

/// Returns true if two elements of the nonempty `view` share a byte.
bool has_overlapping_elements(const View& view) {
    std::vector<std::pair<std::int64_t, std::int64_t>> dimensions; // Absolute stride and extent.
    for (std::size_t d = 0; d < view.shape.size(); ++d) {
        if (view.shape[d] > 1) {
            dimensions.emplace_back(std::abs(view.strides[d]), view.shape[d]);
        }
    }
    std::ranges::sort(dimensions);
    const std::int64_t element_size = view.type.size();
    std::int64_t span = element_size;
    std::int64_t element_count = 1;
    bool is_nested = true; // Each stride is at least the span of the dimensions with smaller strides.
    for (const auto& [stride, extent] : dimensions) {
        is_nested = is_nested && stride >= span;
        span += stride * (extent - 1);
        element_count *= extent;
        if (element_count * element_size > span) {
            return true;
        }
    }
    if (is_nested) {
        return false;
    }
    // The dimensions interleave, which no slice or transposition produces, so enumerate the offsets.
    std::vector<std::int64_t> offsets{0};
    for (const auto& [stride, extent] : dimensions) {
        const std::int64_t inner_count = std::ssize(offsets);
        for (std::int64_t k = 0; k < inner_count * (extent - 1); ++k) {
            offsets.push_back(offsets[k] + stride);
        }
    }
    std::ranges::sort(offsets);
    return std::ranges::adjacent_find(offsets, [&](std::int64_t low, std::int64_t high) {
        return high - low < element_size;
    }) != offsets.end();
}

AnyArray wrap_memory(const Device& device, const Constant& fill, ArrayMemory memory) {
    const DefaultFloatMode mode;
    const Type type = fill.type();
    const View view = validate_layout(device, type, memory);
    if (view.size() == 0) {
        return AnyArray(std::make_shared<Storage>(device.context(), view.shape, fill));
    }
    const std::shared_ptr<std::byte> base_address(std::move(memory.owner),
                                                  static_cast<std::byte*>(memory.data) - view.offset);
    // The compiler assumes that different indices address different elements, so writes to aliases would
    // race.
    const Storage::Wrapped wrapped{view, memory.read_only || has_overlapping_elements(view)};
    if (view.is_packed()) {
        return AnyArray(std::make_shared<Storage>(device.context(), view.shape, fill, wrapped, base_address));
    }
    const Shape word_shape{view.get_byte_range().second / type.alignment()};
    const Constant zero(Type{get_unsigned_type(type.alignment())});
    return AnyArray(std::make_shared<Storage>(device.context(), word_shape, zero, wrapped, base_address))
        .with_view(view);
}

} // namespace

AnyArray AnyArray::wrap(const Device& device, Type type, ArrayMemory memory) {
    return wrap_memory(device, Constant(type), std::move(memory));
}

AnyArray Rows::wrap_array(const Constant& fill, ArrayMemory memory) const {
    device().context()->require_not_capturing("wrap a row array");
    const Shape& shape = memory.shape;
    if (shape.size() < 2 || shape.size() > 3 || shape.front() != size() || shape.back() != capacity()) {
        throw UserError(std::format("memory.shape [{}] does not match {} rows with capacity {}",
                                    join_text(shape, ", "), size(), capacity()));
    }
    AnyArray array = wrap_memory(device(), fill, std::move(memory));
    const runtime::StoragePtr& storage = array.storage();
    storage->require_writable();
    storage->counts = counts_.storage();
    storage->counts->row_registry->add(storage);
    runtime::submit(storage->context, runtime::make_padding_launch(storage, nullptr));
    return array;
}

ArrayMemory AnyArray::memory() const {
    const DefaultFloatMode mode;
    const View view = runtime::get_layout(*this);
    Storage& storage = *base();
    return {storage.address() + view.offset, view.shape, view.strides,
            storage.row_registry || (storage.wrapped && storage.wrapped->read_only), user_handle_};
}

} // namespace weft
