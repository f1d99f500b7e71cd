#include "runtime/gradient/activity.hpp"

#include "codegen/gradient/data_flow_graph.hpp"

#include <algorithm>
#include <ranges>

namespace weft::runtime {
namespace {

using codegen::gradient::DataFlowGraph;
using codegen::gradient::LaunchProperties;
using Edges = std::multimap<StoragePtr, StoragePtr>;

/// Builds the dataflow graph between arrays: an edge leads from each array to every array that is computed
/// from it.
class DataflowGraphBuilder {
public:
    void visit(const Operations& operations) {
        for (const Operation& operation : operations) {
            std::visit(Overloaded{[&](const Launch& launch) { add_launch_edges(launch); },
                                  [&](const Copy& copy) {
                add_edge(copy.from, copy.to);
            }, [&](const Repeat& repeat) { visit(repeat.body); }, [](const auto& /*other*/) {}},
                       operation);
        }
    }

    Edges forward;
    Edges backward;

private:
    void add_edge(const StoragePtr& from, const StoragePtr& to) {
        forward.emplace(from, to);
        backward.emplace(to, from);
    }

    void add_launch_edges(const Launch& launch) {
        const auto [entry, inserted] = parameter_dependencies_.try_emplace(launch.kernel.get());
        if (inserted) {
            const DataFlowGraph flow(*launch.kernel);
            for (std::size_t from = 0; from < launch.arguments.size(); ++from) {
                std::vector<bool> source_mask(from + 1);
                source_mask.back() = launch.arguments[from].array != nullptr;
                entry->second.push_back(flow.find_dependents(source_mask).symbols);
            }
        }
        for (std::size_t from = 0; from < launch.arguments.size(); ++from) {
            for (std::size_t to = 0; to < launch.arguments.size(); ++to) {
                if (entry->second[from][to]) {
                    add_edge(launch.arguments[from].array, launch.arguments[to].array);
                }
            }
        }
    }

    /// For each kernel, element [from][to] is true if parameter `to` depends on parameter `from`.
    std::map<const ir::TracedFunction*, std::vector<std::vector<bool>>> parameter_dependencies_;
};

std::set<StoragePtr> find_reachable_arrays(const std::vector<AnyArray>& roots, const Edges& edges) {
    std::set<StoragePtr> reached;
    std::vector<StoragePtr> worklist(std::from_range, roots | std::views::transform(&AnyArray::base));
    while (!worklist.empty()) {
        const StoragePtr array = worklist.back();
        worklist.pop_back();
        if (reached.insert(array).second) {
            const auto [first, last] = edges.equal_range(array);
            std::transform(first, last, std::back_inserter(worklist),
                           [](const auto& edge) { return edge.second; });
        }
    }
    return reached;
}

bool is_thread_private(const Launch& launch, std::size_t k) {
    return launch.kind == Domain::Kind::Grid ? has_disjoint_accesses(launch, k)
                                             : launch.kind == Domain::Kind::EachRow &&
                                                   launch.kernel->symbols[k].kind != ir::SymbolKind::Array;
}

} // namespace

ActivityAnalysis::ActivityAnalysis(const Operations& operations, const std::vector<AnyArray>& inputs,
                                   const std::vector<AnyArray>& outputs) {
    DataflowGraphBuilder edges;
    edges.visit(operations);
    varied_ = find_reachable_arrays(inputs, edges.forward);
    useful_ = find_reachable_arrays(outputs, edges.backward);
}

bool ActivityAnalysis::writes_active_array(const Operation& operation) const {
    return std::ranges::any_of(collect_uses(operation),
                               [&](const ArrayUse& use) { return use.writes && is_active(use.array); });
}

LaunchProperties ActivityAnalysis::get_launch_properties(const Launch& launch) const {

    LaunchProperties properties{
        launch.kind, launch.kind == Domain::Kind::EachRow ? 1 : static_cast<int>(launch.dimensions.size())};
    for (const Argument& argument : launch.arguments) {
        codegen::gradient::ArgumentProperties argument_properties{
            varied_.contains(argument.array), useful_.contains(argument.array), true,
            static_cast<int>(properties.arguments.size())};
        for (int k = 0; argument.array && k < std::ssize(launch.arguments); ++k) {
            if (launch.arguments[k].array == argument.array) {
                argument_properties.unshared &= is_thread_private(launch, k);
                argument_properties.alias_id = std::min(argument_properties.alias_id, k);
            }
        }
        properties.arguments.push_back(argument_properties);
    }
    return properties;
}

} // namespace weft::runtime
