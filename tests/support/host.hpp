#pragma once

#include "tests/support/harness.hpp"

/// Resources that an application that embeds Weft creates itself.
namespace weft::test {

/// Calls the CUDA driver directly, in the primary context of GPU 0. Handles are `void*`, so no CUDA header is
/// needed.
class CudaHost {
public:
    CudaHost();
    ~CudaHost();
    CudaHost(const CudaHost&) = delete;
    CudaHost& operator=(const CudaHost&) = delete;

    /// `cuda_version` selects the version of the function's signature. Throws if the call fails.
    template <class... Arguments>
    static void call(const char* function, int cuda_version, Arguments... arguments) {
        check_result(function, reinterpret_cast<int (*)(Arguments...)>(find_function(function, cuda_version))(
                                   arguments...));
    }

    void* stream() const { return stream_; }

private:
    static void* find_function(const char* function, int cuda_version);
    static void check_result(const char* function, int result);

    void* stream_ = nullptr;
};

/// Device memory that Weft did not allocate. On the CPU, a guard page directly follows it if `guard_after` is
/// true, and otherwise directly precedes it.
class HostMemory {
public:
    HostMemory(const Device& device, std::size_t bytes, bool guard_after = true);

    std::byte* data() const { return memory_.get(); }
    const std::shared_ptr<std::byte>& owner() const { return memory_; }

    template <HostType T>
    T* as() const {
        return reinterpret_cast<T*>(data());
    }

private:
    std::shared_ptr<std::byte> memory_;
};

} // namespace weft::test
