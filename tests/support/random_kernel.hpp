#pragma once

#include "tests/support/interpreter.hpp"

#include <weft/runtime/launch.hpp>

namespace weft::test {

/// A seeded random kernel and its inputs. It covers nested divergent control flow, early exits, and every
/// type, opcode and addressing mode. All accesses are in bounds, and no result depends on thread order.
struct RandomCase {
    explicit RandomCase(std::uint64_t seed);

    Domain::Kind kind = Domain::Kind::Grid;
    Shape dimensions;        ///< For a row domain: the row count and the capacity.
    std::vector<int> counts; ///< The row counts of a row domain.
    std::vector<HostArgument> arguments;
    std::optional<AnyKernel> kernel;

    /// Runs the kernel in the interpreter and returns the final values of `arguments`.
    std::vector<HostArgument> run_interpreter() const;
    /// How the kernel is launched: directly, on wrapped memory with a guard page before or after each array,
    /// or through a saved graph.
    enum class LaunchMode : std::uint8_t { Direct, GuardBefore, GuardAfter, Saved };

    /// Runs the kernel on `device` and returns the final values of `arguments`.
    std::vector<HostArgument> run_on(const Device& device, LaunchMode mode = LaunchMode::Direct) const;
};

/// Returns the index of the first array argument that differs between `a` and `b`, if any.
std::optional<std::size_t> find_first_difference(const std::vector<HostArgument>& a,
                                                 const std::vector<HostArgument>& b);

} // namespace weft::test
