#include "runtime/cpu/device_state.hpp"

#include "codegen/cpu/compile.hpp"
#include "codegen/lower.hpp"
#include "runtime/core/disk_cache.hpp"
#include "runtime/cpu/variant.hpp"

#include <weft/runtime/memory.hpp>

#include <sys/mman.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <format>
#include <utility>

namespace weft::runtime::cpu {

using codegen::cpu::Target;

Target choose_target(const DeviceOptions& options) {
    const char* environment_value =
        std::getenv("WEFT_CPU"); // NOLINT(concurrency-mt-unsafe): Weft never calls setenv
    return codegen::cpu::find_host_target(options.instruction_set.empty() && environment_value != nullptr
                                              ? environment_value
                                              : options.instruction_set);
}

DeviceState::DeviceState(Target target, const DeviceOptions& options)
    : target_(std::move(target)), workers_(options.threads), log_(options.log) {}

// NOLINTNEXTLINE(modernize-avoid-variadic-functions): compiled kernels call it with printf's ABI
void DeviceState::LogPrinter::print_to_log(const Printer* self, const char* format, ...) {
    const Log& log = static_cast<const LogPrinter*>(self)->log;
    std::va_list values;
    va_start(values, format);
    if (char* text = nullptr; !log.has_callback()) {
        std::vprintf(format, values);
    } else if (const int length = ::vasprintf(&text, format, values); length >= 0) {
        log(LogLevel::Output, {text, static_cast<std::size_t>(length)});
        std::free(text);
    }
    va_end(values);
}

std::shared_ptr<const CompiledKernel> DeviceState::compile(const Launch& launch) {
    const codegen::Variant variant = choose_variant(launch, target_, thread_count());
    return kernels_.get(launch.kernel, variant, [&] {
        codegen::LoweredKernel lowered = codegen::lower_kernel(*launch.kernel, variant);
        const std::string description =
            std::format("{}\n{} {}\n{}", target_.get_fingerprint(), static_cast<int>(variant.kind),
                        variant.interleave_factor, to_string(lowered));
        const std::string object = load_or_compile(log_, launch.kernel->name, description, [&] {
            return codegen::cpu::compile_kernel(lowered, target_, codegen::cpu::Output::Object);
        });
        return std::make_shared<CompiledKernel>(
            CompiledKernel{std::move(lowered), codegen::cpu::LoadedCode(object)});
    });
}

void DeviceState::report_fault(std::string message) {
    const std::scoped_lock lock(fault_mutex_);
    if (!fault_) {
        fault_ = std::move(message);
    }
}

std::optional<std::string> DeviceState::take_fault() {
    const std::scoped_lock lock(fault_mutex_);
    return std::exchange(fault_, std::nullopt);
}

std::shared_ptr<std::byte> allocate_aligned(std::size_t bytes) {
    static constexpr std::align_val_t alignment{64};
    void* memory = ::operator new(bytes + (2 * codegen::cpu::guard_region_bytes), alignment, std::nothrow);
    if (memory == nullptr) {
        throw OutOfMemory(std::format("cannot allocate {} on cpu", format_bytes(static_cast<double>(bytes))));
    }
    // Huge pages reduce page faults and the TLB misses of gathers in large arrays. The call is only a hint,
    // so its result is ignored.
    constexpr std::size_t huge_page_bytes = 2 << 20;
    void* pages = memory;
    if (std::size_t aligned_bytes = bytes;
        std::align(huge_page_bytes, huge_page_bytes, pages, aligned_bytes) != nullptr) {
        ::madvise(pages, aligned_bytes / huge_page_bytes * huge_page_bytes, MADV_HUGEPAGE);
    }
    return {static_cast<std::byte*>(memory) + codegen::cpu::guard_region_bytes,
            [memory](std::byte* /*start*/) { ::operator delete(memory, alignment); }};
}

/// Copies the filled prefix onto the remainder, doubling it up to a block of 1024 elements, which stays in
/// the cache.
void fill_elements(std::byte* to, std::size_t count, const Constant& value) {
    const std::size_t size = value.type().size();
    const std::size_t total_bytes = count * size;
    std::memcpy(to, value.bytes(), std::min(size, total_bytes));
    for (std::size_t filled_bytes = size; filled_bytes < total_bytes;) {
        const std::size_t step = std::min({filled_bytes, total_bytes - filled_bytes, 1024 * size});
        std::memcpy(to + filled_bytes, to, step);
        filled_bytes += step;
    }
}

} // namespace weft::runtime::cpu
