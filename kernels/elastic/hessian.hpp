#pragma once

#include "kernels/elastic/contact/contact_terms.hpp"
#include "kernels/elastic/elements.hpp"
#include "kernels/elastic/host/dissection.hpp"

namespace weft::elastic {

using Vectors = DeviceArray<vec3>;

/// The projected Hessian of the incremental potential, in float32. It consists of one off-diagonal block per
/// mesh edge, plus the contact terms.
class Hessian {
public:
    /// `model`, `elements` and `contact_terms` must outlive this object.
    Hessian(const Model& model, const Elements& elements, const DeviceArray<double>& inertia,
            const ContactTerms& contact_terms);

    void assemble(const Positions& x) const;

    /// Computes `forces` = H `displacement`. Both vectors are zero at fixed vertices.
    void multiply(const Vectors& displacement, const Vectors& forces) const;
    /// Computes `residual` = `forces` - H `displacement`.
    void compute_residual(const Vectors& forces, const Vectors& displacement, const Vectors& residual) const;
    /// Multiplies H, excluding the contact terms, by four scalar fields along each coordinate axis.
    /// `field_products` is indexed by (field, vertex).
    void multiply_fields(const DeviceArray<vec4>& fields, const DeviceArray<mat33, 2>& field_products) const;
    const DeviceArray<mat33>& inverse_diagonal() const { return diagonal_; }

    /// Copies the matrix to the host, omitting the rows and columns of fixed vertices.
    BlockMatrix read() const;

private:
    const Model& model_;
    const Elements& elements_;
    const ContactTerms& contact_terms_;
    DeviceArray<double> inertia_;
    std::vector<int> directed_edges_;
    DeviceIndexLists edge_sources_; ///< Per edge: 16 * element + 2 * local edge + (1 if reversed).
    DeviceArray<mat33> edge_blocks_;
    // Sliced ELLPACK layout: the threads of a slice iterate over their neighbors in lockstep, so that their
    // memory accesses are contiguous.
    DeviceArray<int> slice_offsets_;
    Shape slice_shape_;
    DeviceArray<int, 2> neighbors_, edges_; ///< Indexed by (slot, lane).
    DeviceArray<float, 3> blocks_;          ///< Indexed by (slot, block entry, lane).
    DeviceArray<mat33> diagonal_;
};

} // namespace weft::elastic
