#pragma once

#include "runtime/core/operations.hpp"
#include "runtime/cuda/driver/api.hpp"
#include "runtime/graph/array_map.hpp"

#include <set>

namespace weft::runtime::cuda {

/// Computes the dependencies of each new node of a CUDA graph: the nodes that write an array that it uses, or
/// use one that it writes. Transitive edges are omitted, because only a node with a single dependency can
/// have a programmatic edge.
class Dependencies {
public:
    using Nodes = std::vector<CUgraphNode>;

    /// Every node depends, directly or transitively, on `predecessors`.
    explicit Dependencies(Nodes predecessors) : predecessors_(std::move(predecessors)) {}

    /// Calls `create` with the dependencies of a node that has those `uses`. `create` returns the new node.
    void add_node(const std::vector<ArrayUse>& uses, const std::function<CUgraphNode(const Nodes&)>& create);

    /// Returns the nodes on which subsequent work must depend.
    Nodes get_leaves() const;

private:
    using NodeIndex = std::size_t;

    /// The graph is decomposed into paths, each identified by its first node.
    struct Vertex {
        CUgraphNode node = nullptr;
        NodeIndex path = 0;
        bool ends_path = true;
        bool is_leaf = true;
        /// A vector clock: maps a path to its last node that is this node or one of its ancestors.
        std::map<NodeIndex, NodeIndex> clock;
    };

    struct History {
        std::optional<NodeIndex> writer;
        std::vector<NodeIndex> readers; ///< The readers since `writer`.
    };

    std::set<NodeIndex, std::greater<>> find_hazards(const std::vector<ArrayUse>& uses) const;

    Nodes predecessors_;
    std::vector<Vertex> vertices_;
    ArrayMap<History> arrays_;
};

} // namespace weft::runtime::cuda
