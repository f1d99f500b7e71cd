#pragma once

#include "kernels/elastic/contact/contact.hpp"
#include "kernels/elastic/hessian.hpp"

namespace weft::elastic {

/// The incremental potential that a time step minimizes: the sum of the inertia, elastic and contact
/// energies.
struct Objective {
    /// `model` must outlive this object.
    Objective(const Device& device, const Model& model, const Settings& settings);

    // `x` must be within the step length that `contact.compute_max_step` last returned.
    void compute_energy(const Positions& x) const;
    /// Also updates the contact terms and the elements' deformation gradients.
    void compute_gradient(const Positions& x) const;

    DeviceArray<double> inertia;
    Positions previous_positions; ///< The positions at the start of the time step.
    Positions inertial_positions; ///< The positions predicted from velocity and gravity alone.
    Elements elements;
    Contact contact;
    Hessian hessian;

    DeviceArray<double> energy;
    Positions gradient; ///< Zero at fixed vertices.

private:
    DeviceArray<double> inertia_energies_;
    std::array<DeviceArray<double>, 3> energy_terms_;
};

} // namespace weft::elastic
