#pragma once

#include "codegen/fault_record.hpp"

#include <array>

namespace weft::codegen::cpu {

/// The threads of one kernel call: the coordinates of the first, and the exclusive end of the lane
/// coordinate.
struct Span {
    std::array<int, coordinate_count> coordinates{};
    int end = 0;
    /// For `ir::LaunchKind::EachRow`, where a span is one packet: one bit for each active row.
    std::uint32_t active_mask = 0;
};

/// Receives a kernel's output through a `printf`-style callback.
struct Printer {
    void (*print)(const Printer* self, const char* format, ...) = nullptr;
};

/// The entry point of a compiled kernel. At the first failed check it writes `fault` and returns false. Of
/// the coordinates it writes only the lane coordinate.
using Entry = bool (*)(const std::uint64_t* arguments, const Span* span, FaultRecord* fault,
                       const Printer* printer);

/// The number of readable bytes that a kernel requires before and after an array. It covers one packet of the
/// largest elements that are loaded with shuffles.
inline constexpr std::size_t guard_region_bytes = 4096;

inline constexpr const char* entry_name = "weft_kernel";

} // namespace weft::codegen::cpu
