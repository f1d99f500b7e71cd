#pragma once

#include <weft/dsl/operators.hpp>

#pragma GCC visibility push(default)

/// Linear algebra on traced matrices. `m[row][column]` is an entry.
namespace weft {

template <class T, int Rows, int Columns>
using Mat = Var<mat<T, Rows, Columns>>;

template <class T, int N>
using Vec = Var<vec<T, N>>;

template <class T, int Rows, int Columns>
Vec<T, Rows> operator*(const Mat<T, Rows, Columns>& m, const Vec<T, Columns>& v) {
    return Vec<T, Rows>(dynamic::multiply(m.value(), v.value()));
}

template <class T, int Rows, int Columns>
Vec<T, Columns> operator*(const Vec<T, Rows>& v, const Mat<T, Rows, Columns>& m) {
    return Vec<T, Columns>(dynamic::multiply(v.value(), m.value()));
}

template <class T, int Rows, int Inner, int Columns>
    requires(Rows != Inner || Inner != Columns) // The generic operator handles operands of the same type.
Mat<T, Rows, Columns> operator*(const Mat<T, Rows, Inner>& a, const Mat<T, Inner, Columns>& b) {
    return Mat<T, Rows, Columns>(dynamic::multiply(a.value(), b.value()));
}

template <int N, class T = float>
Mat<T, N, N> identity() {
    return Mat<T, N, N>(dynamic::identity(N, type_descriptor<T>.scalar));
}

template <class T, int Rows, std::same_as<Vec<T, Rows>>... Rest,
          class Result = Mat<T, Rows, 1 + sizeof...(Rest)>>
Result matrix_from_cols(const Vec<T, Rows>& first, const Rest&... rest) {
    return Result(dynamic::matrix_from_cols({first.value(), rest.value()...}));
}

template <class T, int Columns, std::same_as<Vec<T, Columns>>... Rest>
auto matrix_from_rows(const Vec<T, Columns>& first, const Rest&... rest) {
    return transpose(matrix_from_cols(first, rest...));
}

template <class T, int Rows, int Columns>
Mat<T, Columns, Rows> transpose(const Mat<T, Rows, Columns>& m) {
    return Mat<T, Columns, Rows>(dynamic::transpose(m.value()));
}

template <class T, int Rows, int Columns>
Mat<T, Rows, Columns> outer(const Vec<T, Rows>& a, const Vec<T, Columns>& b) {
    return Mat<T, Rows, Columns>(dynamic::outer(a.value(), b.value()));
}

/// The Frobenius inner product.
template <class T, int Rows, int Columns>
Var<T> ddot(const Mat<T, Rows, Columns>& a, const Mat<T, Rows, Columns>& b) {
    return Var<T>(dynamic::dot(a.value(), b.value()));
}

/// The skew-symmetric matrix S with S x = cross(v, x).
template <class T>
Mat<T, 3, 3> skew(const Vec<T, 3>& v) {
    return Mat<T, 3, 3>(dynamic::skew(v.value()));
}

template <class T, int N>
Mat<T, N, N> diag(const Vec<T, N>& v) {
    return Mat<T, N, N>(dynamic::diag(v.value()));
}

template <class T, int N>
Vec<T, N> get_diag(const Mat<T, N, N>& m) {
    return Vec<T, N>(dynamic::get_diag(m.value()));
}

template <class T, int N>
Var<T> trace(const Mat<T, N, N>& m) {
    return Var<T>(dynamic::trace(m.value()));
}

template <class T, int N>
    requires(N <= 4)
Var<T> determinant(const Mat<T, N, N>& m) {
    return Var<T>(dynamic::determinant(m.value()));
}

/// Returns zero if `m` is singular.
template <std::floating_point T, int N>
    requires(N <= 4)
Mat<T, N, N> inverse(const Mat<T, N, N>& m) {
    return Mat<T, N, N>(dynamic::inverse(m.value()));
}

/// The factors of `u * diag(sigma) * transpose(v)`, with `sigma` sorted by decreasing magnitude.
template <class T, int N>
struct SingularValues {
    Mat<T, N, N> u;
    Vec<T, N> sigma;
    Mat<T, N, N> v;

    explicit SingularValues(const std::array<dynamic::Value, 3>& factors)
        : u(factors[0]), sigma(factors[1]), v(factors[2]) {}
};

/// The singular values are non-negative.
template <std::floating_point T>
SingularValues<T, 2> svd2(const Mat<T, 2, 2>& m) {
    return SingularValues<T, 2>(dynamic::svd2(m.value()));
}

/// `u` and `v` are rotations, so the last singular value has the sign of the determinant.
template <std::floating_point T>
SingularValues<T, 3> svd3(const Mat<T, 3, 3>& m) {
    return SingularValues<T, 3>(dynamic::svd3(m.value()));
}

/// Returns a rotation Q and an upper triangular matrix R with m = Q R.
template <std::floating_point T>
std::pair<Mat<T, 3, 3>, Mat<T, 3, 3>> qr3(const Mat<T, 3, 3>& m) {
    const auto [q, r] = dynamic::qr3(m.value());
    return {Mat<T, 3, 3>(q), Mat<T, 3, 3>(r)};
}

/// Returns the eigenvectors (as columns) and the unsorted eigenvalues of the symmetric matrix `m`.
template <std::floating_point T>
std::pair<Mat<T, 3, 3>, Vec<T, 3>> eig3(const Mat<T, 3, 3>& m) {
    const auto [vectors, values] = dynamic::eig3(m.value());
    return {Mat<T, 3, 3>(vectors), Vec<T, 3>(values)};
}

} // namespace weft

#pragma GCC visibility pop
