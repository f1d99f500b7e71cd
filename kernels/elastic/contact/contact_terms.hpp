#pragma once

#include "kernels/elastic/index_lists.hpp"

#include <weft/kernels/primitives.hpp>

namespace weft::elastic {

/// The Hessian term of a barrier or friction contact. Block (i, j) is `weights[i] * weights[j] * stiffness`.
struct ContactTerm {
    vec4i vertices;
    vec4 weights;
    mat33 stiffness;
};

} // namespace weft::elastic

WEFT_STRUCT(weft::elastic::ContactTerm, vertices, weights, stiffness);

namespace weft::elastic {

/// The solvers' interface to contact: its gradient and Hessian at the current positions. A corner index is 4
/// * term index + local vertex index.
class ContactTerms {
public:
    ContactTerms(const DeviceArray<double>& inertia, DeviceArray<int> active_count, std::int64_t capacity);

    /// Builds the per-vertex lists of corners. Call it after writing `term_count`, `terms` and
    /// `corner_gradients`.
    void sort_by_vertex() const;

    // These functions accumulate into their last argument, which is indexed by vertex.
    void add_gradient(const DeviceArray<vec3d>& gradient) const;
    void add_diagonal(const DeviceArray<mat33>& diagonal) const;
    void add_product(const DeviceArray<vec3>& displacement, const DeviceArray<vec3>& forces) const;

    DeviceArray<int> term_count;
    DeviceArray<ContactTerm> terms;
    DeviceArray<vec3d> corner_gradients; ///< Indexed by corner.

private:
    DeviceArray<double> inertia_;
    DeviceArray<int> keys_, corners_, offsets_;
    DeviceArray<vec3> corner_forces_; ///< Indexed by corner.
    RadixSort sort_;
};

} // namespace weft::elastic
