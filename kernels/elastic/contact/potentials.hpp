#pragma once

#include "kernels/elastic/contact/contact_terms.hpp"
#include "kernels/elastic/contact/gap.hpp"

/// The potentials of incremental potential contact (IPC, Li et al.), for use in kernels.
namespace weft::elastic {

/// A pair that the current displacement may bring within its activation distance.
struct BarrierPair {
    ContactPair pair;
    double activation_distance, stiffness;
    double mollifier_threshold; ///< The squared cross product below which an edge-edge barrier is mollified.
};

/// A contact whose normal, weights and normal force are lagged from the start of the time step.
struct FrictionContact {
    vec4i vertices;
    vec4d weights;
    vec3d normal;
    double max_force; ///< The friction coefficient times the normal force.
    /// The slip and the dual estimate of the friction force, relative to `max_force`, at the last
    /// linearization.
    vec3d slip, dual_force;
};

} // namespace weft::elastic

WEFT_STRUCT(weft::elastic::BarrierPair, pair, activation_distance, stiffness, mollifier_threshold);
WEFT_STRUCT(weft::elastic::FrictionContact, vertices, weights, normal, max_force, slip, dual_force);

namespace weft::elastic {

/// A contact's Hessian term, and its gradient with respect to each of the four vertices.
struct Linearization {
    Var<ContactTerm> term;
    Corners corner_gradients;
};

/// The barrier -κ (d - d̂)² ln(d / d̂). The closest points of nearly parallel edges are discontinuous, so
/// their barrier is mollified; the vertex-face pairs of their endpoints then keep them apart.
class Barrier {
public:
    /// κ is the pair's stiffness times the maximum of `stiffness_scales` over its vertices.
    Barrier(const Var<BarrierPair>& barrier_pair, const Array<const vec3d>& x,
            const Array<const Obstacle>& obstacles, const Array<const float>& stiffness_scales);

    Bool is_active() const { return gap_.distance < barrier_pair_.activation_distance; }
    Double get_relative_gap() const { return gap_.distance / barrier_pair_.activation_distance; }
    Bool is_mollified() const { return mollifier_argument_ < 1; }

    // These functions require `is_active()`. The Hessian omits the second derivative of the distance, which
    // is small relative to that of the barrier, and therefore needs no projection.
    Double compute_energy() const;
    Linearization linearize_distance_term() const;
    Linearization linearize_mollifier_term() const;
    Var<FrictionContact> make_friction_contact(const Double& friction) const;

private:
    Double compute_unmollified_energy() const;
    Double compute_normal_force() const;
    Double compute_mollifier() const { return mollifier_argument_ * (2 - mollifier_argument_); }

    Var<BarrierPair> barrier_pair_;
    Corners p_;
    Gap gap_;
    Vec3d edge_cross_;
    Double mollifier_argument_; ///< 0 for parallel edges, and 1 at or above the mollifier threshold.
    Double depth_, logarithm_;
};

/// Coulomb friction, smoothed for slips shorter than `slip_threshold`.
class Friction {
public:
    Friction(const Var<FrictionContact>& contact, const Array<const vec3d>& x,
             const Array<const vec3d>& previous_positions, const Double& slip_threshold);

    Double compute_energy() const;
    /// Returns the contact with its slip and dual force updated to the current positions, and its
    /// linearization.
    std::pair<Var<FrictionContact>, Linearization> linearize() const;

private:
    /// Returns the divisor that maps `slip` to the friction force relative to `max_force`, and its gradient.
    std::pair<Double, Vec3d> compute_divisor(const Vec3d& slip) const;

    Var<FrictionContact> contact_;
    Double slip_threshold_;
    Vec3d slip_;
};

} // namespace weft::elastic
