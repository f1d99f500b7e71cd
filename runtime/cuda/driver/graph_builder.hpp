#pragma once

#include "runtime/cuda/driver/dependencies.hpp"
#include "runtime/cuda/driver/node.hpp"

#include <deque>

namespace weft::runtime::cuda {

/// Adds the kernels and copies of a schedule to any `CUgraph`. An edge joins two nodes only if one writes an
/// array that the other uses, so independent work overlaps. Member functions require the context to be
/// current.
class GraphBuilder {
public:
    using Nodes = Dependencies::Nodes;

    enum class EdgeKind : std::uint8_t {
        Default,
        /// If the GPU supports it, a kernel that depends on one other kernel is launched while that one runs.
        /// These edges make CUDA's older edge queries fail, so they are not added to a host's graph.
        Programmatic,
    };

    GraphBuilder(Gpu& gpu, const Operations& operations);

    /// Whether `operation` is an unconditional repeat that has too many nodes to unroll.
    static bool exceeds_unroll_limit(const Operation& operation);
    /// Returns null unless `operation` is a single non-empty kernel or copy.
    Node* find_node(const Operation& operation);

    /// Adds `operations` after `predecessors`, and returns the nodes on which subsequent work must depend.
    Nodes add_operations(CUgraph graph, std::span<const Operation> operations, const Nodes& predecessors = {},
                         EdgeKind edges = EdgeKind::Default);
    /// Registers `instance` for all nodes added since the previous call, so that `refresh` updates them in
    /// it.
    void register_instance(CUgraphExec instance);

    /// Rereads the parameters and updates the nodes. Argument table uploads are enqueued on `stream`.
    void refresh(CUstream stream);

private:
    struct PlannedNode {
        Node node;
        std::vector<ArrayUse> uses;
        std::vector<std::pair<CUgraphExec, CUgraphNode>> instances;
    };

    void plan_operations(const Operations& operations, bool is_conditional);
    void add_operation(CUgraph graph, const Operation& operation, Dependencies& dependencies, EdgeKind edges);
    CUgraphNode add_planned_node(CUgraph graph, PlannedNode& planned, const Nodes& predecessors,
                                 EdgeKind edges);
    CUgraphNode add_conditional(CUgraph graph, const Repeat& repeat, const Nodes& predecessors);

    Gpu& gpu_;
    std::map<const Operation*, PlannedNode> planned_nodes_;
    std::vector<std::pair<PlannedNode*, CUgraphNode>> added_;
    std::set<CUgraphNode> kernel_nodes_;
    std::deque<Node> loop_condition_nodes_;
    std::vector<std::shared_ptr<std::byte>> counters_;
};

} // namespace weft::runtime::cuda
