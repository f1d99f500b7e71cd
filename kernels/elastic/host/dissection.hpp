#pragma once

#include "kernels/elastic/index_lists.hpp"

namespace weft::elastic {

/// A symmetric sparse matrix of 3 x 3 blocks. Both triangles are stored. A fixed vertex has an empty row.
struct BlockMatrix {
    IndexLists pattern; ///< Sorted column indices, including the diagonal.
    std::vector<mat33d> blocks;
};

/// A nested dissection ordering: an elimination forest in which each inner node is a vertex separator of its
/// two children.
class Dissection {
public:
    struct Node {
        /// The node's pivot vertices followed by its boundary vertices, in elimination order.
        std::vector<int> front;
        int pivot_count = 0;
        std::vector<int> children;
        int level = 0; ///< The height above the leaves; greater than that of each child.
    };

    explicit Dissection(const IndexLists& pattern);

    /// Returns the index of `vertex` in `node.front`, or -1 if it is absent.
    int find_front_index(const Node& node, int vertex) const;
    /// Whether the fronts contain every nonzero of `pattern`, so that the ordering can be reused for it.
    bool covers(const IndexLists& pattern) const;

    std::vector<Node> nodes; ///< In post-order.
    std::vector<int> roots;
    std::vector<int> elimination_indices; ///< Per vertex: its position in the elimination order, or -1.
    std::vector<int> owner_nodes;         ///< Per vertex: the node that eliminates it.
};

/// Returns the subgraph induced by `vertices`, numbered by position in `vertices`. Every entry of `scratch`
/// is -1 on entry and on return.
IndexLists extract_subgraph(const IndexLists& pattern, std::span<const int> vertices,
                            std::vector<int>& scratch);

/// Returns the sorted vertices of each connected component of `graph`.
IndexLists find_connected_components(const IndexLists& graph);

} // namespace weft::elastic
