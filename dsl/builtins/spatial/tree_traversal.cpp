#include <weft/dsl.hpp>
#include <weft/dsl/spatial.hpp>
#include <weft/dsl/tree_traversal.hpp>

namespace weft::spatial {

Int compute_exact_log2(const Int& power) {
    return (bit_cast<int>(Float(power)) >> 23) - 127;
}

TreeTraversal::TreeTraversal(const Int& leaf_count, Int& node, Int& trail, ChildTest test)
    : leaf_count_(leaf_count), node_(node), trail_(trail), test_(std::move(test)) {}

/// If `condition` is true, moves to the deepest pending sibling. The index of the lowest set bit of `trail_`
/// is the number of levels to ascend.
void TreeTraversal::backtrack(const Bool& condition) const {
    const Int level_count = compute_exact_log2(trail_ & -trail_);
    node_ = select(condition, select(trail_ == 0, 0, (node_ >> level_count) ^ 1), node_);
    trail_ = select(condition, (trail_ >> level_count) & ~1, trail_);
}

void TreeTraversal::visit_node() const {
    const auto [first, second] = test_(node_);
    const Bool descends = first.is_accepted | second.is_accepted;
    const Bool prefers_second =
        second.is_accepted & ((!first.is_accepted) | (second.distance < first.distance));
    node_ = select(descends, 2 * node_ + Int(prefers_second), node_);
    trail_ = select(descends, 2 * trail_ + Int(first.is_accepted & second.is_accepted), trail_);
    backtrack(!descends);
}

/// The sibling of each ancestor that is a first child is pending. Only the leaf's own sibling needs a test,
/// because visiting an internal node tests its children.
void TreeTraversal::skip_past_leaf(const Int& leaf_node) const {
    node_ = leaf_node;
    trail_ = ~leaf_node & (leaf_count_ - 2 + Int(test_(leaf_node >> 1)[1].is_accepted));
    backtrack(true);
}

Bool TreeTraversal::advance_to_leaf() const {
    backtrack(node_ >= leaf_count_);
    WEFT_WHILE (UInt(node_ - 1) < UInt(leaf_count_ - 1)) {
        visit_node();
    }
    return node_ != 0;
}

/// Uses a single loop, so that a SIMD lane at a leaf does not wait for the other lanes to reach theirs.
void TreeTraversal::visit_leaves(const std::function<void(const Int& leaf)>& visit) const {
    WEFT_WHILE (node_ != 0) {
        WEFT_IF (node_ < leaf_count_) {
            visit_node();
        }
        WEFT_IF (node_ >= leaf_count_) {
            visit(get_leaf_index());
            backtrack(true);
        }
    }
}

Bool TreeTraversal::retest_leaf() const {
    const auto [first, second] = test_(node_ >> 1);
    return select((node_ & 1) == 0, first.is_accepted, second.is_accepted);
}

} // namespace weft::spatial
