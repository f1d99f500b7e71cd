#pragma once

#include "kernels/elastic/contact/narrow_phase.hpp"

namespace weft::elastic {

/// Detects surfaces that intersect or touch, which the barrier cannot separate.
class IntersectionDetector {
public:
    /// `model` must outlive this object.
    IntersectionDetector(const Model& model, const Elements& elements, DeviceArray<double> inertia);

    /// Throws `UserError` if a body initially intersects another body or an obstacle. Suspends the
    /// self-contact of bodies that are tangled, that is, self-intersecting or inverted.
    void check_start(const BroadPhase& broad_phase, const NarrowPhase& narrow_phase,
                     const Positions& x) const;
    /// Enables self-contact for the suspended bodies that are no longer tangled.
    void resume_self_contact(const BroadPhase& broad_phase, const Positions& x) const;
    /// Returns the number of bodies whose self-contact is suspended.
    static int count_suspended(const BroadPhase& broad_phase);

private:
    void check_obstacles(const NarrowPhase& narrow_phase, const Positions& x) const;
    void detect_intersections(const BroadPhase& broad_phase, const Positions& x) const;

    const Model& model_;
    DeviceArray<Simplex> tets_;
    Positions rest_positions_;
    DeviceArray<double> inertia_;
    DeviceArray<int> is_tangled_, first_intersected_body_; ///< Indexed by body.
    DeviceArray<bool> is_any_suspended_;
};

} // namespace weft::elastic
