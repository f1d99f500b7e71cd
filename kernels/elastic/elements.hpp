#pragma once

#include "kernels/elastic/model.hpp"

namespace weft::elastic {

using Positions = DeviceArray<vec3d>;

/// A model's elements on the device. Each element writes its own terms, which are then gathered per vertex or
/// edge.
struct Elements {
    Elements(const Device& device, const Model& model);

    void compute_energies(const Positions& x) const;
    /// Computes `corner_gradients` and `deformation_gradients`.
    void compute_gradients(const Positions& x) const;
    void compute_couplings(const Positions& x) const;

    DeviceArray<Simplex> tets, triangles;
    DeviceArray<Hinge> hinges;
    DeviceIndexLists incident_corners;

    DeviceArray<double> energies;
    DeviceArray<vec3d, 2> corner_gradients; ///< Indexed by (corner, element).
    DeviceArray<mat33> deformation_gradients;
    DeviceArray<mat33, 2> couplings; ///< Off-diagonal Hessian blocks, indexed by (edge, element).
};

} // namespace weft::elastic
