#include "kernels/elastic/stepper.hpp"

#include <cmath>
#include <format>

namespace weft::elastic {
namespace {

/// Per-vertex displacement that is added to the convergence scale, relative to the scene size.
constexpr double min_relative_displacement = 1e-3;
/// Round-off error in Pg, relative to a vertex's distance from the origin.
constexpr double position_roundoff = 4e-15;
constexpr double armijo_coefficient = 1e-4;
constexpr int max_halving_count = 40;
/// The fraction of each gap that a move must preserve. The prediction has no line search, so its ratio is
/// higher.
constexpr double prediction_min_gap_ratio = 0.8;
constexpr double iteration_min_gap_ratio = 0.2;

const Kernel predict_positions_kernel{
    "predict_positions(inertia, x, velocities, time_step, gravity, inertial_positions, direction)",
    [](Array<const double> inertia, Array<const vec3d> x, Array<const vec3d> velocities, Double time_step,
       Vec3d gravity, Array<vec3d> inertial_positions, Array<vec3d> direction) {
    const Vec3d velocity = velocities[tid()] + gravity * time_step;
    const Vec3d displacement = select(inertia[tid()] > 0, velocity * time_step, Vec3d());
    direction[tid()] = displacement;
    inertial_positions[tid()] = x[tid()] + displacement;
}};

const Kernel apply_step_kernel{
    "apply_step(x, direction, step_length, result)",
    [](Array<const vec3d> x, Array<const vec3d> direction, Array<const double> step_length,
       Array<vec3d> result) { result[tid()] = x[tid()] + direction[tid()] * step_length[0]; }};

const Kernel record_energy_kernel{
    "record_energy(energy, state)",
    [](Array<const double> energy, Array<MinimizerState> state) { state[0].energy = energy[0]; }};

const Kernel negate_gradient_kernel{
    "negate_gradient(gradient, force)",
    [](Array<const vec3d> gradient, Array<vec3> force) { force[tid()] = Vec3(-gradient[tid()]); }};

/// Writes, per vertex: the squared norm of Pg, 1 if a component of Pg exceeds the absolute tolerance, and the
/// squared displacement since the start of the step.
const Kernel compute_error_terms_kernel{
    "compute_error_terms(preconditioned_force, absolute_tolerance, x, previous_positions, error_terms)",
    [](Array<const vec3> preconditioned_force, Double absolute_tolerance, Array<const vec3d> x,
       Array<const vec3d> previous_positions, Array<vec3d> error_terms) {
    const Vec3d error(preconditioned_force[tid()]);
    const Bool exceeds_tolerance =
        max(abs(error)) > absolute_tolerance + position_roundoff * length(x[tid()]);
    error_terms[tid()] =
        Vec3d(length_sq(error), Double(exceeds_tolerance), length_sq(x[tid()] - previous_positions[tid()]));
}};

/// A prediction that compresses a contact or stretches the elements at a pinned vertex makes the initial
/// error far larger than the step's displacement. The error scale is therefore capped by that displacement,
/// plus `min_displacement` for a scene at rest.
const Kernel check_convergence_kernel{
    "check_convergence(error_sums, tolerance, min_displacement, iteration_count, max_iterations, "
    "has_overflowed, state, should_continue)",
    [](Array<const vec3d> error_sums, Double tolerance, Double min_displacement,
       Array<const int> iteration_count, Int max_iterations, Array<const bool> has_overflowed,
       Array<MinimizerState> state, Array<bool> should_continue) {
    const Double norm = sqrt(error_sums[0].x);
    Var<MinimizerState> current = state[0];
    const Bool is_finite = isfinite(norm) & isfinite(current.energy);
    current.initial_error = select(current.initial_error < 0, norm, current.initial_error);
    const Double scale = min(current.initial_error, 2 * sqrt(error_sums[0].z) + min_displacement);
    current.has_converged = is_finite & ((norm < tolerance * scale) | (error_sums[0].y == 0));
    current.halving_count = 0;
    should_continue[0] = is_finite & !(current.has_converged | current.has_stalled | has_overflowed[0]) &
                         (iteration_count[0] < max_iterations);
    state[0] = current;
}};

const Kernel check_armijo_kernel{
    "check_armijo(energy, directional_derivative, roundoff, state, step_length, is_searching)",
    [](Array<const double> energy, Array<const double> directional_derivative, Double roundoff,
       Array<MinimizerState> state, Array<double> step_length, Array<bool> is_searching) {
    Var<MinimizerState> current = state[0];
    const Double required_change = armijo_coefficient * step_length[0] * min(directional_derivative[0], 0);
    const Bool has_sufficient_decrease =
        energy[0] - current.energy <= required_change + roundoff + 1e-14 * abs(current.energy);
    current.energy = select(has_sufficient_decrease, energy[0], current.energy);
    current.halving_count += Int(!has_sufficient_decrease);
    current.has_stalled = (current.halving_count > max_halving_count) | (step_length[0] == 0);
    step_length[0] = step_length[0] * select(has_sufficient_decrease, 1, Double(0.5));
    is_searching[0] = !(has_sufficient_decrease | current.has_stalled);
    state[0] = current;
}};

const Kernel accept_trial_kernel{
    "accept_trial(state, trial_positions, x)",
    [](Array<const MinimizerState> state, Array<const vec3d> trial_positions, Array<vec3d> x) {
    x[tid()] = select(state[0].has_stalled, x[tid()], trial_positions[tid()]);
}};

const Kernel finish_step_kernel{"finish_step(has_overflowed, previous_positions, time_step, x, velocities)",
                                [](Array<const bool> has_overflowed, Array<const vec3d> previous_positions,
                                   Double time_step, Array<vec3d> x, Array<vec3d> velocities) {
    WEFT_IF (has_overflowed[0]) {
        x[tid()] = previous_positions[tid()];
    } else {
        velocities[tid()] = (x[tid()] - previous_positions[tid()]) / time_step;
    }
}};

/// Returns the absolute tolerance for the components of Pg. The displacement due to a force is proportional
/// to the squared `time_step`, so the tolerance decreases with it, down to the round-off error of the
/// positions.
double compute_absolute_tolerance(const Model& model, double time_step) {
    double max_distance = 0;
    for (int i = 0; i < model.vertex_count(); ++i) {
        max_distance =
            std::max(max_distance, model.is_free(i) ? compute_distance(model.start_positions[i], {}) : 0);
    }
    return (1e-9 * model.scene_size * std::min(1e4 * time_step * time_step, 1.0)) +
           (position_roundoff * max_distance);
}

/// An element's energy is a difference of terms of the magnitude of its stiffness, which therefore determines
/// its round-off error.
double estimate_energy_roundoff(const Model& model) {
    double roundoff = 0;
    for (const std::vector<Simplex>* elements : {&model.tets, &model.triangles}) {
        for (const Simplex& element : *elements) {
            roundoff += 1e-15 * element.volume * element.mu;
        }
    }
    return roundoff;
}

} // namespace

Stepper::Stepper(const Device& device, const Scene& scene, Settings validated_settings,
                 const HostExecutor& executor)
    : settings(std::move(validated_settings)), model(scene, settings),
      positions(device, model.start_positions), velocities(device, model.start_velocities),
      objective(device, model, settings), direction_(device, positions.size()),
      trial_positions_(device, positions.size()), error_terms_(device, positions.size()),
      error_sums_(device, 1), step_length_(device, 1), directional_derivative_(device, 1), state_(device, 1),
      should_continue_(device, 1), is_searching_(device, 1),
      energy_roundoff_(estimate_energy_roundoff(model)) {
    objective.contact.reset(positions);
    objective.hessian.assemble(Positions(device, model.rest_positions));
    const RestFactor factor(objective.hessian.read(), model.rest_positions, settings.rest_memory * (1 << 20),
                            executor);
    if (factor.is_clustered && settings.solver == "jgs2_local") {
        throw UserError(std::format(
            R"("jgs2_local" requires the full rest factorization, which exceeds "rest_memory" = {} MiB)",
            settings.rest_memory));
    }
    executor.report_progress("uploading the factor");
    preconditioner_.emplace(device, factor, executor);
    problem_.emplace(model, objective, *preconditioner_, positions);
    if (settings.solver == "jgs2") {
        solver_ = make_jgs2(*problem_);
    } else if (settings.solver == "jgs2_local") {
        solver_ = make_local_solver(*problem_, settings.schedule == "gauss_seidel", factor, executor);
    } else if (settings.solver == "vbd") {
        solver_ = make_block_descent(*problem_, *settings.max_iterations);
    } else {
        solver_ = make_newton(*problem_);
    }
}

void Stepper::reset() {
    positions.write(model.start_positions);
    velocities.write(model.start_velocities);
    objective.contact.reset(positions);
}

void Stepper::predict() const {
    copy(positions, objective.previous_positions);
    launch(predict_positions_kernel, positions.size(), objective.inertia, positions, velocities,
           settings.time_step, settings.gravity, objective.inertial_positions, direction_);
    objective.contact.begin_step(positions);
    objective.contact.compute_max_step(positions, direction_, prediction_min_gap_ratio, step_length_);
    objective.contact.update_friction(positions);
    objective.contact.decrease_stiffness(positions);
    launch(apply_step_kernel, positions.size(), positions, direction_, step_length_, trial_positions_);
    copy(trial_positions_, positions);
}

void Stepper::record_energy() const {
    objective.compute_energy(positions);
    launch(record_energy_kernel, 1, objective.energy, state_);
}

void Stepper::check_convergence() const {
    objective.compute_gradient(positions);
    preconditioner_->update_rotations(objective.elements);
    launch(negate_gradient_kernel, positions.size(), objective.gradient, problem_->force);
    preconditioner_->apply(problem_->force, problem_->preconditioned_force);
    launch(compute_error_terms_kernel, positions.size(), problem_->preconditioned_force,
           compute_absolute_tolerance(model, settings.time_step), positions, objective.previous_positions,
           error_terms_);
    array_sum(error_terms_, error_sums_);
    launch(check_convergence_kernel, 1, error_sums_, settings.tolerance,
           min_relative_displacement * model.scene_size * std::sqrt(model.vertex_count()),
           problem_->iteration_count, *settings.max_iterations, objective.contact.has_overflowed, state_,
           should_continue_);
}

void Stepper::run_line_search() const {
    array_dot(objective.gradient, direction_, directional_derivative_);
    objective.contact.compute_max_step(positions, direction_, iteration_min_gap_ratio, step_length_);
    fill(is_searching_, true);
    positions.device().repeat_while(is_searching_, [&] {
        launch(apply_step_kernel, positions.size(), positions, direction_, step_length_, trial_positions_);
        objective.compute_energy(trial_positions_);
        launch(check_armijo_kernel, 1, objective.energy, directional_derivative_, energy_roundoff_, state_,
               step_length_, is_searching_);
    });
    objective.contact.increase_stiffness(positions, trial_positions_);
    launch(accept_trial_kernel, positions.size(), state_, trial_positions_, positions);
    positions.device().when(objective.contact.has_stiffness_changed, [&] { record_energy(); });
}

void Stepper::minimize(const Observer& observer) const {
    for (const DeviceArray<int>& counter : {problem_->iteration_count, problem_->cg_step_count,
                                            problem_->fallback_count, preconditioner_->solve_count}) {
        fill(counter, 0);
    }
    fill(state_, {.initial_error = -1});
    record_energy();
    fill(should_continue_, true);
    positions.device().repeat_while(should_continue_, [&] {
        check_convergence();
        if (observer && !observer(read_report(), positions)) {
            fill(should_continue_, false);
        }
        positions.device().when(should_continue_, [&] {
            solver_->compute_direction(direction_);
            run_line_search();
        });
    });
}

void Stepper::finish() const {
    launch(finish_step_kernel, positions.size(), objective.contact.has_overflowed,
           objective.previous_positions, settings.time_step, positions, velocities);
}

StepReport Stepper::read_report() const {
    return {.converged = state_.read()[0].has_converged,
            .iterations = problem_->iteration_count.read()[0],
            .rest_solves = preconditioner_->solve_count.read()[0],
            .cg_steps = problem_->cg_step_count.read()[0],
            .fallbacks = problem_->fallback_count.read()[0],
            .contacts = objective.contact.count_active_pairs(),
            .tangled = objective.contact.count_tangled_bodies()};
}

} // namespace weft::elastic
