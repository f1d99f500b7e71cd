#include "kernels/elastic/contact/potentials.hpp"

namespace weft::elastic {
namespace {

Linearization make_linearization(const Vec4i& vertices, const Vec4d& weights, const Mat33d& stiffness,
                                 const Vec3d& gradient) {
    Linearization result;
    result.term.vertices = vertices;
    result.term.weights = Vec4(weights);
    result.term.stiffness = Mat33(stiffness);
    for (int k = 0; k < 4; ++k) {
        result.corner_gradients.at(k) = gradient * weights[k];
    }
    return result;
}

} // namespace

Barrier::Barrier(const Var<BarrierPair>& barrier_pair, const Array<const vec3d>& x,
                 const Array<const Obstacle>& obstacles, const Array<const float>& stiffness_scales)
    : barrier_pair_(barrier_pair), p_(gather_corners(barrier_pair.pair.vertices, x)),
      gap_(compute_gap(barrier_pair.pair.kind, p_, obstacles)),
      edge_cross_(cross(p_[1] - p_[0], p_[3] - p_[2])),
      mollifier_argument_(select(length_sq(edge_cross_) < barrier_pair.mollifier_threshold,
                                 length_sq(edge_cross_) / barrier_pair.mollifier_threshold, 1)),
      depth_(barrier_pair.activation_distance - gap_.distance),
      logarithm_(log(barrier_pair.activation_distance / gap_.distance)) {
    const Vec4i& vertices = barrier_pair.pair.vertices;
    barrier_pair_.stiffness *= Double(max(Vec4(stiffness_scales[vertices.x], stiffness_scales[vertices.y],
                                               stiffness_scales[vertices.z], stiffness_scales[vertices.w])));
}

Double Barrier::compute_unmollified_energy() const {
    return barrier_pair_.stiffness * depth_ * depth_ * logarithm_;
}

Double Barrier::compute_normal_force() const {
    return barrier_pair_.stiffness * compute_mollifier() * depth_ * (2 * logarithm_ + depth_ / gap_.distance);
}

Double Barrier::compute_energy() const {
    return compute_mollifier() * compute_unmollified_energy();
}

Linearization Barrier::linearize_distance_term() const {
    const Double compression = depth_ / gap_.distance;
    const Double curvature =
        barrier_pair_.stiffness * compute_mollifier() * (2 * logarithm_ + compression * (4 + compression));
    return make_linearization(barrier_pair_.pair.vertices, gap_.weights,
                              outer(gap_.normal, gap_.normal * curvature),
                              gap_.normal * -compute_normal_force());
}

/// If the second edge is s times the first, the differential of their cross product is e₁ × (δe₂ - s δe₁).
Linearization Barrier::linearize_mollifier_term() const {
    const Vec3d first_edge = p_[1] - p_[0];
    const Vec3d second_edge = p_[3] - p_[2];
    const Double s = dot(first_edge, second_edge) / length_sq(first_edge);
    const Double scale =
        4 * compute_unmollified_energy() * (1 - mollifier_argument_) / barrier_pair_.mollifier_threshold;
    Linearization result = make_linearization(
        barrier_pair_.pair.vertices, {s, -s, -1, 1},
        (identity<3, double>() * length_sq(first_edge) - outer(first_edge, first_edge)) * scale, {});
    const Vec3d first_edge_gradient = cross(second_edge, edge_cross_) * scale;
    const Vec3d second_edge_gradient = cross(edge_cross_, first_edge) * scale;
    result.corner_gradients = {-first_edge_gradient, first_edge_gradient, -second_edge_gradient,
                               second_edge_gradient};
    return result;
}

Var<FrictionContact> Barrier::make_friction_contact(const Double& friction) const {
    Var<FrictionContact> contact;
    contact.vertices = barrier_pair_.pair.vertices;
    contact.weights = gap_.weights;
    contact.normal = gap_.normal;
    contact.max_force = friction * compute_normal_force();
    return contact;
}

Friction::Friction(const Var<FrictionContact>& contact, const Array<const vec3d>& x,
                   const Array<const vec3d>& previous_positions, const Double& slip_threshold)
    : contact_(contact), slip_threshold_(slip_threshold) {
    for (int k = 0; k < 4; ++k) {
        slip_ += (x[contact.vertices[k]] - previous_positions[contact.vertices[k]]) * contact.weights[k];
    }
    slip_ -= contact.normal * dot(contact.normal, slip_);
}

Double Friction::compute_energy() const {
    const Double y = length(slip_) / slip_threshold_;
    return contact_.max_force * slip_threshold_ * select(y < 1, y * y * (1 - y / 3), y - (1.0 / 3));
}

std::pair<Double, Vec3d> Friction::compute_divisor(const Vec3d& slip) const {
    const Double y = length(slip) / slip_threshold_;
    const Double static_divisor = 1 / (2 - min(y, 1));
    return {slip_threshold_ * max(y, static_divisor), normalize(slip) * (static_divisor * static_divisor)};
}

/// A sliding contact has no stiffness along its slip, so a Newton step would overshoot the point at which it
/// sticks. As in the primal-dual method of Chan, Golub and Mulet for total variation, the Hessian therefore
/// uses the dual force predicted by the previous linearization. The gradient is exact, and the dual force
/// equals the primal force at convergence.
std::pair<Var<FrictionContact>, Linearization> Friction::linearize() const {
    Var<FrictionContact> contact = contact_;
    const auto [old_divisor, old_divisor_gradient] = compute_divisor(contact.slip);
    const Vec3d dual_estimate =
        (slip_ - contact.dual_force * dot(old_divisor_gradient, slip_ - contact.slip)) / old_divisor;
    contact.dual_force = dual_estimate / max(length(dual_estimate), 1);
    contact.slip = slip_;
    const auto [new_divisor, divisor_gradient] = compute_divisor(slip_);
    const Mat33d dual_correction = outer(contact.dual_force, divisor_gradient / 2);
    const Mat33d tangent_projector = identity<3, double>() - outer(contact.normal, contact.normal);
    return {contact, make_linearization(contact.vertices, contact.weights,
                                        (tangent_projector - dual_correction - transpose(dual_correction)) *
                                            (contact.max_force / new_divisor),
                                        slip_ * (contact.max_force / new_divisor))};
}

} // namespace weft::elastic
