#include "tools/formats/numbered_mesh.hpp"

#include <algorithm>
#include <array>
#include <format>

namespace weft::formats {

void NumberedMesh::add_node(std::int64_t number, vec3d position) {
    index_by_number_.emplace_back(number, index_by_number_.size());
    body_.vertices.push_back(position);
    node_kinds_.push_back(NodeKind::Unused);
}

void NumberedMesh::end_nodes(const Scanner& file) {
    std::ranges::sort(index_by_number_);
    if (const auto duplicate =
            std::ranges::adjacent_find(index_by_number_, {}, &std::pair<std::int64_t, int>::first);
        duplicate != index_by_number_.end()) {
        file.throw_file_error(std::format("has two nodes with the number {}", duplicate->first));
    }
}

int NumberedMesh::find_node_index(std::int64_t number, const Scanner& file) const {
    // Most files number their nodes consecutively, which makes the binary search unnecessary.
    const std::uint64_t direct_index =
        static_cast<std::uint64_t>(number) - (index_by_number_.empty() ? 0 : index_by_number_[0].first);
    if (direct_index < index_by_number_.size() && index_by_number_[direct_index].first == number) {
        return index_by_number_[direct_index].second;
    }
    const auto found = std::ranges::lower_bound(index_by_number_, std::pair(number, 0));
    if (found == index_by_number_.end() || found->first != number) {
        file.throw_error(std::format("a tetrahedron uses node {}, but there is no such node", number));
    }
    return found->second;
}

void NumberedMesh::add_tet(std::span<const std::int64_t> nodes, const Scanner& file) {
    vec4i& tet = body_.tets.emplace_back();
    for (int k = 0; k < 4; ++k) {
        tet[k] = find_node_index(nodes[k], file);
        node_kinds_[tet[k]] = NodeKind::Corner;
    }
    for (const std::int64_t number : nodes.subspan(4)) {
        NodeKind& kind = node_kinds_[find_node_index(number, file)];
        kind = std::max(kind, NodeKind::HigherOrder);
    }
}

void NumberedMesh::remove_duplicate_tets() {
    std::vector<std::pair<std::array<int, 4>, std::size_t>> sorted_tets;
    for (const vec4i& tet : body_.tets) {
        std::array corners{tet.x, tet.y, tet.z, tet.w};
        std::ranges::sort(corners);
        sorted_tets.emplace_back(corners, sorted_tets.size());
    }
    std::ranges::sort(sorted_tets);
    for (std::size_t k = 1; k < sorted_tets.size(); ++k) {
        if (sorted_tets[k].first == sorted_tets[k - 1].first) {
            body_.tets[sorted_tets[k].second].x = -1;
        }
    }
    std::erase_if(body_.tets, [](const vec4i& tet) { return tet.x < 0; });
}

elastic::Body NumberedMesh::build_body() && {
    std::vector<int> new_index(node_kinds_.size());
    int vertex_count = 0;
    for (std::size_t node = 0; node < node_kinds_.size(); ++node) {
        if (node_kinds_[node] != NodeKind::HigherOrder) {
            body_.vertices[vertex_count] = body_.vertices[node];
            new_index[node] = vertex_count++;
        }
    }
    body_.vertices.resize(vertex_count);
    for (vec4i& tet : body_.tets) {
        tet = {new_index[tet.x], new_index[tet.y], new_index[tet.z], new_index[tet.w]};
    }
    return std::move(body_);
}

} // namespace weft::formats
