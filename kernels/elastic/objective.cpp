#include "kernels/elastic/objective.hpp"

namespace weft::elastic {
namespace {

const Kernel compute_inertia_energy_kernel{"compute_inertia_energy(inertia, x, inertial_positions, energies)",
                                           [](Array<const double> inertia, Array<const vec3d> x,
                                              Array<const vec3d> inertial_positions, Array<double> energies) {
    energies[tid()] = inertia[tid()] / 2 * length_sq(x[tid()] - inertial_positions[tid()]);
}};

const Kernel sum_energies_kernel{"sum_energies(inertia_energy, elastic_energy, contact_energy, total)",
                                 [](Array<const double> inertia_energy, Array<const double> elastic_energy,
                                    Array<const double> contact_energy, Array<double> total) {
    total[0] = inertia_energy[0] + elastic_energy[0] + contact_energy[0];
}};

const Kernel gather_gradient_kernel{
    "gather_gradient(offsets, incident_corners, corner_gradients, inertia, x, inertial_positions, gradient)",
    [](Array<const int> offsets, Array<const int> incident_corners, Array<const vec3d, 2> corner_gradients,
       Array<const double> inertia, Array<const vec3d> x, Array<const vec3d> inertial_positions,
       Array<vec3d> gradient) {
    Vec3d sum = (x[tid()] - inertial_positions[tid()]) * inertia[tid()];
    for (const Int k : get_list_range(offsets, tid())) {
        sum += corner_gradients(incident_corners[k] & 3, incident_corners[k] >> 2);
    }
    gradient[tid()] = select(inertia[tid()] > 0, sum, Vec3d());
}};

} // namespace

Objective::Objective(const Device& device, const Model& model, const Settings& settings)
    : inertia(device, model.inertia), previous_positions(device, model.start_positions),
      inertial_positions(device, model.start_positions), elements(device, model),
      contact(model, settings, elements, inertia, previous_positions),
      hessian(model, elements, inertia, contact.contact_terms()), energy(device, 1),
      gradient(device, inertia.size()), inertia_energies_(device, inertia.size()),
      energy_terms_{{{device, 1}, {device, 1}, {device, 1}}} {}

void Objective::compute_energy(const Positions& x) const {
    launch(compute_inertia_energy_kernel, x.size(), inertia, x, inertial_positions, inertia_energies_);
    array_sum(inertia_energies_, energy_terms_[0]);
    elements.compute_energies(x);
    array_sum(elements.energies, energy_terms_[1]);
    contact.compute_energy(x, energy_terms_[2]);
    launch(sum_energies_kernel, 1, energy_terms_[0], energy_terms_[1], energy_terms_[2], energy);
}

void Objective::compute_gradient(const Positions& x) const {
    elements.compute_gradients(x);
    launch(gather_gradient_kernel, x.size(), elements.incident_corners.offsets,
           elements.incident_corners.indices, elements.corner_gradients, inertia, x, inertial_positions,
           gradient);
    contact.linearize(x);
    contact.contact_terms().add_gradient(gradient);
}

} // namespace weft::elastic
