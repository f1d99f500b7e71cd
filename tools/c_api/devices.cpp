#include "tools/c_api/handles.hpp"

using namespace weft;
using namespace weft::c_api;

weft_status weft_device_open(const char* name, const weft_device_options* options, weft_device** device) {
    return catch_errors([&] {
        const weft_device_options c_options = options != nullptr ? *options : weft_device_options{};
        DeviceOptions device_options{.threads = c_options.threads};
        if (c_options.log != nullptr) {
            device_options.log = [c_options](LogLevel level, std::string_view message) {
                c_options.log(c_options.user, static_cast<weft_log_level>(level),
                              std::string(message).c_str());
            };
        }
        create_handle(WEFT_NON_NULL(device), Device::open(name != nullptr ? name : "", device_options));
    });
}

weft_status weft_device_name(const weft_device* device, const char** name) {
    return catch_errors([&] { *WEFT_NON_NULL(name) = WEFT_HANDLE(device).name.c_str(); });
}

weft_status weft_device_synchronize(const weft_device* device) {
    return catch_errors([&] { WEFT_HANDLE(device).value.synchronize(); });
}

weft_status weft_device_get_cuda_stream(const weft_device* device, void** cuda_stream) {
    return catch_errors(
        [&] { *WEFT_NON_NULL(cuda_stream) = Stream::default_of(WEFT_HANDLE(device).value).handle(); });
}

weft_status weft_stream_wrap(const weft_device* device, void* cuda_stream, weft_stream** stream) {
    return catch_errors(
        [&] { create_handle(WEFT_NON_NULL(stream), Stream::wrap(WEFT_HANDLE(device).value, cuda_stream)); });
}
