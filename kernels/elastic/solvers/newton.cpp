// Projected Newton, with a sparse direct solve on the host.

#include "kernels/elastic/solvers/solver.hpp"

namespace weft::elastic {
namespace {

class Newton final : public Solver {
public:
    explicit Newton(const Problem& problem) : problem_(problem), executor_(problem.device().threads()) {}

    void compute_direction(const Positions& direction) override {
        problem_.objective.hessian.assemble(problem_.x);
        const BlockMatrix hessian = problem_.objective.hessian.read();
        if (!ordering_ || !ordering_->covers(hessian.pattern)) {
            ordering_.emplace(hessian.pattern);
        }
        std::vector<vec3d> step = problem_.objective.gradient.read();
        std::ranges::for_each(step, [](vec3d& g) { g = {-g.x, -g.y, -g.z}; });
        Cholesky(hessian, *ordering_, executor_).solve(step);
        direction.write(step);
        increment_counter(problem_.iteration_count);
    }

private:
    const Problem& problem_;
    HostExecutor executor_;
    std::optional<Dissection> ordering_; ///< Reused until a new contact adds a block outside its fronts.
};

} // namespace

std::unique_ptr<Solver> make_newton(const Problem& problem) {
    return std::make_unique<Newton>(problem);
}

} // namespace weft::elastic
