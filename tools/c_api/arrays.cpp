#include "tools/c_api/handles.hpp"

#include <algorithm>
#include <format>

using namespace weft;
using namespace weft::c_api;

namespace {

/// Calls `function(user)` on destruction, unless `function` is null.
struct ReleaseCallback {
    ReleaseCallback() = default;
    ReleaseCallback(const ReleaseCallback&) = delete;
    ReleaseCallback& operator=(const ReleaseCallback&) = delete;
    ~ReleaseCallback() {
        if (function != nullptr) {
            function(user);
        }
    }

    void (*function)(void*) = nullptr;
    void* user = nullptr;
};

template <class Managed>
weft_status import_dlpack_tensor(const weft_device* device, Managed* tensor, const weft_type* type,
                                 weft_array** array) {
    return catch_errors([&] {
        weft_array** const output = WEFT_NON_NULL(array); // Validate before taking ownership of `tensor`.
        create_handle(output,
                      from_dlpack(WEFT_HANDLE(device).value, tensor,
                                  type != nullptr ? std::optional(WEFT_HANDLE(type).value) : std::nullopt));
    });
}

} // namespace

weft_status weft_array_create(const weft_device* device, const weft_type* type, int32_t rank,
                              const int64_t* shape, weft_array** array) {
    return catch_errors([&] {
        create_handle(WEFT_NON_NULL(array), AnyArray(WEFT_HANDLE(device).value, make_shape(rank, shape),
                                                     Constant(WEFT_HANDLE(type).value)));
    });
}

weft_status weft_array_wrap(const weft_device* device, const weft_type* type, const weft_memory* memory,
                            void (*release)(void* user), void* user, weft_array** array) {
    return catch_errors([&] {
        const weft_memory& layout = *WEFT_NON_NULL(memory);
        const Shape shape = make_shape(layout.rank, layout.shape);
        const Shape strides = make_shape(layout.rank, layout.strides);
        const auto owner = std::make_shared<ReleaseCallback>();
        const AnyArray wrapped = AnyArray::wrap(WEFT_HANDLE(device).value, WEFT_HANDLE(type).value,
                                                {layout.data, shape, strides, layout.read_only != 0, owner});
        // A caller that leaves `strides` zero-initialized may expect a packed array.
        if (layout.read_only == 0 && wrapped.size() > 1 && std::ranges::count(strides, 0) == layout.rank) {
            throw UserError(std::format("memory->strides are all zero, so the {} elements have one address; "
                                        "set memory->read_only to broadcast it, or set the strides in bytes",
                                        wrapped.size()));
        }
        create_handle(WEFT_NON_NULL(array), wrapped);
        owner->function = release;
        owner->user = user;
    });
}

weft_status weft_array_memory(const weft_array* array, weft_memory* memory) {
    return catch_errors([&] {
        const ArrayMemory array_memory = WEFT_HANDLE(array).value.memory();
        *WEFT_NON_NULL(memory) = {array_memory.data, static_cast<int32_t>(array_memory.shape.size()),
                                  array_memory.read_only ? 1 : 0};
        std::ranges::copy(array_memory.shape, memory->shape);
        std::ranges::copy(array_memory.strides, memory->strides);
    });
}

weft_status weft_array_type(const weft_array* array, const char** name, size_t* size) {
    return catch_errors([&] {
        std::tie(*WEFT_NON_NULL(name), *WEFT_NON_NULL(size)) =
            std::pair(WEFT_HANDLE(array).type_name.c_str(), WEFT_HANDLE(array).value.type().size());
    });
}

weft_status weft_array_write(const weft_array* array, const void* from, size_t bytes) {
    return catch_errors([&] {
        WEFT_HANDLE(array).value.write_bytes(make_span(static_cast<const std::byte*>(from), bytes, "from"));
    });
}

weft_status weft_array_read(const weft_array* array, void* to, size_t bytes) {
    return catch_errors([&] {
        const AnyArray& source = WEFT_HANDLE(array).value;
        if (const std::int64_t array_bytes = source.size() * source.type().size();
            bytes != static_cast<std::size_t>(array_bytes)) {
            throw UserError(
                std::format("the argument \"bytes\" is {}, but the array has {} bytes", bytes, array_bytes));
        }
        source.read_bytes(make_span(static_cast<std::byte*>(to), bytes, "to"));
    });
}

weft_status weft_array_copy(const weft_array* from, const weft_array* to) {
    return catch_errors([&] { copy(WEFT_HANDLE(from).value, WEFT_HANDLE(to).value); });
}

weft_status weft_array_fill(const weft_array* array, const void* value, size_t bytes) {
    return catch_errors([&] {
        const AnyArray& target = WEFT_HANDLE(array).value;
        fill(target, make_constant(target.type(), value, bytes, "an element"));
    });
}

weft_status weft_array_from_dlpack_versioned(const weft_device* device, DLManagedTensorVersioned* tensor,
                                             const weft_type* type, weft_array** array) {
    return import_dlpack_tensor(device, tensor, type, array);
}

weft_status weft_array_to_dlpack_versioned(const weft_array* array, const weft_stream* consumer,
                                           DLManagedTensorVersioned** tensor) {
    return catch_errors([&] {
        DLManagedTensorVersioned** const output = WEFT_NON_NULL(tensor);
        *output = to_dlpack_versioned(WEFT_HANDLE(array).value,
                                      consumer != nullptr ? std::optional(WEFT_HANDLE(consumer).value)
                                                          : std::nullopt);
    });
}

weft_status weft_array_from_dlpack(const weft_device* device, DLManagedTensor* tensor, const weft_type* type,
                                   weft_array** array) {
    return import_dlpack_tensor(device, tensor, type, array);
}

weft_status weft_array_to_dlpack(const weft_array* array, DLManagedTensor** tensor) {
    return catch_errors([&] {
        DLManagedTensor** const output = WEFT_NON_NULL(tensor);
        *output = to_dlpack(WEFT_HANDLE(array).value);
    });
}
