#pragma once

#include "kernels/elastic/objective.hpp"
#include "kernels/elastic/rest_preconditioner.hpp"

namespace weft::elastic {

/// The current iterate and the quantities that are up to date when `Solver::compute_direction` is called. It
/// must outlive the solver.
struct Problem {
    Problem(const Model& scene_model, const Objective& step_objective,
            const RestPreconditioner& rest_preconditioner, Positions iterate)
        : model(scene_model), objective(step_objective), preconditioner(rest_preconditioner),
          x(std::move(iterate)), force(device(), x.size()), preconditioned_force(device(), x.size()),
          iteration_count(device(), 1), cg_step_count(device(), 1), fallback_count(device(), 1) {}

    const Model& model;
    const Objective& objective;               ///< Its gradient is evaluated at `x`.
    const RestPreconditioner& preconditioner; ///< Its rotations are evaluated at `x`.
    Positions x;
    Vectors force;                ///< -g
    Vectors preconditioned_force; ///< -Pg
    /// Counters for the current time step, incremented by the solvers.
    DeviceArray<int> iteration_count, cg_step_count, fallback_count;

    Device device() const { return x.device(); }
};

/// Computes the search direction for the line search. This is the only difference between the solvers.
class Solver {
public:
    virtual ~Solver() = default;

    virtual void compute_direction(const Positions& direction) = 0;
};

std::unique_ptr<Solver> make_jgs2(const Problem& problem);
std::unique_ptr<Solver> make_local_solver(const Problem& problem, bool use_gauss_seidel,
                                          const RestFactor& factor, const HostExecutor& executor);
std::unique_ptr<Solver> make_block_descent(const Problem& problem, int max_sweep_count);
std::unique_ptr<Solver> make_newton(const Problem& problem);

/// Greedily colors the free vertices so that no two of one color share an element. Returns the vertices of
/// each color.
IndexLists color_vertices(const Model& model);

} // namespace weft::elastic
