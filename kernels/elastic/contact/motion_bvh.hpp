#pragma once

#include <weft/kernels/spatial.hpp>

namespace weft::elastic {

/// An axis-aligned bounding box at the start and at the end of a linear displacement.
struct MotionBox {
    vec3 start_low, end_low, start_high, end_high;
};

} // namespace weft::elastic

WEFT_STRUCT(weft::elastic::MotionBox, start_low, end_low, start_high, end_high);

namespace weft::elastic {

/// A BVH over faces or edges whose boxes are interpolated linearly in time. A swept box would overlap
/// everything in its path, including primitives with the same displacement; an interpolated box avoids those
/// false positives.
struct MotionBvh {
    /// An edge is stored as a triple that repeats its second vertex.
    MotionBvh(const Device& device, const std::vector<vec3i>& host_primitives);

    /// Rebuilds the tree topology from the vertices' start `boxes`.
    void rebuild(const DeviceArray<MotionBox>& boxes) const;
    void refit(const DeviceArray<MotionBox>& boxes) const;

    DeviceArray<vec3i> primitives;
    DeviceArray<vec3> centers;
    Bvh topology;
    DeviceArray<MotionBox> nodes; ///< Heap order: the root is node 1, and the leaves are the second half.
    DeviceArray<vec3i> leaf_primitives; ///< Indexed by leaf; -1 for an empty leaf.
    DeviceArray<int> leaves;            ///< The node indices of the non-empty leaves.
};

/// Whether `edge`, which may also be a repeated vertex, shares no vertex with `primitive`.
Bool have_disjoint_vertices(const Vec3i& edge, const Vec3i& primitive);

/// Traces `visit` for the primitive of each leaf that `box` may overlap. If `previous_leaf` is set, it visits
/// only the leaves after that node.
void for_each_overlap(const Array<const MotionBox>& nodes, const Array<const vec3i>& leaf_primitives,
                      const Var<MotionBox>& box, const std::optional<Int>& previous_leaf,
                      const std::function<void(const Vec3i&)>& visit);

} // namespace weft::elastic
