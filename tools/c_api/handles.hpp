#pragma once

#include <weft/weft.hpp>

#include <weft.h>

#include <deque>

namespace weft::c_api {

/// The polymorphic base of all handles, which lets `cast_handle` detect a handle of the wrong type.
struct Handle {
    virtual ~Handle() = default;
};

template <class Value>
struct ValueHandle : Handle {
    explicit ValueHandle(Value initial_value) : value(std::move(initial_value)) {}

    Value value;
};

/// Propagates the failure status of a `weft_body` callback through the C++ API.
struct CallbackFailed {
    weft_status status;
};

/// Maps the active exception to a status, and stores its message for `weft_last_error`.
weft_status translate_exception() noexcept;

template <class Action>
weft_status catch_errors(const Action& action) noexcept {
    try {
        action();
        return WEFT_OK;
    } catch (...) {
        return translate_exception();
    }
}

[[noreturn]] void throw_argument_error(const char* name, const char* reason);

template <class T>
T* require_non_null(T* pointer, const char* name) {
    if (pointer == nullptr) {
        throw_argument_error(name, "is null");
    }
    return pointer;
}

/// Returns null if `handle` is not a `Kind`.
template <class Kind>
const Kind* cast_handle(const void* handle) {
    return dynamic_cast<const Kind*>(static_cast<const Handle*>(handle));
}

template <class Kind>
const Kind& require_handle(const Kind* handle, const char* name) {
    if (cast_handle<Kind>(require_non_null(handle, name)) == nullptr) {
        throw_argument_error(name, "has the wrong handle type");
    }
    return *handle;
}

template <class T>
std::span<T> make_span(T* elements, std::size_t count, const char* name) {
    return {count > 0 ? require_non_null(elements, name) : nullptr, count};
}

template <class Kind, class Value>
void create_handle(Kind** output, Value value) {
    *output = new Kind(std::move(value));
}

Shape make_shape(std::int32_t rank, const std::int64_t* extents);
std::function<void()> wrap_callback(weft_body body, void* user);
Constant make_constant(Type type, const void* value, std::size_t bytes, const std::string& name);

} // namespace weft::c_api

/// Argument checks for a non-null pointer and for a handle of its declared type. Both return the argument, or
/// throw a `UserError` that names the parameter.
#define WEFT_NON_NULL(pointer) ::weft::c_api::require_non_null(pointer, #pointer)
#define WEFT_HANDLE(handle) ::weft::c_api::require_handle(handle, #handle)

// NOLINTBEGIN(readability-identifier-naming): C API names
struct weft_device final : weft::c_api::ValueHandle<weft::Device> {
    using ValueHandle::ValueHandle;
    std::string name = value.name();
};

struct weft_stream final : weft::c_api::ValueHandle<weft::Stream> {
    using ValueHandle::ValueHandle;
};

struct weft_type final : weft::c_api::ValueHandle<weft::Type> {
    using ValueHandle::ValueHandle;
};

struct weft_array final : weft::c_api::ValueHandle<weft::AnyArray> {
    using ValueHandle::ValueHandle;
    std::string type_name = get_warp_type_name(value.type());
};

struct weft_parameter final : weft::c_api::ValueHandle<weft::AnyParameter> {
    using ValueHandle::ValueHandle;
};

struct weft_source final : weft::c_api::ValueHandle<weft::Source> {
    explicit weft_source(weft::Source source);

    std::vector<std::string> names;
    std::vector<const char*> name_pointers;
};

struct weft_kernel final : weft::c_api::ValueHandle<weft::AnyKernel> {
    explicit weft_kernel(weft::AnyKernel kernel);

    std::deque<std::string> type_names;
    std::vector<weft_parameter_info> parameters;
};

struct weft_graph final : weft::c_api::ValueHandle<weft::LoadedGraph> {
    using ValueHandle::ValueHandle;
};
// NOLINTEND(readability-identifier-naming)
