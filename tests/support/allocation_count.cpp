// Replaces the global allocator of the test program, including Weft's library, to count allocations.

#include "tests/support/harness.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

namespace {

std::atomic<std::int64_t> allocation_counter = 0;

} // namespace

std::int64_t weft::test::get_allocation_count() {
    return allocation_counter;
}

// NOLINTBEGIN(misc-new-delete-overloads, readability-inconsistent-declaration-parameter-name)
void* operator new(std::size_t size, std::align_val_t alignment, const std::nothrow_t& /*tag*/) noexcept {
    ++allocation_counter;
    void* memory = nullptr;
    const std::size_t alignment_bytes = std::max(static_cast<std::size_t>(alignment), sizeof(void*));
    return ::posix_memalign(&memory, alignment_bytes, std::max<std::size_t>(size, 1)) == 0 ? memory : nullptr;
}

void* operator new(std::size_t size, std::align_val_t alignment) {
    void* memory = operator new(size, alignment, std::nothrow);
    return memory != nullptr ? memory : throw std::bad_alloc();
}

void* operator new(std::size_t size, const std::nothrow_t& tag) noexcept {
    return operator new(size, std::align_val_t{alignof(std::max_align_t)}, tag);
}

void* operator new(std::size_t size) {
    return operator new(size, std::align_val_t{alignof(std::max_align_t)});
}

void operator delete(void* memory) noexcept {
    std::free(memory);
}
void operator delete(void* memory, std::size_t /*size*/) noexcept {
    std::free(memory);
}
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
    std::free(memory);
}
void operator delete(void* memory, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
    std::free(memory);
}
// NOLINTEND(misc-new-delete-overloads, readability-inconsistent-declaration-parameter-name)
