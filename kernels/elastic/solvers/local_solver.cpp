// JGS2 as published: vertex i solves (UᵀHU) δ = -Uᵀg in its subspace U. The right-hand side is exact, because
// Ūᵀr = Gᵢᵢ⁻¹ (G r)ᵢ, so the step at each vertex is a 3 x 3 matrix times the result of the rest solve.

#include "kernels/elastic/laws.hpp"
#include "kernels/elastic/solvers/jgs2.hpp"
#include "kernels/elastic/solvers/subspaces.hpp"

namespace weft::elastic {
namespace {

const Kernel compute_correctors_kernel{"local_compute_correctors(offsets, weights, reduced_blocks, "
                                       "rest_blocks, remainders, rotations, correctors)",
                                       [](Array<const int> offsets, Array<const float> weights,
                                          Array<const mat33> reduced_blocks, Array<const mat33> rest_blocks,
                                          Array<const mat33> remainders, Array<const mat33> rotations,
                                          Array<mat33> correctors) {
    Mat33 sum = remainders[tid()];
    for (const Int k : get_list_range(offsets, tid())) {
        sum += reduced_blocks[k] * weights[k];
    }
    const Mat33 rotation = rotations[tid()];
    const Mat33 corrector = rotation * invert_block(sum) * rest_blocks[tid()] * transpose(rotation);
    correctors[tid()] = select(is_positive_definite(sum), corrector, identity<3>());
}};

const Kernel apply_correctors_kernel{
    "local_apply_correctors(order, color_offset, correctors, preconditioned_force, step)",
    [](Array<const int> order, Int color_offset, Array<const mat33> correctors,
       Array<const vec3> preconditioned_force, Array<vec3> step) {
    const Int i = order[color_offset + tid()];
    step[i] = step[i] + correctors[i] * preconditioned_force[i];
}};

/// Accepts the local step if its predicted energy decrease is at least half that of -Pg.
const Kernel check_decrease_kernel{
    "local_check_decrease(local_decrease, rest_decrease, is_accepted, fallback_count)",
    [](Array<const double> local_decrease, Array<const double> rest_decrease, Array<bool> is_accepted,
       Array<int> fallback_count) {
    is_accepted[0] = local_decrease[0] >= rest_decrease[0] / 2;
    fallback_count[0] = fallback_count[0] + Int(!is_accepted[0]);
}};

class LocalSolver final : public Solver {
public:
    LocalSolver(const Problem& problem, bool use_gauss_seidel, const Subspaces& subspaces)
        : problem_(problem), device_(problem.device()), use_gauss_seidel_(use_gauss_seidel),
          colors_(color_vertices(problem.model)), order_(device_, colors_.indices),
          offsets_(device_, subspaces.offsets), samples_(device_, subspaces.samples),
          weights_(device_, subspaces.weights), rest_blocks_(device_, subspaces.rest_blocks),
          remainders_(device_, subspaces.remainders), reduced_blocks_(device_, samples_.size()),
          correctors_(device_, rest_blocks_.size()), step_(device_, rest_blocks_.size()),
          residual_(device_, rest_blocks_.size()), preconditioned_force_(device_, rest_blocks_.size()),
          local_direction_(device_, rest_blocks_.size()), local_decrease_(device_, 1),
          is_accepted_(device_, 1), global_solver_(problem) {}

    void compute_direction(const Positions& direction) override {
        // The subspaces do not model contact, so any contact term causes a fallback to `Jgs2`.
        device_.when(problem_.objective.contact.contact_terms().term_count, [&] {
            global_solver_.compute_direction(direction);
            increment_counter(problem_.fallback_count);
        }, [&] { compute_local_direction(direction); });
    }

private:
    void compute_local_direction(const Positions& direction) const {
        problem_.objective.hessian.assemble(problem_.x);
        solve_local_systems();
        copy(global_solver_.initialize_step(step_, local_direction_), local_decrease_);
        launch(check_decrease_kernel, 1, local_decrease_,
               global_solver_.initialize_step(problem_.preconditioned_force, direction), is_accepted_,
               problem_.fallback_count);
        device_.when(is_accepted_, [&] { copy(local_direction_, direction); });
        increment_counter(problem_.iteration_count);
    }

    /// Updating one color alone would strain the elements between it and its neighbors. Gauss-Seidel
    /// therefore starts from the Jacobi step, and then solves each color again with the current residual.
    void solve_local_systems() const {
        reduce_samples(problem_, samples_, reduced_blocks_);
        launch(compute_correctors_kernel, correctors_.size(), offsets_, weights_, reduced_blocks_,
               rest_blocks_, remainders_, problem_.preconditioner.rotations, correctors_);
        fill(step_, {});
        launch(apply_correctors_kernel, order_.size(), order_, 0, correctors_, problem_.preconditioned_force,
               step_);
        for (int color = 0; use_gauss_seidel_ && color < colors_.size(); ++color) {
            problem_.objective.hessian.compute_residual(problem_.force, step_, residual_);
            problem_.preconditioner.apply(residual_, preconditioned_force_);
            launch(apply_correctors_kernel, std::ssize(colors_[color]), order_, colors_.offsets[color],
                   correctors_, preconditioned_force_, step_);
        }
    }

    const Problem& problem_;
    Device device_;
    bool use_gauss_seidel_;
    IndexLists colors_;
    DeviceArray<int> order_, offsets_;
    DeviceArray<Sample> samples_;
    DeviceArray<float> weights_;
    DeviceArray<mat33> rest_blocks_, remainders_, reduced_blocks_, correctors_;
    Vectors step_, residual_, preconditioned_force_;
    Positions local_direction_;
    DeviceArray<double> local_decrease_;
    DeviceArray<bool> is_accepted_;
    Jgs2 global_solver_;
};

} // namespace

std::unique_ptr<Solver> make_local_solver(const Problem& problem, bool use_gauss_seidel,
                                          const RestFactor& factor, const HostExecutor& executor) {
    return std::make_unique<LocalSolver>(problem, use_gauss_seidel, Subspaces(problem, factor, executor));
}

} // namespace weft::elastic
