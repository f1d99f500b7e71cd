#include "kernels/elastic/solvers/conjugate_gradients.hpp"

namespace weft::elastic {
namespace {

const Kernel compute_products_kernel{"cg_compute_products(direction, residual, product, terms)",
                                     [](Array<const vec3> direction, Array<const vec3> residual,
                                        Array<const vec3> product, Array<vec2d> terms) {
    terms[tid()] = compute_slope_and_curvature(direction[tid()], residual[tid()], product[tid()]);
}};

const Kernel compute_step_length_kernel{
    "cg_compute_step_length(search_products, energy_norm_sq, factor)",
    [](Array<const vec2d> search_products, Array<double> energy_norm_sq, Array<float> factor) {
    const Double length = compute_optimal_step(search_products[0]);
    energy_norm_sq[0] = energy_norm_sq[0] + length * search_products[0].x;
    factor[0] = Float(length);
}};

const Kernel update_solution_kernel{"cg_update_solution(factor, search_direction, product, x, residual)",
                                    [](Array<const float> factor, Array<const vec3> search_direction,
                                       Array<const vec3> product, Array<vec3d> x, Array<vec3> residual) {
    x[tid()] += Vec3d(search_direction[tid()]) * Double(factor[0]);
    residual[tid()] -= product[tid()] * factor[0];
}};

const Kernel compute_beta_kernel{"cg_compute_beta(preconditioned_products, search_products, energy_norm_sq, "
                                 "tolerance, factor, should_continue, step_count)",
                                 [](Array<const vec2d> preconditioned_products,
                                    Array<const vec2d> search_products, Array<const double> energy_norm_sq,
                                    Array<const double> tolerance, Array<float> factor,
                                    Array<bool> should_continue, Array<int> step_count) {
    factor[0] =
        Float(select(search_products[0].y > 0, -preconditioned_products[0].y / search_products[0].y, 0));
    should_continue[0] = preconditioned_products[0].x > tolerance[0] * tolerance[0] * energy_norm_sq[0];
    step_count[0] = step_count[0] + 1;
}};

const Kernel update_direction_kernel{
    "cg_update_direction(factor, preconditioned, search_direction)",
    [](Array<const float> factor, Array<const vec3> preconditioned, Array<vec3> search_direction) {
    search_direction[tid()] =
        preconditioned[tid()] + select(factor[0] != 0, search_direction[tid()] * factor[0], Vec3());
}};

} // namespace

Vec2d compute_slope_and_curvature(const Vec3& direction, const Vec3& residual, const Vec3& product) {
    return {dot(Vec3d(direction), Vec3d(residual)), dot(Vec3d(direction), Vec3d(product))};
}

Double compute_optimal_step(const Vec2d& sums) {
    return select(sums.y > 0, sums.x / sums.y, 0);
}

ConjugateGradients::ConjugateGradients(const Device& device, std::int64_t size, Operator multiply,
                                       Operator precondition)
    : energy_norm_sq(device, 1), multiply_(std::move(multiply)), precondition_(std::move(precondition)),
      residual_(device, size), search_direction_(device, size), product_(device, size),
      preconditioned_(device, size), terms_(device, size), search_products_(device, 1),
      preconditioned_products_(device, 1), factor_(device, 1), should_continue_(device, 1) {}

void ConjugateGradients::initialize(const Vectors& b, const Positions& x) const {
    copy(b, residual_);
    fill(x, {});
    fill(energy_norm_sq, 0);
    fill(search_products_, {});
}

void ConjugateGradients::advance(const Positions& x) const {
    multiply_(search_direction_, product_);
    launch(compute_products_kernel, x.size(), search_direction_, residual_, product_, terms_);
    array_sum(terms_, search_products_);
    launch(compute_step_length_kernel, 1, search_products_, energy_norm_sq, factor_);
    launch(update_solution_kernel, x.size(), factor_, search_direction_, product_, x, residual_);
}

void ConjugateGradients::advance_along(const Vectors& direction, const Positions& x) const {
    copy(direction, search_direction_);
    advance(x);
}

void ConjugateGradients::iterate(const Positions& x, const DeviceArray<double>& tolerance, int max_step_count,
                                 const DeviceArray<int>& step_count) const {
    fill(should_continue_, true);
    x.device().repeat_while(should_continue_, [&] {
        precondition_(residual_, preconditioned_);
        launch(compute_products_kernel, x.size(), preconditioned_, residual_, product_, terms_);
        array_sum(terms_, preconditioned_products_);
        launch(compute_beta_kernel, 1, preconditioned_products_, search_products_, energy_norm_sq, tolerance,
               factor_, should_continue_, step_count);
        launch(update_direction_kernel, x.size(), factor_, preconditioned_, search_direction_);
        advance(x);
    }, max_step_count);
}

} // namespace weft::elastic
