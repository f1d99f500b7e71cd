#include "runtime/cuda/driver/host_capture.hpp"

#include "runtime/cuda/driver/graph_builder.hpp"

namespace weft::runtime::cuda {
namespace {

struct RetainedGraph {
    std::shared_ptr<void> owner;
    GraphBuilder builder;
    RetainedGraph* next_released = nullptr;
};

std::atomic<RetainedGraph*> release_list = nullptr;

/// The destructor of the user object. It runs on a driver thread that must not call CUDA, so it only pushes
/// the graph onto `release_list`.
void enqueue_release(void* user_data) {
    auto* retained = static_cast<RetainedGraph*>(user_data);
    retained->next_released = release_list;
    while (!release_list.compare_exchange_weak(retained->next_released, retained)) {
    }
}

void transfer_ownership(std::unique_ptr<RetainedGraph> retained, CUgraph graph) {
    CUuserObject object = nullptr;
    get_driver().UserObjectCreate(&object, retained.get(), &enqueue_release, 1U,
                                  unsigned{CU_USER_OBJECT_NO_DESTRUCTOR_SYNC});
    std::ignore = retained.release();
    const CUresult result = get_driver().GraphRetainUserObject.unchecked(graph, object, 1U, 0U);
    get_driver().UserObjectRelease(object, 1U);
    check_cuda_result(result, "cuGraphRetainUserObject");
}

} // namespace

void add_to_capture(Gpu& gpu, const Schedule& schedule, CUstream stream, CUstream setup_stream,
                    std::shared_ptr<void> owner) {
    const PrimaryContext::Scope scope(*gpu.context);
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUgraph graph = nullptr;
    const CUgraphNode* dependencies = nullptr;
    std::size_t dependency_count = 0;
    get_driver().StreamGetCaptureInfo(stream, &status, nullptr, &graph, &dependencies, &dependency_count);
    if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE) {
        throw UserError("the host's capture of this stream has been invalidated");
    }
    const GraphBuilder::Nodes predecessors(dependencies, dependencies + dependency_count);

    // Separate nodes and argument tables snapshot the parameters, so later replays do not affect them.
    // NOLINTNEXTLINE(modernize-make-unique): the builder is constructed in place
    std::unique_ptr<RetainedGraph> retained(new RetainedGraph{std::move(owner), {gpu, schedule.operations}});
    GraphBuilder& builder = retained->builder;
    builder.refresh(setup_stream);
    get_driver().StreamSynchronize(setup_stream);
    transfer_ownership(std::move(retained), graph);
    GraphBuilder::Nodes leaves = builder.add_operations(graph, schedule.operations, predecessors);
    get_driver().StreamUpdateCaptureDependencies(stream, leaves.data(), leaves.size(),
                                                 unsigned{CU_STREAM_SET_CAPTURE_DEPENDENCIES});
}

void free_released_graphs() {
    for (RetainedGraph* next = release_list.exchange(nullptr); next != nullptr;) {
        const std::unique_ptr<RetainedGraph> retained(next);
        next = retained->next_released;
    }
}

} // namespace weft::runtime::cuda
