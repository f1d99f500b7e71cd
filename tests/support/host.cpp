#include "tests/support/host.hpp"

#include <weft/dsl/integers.hpp>

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <format>

namespace weft::test {

void* CudaHost::find_function(const char* function, int cuda_version) {
    const std::string driver_path = get_environment_variable("WEFT_CUDA_DRIVER");
    void* library = ::dlopen(driver_path.empty() ? "libcuda.so.1" : driver_path.c_str(), RTLD_NOW);
    using GetProcAddress = int (*)(const char*, void**, int, std::uint64_t, void*);
    void* address = nullptr;
    check_result(function, reinterpret_cast<GetProcAddress>(::dlsym(library, "cuGetProcAddress_v2"))(
                               function, &address, cuda_version, 0, nullptr));
    return address;
}

void CudaHost::check_result(const char* function, int result) {
    if (result != 0) {
        throw std::runtime_error(std::format("CUDA driver call {} failed with error {}", function, result));
    }
}

CudaHost::CudaHost() {
    void* context = nullptr;
    call("cuDevicePrimaryCtxRetain", 7000, &context, 0);
    call("cuCtxPushCurrent", 4000, context);
    call("cuStreamCreate", 2000, &stream_, 1U);
}

CudaHost::~CudaHost() { // NOLINT(bugprone-exception-escape): a failure here should end the tests
    void* context = nullptr;
    call("cuStreamDestroy", 4000, stream_);
    call("cuCtxPopCurrent", 4000, &context);
    call("cuDevicePrimaryCtxRelease", 11000, 0);
}

HostMemory::HostMemory(const Device& device, std::size_t bytes, bool guard_after) {
    if (device.name() != "cpu") {
        const CudaHost host;
        std::byte* address = nullptr;
        CudaHost::call("cuMemAlloc", 3020, &address, std::max<std::size_t>(round_up(bytes, 4), 4));
        memory_ = {address, [device](std::byte* allocation) {
            const CudaHost deleter_host;
            CudaHost::call("cuMemFree", 3020, allocation);
        }};
        return;
    }
    const std::size_t page_size = ::sysconf(_SC_PAGESIZE);
    const std::size_t usable_bytes = round_up(bytes, page_size);
    auto* mapping = static_cast<std::byte*>(::mmap(nullptr, usable_bytes + (2 * page_size), PROT_NONE,
                                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    ::mprotect(mapping + page_size, usable_bytes, PROT_READ | PROT_WRITE);
    memory_ = {mapping + page_size + (guard_after ? usable_bytes - bytes : 0),
               [=](std::byte* /*start*/) { ::munmap(mapping, usable_bytes + (2 * page_size)); }};
}

} // namespace weft::test
