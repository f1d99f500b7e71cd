#pragma once

#include "tools/formats/scanner.hpp"

#include <weft/kernels/scene.hpp>

namespace weft::formats {

/// Builds a body from tetrahedra that refer to nodes by number. The numbers may have gaps and be in any
/// order.
class NumberedMesh {
public:
    void add_node(std::int64_t number, vec3d position);
    /// Call after the last `add_node` and before the first `add_tet`. Reports a duplicate node number through
    /// `file`.
    void end_nodes(const Scanner& file);

    /// The first four `nodes` are the corners. Reports an undefined node number through `file`.
    void add_tet(std::span<const std::int64_t> nodes, const Scanner& file);
    /// Of tetrahedra with the same corners, keeps only the first.
    void remove_duplicate_tets();
    bool has_tets() const { return !body_.tets.empty(); }

    /// Returns the body, without the nodes that are used only as higher-order nodes.
    elastic::Body build_body() &&;

private:
    enum class NodeKind : std::uint8_t { Unused, HigherOrder, Corner };

    int find_node_index(std::int64_t number, const Scanner& file) const;

    elastic::Body body_;
    std::vector<NodeKind> node_kinds_;
    /// Pairs of node number and node index, sorted. A hash table would be slow for some sets of numbers.
    std::vector<std::pair<std::int64_t, int>> index_by_number_;
};

} // namespace weft::formats
