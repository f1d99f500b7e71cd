#pragma once

#include "kernels/elastic/contact/gap.hpp"
#include "kernels/elastic/contact/motion_bvh.hpp"
#include "kernels/elastic/contact/slot_allocator.hpp"
#include "kernels/elastic/elements.hpp"

namespace weft::elastic {

/// The self-contact mode of a body. `suspended` becomes `on` when the body is no longer tangled.
namespace self_contact {
inline constexpr int on = 0;
inline constexpr int suspended = 1;
inline constexpr int off = 2;
} // namespace self_contact

/// Lists the candidate pairs of surface primitives that a displacement may bring within the activation
/// distance. The boxes at the end of the displacement have a margin, so that the list remains valid for
/// later, smaller displacements.
class BroadPhase {
public:
    BroadPhase(const Model& model, const DeviceArray<double>& inertia);

    /// Invalidates the candidate list and reallocates it with `capacity` entries.
    void reserve(std::int64_t capacity);
    /// Rebuilds the BVHs for the positions `x` and invalidates the candidate list.
    void rebuild(const Positions& x) const;
    void update(const Positions& x, const Positions& displacement,
                const DeviceArray<bool>& has_overflowed) const;

    std::int64_t get_query_count() const { return points.size() + edges.leaves.size(); }

    DeviceArray<int> body_indices;       ///< Indexed by vertex.
    DeviceArray<int> self_contact_modes; ///< Indexed by body.
    DeviceArray<int> points;             ///< The indices of the surface vertices.
    MotionBvh faces, edges;
    SlotAllocator slots;
    DeviceArray<ContactPair> pairs;

private:
    void refit(const Positions& x, const Positions& displacement) const;

    double activation_distance_;
    DeviceArray<double> inertia_;
    DeviceArray<float> margins_;
    DeviceArray<MotionBox> boxes_; ///< Indexed by vertex.
    DeviceArray<bool> is_stale_;
    DeviceArray<vec3i, 2> cached_hits_;
};

} // namespace weft::elastic
