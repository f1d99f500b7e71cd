#include "kernels/elastic/contact/contact_terms.hpp"

#include <bit>

namespace weft::elastic {
namespace {

/// The key of a corner is its vertex index. Inactive corners get the vertex count, so that they sort last.
const Kernel compute_keys_kernel{
    "terms_compute_keys(term_count, contact_terms, corner_gradients, inertia, keys, corners)",
    [](Array<const int> term_count, Array<const ContactTerm> contact_terms,
       Array<const vec3d> corner_gradients, Array<const double> inertia, Array<int> keys,
       Array<int> corners) {
    Int key = inertia.size();
    WEFT_IF (tid() < 4 * term_count[0]) {
        const Var<ContactTerm> term = contact_terms[tid() >> 2];
        const Int vertex = component(term.vertices, tid() & 3);
        const Bool is_active =
            (component(term.weights, tid() & 3) != 0) | (length_sq(corner_gradients[tid()]) != 0);
        key = select(is_active & (inertia[vertex] > 0), vertex, key);
    }
    keys[tid()] = key;
    corners[tid()] = tid();
}};

const Kernel compute_offsets_kernel{
    "terms_compute_offsets(keys, offsets)",
    [](Array<const int> keys, Array<int> offsets) { offsets[tid()] = lower_bound(keys, tid()); }};

template <class T>
const Kernel gather_corners_kernel{
    "terms_gather_corners(offsets, corners, values, sums)",
    [](Array<const int> offsets, Array<const int> corners, Array<const T> values, Array<T> sums) {
    Var<T> sum = sums[tid()];
    for (const Int k : get_list_range(offsets, tid())) {
        sum += values[corners[k]];
    }
    sums[tid()] = sum;
}};

const Kernel add_diagonal_kernel{"terms_add_diagonal(offsets, corners, contact_terms, diagonal)",
                                 [](Array<const int> offsets, Array<const int> corners,
                                    Array<const ContactTerm> contact_terms, Array<mat33> diagonal) {
    Mat33 sum = diagonal[tid()];
    for (const Int k : get_list_range(offsets, tid())) {
        const Var<ContactTerm> term = contact_terms[corners[k] >> 2];
        const Float weight = component(term.weights, corners[k] & 3);
        sum += term.stiffness * (weight * weight);
    }
    diagonal[tid()] = sum;
}};

const Kernel compute_forces_kernel{
    "terms_compute_forces(term_count, contact_terms, displacement, corner_forces)",
    [](Array<const int> term_count, Array<const ContactTerm> contact_terms, Array<const vec3> displacement,
       Array<vec3> corner_forces) {
    WEFT_IF (tid() < term_count[0]) {
        const Var<ContactTerm> term = contact_terms[tid()];
        Vec3 relative_displacement;
        for (int corner = 0; corner < 4; ++corner) {
            relative_displacement += displacement[term.vertices[corner]] * term.weights[corner];
        }
        for (int corner = 0; corner < 4; ++corner) {
            corner_forces[4 * tid() + corner] = term.stiffness * relative_displacement * term.weights[corner];
        }
    }
}};

} // namespace

// One extra corner guarantees that the last key exceeds every vertex index, which `lower_bound` requires.
ContactTerms::ContactTerms(const DeviceArray<double>& inertia, DeviceArray<int> active_count,
                           std::int64_t capacity)
    : term_count(std::move(active_count)), terms(inertia.device(), capacity),
      corner_gradients(inertia.device(), 4 * capacity), inertia_(inertia),
      keys_(inertia.device(), corner_gradients.size() + 1), corners_(inertia.device(), keys_.size()),
      offsets_(inertia.device(), inertia.size() + 1),
      corner_forces_(inertia.device(), corner_gradients.size()), sort_(keys_, corners_) {}

void ContactTerms::sort_by_vertex() const {
    fill(offsets_, 0);
    term_count.device().when(term_count, [&] {
        launch(compute_keys_kernel, keys_.size(), term_count, terms, corner_gradients, inertia_, keys_,
               corners_);
        sort_(keys_, corners_, std::bit_width(static_cast<unsigned>(inertia_.size())));
        launch(compute_offsets_kernel, offsets_.size(), keys_, offsets_);
    });
}

void ContactTerms::add_gradient(const DeviceArray<vec3d>& gradient) const {
    launch(gather_corners_kernel<vec3d>, gradient.size(), offsets_, corners_, corner_gradients, gradient);
}

void ContactTerms::add_diagonal(const DeviceArray<mat33>& diagonal) const {
    launch(add_diagonal_kernel, diagonal.size(), offsets_, corners_, terms, diagonal);
}

void ContactTerms::add_product(const DeviceArray<vec3>& displacement, const DeviceArray<vec3>& forces) const {
    term_count.device().when(term_count, [&] {
        launch(compute_forces_kernel, terms.size(), term_count, terms, displacement, corner_forces_);
        launch(gather_corners_kernel<vec3>, forces.size(), offsets_, corners_, corner_forces_, forces);
    });
}

} // namespace weft::elastic
