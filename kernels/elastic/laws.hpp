#pragma once

#include "kernels/elastic/model.hpp"

#include <concepts>

/// The material laws of the element types, for use in kernels.
namespace weft::elastic {

using Couplings = std::array<Mat33, element_edges.size()>;

/// The energy of one element and its derivatives, constructed from the element and all vertex positions.
/// Energies are translation invariant, so the off-diagonal Hessian blocks determine the diagonal blocks.
template <class Law>
concept MaterialLaw = requires(const Law& law, const Var<typename Law::Element>& element,
                               const Array<const vec3d>& x, const Int& corner) {
    Law(element, x);
    // The prefix of the law's kernel names.
    { Law::name } -> std::convertible_to<std::string>;
    { law.compute_energy() } -> std::same_as<Double>;
    // The gradient of the energy with respect to the position of `corner`.
    { law.compute_gradient(corner) } -> std::same_as<Vec3d>;
    // A positive semi-definite Hessian with respect to the position of `corner` alone.
    { law.compute_diagonal_block(corner) } -> std::same_as<Mat33d>;
    // The off-diagonal blocks of the projected Hessian, in the order of `element_edges`.
    { law.compute_couplings() } -> std::same_as<Couplings>;
    // The deformation gradient F times the rest volume.
    { law.compute_weighted_deformation() } -> std::same_as<Mat33>;
};

/// Base class of `Solid` and `Membrane`. It computes the deformation gradient F.
class SimplexLaw {
public:
    using Element = Simplex;

protected:
    SimplexLaw(const Var<Simplex>& element, const Array<const vec3d>& x, int edge_count);

    /// Returns the gradient of the shape function of `corner`.
    Vec3d get_shape_gradient(const Int& corner) const;

    Var<Simplex> element_;
    int edge_count_;
    Mat33d f_;
};

/// Stable Neo-Hookean (Smith, de Goes and Kim).
class Solid : public SimplexLaw {
public:
    static constexpr const char* name = "solid";

    Solid(const Var<Simplex>& element, const Array<const vec3d>& x);

    Double compute_energy() const;
    Vec3d compute_gradient(const Int& corner) const;
    Mat33d compute_diagonal_block(const Int& corner) const;
    Couplings compute_couplings() const;
    Mat33 compute_weighted_deformation() const;

private:
    Mat33d cofactor_;
    Double volumetric_strain_; ///< J - 1.
    Double pressure_;          ///< The derivative of the energy density with respect to J.
};

/// Saint Venant-Kirchhoff, in plane stress.
class Membrane : public SimplexLaw {
public:
    static constexpr const char* name = "membrane";

    Membrane(const Var<Simplex>& element, const Array<const vec3d>& x);

    Double compute_energy() const;
    Vec3d compute_gradient(const Int& corner) const;
    Mat33d compute_diagonal_block(const Int& corner) const;
    Couplings compute_couplings() const;
    Mat33 compute_weighted_deformation() const;

private:
    Mat33d compute_block(const Int& a, const Int& b) const;

    Mat33d plane_projector_; ///< Projects onto the plane of the rest triangle.
    Mat33d strain_;
    Mat33d stress_;
};

/// Half the squared change in the norm of a hinge's discrete curvature vector. For cloth that is flat at
/// rest, the energy is quadratic in the positions.
class Bending {
public:
    using Element = Hinge;
    static constexpr const char* name = "bending";

    Bending(const Var<Hinge>& element, const Array<const vec3d>& x);

    Double compute_energy() const;
    Vec3d compute_gradient(const Int& corner) const;
    Mat33d compute_diagonal_block(const Int& corner) const;
    Couplings compute_couplings() const;
    // NOLINTNEXTLINE(readability-convert-member-functions-to-static)
    Mat33 compute_weighted_deformation() const { return {}; }

private:
    Mat33d compute_stiffness() const;

    Var<Hinge> element_;
    Vec3d curvature_;
    Double excess_fraction_; ///< The fraction of the curvature that exceeds the rest curvature.
};

/// Whether a symmetric block is positive definite.
Bool is_positive_definite(const Mat33& block);

/// Inverts a positive definite block. It is first scaled by its trace, so that the determinant cannot
/// overflow.
template <class T>
Mat<T, 3, 3> invert_block(const Mat<T, 3, 3>& block) {
    const Var<T> scale = 1 / trace(block);
    return inverse((block + transpose(block)) * (scale / 2)) * scale;
}

} // namespace weft::elastic
