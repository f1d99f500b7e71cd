#pragma once

#include <weft/dsl/control.hpp>

#include <array>
#include <functional>

#pragma GCC visibility push(default)

namespace weft::spatial {

/// The result of testing a node's box. If both children are accepted, the one with the lower `distance` is
/// visited first, or the first child if they are equal.
struct BoxTestResult {
    Bool is_accepted;
    Float distance;
};

/// Tests the two children of the node `parent`.
using ChildTest = std::function<std::array<BoxTestResult, 2>(const Int& parent)>;

/// A stackless depth-first traversal of a complete binary tree in heap order: the root is node 1, and node n
/// has children 2n and 2n + 1. `node` starts at 1, and is 0 when the traversal is complete. `trail` starts at
/// 0 and has one bit per level, which is set if the sibling at that level is still pending.
class TreeTraversal {
public:
    TreeTraversal(const Int& leaf_count, Int& node, Int& trail, ChildTest test);

    /// Continues with the leaves that follow the leaf node `leaf_node` in heap order.
    void skip_past_leaf(const Int& leaf_node) const;
    /// Advances to the next accepted leaf, and returns whether there is one.
    Bool advance_to_leaf() const;
    /// Traces `visit` for the index of each remaining accepted leaf.
    void visit_leaves(const std::function<void(const Int& leaf)>& visit) const;
    Int get_leaf_index() const { return node_ - leaf_count_; }
    /// Tests the current leaf again.
    Bool retest_leaf() const;

private:
    void visit_node() const;
    void backtrack(const Bool& condition) const;

    Int leaf_count_;
    Int& node_;
    Int& trail_;
    ChildTest test_;
};

} // namespace weft::spatial

#pragma GCC visibility pop
