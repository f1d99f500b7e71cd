#include "runtime/cuda/driver/api.hpp"

#include "codegen/cuda/shared_library.hpp"

#include <format>

namespace weft::runtime::cuda {
namespace {

constexpr int min_driver_version = 12000;

std::string describe_result(const Driver& api, CUresult result) {
    const char* name = nullptr;
    const char* description = nullptr;
    if (api.GetErrorName.unchecked(result, &name) != CUDA_SUCCESS ||
        api.GetErrorString.unchecked(result, &description) != CUDA_SUCCESS) {
        return std::format("error {}", static_cast<int>(result));
    }
    return std::format("{} ({})", description, name);
}

codegen::cuda::SharedLibrary open_library() {
    try {
        return {"WEFT_CUDA_DRIVER", {"libcuda.so.1"}, "no NVIDIA driver was found"};
    } catch (const UserError& error) {
        throw NoGpuError(error.what());
    }
}

Driver open_driver() {
    const codegen::cuda::SharedLibrary library = open_library();
    Driver api;
    if (library.require_symbol<PFN_cuDriverGetVersion_v2020>("cuDriverGetVersion")(&api.version) !=
        CUDA_SUCCESS) {
        throw UserError(library.path() + " is not a working NVIDIA driver: cuDriverGetVersion failed");
    }
    if (api.version < min_driver_version) {
        throw UserError(std::format("the NVIDIA driver is too old: it supports CUDA {}, but Weft requires {}",
                                    format_cuda_version(api.version),
                                    format_cuda_version(min_driver_version)));
    }
    const auto get_proc_address = library.require_symbol<PFN_cuGetProcAddress_v12000>("cuGetProcAddress_v2");
    const auto load_function = [&]<class Pointer>(CheckedFunction<Pointer>& function, const char* name,
                                                  int min_version) {
        void* address = nullptr;
        if (get_proc_address(name, &address, min_version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr) !=
                CUDA_SUCCESS ||
            address == nullptr) {
            throw UserError(std::format("the NVIDIA driver does not export the function {}", name));
        }
        function = {reinterpret_cast<Pointer>(address), name};
    };
#define WEFT_LOAD(function, min_version) load_function(api.function, "cu" #function, min_version);
    WEFT_DRIVER_FUNCTIONS(WEFT_LOAD)
    if (api.version >= min_version_for_conditional_nodes) {
        WEFT_CUDA_12_4_FUNCTIONS(WEFT_LOAD)
    }
#undef WEFT_LOAD
    if (const CUresult result = api.Init.unchecked(0); result != CUDA_SUCCESS) {
        const std::string message = "the NVIDIA driver failed to initialize: " + describe_result(api, result);
        if (result == CUDA_ERROR_NO_DEVICE) {
            throw NoGpuError(message);
        }
        throw UserError(message);
    }
    return api;
}

} // namespace

const Driver& get_driver() {
    static const Driver api = open_driver();
    return api;
}

void check_cuda_result(CUresult result, const char* function) {
    if (result == CUDA_ERROR_OUT_OF_MEMORY) {
        throw OutOfMemory(std::format("the GPU is out of memory (in {})", function));
    }
    if (result != CUDA_SUCCESS) {
        throw DeviceError(std::format("{} failed: {}", function, describe_result(get_driver(), result)));
    }
}

std::string format_cuda_version(int version) {
    return std::format("{}.{}", version / 1000, version % 1000 / 10);
}

} // namespace weft::runtime::cuda
