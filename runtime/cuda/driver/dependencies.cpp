#include "runtime/cuda/driver/dependencies.hpp"

#include <ranges>
#include <utility>

namespace weft::runtime::cuda {

std::set<Dependencies::NodeIndex, std::greater<>>
Dependencies::find_hazards(const std::vector<ArrayUse>& uses) const {
    std::set<NodeIndex, std::greater<>> hazards;
    for (const ArrayUse& use : uses) {
        arrays_.for_each_overlapping(use.array.get(), [&](const Storage* /*array*/, const History& history) {
            if (use.writes && !history.readers.empty()) {
                hazards.insert_range(history.readers);
            } else if (history.writer) {
                hazards.insert(*history.writer);
            }
        });
    }
    return hazards;
}

void Dependencies::add_node(const std::vector<ArrayUse>& uses,
                            const std::function<CUgraphNode(const Nodes&)>& create) {
    const NodeIndex index = vertices_.size();
    Vertex vertex{.path = index};
    Nodes dependencies;
    for (const NodeIndex hazard : find_hazards(uses)) {
        Vertex& predecessor = vertices_[hazard];
        if (const auto entry = vertex.clock.find(predecessor.path);
            entry != vertex.clock.end() && entry->second >= hazard) {
            continue;
        }
        dependencies.push_back(predecessor.node);
        predecessor.is_leaf = false;
        for (const auto& [path, last] : predecessor.clock) {
            vertex.clock[path] = std::max(vertex.clock[path], last);
        }
        if (vertex.path == index && std::exchange(predecessor.ends_path, false)) {
            vertex.path = predecessor.path;
        }
    }
    // Evicting a path bounds the clock's size, and at worst leaves a redundant edge.
    constexpr std::size_t max_clock_size = 32;
    while (vertex.clock.size() >= max_clock_size) {
        vertex.clock.erase(vertex.clock.begin());
    }
    vertex.clock[vertex.path] = index;
    vertex.node = create(dependencies.empty() ? predecessors_ : dependencies);
    vertices_.push_back(std::move(vertex));

    for (const ArrayUse& use : uses) {
        History& history = arrays_[use.array.get()];
        if (use.writes) {
            history = {index};
        } else if (history.writer != index) {
            history.readers.push_back(index);
        }
    }
}

Dependencies::Nodes Dependencies::get_leaves() const {
    return vertices_.empty() ? predecessors_
                             : Nodes(std::from_range, vertices_ | std::views::filter(&Vertex::is_leaf) |
                                                          std::views::transform(&Vertex::node));
}

} // namespace weft::runtime::cuda
