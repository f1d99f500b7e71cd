#include "runtime/cuda/driver/graph_builder.hpp"

#include <algorithm>
#include <format>

namespace weft::runtime::cuda {
namespace {

/// A repeat with more nodes than this is not unrolled, so memory use is independent of its iteration count.
constexpr double max_unrolled_nodes = 2048;

double count_unrolled_nodes(const Operation& operation) {
    const auto* repeat = std::get_if<Repeat>(&operation);
    if (repeat == nullptr) {
        return 1;
    }
    double size = 0;
    for (const Operation& inner : repeat->body) {
        size += count_unrolled_nodes(inner);
    }
    return repeat->condition ? size + 3 : size * repeat->iteration_count;
}

} // namespace

GraphBuilder::GraphBuilder(Gpu& gpu, const Operations& operations) : gpu_(gpu) {
    plan_operations(operations, false);
    std::vector<Node*> nodes;
    std::vector<const KernelPlan*> plans;
    for (auto& [operation, planned] : planned_nodes_) {
        if (planned.node.get_plan() != nullptr) {
            nodes.push_back(&planned.node);
            plans.push_back(planned.node.get_plan());
        }
    }
    for (auto node = nodes.begin(); LoadedKernel& kernel : gpu_.modules.load(plans)) {
        (*node++)->bind(gpu_, std::move(kernel));
    }
}

/// cuda.h does not guarantee that nodes in the body of a conditional node can be updated.
void GraphBuilder::plan_operations(const Operations& operations, bool is_conditional) {
    for (const Operation& operation : operations) {
        const auto add_if_nonempty = [&](Node node) {
            if (!node.is_empty()) {
                planned_nodes_.emplace(&operation, PlannedNode{std::move(node), collect_uses(operation)});
            }
        };
        std::visit(Overloaded{[&](const Repeat& repeat) {
            plan_operations(repeat.body, is_conditional || repeat.condition);
        }, [&](const Copy& copy) { add_if_nonempty(Node(copy)); },
                              [&](const Fill& fill) {
            add_if_nonempty(
                Node(gpu_.planner.plan_fill(get_device_address(*fill.to), fill.to->size(), fill.value)));
        },
                              [&](const auto& launches) {
            add_if_nonempty(Node(gpu_.planner.plan_kernel(launches, is_conditional)));
        }},
                   operation);
    }
}

bool GraphBuilder::exceeds_unroll_limit(const Operation& operation) {
    return count_unrolled_nodes(operation) > max_unrolled_nodes && !std::get<Repeat>(operation).condition;
}

Node* GraphBuilder::find_node(const Operation& operation) {
    const auto found = planned_nodes_.find(&operation);
    return found != planned_nodes_.end() ? &found->second.node : nullptr;
}

GraphBuilder::Nodes GraphBuilder::add_operations(CUgraph graph, std::span<const Operation> operations,
                                                 const Nodes& predecessors, EdgeKind edges) {
    const Limits& limits = gpu_.planner.limits();
    const bool is_supported = gpu_.modules.get_compiler().choose_architecture(limits.architecture) >= 90 &&
                              get_driver().version >= min_version_for_programmatic_edges &&
                              gpu_.planner.options().dependent_launch != 0;
    Dependencies dependencies(predecessors);
    for (const Operation& operation : operations) {
        add_operation(graph, operation, dependencies, is_supported ? edges : EdgeKind::Default);
    }
    return dependencies.get_leaves();
}

void GraphBuilder::add_operation(CUgraph graph, const Operation& operation, Dependencies& dependencies,
                                 EdgeKind edges) {
    const auto* repeat = std::get_if<Repeat>(&operation);
    if (repeat != nullptr && (repeat->condition || exceeds_unroll_limit(operation))) {
        dependencies.add_node(collect_uses(operation), [&](const Nodes& predecessors) {
            return add_conditional(graph, *repeat, predecessors);
        });
    } else if (repeat != nullptr) {
        for (int iteration = 0; iteration < repeat->iteration_count; ++iteration) {
            std::ranges::for_each(repeat->body, [&](const Operation& inner) {
                add_operation(graph, inner, dependencies, edges);
            });
        }
    } else if (const auto found = planned_nodes_.find(&operation); found != planned_nodes_.end()) {
        PlannedNode& planned = found->second;
        dependencies.add_node(planned.uses, [&](const Nodes& predecessors) {
            return add_planned_node(graph, planned, predecessors, edges);
        });
    }
}

CUgraphNode GraphBuilder::add_planned_node(CUgraph graph, PlannedNode& planned, const Nodes& predecessors,
                                           EdgeKind edges) {
    const bool is_kernel = planned.node.get_plan() != nullptr;
    const bool is_programmatic = edges == EdgeKind::Programmatic && is_kernel && predecessors.size() == 1 &&
                                 kernel_nodes_.contains(predecessors.front());
    CUgraphNode node =
        planned.node.add_to_graph(graph, is_programmatic ? Nodes() : predecessors, gpu_.context->handle());
    if (is_programmatic) {
        const CUgraphEdgeData edge{.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                                   .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
        get_driver().GraphAddDependencies(graph, predecessors.data(), &node, &edge, 1UZ);
    }
    if (is_kernel) {
        kernel_nodes_.insert(node);
    }
    added_.emplace_back(&planned, node);
    return node;
}

/// A loop condition kernel before the node controls the first iteration. Another at the end of the body
/// controls each later one.
CUgraphNode GraphBuilder::add_conditional(CUgraph graph, const Repeat& repeat, const Nodes& predecessors) {
    if (const int nvrtc_version = gpu_.modules.get_compiler().get_version();
        std::min(get_driver().version, nvrtc_version) < min_version_for_conditional_nodes) {
        throw UserError(std::format("the graph has conditional nodes, which require CUDA {}, but the "
                                    "NVIDIA driver supports CUDA {} and NVRTC has version {}",
                                    format_cuda_version(min_version_for_conditional_nodes),
                                    format_cuda_version(get_driver().version),
                                    format_cuda_version(nvrtc_version)));
    }
    CUcontext context = gpu_.context->handle();
    CUgraphConditionalHandle handle = 0;
    get_driver().GraphConditionalHandleCreate(&handle, graph, context, 0U, 0U);
    const bool is_loop = repeat.iteration_count > 1;
    const std::uint64_t counter =
        is_loop ? to_device_pointer(counters_.emplace_back(gpu_.context->allocate(sizeof(int))).get()) : 0;
    const auto add_condition_node = [&](CUgraph target, const Nodes& dependencies, bool is_first) {
        Node& condition_node = loop_condition_nodes_.emplace_back(
            Planner::plan_loop_condition(handle, repeat, counter, is_first));
        condition_node.bind(gpu_, gpu_.modules.load({condition_node.get_plan()}).front());
        return condition_node.add_to_graph(target, dependencies, context);
    };
    CUgraphNode condition_node = add_condition_node(graph, predecessors, true);

    CUgraphNodeParams parameters{};
    parameters.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
    parameters.conditional = {.handle = handle,
                              .type = is_loop ? CU_GRAPH_COND_TYPE_WHILE : CU_GRAPH_COND_TYPE_IF,
                              .size = 1,
                              .ctx = context};
    CUgraphNode node = nullptr;
    get_driver().GraphAddNode(&node, graph, &condition_node, std::size_t{1}, &parameters);
    CUgraph body = parameters.conditional.phGraph_out[0];
    const Nodes leaves = add_operations(body, repeat.body);
    if (is_loop) {
        add_condition_node(body, leaves, false);
    }
    return node;
}

void GraphBuilder::register_instance(CUgraphExec instance) {
    for (const auto& [planned, node] : added_) {
        planned->instances.emplace_back(instance, node);
    }
    added_.clear();
}

void GraphBuilder::refresh(CUstream stream) {
    for (auto& [operation, planned] : planned_nodes_) {
        if (planned.node.refresh(stream)) {
            for (const auto& [graph, node] : planned.instances) {
                planned.node.update(graph, node);
            }
        }
    }
}

} // namespace weft::runtime::cuda
