#pragma once

#include "kernels/elastic/counter.hpp"
#include "kernels/elastic/hessian.hpp"
#include "kernels/elastic/host/clusters.hpp"
#include "kernels/elastic/level_solver.hpp"

namespace weft::elastic {

/// The rest Hessian's Cholesky factorization on the host. If the device copy of the full factor would exceed
/// `max_bytes`, the Hessian is first projected onto a coarse space of vertex clusters.
struct RestFactor {
    RestFactor(const BlockMatrix& hessian, std::span<const vec3d> rest_positions, double max_bytes,
               const HostExecutor& executor);

    bool is_clustered = false;
    Basis basis;
    /// Per vertex: the reciprocal trace of its diagonal block. This Jacobi term approximates the modes
    /// outside the coarse space.
    std::vector<float> compliance;
    std::unique_ptr<Dissection> dissection;
    std::unique_ptr<Cholesky> cholesky;
};

/// P = R H̄⁻¹ Rᵀ, where H̄ is the rest Hessian and R holds the rotation of each vertex.
class RestPreconditioner {
public:
    RestPreconditioner(const Device& device, const RestFactor& factor, const HostExecutor& executor);

    /// Computes R by polar decomposition of the deformation gradients around each vertex.
    void update_rotations(const Elements& elements) const;
    void apply(const Vectors& forces, const Vectors& displacement) const;

    bool is_clustered;
    DeviceArray<mat33> rotations;
    DeviceArray<int> solve_count; ///< Incremented by `apply`.

private:
    struct DeviceBasis {
        DeviceBasis(const Device& device, const Basis& basis)
            : lists(device, basis.unknowns), weights(device, basis.weights) {}

        DeviceIndexLists lists;
        DeviceArray<float> weights;
    };

    LevelSolver level_solver_;
    DeviceBasis restriction_, prolongation_;
    DeviceArray<float> compliance_;
};

} // namespace weft::elastic
