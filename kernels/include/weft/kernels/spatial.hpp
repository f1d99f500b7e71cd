#pragma once

#include <weft/dsl/spatial.hpp>
#include <weft/kernels/primitives.hpp>
#include <weft/runtime/resource.hpp>

#pragma GCC visibility push(default)

/// Acceleration structures for the queries of <weft/dsl/spatial.hpp>. A kernel takes `id()` as a `UInt64`.
/// Copies share one structure. Builds and refits are ordered with launches, and can be captured.
namespace weft {

/// Points sorted into cubic cells. Cell coordinates wrap modulo `dimensions`, so every point has a cell.
class HashGrid {
public:
    /// `capacity` is the maximum point count for `build`.
    HashGrid(const Device& device, vec3i dimensions, std::int64_t capacity);

    std::uint64_t id() const { return resource_.id(); }

    /// `radius` is the cell width. Queries are fastest when it is close to the query radius.
    void build(const DeviceArray<vec3>& points, const ValueOrParameter<float>& radius) const;

private:
    vec3i dimensions_;
    DeviceArray<spatial::GridState> state_;
    DeviceArray<vec2i> cells_;
    DeviceArray<int> keys_;
    DeviceArray<int> order_;
    RadixSort sort_;
    Resource resource_;
};

/// A bounding volume hierarchy over axis-aligned boxes. It retains `lowers` and `uppers`, and the constructor
/// builds it from their current contents.
class Bvh {
public:
    Bvh(const DeviceArray<vec3>& lowers, const DeviceArray<vec3>& uppers);

    std::uint64_t id() const { return resource_.id(); }

    /// Call `refit` or `rebuild` after changing the boxes. A refit is much cheaper, but keeps the topology,
    /// so queries slow down as sibling boxes move apart.
    void refit() const;
    void rebuild() const;

    /// The box index in each leaf of the complete binary tree, or -1 for an empty leaf.
    const DeviceArray<int>& leaves() const { return items_; }

private:
    friend class Mesh;

    struct SkipBuild {};
    Bvh(const DeviceArray<vec3>& lowers, const DeviceArray<vec3>& uppers, SkipBuild /*tag*/);

    DeviceArray<vec3> lowers_;
    DeviceArray<vec3> uppers_;
    DeviceArray<spatial::NodePair> nodes_;
    DeviceArray<int> items_;
    Resource resource_;
};

/// A triangle mesh with three `indices` into `points` per face. It retains the arrays. An out-of-bounds index
/// causes a `KernelFault`.
class Mesh {
public:
    Mesh(const DeviceArray<vec3>& points, const DeviceArray<int>& indices,
         const std::optional<DeviceArray<vec3>>& velocities = {});

    std::uint64_t id() const { return resource_.id(); }

    /// Call `refit` or `rebuild` after changing the points or indices.
    void refit() const;
    void rebuild() const;

private:
    void update(void (Bvh::*update_tree)() const) const;

    DeviceArray<vec3> points_;
    DeviceArray<int> indices_;
    Bvh tree_;
    DeviceArray<vec4i> corners_;
    DeviceArray<spatial::Disc> discs_; ///< Indexed by tree node.
    Resource resource_;
};

} // namespace weft

#pragma GCC visibility pop
