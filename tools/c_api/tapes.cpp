#include "tools/c_api/handles.hpp"

using namespace weft;
using namespace weft::c_api;

struct weft_tape final : ValueHandle<Tape> { // NOLINT(readability-identifier-naming): C API name
    using ValueHandle::ValueHandle;
};

namespace {

std::vector<AnyArray> unwrap_arrays(const weft_array* const* handles, std::size_t count, const char* name) {
    std::vector<AnyArray> arrays;
    for (const weft_array* handle : make_span(handles, count, name)) {
        arrays.push_back(require_handle(handle, name).value);
    }
    return arrays;
}

} // namespace

weft_status weft_tape_create(const weft_device* device, weft_body body, void* user,
                             const weft_array* const* inputs, size_t input_count,
                             const weft_array* const* outputs, size_t output_count, weft_tape** tape) {
    return catch_errors([&] {
        create_handle(WEFT_NON_NULL(tape), Tape(WEFT_HANDLE(device).value, wrap_callback(body, user),
                                                unwrap_arrays(inputs, input_count, "inputs"),
                                                unwrap_arrays(outputs, output_count, "outputs")));
    });
}

weft_status weft_tape_forward(const weft_tape* tape) {
    return catch_errors([&] { WEFT_HANDLE(tape).value.forward(); });
}

weft_status weft_tape_backward(const weft_tape* tape) {
    return catch_errors([&] { WEFT_HANDLE(tape).value.backward(); });
}

weft_status weft_tape_gradient(const weft_tape* tape, const weft_array* input, weft_array** gradient) {
    return catch_errors([&] {
        create_handle(WEFT_NON_NULL(gradient), WEFT_HANDLE(tape).value.gradient(WEFT_HANDLE(input).value));
    });
}

weft_status weft_tape_seed(const weft_tape* tape, const weft_array* output, weft_array** seed) {
    return catch_errors(
        [&] { create_handle(WEFT_NON_NULL(seed), WEFT_HANDLE(tape).value.seed(WEFT_HANDLE(output).value)); });
}
