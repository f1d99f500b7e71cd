#include "kernels/elastic/laws.hpp"

namespace weft::elastic {
namespace {

template <class ComputeBlock>
Couplings compute_edge_blocks(const ComputeBlock& compute_block) {
    Couplings couplings;
    std::ranges::transform(element_edges, couplings.begin(),
                           [&](vec2i edge) { return Mat33(compute_block(edge.x, edge.y)); });
    return couplings;
}

/// Clamps the negative eigenvalues of a symmetric `matrix` to zero. Most inputs are positive definite and
/// skip the eigendecomposition.
Mat33 project_to_psd(const Mat33& matrix) {
    Mat33 result = matrix;
    WEFT_IF (!is_positive_definite(matrix)) {
        const auto [vectors, values] = eig3(matrix);
        result = vectors * diag(max(values, 0)) * transpose(vectors);
    }
    return result;
}

} // namespace

Bool is_positive_definite(const Mat33& block) {
    const Mat33 m = block * (1 / abs(trace(block)));
    return (m[0][0] > 0) & (m[0][0] * m[1][1] > m[0][1] * m[1][0]) & (determinant(m) > 0);
}

SimplexLaw::SimplexLaw(const Var<Simplex>& element, const Array<const vec3d>& x, int edge_count)
    : element_(element), edge_count_(edge_count) {
    const Vec3d origin = x[element.corners.x];
    f_ = outer(x[element.corners.y] - origin, element.inverse_rest_matrix[0]);
    for (int k = 1; k < edge_count; ++k) {
        f_ += outer(x[element.corners[k + 1]] - origin, element.inverse_rest_matrix[k]);
    }
}

Vec3d SimplexLaw::get_shape_gradient(const Int& corner) const {
    Vec3d first_gradient;
    Vec3d other_gradient;
    for (int k = 0; k < edge_count_; ++k) {
        first_gradient -= element_.inverse_rest_matrix[k];
        other_gradient = select(corner == k + 1, element_.inverse_rest_matrix[k], other_gradient);
    }
    return select(corner == 0, first_gradient, other_gradient);
}

Solid::Solid(const Var<Simplex>& element, const Array<const vec3d>& x)
    : SimplexLaw(element, x, 3), cofactor_(cross(f_[1], f_[2]), cross(f_[2], f_[0]), cross(f_[0], f_[1])),
      volumetric_strain_(dot(f_[0], cofactor_[0]) - 1),
      pressure_((element.lambda + element.mu) * volumetric_strain_ - element.mu) {}

Double Solid::compute_energy() const {
    return element_.volume / 2 *
           (element_.mu * (ddot(f_, f_) - 3) + (pressure_ - element_.mu) * volumetric_strain_);
}

Vec3d Solid::compute_gradient(const Int& corner) const {
    return (f_ * element_.mu + cofactor_ * pressure_) * (get_shape_gradient(corner) * element_.volume);
}

/// This block is exact, because J is linear in the position of each corner.
Mat33d Solid::compute_diagonal_block(const Int& corner) const {
    const Vec3d volume_gradient = cofactor_ * get_shape_gradient(corner);
    return identity<3, double>() * (element_.volume * element_.mu * length_sq(get_shape_gradient(corner))) +
           outer(volume_gradient, volume_gradient * (element_.volume * (element_.lambda + element_.mu)));
}

/// In the basis of F's singular vectors, the Hessian with respect to F is block diagonal: a 3 x 3 block for
/// the stretch modes, and a twist and a flip mode for each pair of axes. Each block is projected separately.
Couplings Solid::compute_couplings() const {
    const SingularValues svd = svd3(Mat33(f_));
    const Vec3& sigma = svd.sigma;
    const Float pressure(pressure_ / element_.mu);
    const Vec3 cofactors(sigma.y * sigma.z, sigma.x * sigma.z, sigma.x * sigma.y);
    Mat33 stretch = identity<3>() + outer(cofactors, cofactors * Float(1 + element_.lambda / element_.mu));
    Mat33 direct_weights;     // Couples entry (i, j) of δF with itself.
    Mat33 transposed_weights; // Couples entry (i, j) of δF with entry (j, i).
    for (int k = 0; k < 9; ++k) {
        if (const int i = k / 3, j = k % 3; i != j) {
            const Float pressure_term = pressure * sigma[3 - i - j];
            const Float twist = max(1 + pressure_term, 0);
            const Float flip = max(1 - pressure_term, 0);
            stretch[i][j] += pressure_term;
            direct_weights[i][j] = (flip + twist) / 2;
            transposed_weights[i][j] = (flip - twist) / 2;
        }
    }
    stretch = project_to_psd(stretch);
    const auto rotate_shape_gradient = [&](int corner) {
        return Vec3(get_shape_gradient(corner) * sqrt(element_.volume * element_.mu)) * svd.v;
    };
    return compute_edge_blocks([&](int a, int b) {
        const Mat33 pair = outer(rotate_shape_gradient(a), rotate_shape_gradient(b));
        const Mat33 block = cw_mul(stretch, pair) + cw_mul(transposed_weights, transpose(pair)) +
                            diag(direct_weights * get_diag(pair));
        return svd.u * block * transpose(svd.u);
    });
}

Mat33 Solid::compute_weighted_deformation() const {
    return Mat33(f_ * element_.volume);
}

Membrane::Membrane(const Var<Simplex>& element, const Array<const vec3d>& x)
    : SimplexLaw(element, x, 2),
      plane_projector_(identity<3, double>() -
                       outer(element.inverse_rest_matrix[2], element.inverse_rest_matrix[2])),
      strain_((transpose(f_) * f_ - plane_projector_) * 0.5),
      stress_(strain_ * (2 * element.mu) + plane_projector_ * (element.lambda * trace(strain_))) {}

Double Membrane::compute_energy() const {
    return element_.volume / 2 * ddot(stress_, strain_);
}

Vec3d Membrane::compute_gradient(const Int& corner) const {
    return f_ * stress_ * (get_shape_gradient(corner) * element_.volume);
}

/// Only compressive stress makes the Hessian indefinite, so the projection clamps the principal stresses to
/// be non-negative.
Mat33d Membrane::compute_block(const Int& a, const Int& b) const {
    const Double mean = trace(stress_) / 2;
    const Mat33d shear = stress_ - plane_projector_ * mean;
    const Double mohr_radius = sqrt(ddot(shear, shear) / 2);
    const Double max_tension = max(mean + mohr_radius, 0);
    const Double min_tension = max(mean - mohr_radius, 0);
    const Mat33d tension =
        plane_projector_ * ((max_tension + min_tension) / 2) +
        shear * select(mohr_radius > 0, (max_tension - min_tension) / (2 * mohr_radius), 0);
    const Vec3d deformed_a = f_ * get_shape_gradient(a);
    const Vec3d deformed_b = f_ * get_shape_gradient(b);
    return (outer(deformed_a, deformed_b) * element_.lambda +
            (outer(deformed_b, deformed_a) +
             f_ * transpose(f_) * dot(get_shape_gradient(a), get_shape_gradient(b))) *
                element_.mu +
            identity<3, double>() * dot(get_shape_gradient(a), tension * get_shape_gradient(b))) *
           element_.volume;
}

Mat33d Membrane::compute_diagonal_block(const Int& corner) const {
    return compute_block(corner, corner);
}

Couplings Membrane::compute_couplings() const {
    return compute_edge_blocks([&](int a, int b) { return b < 3 ? compute_block(a, b) : Mat33d(); });
}

Mat33 Membrane::compute_weighted_deformation() const {
    const Vec3d normal =
        normalize(cross(f_ * element_.inverse_rest_matrix[0], f_ * element_.inverse_rest_matrix[1]));
    return Mat33((f_ + outer(normal, element_.inverse_rest_matrix[2])) * element_.volume);
}

Bending::Bending(const Var<Hinge>& element, const Array<const vec3d>& x) : element_(element) {
    for (int k = 1; k < 4; ++k) {
        curvature_ += (x[element.corners[k]] - x[element.corners.x]) * element.weights[k];
    }
    excess_fraction_ = 1 - select(length(curvature_) > 0, element.rest_curvature / length(curvature_), 0);
}

Double Bending::compute_energy() const {
    const Double change = length(curvature_) - element_.rest_curvature;
    return change * change / 2;
}

Vec3d Bending::compute_gradient(const Int& corner) const {
    return curvature_ * (excess_fraction_ * component(element_.weights, corner));
}

Mat33d Bending::compute_stiffness() const {
    const Double transverse_stiffness = max(excess_fraction_, 0);
    return identity<3, double>() * transverse_stiffness +
           outer(normalize(curvature_), normalize(curvature_)) * (1 - transverse_stiffness);
}

Mat33d Bending::compute_diagonal_block(const Int& corner) const {
    const Double weight = component(element_.weights, corner);
    return compute_stiffness() * (weight * weight);
}

Couplings Bending::compute_couplings() const {
    return compute_edge_blocks(
        [&](int a, int b) { return compute_stiffness() * (element_.weights[a] * element_.weights[b]); });
}

} // namespace weft::elastic
