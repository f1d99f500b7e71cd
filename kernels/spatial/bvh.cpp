// BVH construction by median split. Each level splits every node along its longest axis with one sort of all
// items. The tree is balanced for any input, so traversal needs no stack and a refit needs no atomics.

#include "kernels/spatial/tree_refit.hpp"

#include <weft/kernels/spatial.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <format>

namespace weft {
namespace {

using spatial::NodePair;

/// Returns the first item index of `partition`, when `count` items are divided evenly into `partition_count`
/// partitions, a power of two.
Int get_partition_begin(const Int& partition, const Int& partition_count, const Int& count) {
    return Int((Int64(partition) * Int64(count) + Int64(partition_count - 1)) >>
               Int64(spatial::compute_exact_log2(partition_count)));
}

Int get_partition_index(const Int& item_index, const Int& partition_count, const Int& count) {
    return Int(Int64(item_index) * Int64(partition_count) / Int64(count));
}

struct Box {
    Vec3 low{INFINITY};
    Vec3 high{-INFINITY};

    void expand(const Vec3& other_low, const Vec3& other_high) {
        low = min(low, other_low);
        high = max(high, other_high);
    }
};

Var<NodePair> make_node_pair(const std::array<Box, 2>& children) {
    return {children[0].low, children[0].high, children[1].low, children[1].high};
}

const Kernel centers_kernel{
    "bvh_centers(lowers, uppers, centers, order)",
    [](Array<const vec3> lowers, Array<const vec3> uppers, Array<vec3> centers, Array<int> order) {
    const Vec3 center = 0.5 * lowers[tid()] + 0.5 * uppers[tid()];
    centers[tid()] = select(isfinite(center), center, Vec3());
    order[tid()] = tid();
}};

/// Estimates each node's longest axis from up to 64 items. Writes (axis, origin, inverse extent), which maps
/// the sampled centers to [0, 1] along that axis.
const Kernel choose_split_kernel{
    "bvh_choose_split(centers, order, node_count, splits)",
    [](Array<const vec3> centers, Array<const int> order, Int node_count, Array<vec3> splits) {
    const Int first = get_partition_begin(tid(), node_count, order.size());
    const Int count = get_partition_begin(tid() + 1, node_count, order.size()) - first;
    const Int sample_count = min(count, 64);
    Box box;
    for (const Int k : range(sample_count)) {
        const Vec3 center =
            centers[order[first + Int(Int64(k) * Int64(count - 1) / Int64(max(sample_count - 1, 1)))]];
        box.expand(center, center);
    }
    const Vec3 size = box.high - box.low;
    const Int axis(argmax(size));
    splits[tid()] = Vec3(Float(axis), component(box.low, axis), 1 / max(size));
}};

const Kernel split_keys_kernel{"bvh_split_keys(centers, order, node_count, splits, key_bits, keys)",
                               [](Array<const vec3> centers, Array<const int> order, Int node_count,
                                  Array<const vec3> splits, Int key_bits, Array<int> keys) {
    const Int node = get_partition_index(tid(), node_count, order.size());
    const Vec3 split = splits[node];
    const Float coordinate = (component(Vec3(centers[order[tid()]]), Int(split.x)) - split.y) * split.z;
    keys[tid()] = (node << key_bits) + clamp(Int(coordinate * Float(1 << key_bits)), 0, (1 << key_bits) - 1);
}};

const Kernel assign_leaves_kernel{"bvh_assign_leaves(order, items)",
                                  [](Array<const int> order, Array<int> items) {
    const Int first = get_partition_begin(tid(), items.size(), order.size());
    Int item = -1;
    WEFT_IF (first < get_partition_begin(tid() + 1, items.size(), order.size())) {
        item = order[first];
    }
    items[tid()] = item;
}};

const Kernel fit_leaves_kernel{
    "bvh_fit_leaves(lowers, uppers, items, nodes)",
    [](Array<const vec3> lowers, Array<const vec3> uppers, Array<const int> items, Array<NodePair> nodes) {
    std::array<Box, 2> children;
    for (int side = 0; side < 2; ++side) {
        const Int item = items[2 * tid() + side];
        WEFT_IF (item >= 0 && !(isnan(lowers[item]) | isnan(uppers[item]))) {
            children.at(side).expand(lowers[item], uppers[item]);
        }
    }
    nodes[nodes.size() / 2 + tid()] = make_node_pair(children);
}};

Var<NodePair> merge_node_pairs(const Var<NodePair>& first, const Var<NodePair>& second) {
    const auto merge_boxes = [](const Var<NodePair>& pair) {
        Box box;
        for (const int k : {0, 6}) {
            box.expand(Vec3(pair[k], pair[k + 1], pair[k + 2]), Vec3(pair[k + 3], pair[k + 4], pair[k + 5]));
        }
        return box;
    };
    return make_node_pair({merge_boxes(first), merge_boxes(second)});
}

const spatial::TreeRefit<NodePair, merge_node_pairs> fit_internal_nodes("bvh_fit_level(first_node, nodes)");

std::int64_t count_leaves(const AnyArray& lowers, const AnyArray& uppers) {
    constexpr int max_item_count = 1 << 27;
    if (lowers.size() != uppers.size() || lowers.size() > max_item_count) {
        throw UserError(
            std::format("Bvh: lowers and uppers must have the same size, at most {}, but have {} and {}",
                        max_item_count, lowers.size(), uppers.size()));
    }
    return static_cast<std::int64_t>(std::bit_ceil(std::max<std::uint64_t>(lowers.size(), 2)));
}

} // namespace

Bvh::Bvh(const DeviceArray<vec3>& lowers, const DeviceArray<vec3>& uppers, SkipBuild /*tag*/)
    : lowers_(lowers), uppers_(uppers), nodes_(lowers.device(), count_leaves(lowers, uppers)),
      items_(lowers.device(), nodes_.size()),
      resource_(spatial::bvh_kind, {{"nodes", nodes_}, {"items", items_}}) {}

Bvh::Bvh(const DeviceArray<vec3>& lowers, const DeviceArray<vec3>& uppers) : Bvh(lowers, uppers, {}) {
    rebuild();
}

void Bvh::rebuild() const {
    const Device device = nodes_.device();
    const std::int64_t count = lowers_.size();
    const DeviceArray<vec3> centers(device, count);
    const DeviceArray<int> order(device, count);
    const DeviceArray<int> keys(device, count);
    const DeviceArray<vec3> splits(device, nodes_.size() / 4);
    const RadixSort sort(keys, order);
    launch(centers_kernel, count, lowers_, uppers_, centers, order);
    for (int level = 0; 4 << level <= nodes_.size(); ++level) {
        // Deeper nodes contain fewer items and need fewer coordinate bits, so the sort key need not widen
        // with `level`.
        const int key_bits = std::min(std::max(22 - level, 8), 31 - level);
        launch(choose_split_kernel, 1 << level, centers, order, 1 << level, splits);
        launch(split_keys_kernel, count, centers, order, 1 << level, splits, key_bits, keys);
        sort(keys, order, level + key_bits);
    }
    launch(assign_leaves_kernel, items_.size(), order, items_);
    refit();
}

void Bvh::refit() const {
    launch(fit_leaves_kernel, nodes_.size() / 2, lowers_, uppers_, items_, nodes_);
    fit_internal_nodes(nodes_);
}

} // namespace weft
