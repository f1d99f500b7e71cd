#pragma once

#include <weft/dsl/host_types.hpp>

#include <map>
#include <memory>
#include <string>

namespace weft::runtime {
class CompiledGraph;
class ParameterCell;
} // namespace weft::runtime

#pragma GCC visibility push(default)

namespace weft {

struct GraphOptions {
    /// If false, each recorded launch is a separate dispatch. Results are bit-identical either way.
    bool fuse = true;
    /// Measures each kernel's time for `Graph::kernel_times`, which adds overhead to replays.
    bool profile = false;
};

enum class Listing : std::uint8_t { Schedule, Ir, Llvm, Assembly, Cuda, Ptx };

struct ShowOptions {
    Listing listing = Listing::Schedule;
    std::string kernel; ///< If not empty, lists only the kernel with this name.
    std::string arch;   ///< A GPU architecture such as "sm_90". No GPU is required.
    GraphOptions graph;
};

struct GraphStatistics {
    /// Recorded launches, copies and fills, with a repeat's body counted once per iteration.
    std::int64_t launches = 0;
    std::int64_t passes = 0; ///< The number of dispatches after fusion.
    double compile_ms = 0;   ///< Time to capture and compile, excluding array allocation.
};

/// Milliseconds by kernel name.
using KernelTimes = std::map<std::string, double>;

/// A compiled capture, which owns its kernels and arrays. Copies of this handle refer to the same graph.
class Graph {
public:
    explicit Graph(std::shared_ptr<runtime::CompiledGraph> compiled) : compiled_(std::move(compiled)) {}

    /// Runs the graph with the current parameter values and array contents. Does not allocate.
    void replay() const;

    const GraphStatistics& statistics() const;
    /// Returns the time per kernel, summed over all replays; empty unless the graph was captured with
    /// `profile`. CPU times are summed over threads. A GPU reports fused kernels as one entry, "a + b".
    KernelTimes kernel_times() const;
    const std::shared_ptr<runtime::CompiledGraph>& compiled() const { return compiled_; }

private:
    std::shared_ptr<runtime::CompiledGraph> compiled_;
};

/// A scalar argument whose type is known only at run time and whose value is read at each replay.
class AnyParameter {
public:
    explicit AnyParameter(const Constant& initial);

    void set(const Constant& value) const;
    Constant get() const;
    const std::shared_ptr<runtime::ParameterCell>& cell() const { return cell_; }

private:
    std::shared_ptr<runtime::ParameterCell> cell_;
};

/// A launch argument that replaces a constant. Its value can change between replays without a new capture or
/// compilation.
template <HostType T>
class Parameter : public AnyParameter {
public:
    explicit Parameter(const T& initial = {}) : AnyParameter(Constant(initial)) {}

    void set(const T& value) const { AnyParameter::set(Constant(value)); }
};

} // namespace weft

#pragma GCC visibility pop
