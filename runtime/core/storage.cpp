#include "runtime/core/storage.hpp"

#include "runtime/core/context.hpp"

#include <weft/dsl/error.hpp>
#include <weft/dsl/join_text.hpp>
#include <weft/runtime/memory.hpp>

#include <algorithm>
#include <format>
#include <numeric>
#include <utility>

namespace weft::runtime {

void RowArrayRegistry::add(const StoragePtr& array) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(arrays_, [](const auto& weak) { return weak.expired(); });
    arrays_.push_back(array);
    ++generation_;
}

std::vector<StoragePtr> RowArrayRegistry::collect_live_arrays() {
    const std::scoped_lock lock(mutex_);
    std::vector<StoragePtr> live_arrays;
    for (const auto& weak : arrays_) {
        if (StoragePtr array = weak.lock()) {
            live_arrays.push_back(std::move(array));
        }
    }
    return live_arrays;
}

Storage::Storage(std::shared_ptr<Context> device, Shape extents, Constant fill_value)
    : context(std::move(device)), shape(std::move(extents)), fill(std::move(fill_value)) {
    const DefaultFloatMode mode;
    if (shape.empty() || shape.size() > max_rank) {
        throw UserError(
            std::format("the rank of an array must be from 1 to {}, not {}", max_rank, shape.size()));
    }
    if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent < 0 || extent > max_elements; })) {
        throw UserError(std::format("cannot create array {}: each extent must be from 0 to {}",
                                    describe(*this), max_elements));
    }
    // Keeps byte offsets within 64 bits. Available memory is checked at allocation, after scheduling has
    // determined the array's scope.
    const auto multiply_extent = [](double product, std::int64_t extent) {
        return product * static_cast<double>(std::max<std::int64_t>(extent, 1));
    };
    if (std::accumulate(shape.begin(), shape.end(), static_cast<double>(type().size()), multiply_extent) >
        0x1p60) {
        require_addressable();
        throw UserError(std::format(
            "cannot create array {}: it is empty, but the product of its nonzero extents exceeds 2^60 bytes",
            describe(*this)));
    }
}

Storage::Storage(std::shared_ptr<Context> device, Shape extents, Constant fill_value, Wrapped wrapped_memory,
                 std::shared_ptr<std::byte> memory)
    : Storage(std::move(device), std::move(extents), std::move(fill_value)) {
    require_addressable();
    wrapped = std::move(wrapped_memory);
    memory_ = context->backend().import_memory(std::move(memory), size() * type().size());
    address_ = memory_.get();
}

std::int64_t Storage::size() const {
    return shape.front() * row_size();
}

std::int64_t Storage::row_size() const {
    return std::accumulate(shape.begin() + 1, shape.end(), std::int64_t{1}, std::multiplies());
}

double Storage::bytes() const {
    return std::accumulate(
        shape.begin(), shape.end(), static_cast<double>(type().size()),
        [](double product, std::int64_t extent) { return product * static_cast<double>(extent); });
}

void Storage::require_addressable() const {
    if (bytes() / type().size() > max_elements) {
        throw OutOfMemory(std::format("array {} would need {}, but the maximum array size is {} elements",
                                      describe(*this), format_bytes(bytes()), max_elements));
    }
}

std::byte* Storage::address() {
    if (std::byte* cached_address = address_) {
        return cached_address;
    }
    const std::scoped_lock lock(mutex_);
    if (!memory_) {
        require_addressable();
        context->require_memory(bytes(), "array " + describe(*this));
        memory_ = context->backend().allocate(size(), fill);
    }
    return address_ = memory_.get();
}

void Storage::require_size(std::size_t host_bytes) const {
    if (static_cast<double>(host_bytes) != bytes()) {
        throw UserError(std::format("array {} has {} elements, but the host buffer has {}", describe(*this),
                                    size(), static_cast<double>(host_bytes) / type().size()));
    }
}

void Storage::require_writable() const {
    if (row_registry) {
        throw UserError(std::format("array {} is the counts array of a Rows; modify it with "
                                    "Rows::set_counts, or with Row::resize in a kernel",
                                    describe(*this)));
    }
    if (wrapped && wrapped->read_only) {
        throw UserError(
            std::format("cannot write to array {}, which wraps read-only memory", describe(*this)));
    }
}

void Storage::upload(std::span<const std::byte> contents) {
    require_size(contents.size());
    Backend& backend = context->backend();
    backend.wait_until_idle();
    backend.default_queue()->upload(address(), contents);
    backend.wait_until_idle();
}

std::shared_ptr<const StoragePtr> Storage::acquire_user_handle(const StoragePtr& self) {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<const StoragePtr> handle = user_handle_.lock();
    if (!handle) {
        user_handle_ = handle = std::make_shared<const StoragePtr>(self);
    }
    return handle;
}

bool Storage::has_user_handles() {
    const std::scoped_lock lock(mutex_);
    return !user_handle_.expired();
}

bool Storage::overlaps(const Storage& other) const {
    const auto starts_within = [](const Storage& inner, const Storage& outer) {
        const auto distance = reinterpret_cast<std::uintptr_t>(inner.address_.load()) -
                              reinterpret_cast<std::uintptr_t>(outer.address_.load());
        return outer.has_memory() && std::cmp_less(distance, outer.size() * outer.type().size());
    };
    return this == &other ||
           ((wrapped || other.wrapped) && (starts_within(*this, other) || starts_within(other, *this)));
}

StoragePtr make_storage(const Device& device, const Shape& shape, const Constant& fill,
                        Initialization initialization) {
    auto storage = std::make_shared<Storage>(device.context(), shape, fill);
    if (Recording* recording = device.context()->recording()) {
        (initialization == Initialization::Upload ? recording->uploaded : recording->created)
            .push_back(storage);
        recording->operations.emplace_back(Fill{storage, fill, true});
    }
    return storage;
}

std::string describe(const Storage& storage) {
    return std::format("{}[{}]", to_string(storage.type()), join_text(storage.shape, ", "));
}

} // namespace weft::runtime
