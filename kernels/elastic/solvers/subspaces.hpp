#pragma once

#include "kernels/elastic/solvers/solver.hpp"

namespace weft::elastic {

/// A Cubature sample: an element, and the block of one vertex's rest subspace at each of its corners.
struct Sample {
    int element;
    vec4i corners;
    mat33 block0, block1, block2, block3;
};

} // namespace weft::elastic

WEFT_STRUCT(weft::elastic::Sample, element, corners, block0, block1, block2, block3);

namespace weft::elastic {

/// An approximation of each vertex's reduced Hessian UᵀHU: its incident elements, a few other elements with
/// Cubature weights, and a constant remainder that makes the sum exact at rest.
struct Subspaces {
    Subspaces(const Problem& problem, const RestFactor& factor, const HostExecutor& executor);

    std::vector<int> offsets{0}; ///< Per vertex: its offset in `samples` and `weights`.
    std::vector<Sample> samples;
    std::vector<float> weights;
    std::vector<mat33> rest_blocks; ///< Per vertex: the inverse of its diagonal block of H̄⁻¹.
    std::vector<mat33> remainders;
};

/// Computes each sample's term of UᵀHU, in its vertex's rest frame, from the current couplings and rotations.
void reduce_samples(const Problem& problem, const DeviceArray<Sample>& samples,
                    const DeviceArray<mat33>& reduced_blocks);

/// Returns G_vs G_ss⁻¹, the block at `corner` (v) of the rest subspace of `vertex` (s), or `nullopt`
/// if G_vs is not in the selected inverse.
std::optional<mat33d> compute_subspace_block(const SelectedInverse& inverse, int corner, int vertex);

} // namespace weft::elastic
