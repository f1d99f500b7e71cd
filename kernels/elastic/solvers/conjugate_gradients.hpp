#pragma once

#include "kernels/elastic/hessian.hpp"

namespace weft::elastic {

/// Returns one vertex's terms of pᵀr and pᵀA p, where p is `direction`, r is `residual` and A p is `product`.
Vec2d compute_slope_and_curvature(const Vec3& direction, const Vec3& residual, const Vec3& product);
/// Returns the step length pᵀr / pᵀA p from `sums`, or 0 if the curvature is not positive.
Double compute_optimal_step(const Vec2d& sums);

/// Solves A x = b by flexible preconditioned conjugate gradients, which allows a nonlinear preconditioner.
class ConjugateGradients {
public:
    using Operator = std::function<void(const Vectors& in, const Vectors& out)>;

    ConjugateGradients(const Device& device, std::int64_t size, Operator multiply, Operator precondition);

    /// Sets `x` to zero and the residual to `b`.
    void initialize(const Vectors& b, const Positions& x) const;
    void advance_along(const Vectors& direction, const Positions& x) const;
    /// Iterates until the preconditioned residual norm is at most `tolerance` times the A-norm of `x`, or for
    /// `max_step_count` steps. The step along the last preconditioned residual is still taken.
    void iterate(const Positions& x, const DeviceArray<double>& tolerance, int max_step_count,
                 const DeviceArray<int>& step_count) const;

    DeviceArray<double> energy_norm_sq; ///< xᵀA x.

private:
    void advance(const Positions& x) const;

    Operator multiply_, precondition_;
    Vectors residual_, search_direction_, product_, preconditioned_;
    DeviceArray<vec2d> terms_, search_products_, preconditioned_products_;
    DeviceArray<float> factor_;
    DeviceArray<bool> should_continue_;
};

} // namespace weft::elastic
