#pragma once

#include "kernels/elastic/host/cholesky.hpp"
#include "kernels/elastic/model.hpp"

namespace weft::elastic {

/// Returns the rest shape displaced along each of the `mode_count` lowest eigenmodes of the factorized
/// Hessian, scaled so that the largest relative displacement along an edge is `strain`. Modes are computed
/// per connected component, and exclude the rigid modes.
std::vector<std::vector<vec3d>> compute_modal_poses(const Model& model, const Cholesky& rest_factor,
                                                    int mode_count, double strain);

/// `features` is a concatenation of vectors of `feature_size` entries. Returns a non-negative weight for
/// each, at most `max_sample_count` of them nonzero, such that the weighted sum approximates the unweighted
/// sum (An, Kim and James).
std::vector<double> fit_cubature(std::span<const double> features, int feature_size, int max_sample_count);

} // namespace weft::elastic
