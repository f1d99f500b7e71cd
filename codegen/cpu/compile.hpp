#pragma once

#include "codegen/cpu/target.hpp"
#include "codegen/lowered_kernel.hpp"

namespace weft::codegen::cpu {

enum class Output : std::uint8_t { LlvmIr, Assembly, Object };

/// Compiles `kernel` for `target`. Thread-safe.
std::string compile_kernel(const LoweredKernel& kernel, const Target& target, Output output);

/// An optimization remark: an expensive operation that every packet executes.
struct Remark {
    enum class Kind : std::uint8_t { Gather, Scatter, Atomic, Check };

    int line = 0;
    Kind kind = Kind::Gather;
    int target = 0; ///< The lowered array's symbol, or the index of the check site.

    auto operator<=>(const Remark&) const = default;
};

/// Returns the remarks for the interior packets of `kernel`, or for all packets if it has no interior
/// version.
std::vector<Remark> collect_remarks(const LoweredKernel& kernel, const Target& target);

/// Initializes LLVM's native target. Subsequent calls have no effect.
void initialize_llvm();

} // namespace weft::codegen::cpu
