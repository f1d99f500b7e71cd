#pragma once

#include "kernels/elastic/contact/broad_phase.hpp"
#include "kernels/elastic/contact/potentials.hpp"

namespace weft::elastic {

/// Continuous collision detection (CCD) for the obstacle pairs and the broad phase's candidate pairs.
class NarrowPhase {
public:
    NarrowPhase(const Model& model, const Settings& settings, const DeviceArray<double>& inertia);

    void reserve(std::int64_t candidate_capacity, std::int64_t capacity);
    /// Sets `max_step` to a fraction of `displacement` that preserves `min_gap_ratio` of each gap, where gaps
    /// are clamped to the activation distance. Writes the pairs that may come within that distance to
    /// `barrier_pairs`.
    void compute_max_step(const BroadPhase& broad_phase, const Positions& x, const Positions& displacement,
                          double min_gap_ratio, const DeviceArray<double>& max_step,
                          const DeviceArray<bool>& has_overflowed) const;

    SlotAllocator slots;
    DeviceArray<BarrierPair> barrier_pairs;
    DeviceArray<Obstacle> obstacles;
    DeviceArray<ContactPair> obstacle_pairs;

private:
    vec3d distances_; ///< Obstacle and surface activation distances, and the touch tolerance.
    Positions rest_positions_;
    DeviceArray<double> inertia_, stiffness_, step_lengths_, activation_distances_;
};

} // namespace weft::elastic
