// Emulated CUDA graphs and stream capture.

#include "tests/cuda_emulator/state.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace cuda_emulator {
namespace {

using Conditional = CUgraphNode_st::Conditional;
using Nodes = std::vector<CUgraphNode_st>;

CUgraphNode add_node(CUgraph graph, const CUgraphNode* dependencies, std::size_t count,
                     decltype(CUgraphNode_st::work) work) {
    require((dependencies != nullptr || count == 0) &&
            std::set(dependencies, dependencies + count).size() == count);
    CUgraphNode_st node{graph, state.graphs[graph].nodes.size(), {}, std::move(work)};
    for (std::size_t k = 0; k < count; ++k) {
        require(state.nodes[dependencies[k]].graph == graph);
        node.dependencies.push_back(dependencies[k]->index);
    }
    return graph->nodes.emplace_back(state.nodes.add(std::move(node)));
}

void destroy_graph(CUgraph graph) {
    for (CUgraphNode node : state.graphs[graph].nodes) {
        if (const auto* conditional = std::get_if<Conditional>(&node->work)) {
            destroy_graph(conditional->body);
        }
        state.nodes.remove(node);
    }
    state.graphs.remove(graph);
}

Nodes instantiate_graph(CUgraph graph, int& edge_count) {
    require(state.graphs[graph].unused_handles.empty());
    Nodes nodes;
    for (CUgraphNode node : graph->nodes) {
        std::erase_if(nodes.emplace_back(*node).dependencies,
                      [&](std::size_t /*edge*/) { return ++edge_count == get_controls().dropped_edge; });
        if (auto* conditional = std::get_if<Conditional>(&nodes.back().work)) {
            conditional->instance = instantiate_graph(conditional->body, edge_count);
        }
    }
    return nodes;
}

void run_graph(const Nodes& nodes);

void run_node(const CUgraphNode_st& node) {
    if (const auto* copy = std::get_if<CUDA_MEMCPY3D>(&node.work)) {
        copy_on_device(copy->dstDevice, copy->srcDevice, copy->WidthInBytes);
    } else if (const auto* conditional = std::get_if<Conditional>(&node.work)) {
        for (bool may_run = true; may_run && *conditional->value != 0; may_run = conditional->is_loop) {
            run_graph(conditional->instance);
        }
        *conditional->value = 1; // The value is unspecified until it is set again.
    } else {
        execute(std::get<Launch>(node.work));
    }
}

/// Runs `nodes` in a random topological order.
void run_graph(const Nodes& nodes) {
    std::vector<std::size_t> pending_counts(nodes.size());
    std::vector<std::vector<std::size_t>> successors(nodes.size());
    std::vector<std::size_t> ready;
    for (const CUgraphNode_st& node : nodes) {
        pending_counts[node.index] = node.dependencies.size();
        std::ranges::for_each(node.dependencies, [&](std::size_t predecessor) {
            successors[predecessor].push_back(node.index);
        });
        if (node.dependencies.empty()) {
            ready.push_back(node.index);
        }
    }
    while (!ready.empty()) {
        std::swap(ready[get_random_engine()() % ready.size()], ready.back());
        const CUgraphNode_st& node = nodes[ready.back()];
        ready.pop_back();
        run_node(node);
        std::ranges::copy_if(successors[node.index], std::back_inserter(ready),
                             [&](std::size_t successor) { return --pending_counts[successor] == 0; });
    }
}

CUgraphNode add_conditional(CUgraph graph, const CUgraphNode* dependencies, std::size_t count,
                            CUDA_CONDITIONAL_NODE_PARAMS& parameters) {
    require(parameters.size == 1 && parameters.ctx == get_current_context() &&
            parameters.type <= CU_GRAPH_COND_TYPE_WHILE);
    std::vector<std::shared_ptr<unsigned>>& handles = state.graphs[graph].unused_handles;
    const auto found = std::ranges::find(handles, parameters.handle, [](const auto& value) {
        return reinterpret_cast<CUgraphConditionalHandle>(value.get());
    });
    require(found != handles.end());
    CUgraphNode node =
        add_node(graph, dependencies, count,
                 Conditional{*found, parameters.type == CU_GRAPH_COND_TYPE_WHILE, state.graphs.add({})});
    handles.erase(found);
    parameters.phGraph_out = &std::get<Conditional>(node->work).body;
    return node;
}

CUstreamCaptureStatus get_capture_status(CUstream stream) {
    const std::optional<CUstream_st::Capture>& capture = state.streams[stream].capture;
    return !capture               ? CU_STREAM_CAPTURE_STATUS_NONE
           : capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                  : CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

} // namespace

void define_graphs(FunctionTable& table) {
    DEFINE(GraphCreate, 10000, [](CUgraph* graph, unsigned flags) {
        require(flags == 0);
        *graph = state.graphs.add({});
    });
    DEFINE(GraphDestroy, 10000, [](CUgraph graph) { destroy_graph(graph); });
    DEFINE(GraphAddKernelNode, 12000,
           [](CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies, std::size_t count,
              const CUDA_KERNEL_NODE_PARAMS* parameters) {
        *node = add_node(graph, dependencies, count, check_launch(*parameters));
    });
    DEFINE(GraphAddMemcpyNode, 10000,
           [](CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies, std::size_t count,
              const CUDA_MEMCPY3D* copy, CUcontext context) {
        require(context == get_current_context() && copy->WidthInBytes > 0 && copy->Height == 1 &&
                copy->Depth == 1);
        require(copy->srcMemoryType == CU_MEMORYTYPE_DEVICE && copy->dstMemoryType == CU_MEMORYTYPE_DEVICE);
        require(copy->srcLOD == 0 && copy->dstLOD == 0 && copy->reserved0 == nullptr &&
                copy->reserved1 == nullptr);
        for (const std::size_t pitch : {copy->srcPitch, copy->dstPitch}) {
            require(pitch == 0 || (pitch >= copy->WidthInBytes && pitch <= INT32_MAX));
        }
        check_copy(copy->dstDevice, copy->srcDevice, copy->WidthInBytes);
        *node = add_node(graph, dependencies, count, *copy);
    });
    // Every generated kernel first waits for its predecessors, so a programmatic edge acts as an ordinary
    // one.
    DEFINE(GraphAddDependencies, 12030,
           [](CUgraph graph, const CUgraphNode* from, const CUgraphNode* to, const CUgraphEdgeData* edge,
              std::size_t count) {
        require(count == 1 && get_current_context()->architecture >= 90 &&
                edge->type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC &&
                edge->from_port == CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC && edge->to_port == 0);
        for (CUgraphNode node : {*from, *to}) {
            require(state.nodes[node].graph == graph && std::holds_alternative<Launch>(node->work));
        }
        (*to)->dependencies.push_back((*from)->index);
        ++get_controls().programmatic_edge_count;
    });
    DEFINE(GraphConditionalHandleCreate, 12030,
           [](CUgraphConditionalHandle* handle, CUgraph graph, CUcontext context, unsigned /*initial*/,
              unsigned flags) {
        require(context == get_current_context() && flags == 0);
        *handle = reinterpret_cast<CUgraphConditionalHandle>(
            state.graphs[graph].unused_handles.emplace_back(std::make_shared<unsigned>(1)).get());
    });
    DEFINE(GraphAddNode, 12020,
           [](CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies, std::size_t count,
              CUgraphNodeParams* parameters) {
        require(parameters->type == CU_GRAPH_NODE_TYPE_CONDITIONAL && parameters->reserved2 == 0);
        *node = add_conditional(graph, dependencies, count, parameters->conditional);
    });
    DEFINE(GraphInstantiateWithFlags, 11040,
           [](CUgraphExec* instance, CUgraph graph, unsigned long long flags) {
        require(get_current_context() != nullptr && flags == 0);
        int edge_count = 0;
        *instance = state.instances.add({graph, instantiate_graph(graph, edge_count), graph->user_objects});
        ++get_controls().instantiation_count;
        get_controls().last_graph_node_count = static_cast<int>(graph->nodes.size());
        get_controls().last_graph_edge_count = edge_count;
    });
    DEFINE(GraphExecKernelNodeSetParams, 12000,
           [](CUgraphExec instance, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* parameters) {
        require(state.nodes[node].graph == state.instances[instance].source &&
                std::holds_alternative<Launch>(node->work));
        instance->nodes[node->index].work = check_launch(*parameters);
    });
    DEFINE(GraphExecDestroy, 10000, [](CUgraphExec instance) { state.instances.remove(instance); });
    DEFINE(GraphLaunch, 10000, [](CUgraphExec instance, CUstream stream) {
        get_uncaptured_stream(stream).pending.emplace_back(
            [launched = state.instances[instance]] { run_graph(launched.nodes); });
    });
}

/// A capture records only nodes that are added directly to its graph. Any other work on the stream
/// invalidates it.
void define_capture(FunctionTable& table) {
    DEFINE(StreamBeginCapture, 10010, [](CUstream stream, CUstreamCaptureMode mode) {
        require(mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
        get_uncaptured_stream(stream).capture = {state.graphs.add({})};
    });
    DEFINE(StreamEndCapture, 10000, [](CUstream stream, CUgraph* graph) {
        const std::optional<CUstream_st::Capture> capture = std::exchange(state.streams[stream].capture, {});
        require(capture && !capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
        *graph = capture->graph;
    });
    DEFINE(StreamIsCapturing, 10000,
           [](CUstream stream, CUstreamCaptureStatus* status) { *status = get_capture_status(stream); });
    DEFINE(StreamGetCaptureInfo, 11030,
           [](CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* /*id*/, CUgraph* graph,
              const CUgraphNode** dependencies, std::size_t* count) {
        *status = get_capture_status(stream);
        if (*status == CU_STREAM_CAPTURE_STATUS_ACTIVE) {
            *graph = stream->capture->graph;
            *dependencies = stream->capture->dependencies.data();
            *count = stream->capture->dependencies.size();
        }
    });
    DEFINE(StreamUpdateCaptureDependencies, 11030,
           [](CUstream stream, CUgraphNode* dependencies, std::size_t count, unsigned flags) {
        require(get_capture_status(stream) == CU_STREAM_CAPTURE_STATUS_ACTIVE &&
                flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES);
        stream->capture->dependencies.assign(dependencies, dependencies + count);
    });
    // The destructor runs with the driver's mutex held, so it deadlocks if it calls CUDA.
    DEFINE(UserObjectCreate, 11030,
           [](CUuserObject* object, void* data, CUhostFn destroy, unsigned references, unsigned flags) {
        require(references == 1 && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
        *object = state.user_objects.add({{data, destroy}});
    });
    DEFINE(GraphRetainUserObject, 11030,
           [](CUgraph graph, CUuserObject object, unsigned count, unsigned flags) {
        require(count == 1 && flags == 0);
        state.graphs[graph].user_objects.push_back(state.user_objects[object]);
    });
    DEFINE(UserObjectRelease, 11030, [](CUuserObject object, unsigned count) {
        require(count == 1);
        state.user_objects.remove(object);
    });
}

} // namespace cuda_emulator
