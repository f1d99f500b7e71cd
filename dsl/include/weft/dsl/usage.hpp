#pragma once

#include <weft/dsl/ir.hpp>

#include <optional>

#pragma GCC visibility push(default)

namespace weft::ir {

struct ArrayUsage {
    bool accesses_only_tid_element = true; ///< Each thread accesses only the element indexed by its `tid`.
    /// Each thread accesses only the slice indexed by its `tid`, with one free trailing index, or its row.
    bool accesses_only_tid_slice = true;
    bool is_only_accumulated = true;   ///< All accesses are atomic additions whose results are unused.
    bool is_indexed_by_element = true; ///< The last index of every access is `element()`.
    bool is_read = false;              ///< The array is loaded or atomically updated.
    /// Every thread that does not fault stores all components of an element.
    bool is_always_stored = false;
    bool has_atomics = false;
    bool is_resized = false;
    double access_count = 0; ///< The estimated number of accesses per thread.
};

/// The kernel properties that launches depend on, computed once per kernel.
struct Usage {
    explicit Usage(const Function& function);

    std::vector<ArrayUsage> arrays; ///< Indexed by symbol.
    bool uses_row_index = false;
    bool uses_element_index = false;
    bool has_resize = false;
    bool has_print = false;
    bool has_loops = false;
    int instruction_count = 0;
    /// Per-thread estimates that assume a fixed trip count for each loop.
    double operation_cost = 0;
    double atomic_count = 0;
    /// The constant, argument or extent by which a one-dimensional `tid` is divided, as in a launch over a
    /// flattened batch.
    std::optional<Instr> tid_divisor;
};

/// The IR of a kernel before lowering, with its usage analysis.
struct TracedFunction : Function {
    explicit TracedFunction(Function function) : Function(std::move(function)), usage(*this) {}

    Usage usage;
};

} // namespace weft::ir

#pragma GCC visibility pop
