#pragma once

#include <weft/weft.hpp>

namespace weft::spatial {

/// Recomputes the internal nodes of a complete binary tree in heap order, with one launch per level. `Merge`
/// traces a parent's entry from the entries of its two children.
template <class Node, Var<Node> (*Merge)(const Var<Node>&, const Var<Node>&)>
class TreeRefit {
public:
    explicit TreeRefit(std::string_view name)
        : kernel_(name, [](Int first_node, Array<Node> nodes) {
              const Int node = first_node + tid();
              nodes[node] = Merge(nodes[2 * node], nodes[2 * node + 1]);
          }) {}

    /// The second half of `nodes` must be up to date.
    void operator()(const DeviceArray<Node>& nodes) const {
        for (std::int64_t first_node = nodes.size() / 4; first_node > 0; first_node /= 2) {
            launch(kernel_, first_node, first_node, nodes);
        }
    }

private:
    Kernel<void(Int, Array<Node>)> kernel_;
};

} // namespace weft::spatial
