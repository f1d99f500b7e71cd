#include "tests/cuda_emulator/gpu.hpp"

#include <weft/dsl/integers.hpp>

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <ranges>
#include <string>
#include <utility>

namespace cuda_emulator {
namespace {

constexpr std::size_t address_space_bytes = std::size_t{16} << 30;
constexpr std::size_t alignment = 256;

} // namespace

Controls& get_controls() {
    static Controls instance;
    return instance;
}

std::mt19937& get_random_engine() {
    static std::mt19937 generator(1);
    return generator;
}

DeviceMemory::DeviceMemory()
    : base_(static_cast<std::byte*>(::mmap(nullptr, address_space_bytes, PROT_NONE,
                                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {}

CUdeviceptr DeviceMemory::allocate(std::size_t bytes, int ordinal) {
    require(bytes > 0);
    require(std::cmp_less_equal(bytes, get_controls().memory_limit - used_bytes_), CUDA_ERROR_OUT_OF_MEMORY);
    auto address = reinterpret_cast<CUdeviceptr>(base_);
    for (const auto& [start, size] : allocations_) {
        if (address + bytes <= start) {
            break;
        }
        address = weft::round_up(start + size, alignment);
    }
    const std::size_t end = address - reinterpret_cast<CUdeviceptr>(base_) + bytes;
    require(end <= address_space_bytes, CUDA_ERROR_OUT_OF_MEMORY);
    high_water_bytes_ = std::max<std::size_t>(high_water_bytes_, weft::round_up(end, page_bytes));
    allocations_[address] = bytes;
    ordinals_[address] = ordinal;
    used_bytes_ += static_cast<std::int64_t>(bytes);
    set_accessible(true);
    std::memset(resolve_range(address, bytes), poison_byte, bytes);
    set_accessible(false);
    return address;
}

void DeviceMemory::free(CUdeviceptr address) {
    require(allocations_.contains(address));
    ordinals_.erase(address);
    used_bytes_ -= static_cast<std::int64_t>(allocations_.extract(address).mapped());
}

std::byte* DeviceMemory::resolve_range(CUdeviceptr address, std::size_t bytes) const {
    auto after = allocations_.upper_bound(address);
    require(after != allocations_.begin() &&
            address + bytes <= std::prev(after)->first + std::prev(after)->second);
    return base_ + (address - reinterpret_cast<CUdeviceptr>(base_));
}

void DeviceMemory::set_accessible(bool accessible) const {
    ::mprotect(base_, high_water_bytes_, accessible ? PROT_READ | PROT_WRITE : PROT_NONE);
}

Library::Library(const void* image, int architecture) {
    std::string decoded;
    const bool is_ptx = std::memcmp(image, ptx_prefix.data(), ptx_prefix.size()) == 0;
    if (is_ptx) {
        for (const auto digits :
             std::string_view(static_cast<const char*>(image) + ptx_prefix.size()) | std::views::chunk(2)) {
            decoded += static_cast<char>(std::stoi(std::string(std::from_range, digits), nullptr, 16));
        }
        image = decoded.data();
    }
    ImageHeader header;
    std::memcpy(&header, image, sizeof(header));
    require(header.magic == ImageHeader::expected_magic, CUDA_ERROR_INVALID_IMAGE);
    require(is_ptx ? header.architecture <= architecture : header.architecture == architecture,
            CUDA_ERROR_NO_BINARY_FOR_GPU);
    // The descriptor stays open. Otherwise the next library would reuse its path, and dlopen would return
    // this one.
    file_ = ::memfd_create("emulator", MFD_CLOEXEC);
    const auto written =
        ::write(file_, static_cast<const char*>(image) + sizeof(header), header.library_bytes);
    handle_ = ::dlopen(("/proc/self/fd/" + std::to_string(file_)).c_str(), RTLD_NOW | RTLD_LOCAL);
    require(std::cmp_equal(written, header.library_bytes) && handle_ != nullptr, CUDA_ERROR_INVALID_IMAGE);
    kernel_ = static_cast<const Kernel*>(::dlsym(handle_, "emulator_kernel"));
}

Library::~Library() {
    ::dlclose(handle_);
    ::close(file_);
}

} // namespace cuda_emulator
