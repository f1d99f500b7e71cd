#include "dsl/builtins/decomposition_gradients.hpp"

namespace weft::dynamic {
namespace {

/// Projects the `adjoint` of the orthogonal matrix `q` onto infinitesimal rotations of its columns: qᵀ
/// adjoint - adjointᵀ q.
Value compute_rotation_adjoint(const Value& q, const Value& adjoint) {
    const Value product = multiply(transpose(q), adjoint);
    return product - transpose(product);
}

/// Returns `numerator / gap`, or 0 if `gap` is negligible relative to `values`. The vectors of repeated
/// singular values or eigenvalues have no derivative, so that term is omitted. The gradient remains correct
/// for functions of only the values or of the nearest rotation.
Value divide_by_gap(const Value& numerator, const Value& gap, const Value& values) {
    const double relative_tolerance = gap.scalar() == Scalar::F64 ? 0x1p-49 : 0x1p-20;
    return select(abs(gap) > max(abs(values)) * relative_tolerance, numerator / gap, 0);
}

} // namespace

Values compute_svd_gradient(const Values& /*inputs*/, const Values& factors, const Values& adjoints) {
    const Value& u = factors[0];
    const Value& sigma = factors[1];
    const Value& v = factors[2];
    const Value left = compute_rotation_adjoint(u, adjoints[0]);
    const Value right = compute_rotation_adjoint(v, adjoints[2]);
    const Value core = tabulate(u.type(), [&](int k) {
        const int i = k / sigma.size();
        const int j = k % sigma.size();
        return i == j ? adjoints[1][i]
                      : (divide_by_gap(left[k] + right[k], sigma[j] - sigma[i], sigma) +
                         divide_by_gap(left[k] - right[k], sigma[j] + sigma[i], sigma)) *
                            0.5;
    });
    return {multiply(u, multiply(core, transpose(v)))};
}

/// The eigenvectors depend only on the lower triangle, whereas the eigenvalues depend on the whole matrix.
Values compute_eig_gradient(const Values& /*inputs*/, const Values& factors, const Values& adjoints) {
    const Value& q = factors[0];
    const Value& values = factors[1];
    const Value rotation_adjoint = compute_rotation_adjoint(q, adjoints[0]);
    const auto from_eigenbasis = [&](const Value& core) { return multiply(q, multiply(core, transpose(q))); };
    const Value eigenvector_term = from_eigenbasis(tabulate(q.type(), [&](int k) {
        return k / 3 == k % 3 ? 0 : divide_by_gap(rotation_adjoint[k], values[k % 3] - values[k / 3], values);
    }));
    const Value lower_triangle = tabulate(q.type(), [&](int k) {
        return k % 3 > k / 3 ? 0 : k % 3 == k / 3 ? eigenvector_term[k] * 0.5 : eigenvector_term[k];
    });
    return {lower_triangle + from_eigenbasis(diag(adjoints[1]))};
}

} // namespace weft::dynamic
