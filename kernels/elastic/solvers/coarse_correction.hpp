#pragma once

#include "kernels/elastic/solvers/conjugate_gradients.hpp"
#include "kernels/elastic/solvers/mesh_components.hpp"
#include "kernels/elastic/solvers/solver.hpp"

namespace weft::elastic {

/// The coarse-space correction Z (ZᵀH Z)⁻¹ Zᵀ, where Z spans the affine displacements of each connected
/// component. The rest preconditioner ignores contact, which can be thousands of times stiffer than the mass
/// term. This correction includes contact, and so couples the bodies of a stack.
///
/// A component has four unknowns, each a 3-vector, so a block of ZᵀH Z consists of 16 blocks of 3 x 3.
class CoarseCorrection {
public:
    /// `problem` and `components` must outlive this object.
    CoarseCorrection(const Problem& problem, const MeshComponents& components);
    CoarseCorrection(const CoarseCorrection&) = delete;
    CoarseCorrection& operator=(const CoarseCorrection&) = delete;
    ~CoarseCorrection() = default;

    /// Call it after `Hessian::assemble`.
    void assemble() const;
    void add_correction(const Vectors& forces, const Vectors& displacement) const;

private:
    void assemble_couplings() const;

    const Problem& problem_;
    const MeshComponents& components_;
    Device device_;
    DeviceArray<vec4> basis_values_; ///< Per vertex: its row of Z.
    DeviceArray<mat33, 2> field_products_;
    DeviceArray<mat33d, 2> chunk_blocks_, elastic_blocks_, inverses_;
    /// The blocks due to contact terms. The key of a coupling is row * component count + column.
    DeviceArray<std::int64_t> coupling_keys_;
    DeviceArray<int> coupling_offsets_;
    DeviceArray<mat33d, 2> coupling_blocks_;
    DeviceArray<vec3, 2> chunk_forces_, forces_;
    Positions solution_;
    DeviceArray<int> step_count_;
    DeviceArray<double> tolerance_;
    ConjugateGradients cg_;
};

} // namespace weft::elastic
