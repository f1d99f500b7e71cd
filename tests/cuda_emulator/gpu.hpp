#pragma once

#include "tests/cuda_emulator/controls.hpp"
#include "tests/cuda_emulator/thread.hpp"

#include <cuda.h>

#include <map>
#include <memory>
#include <random>
#include <vector>

/// The emulated hardware that the emulated driver uses.
namespace cuda_emulator {

/// Thrown for a call that NVIDIA's driver would reject. The entry point returns `code`.
struct DriverError {
    CUresult code;
};

inline void require(bool condition, CUresult code = CUDA_ERROR_INVALID_VALUE) {
    if (!condition) {
        throw DriverError{code};
    }
}

inline constexpr std::size_t page_bytes = 4096;
/// The value of each byte of uninitialized memory.
inline constexpr unsigned char poison_byte = 0xCD;

Controls& get_controls();
std::mt19937& get_random_engine();

/// Device memory. It is mapped `PROT_NONE` except while GPU work runs, so a host access faults.
class DeviceMemory {
public:
    DeviceMemory();

    CUdeviceptr allocate(std::size_t bytes, int ordinal);
    void free(CUdeviceptr address);
    std::int64_t get_used_bytes() const { return used_bytes_; }

    /// Returns a host pointer to the range, which must lie within one allocation.
    std::byte* resolve_range(CUdeviceptr address, std::size_t bytes) const;
    int get_ordinal(CUdeviceptr address) const {
        resolve_range(address, 1);
        return std::prev(ordinals_.upper_bound(address))->second;
    }
    void set_accessible(bool accessible) const;

private:
    std::byte* base_;
    std::size_t high_water_bytes_ = 0;
    std::int64_t used_bytes_ = 0;
    std::map<CUdeviceptr, std::size_t> allocations_;
    std::map<CUdeviceptr, int> ordinals_;
};

/// A loaded image.
class Library {
public:
    Library(const void* image, int architecture);
    ~Library();
    Library(const Library&) = delete;
    Library& operator=(const Library&) = delete;

    const Kernel& kernel() const { return *kernel_; }

private:
    int file_ = -1;
    void* handle_ = nullptr;
    const Kernel* kernel_ = nullptr;
};

struct Launch {
    std::weak_ptr<const Library> library;
    unsigned block_count = 0;
    unsigned thread_count = 0;
    unsigned shared_bytes = 0;
    std::vector<std::byte> parameter;
};

/// Runs the clusters in random order. Within a cluster, a random runnable thread runs until it blocks or
/// exits.
void execute(const Launch& launch);

} // namespace cuda_emulator
