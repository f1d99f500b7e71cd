#pragma once

#include "kernels/elastic/contact/intersections.hpp"

namespace weft::elastic {

/// Collision detection, the barrier potential and friction. The buffers have fixed capacities. If one
/// overflows, the step's results are invalid: call `grow_buffers` and repeat the step.
class Contact {
public:
    /// `model` must outlive this object. Friction measures slip relative to `previous_positions`.
    Contact(const Model& model, const Settings& settings, const Elements& elements,
            const DeviceArray<double>& inertia, Positions previous_positions);

    // The next three functions are called between steps, and invalidate captured graphs.
    /// Throws `UserError` if surfaces intersect at `start`.
    void reset(const Positions& start);
    /// Enlarges the buffers that overflowed, and rolls back the state that the invalid step changed.
    void grow_buffers();
    /// Shrinks the buffers and returns true if one has been nearly empty since the last call.
    bool shrink_buffers();

    void begin_step(const Positions& x) const;
    /// See `NarrowPhase::compute_max_step`. The functions below then accept any step length up to `max_step`.
    void compute_max_step(const Positions& x, const Positions& displacement, double min_gap_ratio,
                          const DeviceArray<double>& max_step) const;

    /// Computes the lagged normal forces that friction uses until the next call.
    void update_friction(const Positions& x) const;
    // A barrier that is too soft for its load leaves a gap so small that it blocks sliding steps, and one
    // that is too stiff slows the linear solve. The stiffness scale of each vertex is therefore doubled or
    // halved adaptively.
    void increase_stiffness(const Positions& previous_iterate, const Positions& x) const;
    void decrease_stiffness(const Positions& x) const;
    void compute_energy(const Positions& x, const DeviceArray<double>& total) const;
    void linearize(const Positions& x) const;

    const ContactTerms& contact_terms() const { return buffers_.contact_terms; }
    // The next two functions synchronize with the device.
    /// Returns the number of pairs within the activation distance at the last call of `linearize`.
    int count_active_pairs() const;
    int count_tangled_bodies() const { return IntersectionDetector::count_suspended(broad_phase_); }

    DeviceArray<bool> has_overflowed;
    DeviceArray<bool> has_stiffness_changed; ///< Whether the last `increase_stiffness` changed the energy.

private:
    /// The capacities for the candidate pairs, the barrier pairs and the contact terms.
    using Capacities = std::array<std::int64_t, 3>;

    struct Buffers {
        Buffers(const DeviceArray<double>& inertia, std::int64_t pair_capacity, std::int64_t term_capacity);

        SlotAllocator slots;
        ContactTerms contact_terms;
        DeviceArray<double> energies;
        DeviceArray<FrictionContact> uncompacted_friction_contacts, friction_contacts;
        DeviceArray<bool> has_friction;
        DeviceArray<int> friction_contact_count;
    };

    Capacities get_initial_capacities() const;
    std::array<SlotAllocator, 3> get_allocators() const {
        return {broad_phase_.slots, narrow_phase_.slots, buffers_.slots};
    }
    void reserve(const Capacities& capacities);

    double friction_;
    double slip_threshold_; ///< The slip in one step at a speed of one `contact_distance` per second.
    DeviceArray<double> inertia_;
    Positions previous_positions_;
    BroadPhase broad_phase_;
    NarrowPhase narrow_phase_;
    IntersectionDetector intersections_;
    Buffers buffers_;
    DeviceArray<float> stiffness_scales_, saved_stiffness_scales_;
    DeviceArray<bool> is_marked_, should_rebuild_;
    DeviceArray<int> step_count_;
};

} // namespace weft::elastic
