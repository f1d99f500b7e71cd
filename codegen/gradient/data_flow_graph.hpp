#pragma once

#include <weft/dsl/ir.hpp>

namespace weft::codegen::gradient {

/// The graph of differentiable dependencies between a kernel's values and arrays. Comparisons, indices and
/// rounding have no edges. Bitcasts of floats do, so that an active bitcast can be diagnosed.
class DataFlowGraph {
public:
    explicit DataFlowGraph(const ir::Function& function);

    struct ReachableSet {
        std::vector<bool> symbols;
        std::vector<bool> values;
    };

    /// Return the nodes that depend on `symbols`, and the nodes that `symbols` depend on. Both include
    /// `symbols`.
    ReachableSet find_dependents(const std::vector<bool>& symbols) const {
        return find_reachable(symbols, users_);
    }
    ReachableSet find_dependencies(const std::vector<bool>& symbols) const {
        return find_reachable(symbols, sources_);
    }

private:
    using Edges = std::vector<std::vector<std::size_t>>;

    void add_edges(const ir::Function& function, const ir::Instr& instr);
    void add_access(const ir::Function& function, const ir::Instr& instr);
    void add_edge(std::size_t from, std::size_t to);
    ReachableSet find_reachable(const std::vector<bool>& symbols, const Edges& edges) const;

    std::size_t first_symbol_; ///< The node index of symbol 0. Value nodes precede symbol nodes.
    Edges users_;
    Edges sources_;
};

} // namespace weft::codegen::gradient
