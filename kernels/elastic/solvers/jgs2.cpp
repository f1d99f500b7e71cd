#include "kernels/elastic/solvers/jgs2.hpp"

namespace weft::elastic {
namespace {

const Kernel apply_block_jacobi_kernel{
    "apply_block_jacobi(inverse_diagonal, forces, displacement)",
    [](Array<const mat33> inverse_diagonal, Array<const vec3> forces, Array<vec3> displacement) {
    displacement[tid()] += inverse_diagonal[tid()] * forces[tid()] / 2;
}};

/// Sums, per chunk, the slope and curvature along the rest correction, and twice the energy decrease of the
/// earlier preconditioner stages.
const Kernel sum_rest_products_kernel{
    "sum_rest_products(offsets, vertices, residual, displacement, stage_residual, rest_displacement, "
    "rest_forces, sums)",
    [](Array<const int> offsets, Array<const int> vertices, Array<const vec3> residual,
       Array<const vec3> displacement, Array<const vec3> stage_residual, Array<const vec3> rest_displacement,
       Array<const vec3> rest_forces, Array<vec3d, 2> sums) {
    Vec3d sum;
    for (const Int k : get_list_range(offsets, tid())) {
        const Int i = vertices[k];
        sum += Vec3d(compute_slope_and_curvature(rest_displacement[i], stage_residual[i], rest_forces[i]),
                     Double(dot(displacement[i], residual[i] + stage_residual[i])));
    }
    sums(tid(), 0) = sum;
}};

const Kernel compute_rest_weights_kernel{
    "compute_rest_weights(sums, weights, decreases)",
    [](Array<const vec3d, 2> sums, Array<float> weights, Array<vec2d> decreases) {
    const Vec3d sum = sums(tid(), 0);
    const Double weight = min(compute_optimal_step(Vec2d(sum.x, sum.y)), 2);
    weights[tid()] = Float(weight);
    decreases[tid()] = Vec2d(weight * sum.x, sum.z);
}};

const Kernel add_rest_correction_kernel{"add_rest_correction(component_indices, weights, rest_displacement, "
                                        "rest_forces, displacement, stage_residual)",
                                        [](Array<const int> component_indices, Array<const float> weights,
                                           Array<const vec3> rest_displacement, Array<const vec3> rest_forces,
                                           Array<vec3> displacement, Array<vec3> stage_residual) {
    WEFT_IF (component_indices[tid()] >= 0) {
        displacement[tid()] += rest_displacement[tid()] * weights[component_indices[tid()]];
        stage_residual[tid()] -= rest_forces[tid()] * weights[component_indices[tid()]];
    }
}};

/// A rest solve costs as much as two CG steps without it. For small bodies in contact it often decreases the
/// energy far less than the other stages, and is then skipped for the next few steps.
const Kernel update_skip_count_kernel{
    "update_skip_count(decreases, contact_term_count, skip_count)",
    [](Array<const vec2d> decreases, Array<const int> contact_term_count, Array<int> skip_count) {
    skip_count[0] = select((contact_term_count[0] > 0) & (decreases[0].x < decreases[0].y / 2), 4, 0);
}};

/// The tolerance is 0.1, unless the preconditioner is nearly exact, so that CG's last step is reliable. It
/// then follows the convergence rate of the outer iteration (the forcing term of Eisenstat and Walker).
const Kernel compute_cg_tolerance_kernel{
    "compute_cg_tolerance(contact_term_count, is_clustered, iteration_count, energy_norm_sq, "
    "previous_energy_norm_sq, tolerance)",
    [](Array<const int> contact_term_count, Bool is_clustered, Array<const int> iteration_count,
       Array<const double> energy_norm_sq, Array<const double> previous_energy_norm_sq,
       Array<double> tolerance) {
    const Double rate =
        select(iteration_count[0] > 0, sqrt(energy_norm_sq[0] / previous_energy_norm_sq[0]), 1);
    tolerance[0] = select(is_clustered | (contact_term_count[0] > 0), 0.1, clamp(2 * rate, 0.2, 0.5));
}};

} // namespace

Jgs2::Jgs2(const Problem& problem)
    : problem_(problem), components_(problem.device(), problem.model), coarse_(problem, components_),
      stage_residual_(problem.device(), problem.x.size()),
      rest_displacement_(problem.device(), problem.x.size()),
      rest_forces_(problem.device(), problem.x.size()),
      chunk_sums_(problem.device(), {components_.chunks.size(), 1}),
      component_sums_(problem.device(), {components_.size(), 1}),
      weights_(problem.device(), components_.size()), decreases_(problem.device(), components_.size()),
      total_decreases_(problem.device(), 1), skip_count_(problem.device(), 1),
      previous_energy_norm_sq_(problem.device(), 1), tolerance_(problem.device(), 1),
      cg_(problem.device(), problem.x.size(), std::bind_front(&Hessian::multiply, &problem.objective.hessian),
          std::bind_front(&Jgs2::precondition, this)) {}

/// Contact and wrinkles make a component far stiffer than at rest, so the rest solve overshoots. Each
/// component therefore scales the correction by the factor that minimizes its energy.
void Jgs2::add_rest_correction(const Vectors& residual, const Vectors& displacement) const {
    const Hessian& hessian = problem_.objective.hessian;
    const DeviceArray<int>& contact_term_count = problem_.objective.contact.contact_terms().term_count;
    problem_.preconditioner.apply(stage_residual_, rest_displacement_);
    hessian.multiply(rest_displacement_, rest_forces_);
    launch(sum_rest_products_kernel, components_.chunks.size(), components_.chunks.offsets,
           components_.chunks.indices, residual, displacement, stage_residual_, rest_displacement_,
           rest_forces_, chunk_sums_);
    components_.sum_chunks(chunk_sums_, component_sums_);
    launch(compute_rest_weights_kernel, components_.size(), component_sums_, weights_, decreases_);
    launch(add_rest_correction_kernel, displacement.size(), components_.component_indices, weights_,
           rest_displacement_, rest_forces_, displacement, stage_residual_);
    // Contact terms couple components with different weights, so the residual must be recomputed.
    problem_.device().when(contact_term_count,
                           [&] { hessian.compute_residual(residual, displacement, stage_residual_); });
    array_sum(decreases_, total_decreases_);
    launch(update_skip_count_kernel, 1, total_decreases_, contact_term_count, skip_count_);
}

/// A multiplicative preconditioner: each stage is applied to the residual of the previous stages.
void Jgs2::precondition(const Vectors& residual, const Vectors& displacement) const {
    const Hessian& hessian = problem_.objective.hessian;
    fill(displacement, {});
    launch(apply_block_jacobi_kernel, displacement.size(), hessian.inverse_diagonal(), residual,
           displacement);
    hessian.compute_residual(residual, displacement, stage_residual_);
    problem_.device().when(problem_.objective.contact.contact_terms().term_count, [&] {
        coarse_.add_correction(stage_residual_, displacement);
        hessian.compute_residual(residual, displacement, stage_residual_);
    });
    problem_.device().when(skip_count_, [&] { increment_counter(skip_count_, -1); },
                           [&] { add_rest_correction(residual, displacement); });
    launch(apply_block_jacobi_kernel, displacement.size(), hessian.inverse_diagonal(), stage_residual_,
           displacement);
}

const DeviceArray<double>& Jgs2::initialize_step(const Vectors& direction, const Positions& step) const {
    cg_.initialize(problem_.force, step);
    cg_.advance_along(direction, step);
    return cg_.energy_norm_sq;
}

void Jgs2::refine_step(const Positions& step) const {
    constexpr int max_step_count = 200;
    const DeviceArray<int>& contact_term_count = problem_.objective.contact.contact_terms().term_count;
    launch(compute_cg_tolerance_kernel, 1, contact_term_count, problem_.preconditioner.is_clustered,
           problem_.iteration_count, cg_.energy_norm_sq, previous_energy_norm_sq_, tolerance_);
    fill(skip_count_, 0);
    problem_.device().when(contact_term_count, [&] { coarse_.assemble(); });
    cg_.iterate(step, tolerance_, max_step_count, problem_.cg_step_count);
    copy(cg_.energy_norm_sq, previous_energy_norm_sq_);
}

void Jgs2::compute_direction(const Positions& direction) {
    problem_.objective.hessian.assemble(problem_.x);
    initialize_step(problem_.preconditioned_force, direction); // The convergence test has computed -Pg.
    refine_step(direction);
    increment_counter(problem_.iteration_count);
}

std::unique_ptr<Solver> make_jgs2(const Problem& problem) {
    return std::make_unique<Jgs2>(problem);
}

} // namespace weft::elastic
