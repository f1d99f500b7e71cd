#pragma once

#include "codegen/cpu/target.hpp"
#include "codegen/lowered_kernel.hpp"
#include "runtime/core/operations.hpp"

namespace weft::runtime::cpu {

/// How the workers of a grid launch implement atomic operations.
enum class AtomicStrategy : std::uint8_t {
    Hardware,   ///< Hardware atomics, where workers can access the same element.
    Serial,     ///< One worker runs all threads in order, with non-atomic updates.
    Privatized, ///< Each worker accumulates into private copies, which are then reduced.
};

/// Returns the strategy with the lowest estimated time.
AtomicStrategy choose_atomic_strategy(const Launch& launch, const codegen::cpu::Target& target,
                                      int worker_count);

/// Estimates the time of one packet in nanoseconds, excluding atomic operations.
double estimate_packet_ns(const ir::Usage& usage);

/// Returns the line length if the one-dimensional `launch` is delinearized into lines, and otherwise 0.
std::int64_t get_delinearized_line_length(const Launch& launch, const codegen::cpu::Target& target);

/// Returns true if the private `array` uses a structure-of-arrays layout, with one plane per component.
bool is_planar(const Storage& array, const codegen::cpu::Target& target);

codegen::Variant choose_variant(const Launch& launch, const codegen::cpu::Target& target, int worker_count);

} // namespace weft::runtime::cpu
