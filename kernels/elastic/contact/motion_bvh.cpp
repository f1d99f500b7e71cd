#include "kernels/elastic/contact/motion_bvh.hpp"

#include "kernels/spatial/tree_refit.hpp"

#include <weft/dsl/tree_traversal.hpp>

#include <cmath>

namespace weft::elastic {
namespace {

Var<MotionBox> merge_boxes(const Var<MotionBox>& a, const Var<MotionBox>& b) {
    Var<MotionBox> merged;
    merged.start_low = min(a.start_low, b.start_low);
    merged.end_low = min(a.end_low, b.end_low);
    merged.start_high = max(a.start_high, b.start_high);
    merged.end_high = max(a.end_high, b.end_high);
    return merged;
}

Var<MotionBox> compute_primitive_box(const Vec3i& primitive, const Array<const MotionBox>& boxes) {
    return merge_boxes(merge_boxes(boxes[primitive.x], boxes[primitive.y]), boxes[primitive.z]);
}

/// The boxes overlap if six linear functions of time are all non-negative at the same time. The interval
/// intersection is skipped in the common cases: one is negative at both ends, or all are non-negative at one
/// end.
Bool may_overlap(const Var<MotionBox>& a, const Var<MotionBox>& b) {
    const Vec<float, 6> start_overlaps(b.start_high - a.start_low, a.start_high - b.start_low);
    const Vec<float, 6> end_overlaps(b.end_high - a.end_low, a.end_high - b.end_low);
    Bool overlaps = true;
    Bool overlaps_at_start = true;
    Bool overlaps_at_end = true;
    for (int k = 0; k < 6; ++k) {
        overlaps &= (start_overlaps[k] >= 0) | (end_overlaps[k] >= 0);
        overlaps_at_start &= start_overlaps[k] >= 0;
        overlaps_at_end &= end_overlaps[k] >= 0;
    }
    WEFT_IF (overlaps & !(overlaps_at_start | overlaps_at_end)) {
        Float entry_time = 0;
        Float exit_time = 1;
        for (int k = 0; k < 6; ++k) {
            const Float crossing_time = start_overlaps[k] / (start_overlaps[k] - end_overlaps[k]);
            entry_time = max(entry_time, select(start_overlaps[k] < 0, crossing_time, 0));
            exit_time = min(exit_time, select(end_overlaps[k] < 0, crossing_time, 1));
        }
        overlaps = !(entry_time > exit_time + 1e-5);
    }
    return overlaps;
}

const Kernel compute_centers_kernel{
    "contact_compute_centers(primitives, boxes, centers)",
    [](Array<const vec3i> primitives, Array<const MotionBox> boxes, Array<vec3> centers) {
    const Var<MotionBox> box = compute_primitive_box(primitives[tid()], boxes);
    centers[tid()] = (box.start_low + box.start_high) / 2;
}};

const Kernel gather_leaf_primitives_kernel{
    "contact_gather_leaf_primitives(order, primitives, leaf_primitives)",
    [](Array<const int> order, Array<const vec3i> primitives, Array<vec3i> leaf_primitives) {
    leaf_primitives[tid()] = select(order[tid()] < 0, Vec3i(-1), primitives[max(order[tid()], 0)]);
}};

const Kernel refit_leaves_kernel{"contact_refit_leaves(leaves, leaf_primitives, boxes, nodes)",
                                 [](Array<const int> leaves, Array<const vec3i> leaf_primitives,
                                    Array<const MotionBox> boxes, Array<MotionBox> nodes) {
    nodes[leaves[tid()]] =
        compute_primitive_box(leaf_primitives[leaves[tid()] - leaf_primitives.size()], boxes);
}};

const spatial::TreeRefit<MotionBox, merge_boxes>
    refit_internal_nodes("contact_refit_level(first_node, nodes)");

/// The set of non-empty leaves depends only on the primitive count, so it is computed once.
std::vector<int> collect_nonempty_leaves(const Bvh& tree) {
    const std::vector<int> order = tree.leaves().read();
    std::vector<int> nodes;
    for (std::size_t leaf = 0; leaf < order.size(); ++leaf) {
        if (order[leaf] >= 0) {
            nodes.push_back(static_cast<int>(order.size() + leaf));
        }
    }
    return nodes;
}

constexpr vec3 positive_infinity{INFINITY, INFINITY, INFINITY};
constexpr vec3 negative_infinity{-INFINITY, -INFINITY, -INFINITY};

} // namespace

MotionBvh::MotionBvh(const Device& device, const std::vector<vec3i>& host_primitives)
    : primitives(device, host_primitives), centers(device, primitives.size()), topology(centers, centers),
      nodes(device, 2 * topology.leaves().size(),
            {positive_infinity, positive_infinity, negative_infinity, negative_infinity}),
      leaf_primitives(device, topology.leaves().size()), leaves(device, collect_nonempty_leaves(topology)) {}

void MotionBvh::rebuild(const DeviceArray<MotionBox>& boxes) const {
    launch(compute_centers_kernel, primitives.size(), primitives, boxes, centers);
    topology.rebuild();
    launch(gather_leaf_primitives_kernel, leaf_primitives.size(), topology.leaves(), primitives,
           leaf_primitives);
}

void MotionBvh::refit(const DeviceArray<MotionBox>& boxes) const {
    launch(refit_leaves_kernel, leaves.size(), leaves, leaf_primitives, boxes, nodes);
    refit_internal_nodes(nodes);
}

Bool have_disjoint_vertices(const Vec3i& edge, const Vec3i& primitive) {
    Bool is_disjoint = true;
    for (int k = 0; k < 3; ++k) {
        is_disjoint &= (primitive[k] != edge.x) & (primitive[k] != edge.y);
    }
    return is_disjoint;
}

void for_each_overlap(const Array<const MotionBox>& nodes, const Array<const vec3i>& leaf_primitives,
                      const Var<MotionBox>& box, const std::optional<Int>& previous_leaf,
                      const std::function<void(const Vec3i&)>& visit) {
    Int node = 1;
    Int trail = 0;
    const spatial::TreeTraversal traversal(leaf_primitives.size(), node, trail, [&](const Int& parent) {
        return std::array<spatial::BoxTestResult, 2>{
            {{may_overlap(box, nodes[2 * parent]), 0}, {may_overlap(box, nodes[2 * parent + 1]), 0}}};
    });
    if (previous_leaf) {
        traversal.skip_past_leaf(*previous_leaf);
    }
    traversal.visit_leaves([&](const Int& leaf) { visit(leaf_primitives[leaf]); });
}

} // namespace weft::elastic
