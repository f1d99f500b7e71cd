#include "runtime/cuda/driver/executable.hpp"

#include "runtime/cuda/driver/graph_builder.hpp"
#include "runtime/cuda/driver/profiler_range.hpp"
#include "runtime/cuda/driver/queue.hpp"

#include <algorithm>

namespace weft::runtime::cuda {
namespace {

class CudaExecutable final : public Executable {
public:
    CudaExecutable(Gpu& gpu, const Schedule& schedule)
        : gpu_(gpu), builder_(gpu, schedule.operations), steps_(make_steps(schedule.operations)) {}

    void run(Queue& queue) override {
        const ProfilerRange range("weft: replay");
        const PrimaryContext::Scope scope(*gpu_.context);
        auto& stream = dynamic_cast<CudaQueue&>(queue);
        builder_.refresh(stream.stream());
        run_steps(steps_, stream.stream());
        stream.record_submission();
    }

private:
    /// A single node, a graph, or a loop.
    struct Step {
        Node* single_node = nullptr;
        std::shared_ptr<CUgraph_st> source; ///< Its node handles identify the nodes of `instance`.
        std::shared_ptr<CUgraphExec_st> instance;
        int iteration_count = 0;
        std::vector<Step> body;
    };

    std::vector<Step> make_steps(const Operations& operations) {
        std::vector<Step> steps;
        for (auto next = operations.begin(); next != operations.end();) {
            const auto end = std::find_if(next, operations.end(), GraphBuilder::exceeds_unroll_limit);
            if (end == next) {
                const auto& repeat = std::get<Repeat>(*next++);
                steps.push_back({.iteration_count = repeat.iteration_count, .body = make_steps(repeat.body)});
            } else {
                const bool is_single_node = end == next + 1 && !std::holds_alternative<Repeat>(*next);
                steps.push_back(is_single_node ? Step{.single_node = builder_.find_node(*next)}
                                               : make_graph({next, end}));
                next = end;
            }
        }
        return steps;
    }

    Step make_graph(std::span<const Operation> operations) {
        CUgraph graph = nullptr;
        get_driver().GraphCreate(&graph, 0U);
        Step step{.source = gpu_.context->make_owner(graph, false, get_driver().GraphDestroy)};
        if (!builder_.add_operations(graph, operations, {}, GraphBuilder::EdgeKind::Programmatic).empty()) {
            CUgraphExec instance = nullptr;
            get_driver().GraphInstantiateWithFlags(&instance, graph, 0ULL);
            step.instance = gpu_.context->make_owner(instance, false, get_driver().GraphExecDestroy);
            builder_.register_instance(instance);
        }
        return step;
    }

    static void run_steps(const std::vector<Step>& steps, CUstream stream) {
        for (const Step& step : steps) {
            if (step.single_node != nullptr) {
                step.single_node->launch(stream);
            } else if (step.instance) {
                get_driver().GraphLaunch(step.instance.get(), stream);
            }
            for (int iteration = 0; iteration < step.iteration_count; ++iteration) {
                run_steps(step.body, stream);
            }
        }
    }

    Gpu& gpu_;
    GraphBuilder builder_;
    std::vector<Step> steps_;
};

} // namespace

std::unique_ptr<Executable> make_executable(Gpu& gpu, const Schedule& schedule) {
    const ProfilerRange range("weft: lower graph");
    const PrimaryContext::Scope scope(*gpu.context);
    return std::make_unique<CudaExecutable>(gpu, schedule);
}

} // namespace weft::runtime::cuda
