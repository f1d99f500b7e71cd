#pragma once

#include <weft/dsl/ir.hpp>

/// Reverse-mode differentiation of one kernel.
///
/// Each active array has a gradient array, which stores the adjoint of the array's current contents. The
/// adjoint kernel transforms the adjoints after the launch into the adjoints before it. It uses no
/// intermediate values of the primal launch: it receives the arrays' contents from before the launch, and
/// recomputes the values that it needs.
namespace weft::codegen::gradient {

/// The results of activity and alias analysis of the enclosing graph, for one launch argument.
struct ArgumentProperties {
    bool varied = false;   ///< The argument may depend on an independent variable.
    bool useful = false;   ///< A dependent variable may depend on the argument.
    bool unshared = false; ///< No two threads access the same element.
    int alias_id = 0;      ///< The index of the first argument that refers to the same array.

    auto operator<=>(const ArgumentProperties&) const = default;
};

struct LaunchProperties {
    ir::LaunchKind kind = ir::LaunchKind::Grid;
    int rank = 1; ///< The number of indices that identify a thread.
    std::vector<ArgumentProperties> arguments;

    auto operator<=>(const LaunchProperties&) const = default;
};

/// Identifies the array or scalar that the runtime binds to one parameter of a generated kernel.
struct ParameterRole {
    enum class Kind : std::uint8_t {
        Original, ///< The argument's contents before the launch.
        Gradient,
        Scratch,           ///< A copy of `Original` that receives the primal writes.
        LogEntryCounts,    ///< The log entry count of each thread, or -1 after the thread completes.
        Log,               ///< Loaded values that a thread may overwrite before it recomputes them, as u64.
        LogAllocatedCount, ///< One i64: the number of log entries allocated so far.
        LogOverflow,       ///< One bool, set if a thread could not allocate its log entries.
    };

    Kind kind = Kind::Original;
    int argument = 0;

    auto operator<=>(const ParameterRole&) const = default;
};

struct GeneratedKernel {
    ir::Function function;
    std::vector<ParameterRole> roles;
};

struct AdjointKernels {
    GeneratedKernel reverse;
    /// Present if `reverse` uses a log. It runs first and writes `LogEntryCounts`; `reverse` is then launched
    /// repeatedly until `LogOverflow` remains false.
    std::optional<GeneratedKernel> counting;
};

/// Throws `TraceError` with the source location if an active operation is not differentiable, or if a
/// required value cannot be recomputed.
AdjointKernels differentiate_kernel(const ir::Function& kernel, const LaunchProperties& properties);

} // namespace weft::codegen::gradient
