#include "dsl/builtins/spatial/tree.hpp"

namespace weft::spatial {
namespace {

BoxTestResult test_child(const Var<NodePair>& pair, const Int& parent, int child, const BoxTest& test) {
    const int k = 6 * child;
    BoxTestResult result = test(Vec3(pair[k], pair[k + 1], pair[k + 2]),
                                Vec3(pair[k + 3], pair[k + 4], pair[k + 5]), 2 * parent + child);
    result.is_accepted &= pair[k] <= pair[k + 3]; // An empty box has low > high.
    return result;
}

} // namespace

TreeTraversal make_bvh_traversal(const dynamic::ResourceRef& tree, Int& node, Int& trail,
                                 const BoxTest& test) {
    const Array<const NodePair> nodes(tree.get_array("nodes", type_descriptor<NodePair>));
    return {nodes.size(), node, trail, [nodes, test](const Int& parent) {
        const Var<NodePair> pair = nodes[parent];
        return std::array{test_child(pair, parent, 0, test), test_child(pair, parent, 1, test)};
    }};
}

void for_each_leaf(const dynamic::ResourceRef& tree, const Bool& is_enabled, const BoxTest& test,
                   const std::function<void(const Int& leaf)>& visit) {
    Int node(is_enabled);
    Int trail = 0;
    make_bvh_traversal(tree, node, trail, test).visit_leaves(visit);
}

Float compute_squared_box_distance(const Vec3& point, const Vec3& low, const Vec3& high) {
    return length_sq(max(max(low - point, point - high), 0));
}

Float compute_squared_disc_distance(const Vec3& point, const Var<Disc>& disc) {
    const Vec3 offset = point - disc.center;
    const Float height = dot(offset, disc.normal);
    return length_sq(
        max(Vec2(abs(height) - disc.thickness, length(offset - height * disc.normal) - disc.radius), 0));
}

/// A ray in the plane of a box face yields 0 * infinity = NaN, which the comparisons ignore.
BoxTestResult intersect_ray_box(const Vec3& start, const Vec3& inverse_direction, const Vec3& low,
                                const Vec3& high) {
    Float entry = -std::numeric_limits<float>::max();
    Float exit = std::numeric_limits<float>::max();
    for (int axis = 0; axis < 3; ++axis) {
        const Bool is_negative = inverse_direction[axis] < 0;
        const Float near =
            (select(is_negative, high[axis], low[axis]) - start[axis]) * inverse_direction[axis];
        const Float far =
            (select(is_negative, low[axis], high[axis]) - start[axis]) * inverse_direction[axis];
        entry = select(near > entry, near, entry);
        exit = select(far < exit, far, exit);
    }
    return {max(entry, 0) <= exit * (1 + 0x1p-21), entry};
}

} // namespace weft::spatial
