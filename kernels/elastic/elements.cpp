#include "kernels/elastic/elements.hpp"

#include "kernels/elastic/laws.hpp"

namespace weft::elastic {
namespace {

template <MaterialLaw Law>
using ElementArray = Array<const typename Law::Element>;

template <MaterialLaw Law>
const Kernel energy_kernel{
    std::string(Law::name) + "_energy(elements, first_element, x, energies)",
    [](ElementArray<Law> elements, Int first_element, Array<const vec3d> x, Array<double> energies) {
    energies[first_element + tid()] = Law(elements[tid()], x).compute_energy();
}};

template <MaterialLaw Law>
const Kernel gradients_kernel{
    std::string(Law::name) +
        "_gradients(elements, first_element, x, corner_gradients, deformation_gradients)",
    [](ElementArray<Law> elements, Int first_element, Array<const vec3d> x, Array<vec3d, 2> corner_gradients,
       Array<mat33> deformation_gradients) {
    const Law law(elements[tid()], x);
    for (int corner = 0; corner < 4; ++corner) {
        corner_gradients(corner, first_element + tid()) = law.compute_gradient(corner);
    }
    deformation_gradients[first_element + tid()] = law.compute_weighted_deformation();
}};

template <MaterialLaw Law>
const Kernel couplings_kernel{
    std::string(Law::name) + "_couplings(elements, first_element, x, couplings)",
    [](ElementArray<Law> elements, Int first_element, Array<const vec3d> x, Array<mat33, 2> couplings) {
    for (int edge = 0; const Mat33& block : Law(elements[tid()], x).compute_couplings()) {
        couplings(edge++, first_element + tid()) = block;
    }
}};

/// For each law that has elements, launches the kernel that `select_kernel` returns for it.
template <class SelectKernel, class... Arguments>
void launch_for_each_law(const Elements& model_elements, const SelectKernel& select_kernel,
                         const Arguments&... arguments) {
    std::int64_t first_element = 0;
    const auto launch_for_law = [&]<MaterialLaw Law>(const DeviceArray<typename Law::Element>& elements) {
        if (elements.size() > 0) {
            launch(select_kernel.template operator()<Law>(), elements.size(), elements, first_element,
                   arguments...);
            first_element += elements.size();
        }
    };
    launch_for_law.template operator()<Solid>(model_elements.tets);
    launch_for_law.template operator()<Membrane>(model_elements.triangles);
    launch_for_law.template operator()<Bending>(model_elements.hinges);
}

} // namespace

Elements::Elements(const Device& device, const Model& model)
    : tets(device, model.tets), triangles(device, model.triangles), hinges(device, model.hinges),
      incident_corners(device, model.incident_corners), energies(device, std::ssize(model.corners)),
      corner_gradients(device, {4, energies.size()}), deformation_gradients(device, energies.size()),
      couplings(device, {std::ssize(element_edges), energies.size()}) {}

void Elements::compute_energies(const Positions& x) const {
    launch_for_each_law(*this, []<MaterialLaw Law> { return energy_kernel<Law>; }, x, energies);
}

void Elements::compute_gradients(const Positions& x) const {
    launch_for_each_law(*this, []<MaterialLaw Law> { return gradients_kernel<Law>; }, x, corner_gradients,
                        deformation_gradients);
}

void Elements::compute_couplings(const Positions& x) const {
    launch_for_each_law(*this, []<MaterialLaw Law> { return couplings_kernel<Law>; }, x, couplings);
}

} // namespace weft::elastic
