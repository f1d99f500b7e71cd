#pragma once

#include "kernels/elastic/solvers/coarse_correction.hpp"

namespace weft::elastic {

/// Conjugate gradients on H δ = -g, preconditioned by the simultaneous application of JGS2's local solves.
class Jgs2 final : public Solver {
public:
    explicit Jgs2(const Problem& problem);
    Jgs2(const Jgs2&) = delete;
    Jgs2& operator=(const Jgs2&) = delete;
    ~Jgs2() override = default;

    void compute_direction(const Positions& direction) override;

    /// Sets `step` to the multiple of `direction` that minimizes the quadratic model, and returns twice the
    /// predicted energy decrease. The Hessian must have been assembled.
    const DeviceArray<double>& initialize_step(const Vectors& direction, const Positions& step) const;

private:
    void refine_step(const Positions& step) const;
    void precondition(const Vectors& residual, const Vectors& displacement) const;
    void add_rest_correction(const Vectors& residual, const Vectors& displacement) const;

    const Problem& problem_;
    MeshComponents components_;
    CoarseCorrection coarse_;
    Vectors stage_residual_, rest_displacement_, rest_forces_;
    DeviceArray<vec3d, 2> chunk_sums_, component_sums_;
    DeviceArray<float> weights_;
    DeviceArray<vec2d> decreases_, total_decreases_;
    DeviceArray<int> skip_count_; ///< The number of CG steps that will skip the rest solve.
    DeviceArray<double> previous_energy_norm_sq_, tolerance_;
    ConjugateGradients cg_;
};

} // namespace weft::elastic
