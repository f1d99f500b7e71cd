#include "kernels/elastic/host/dissection.hpp"

#include "kernels/elastic/host/metis.hpp"

namespace weft::elastic {
namespace {

constexpr std::size_t max_leaf_size = 16;

class Dissector {
public:
    Dissector(Dissection& result, const IndexLists& pattern)
        : result_(result), pattern_(pattern), scratch_(pattern.size(), -1) {}

    /// Builds the subtree for `vertices` and returns the index of its root.
    int dissect(std::span<const int> vertices) {
        std::array<std::vector<int>, 3> parts;
        const std::vector<int> part_indices = bisect(vertices);
        for (std::size_t k = 0; k < vertices.size(); ++k) {
            parts.at(part_indices[k]).push_back(vertices[k]);
        }
        Dissection::Node node;
        if (parts[0].empty() || parts[1].empty()) {
            node.front.assign(vertices.begin(), vertices.end());
        } else {
            node.children = {dissect(parts[0]), dissect(parts[1])};
            node.front = parts[2];
        }
        return add_node(std::move(node));
    }

private:
    std::vector<int> bisect(std::span<const int> vertices) {
        std::vector<int> part_indices(vertices.size());
        if (vertices.size() <= max_leaf_size) {
            return part_indices;
        }
        IndexLists graph = extract_subgraph(pattern_, vertices, scratch_);
        const IndexLists components = find_connected_components(graph);
        if (components.size() == 1) {
            return find_separator(std::move(graph));
        }
        std::for_each(components.indices.begin() + components.offsets[components.size() / 2],
                      components.indices.end(), [&](int k) { part_indices[k] = 1; });
        return part_indices;
    }

    int add_node(Dissection::Node node) {
        const int index = static_cast<int>(result_.nodes.size());
        node.pivot_count = static_cast<int>(node.front.size());
        std::vector<int> adjacent_vertices;
        for (const int vertex : node.front) {
            result_.elimination_indices[vertex] = eliminated_count_++;
            result_.owner_nodes[vertex] = index;
            adjacent_vertices.append_range(pattern_[vertex]);
        }
        for (const int child : node.children) {
            adjacent_vertices.append_range(result_.nodes[child].front);
            node.level = std::max(node.level, result_.nodes[child].level + 1);
        }
        std::erase_if(adjacent_vertices,
                      [&](int vertex) { return result_.elimination_indices[vertex] >= 0; });
        std::ranges::sort(adjacent_vertices);
        std::ranges::unique_copy(adjacent_vertices, std::back_inserter(node.front));
        result_.nodes.push_back(std::move(node));
        return index;
    }

    Dissection& result_;
    const IndexLists& pattern_;
    std::vector<int> scratch_;
    int eliminated_count_ = 0;
};

} // namespace

Dissection::Dissection(const IndexLists& pattern)
    : elimination_indices(pattern.size(), -1), owner_nodes(pattern.size(), -1) {
    Dissector dissector(*this, pattern);
    const IndexLists components = find_connected_components(pattern);
    for (int component_index = 0; component_index < components.size(); ++component_index) {
        if (!pattern[components[component_index][0]].empty()) {
            roots.push_back(dissector.dissect(components[component_index]));
        }
    }
    for (Node& node : nodes) {
        std::ranges::sort(node.front, {}, [&](int vertex) { return elimination_indices[vertex]; });
    }
}

int Dissection::find_front_index(const Node& node, int vertex) const {
    const auto position = std::ranges::lower_bound(node.front, elimination_indices[vertex], {},
                                                   [&](int v) { return elimination_indices[v]; });
    return position != node.front.end() && *position == vertex
               ? static_cast<int>(position - node.front.begin())
               : -1;
}

bool Dissection::covers(const IndexLists& pattern) const {
    for (int i = 0; i < pattern.size(); ++i) {
        if (std::ranges::any_of(pattern[i], [&](int j) {
            return elimination_indices[j] > elimination_indices[i] &&
                   find_front_index(nodes[owner_nodes[i]], j) < 0;
        })) {
            return false;
        }
    }
    return true;
}

IndexLists extract_subgraph(const IndexLists& pattern, std::span<const int> vertices,
                            std::vector<int>& scratch) {
    for (int k = 0; k < std::ssize(vertices); ++k) {
        scratch[vertices[k]] = k;
    }
    IndexLists graph;
    for (const int vertex : vertices) {
        for (const int other : pattern[vertex]) {
            if (other != vertex && scratch[other] >= 0) {
                graph.indices.push_back(scratch[other]);
            }
        }
        graph.close_list();
    }
    std::ranges::for_each(vertices, [&](int vertex) { scratch[vertex] = -1; });
    return graph;
}

IndexLists find_connected_components(const IndexLists& graph) {
    IndexLists components;
    std::vector<bool> is_visited(graph.size());
    const auto visit = [&](int vertex) {
        if (!is_visited[vertex]) {
            is_visited[vertex] = true;
            components.indices.push_back(vertex);
        }
    };
    for (int seed = 0; seed < graph.size(); ++seed) {
        if (!is_visited[seed]) {
            visit(seed);
            for (std::size_t next = components.offsets.back(); next < components.indices.size(); ++next) {
                std::ranges::for_each(graph[components.indices[next]], visit);
            }
            std::sort(components.indices.begin() + components.offsets.back(), components.indices.end());
            components.close_list();
        }
    }
    return components;
}

} // namespace weft::elastic
