// Decompositions of small matrices with few branches, following McAdams et al., "Computing the singular value
// decomposition of 3 x 3 matrices with minimal branching and elementary floating point operations". Warp uses
// the same method, so the order and signs of the factors match Warp's.

#include "dsl/builtins/decomposition_gradients.hpp"

#include <weft/dsl/builder.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace weft::dynamic {
namespace {

/// A rotation in the plane of two axes.
struct Givens {
    int p;
    int q;
    Value cosine;
    Value sine;

    /// Returns `m` times the rotation, which changes columns `p` and `q`.
    Value apply_right(const Value& m) const {
        const int size = m.type().columns();
        return tabulate(m.type(), [&](int k) {
            const int row = k / size;
            return k % size == p   ? fma(m(row, p), cosine, m(row, q) * sine)
                   : k % size == q ? fma(m(row, q), cosine, -(m(row, p) * sine))
                                   : m[k];
        });
    }

    /// Returns the inverse rotation times `m`, which changes rows `p` and `q`.
    Value apply_inverse_left(const Value& m) const { return transpose(apply_right(transpose(m))); }
};

/// Returns the rotation that maps (x, y) onto the positive x axis.
Givens make_qr_rotation(int p, int q, const Value& x, const Value& y) {
    const Value max_magnitude = max(abs(x), abs(y));
    const Value direction = normalize(join({x, y}) / max_magnitude);
    return {p, q, select(max_magnitude > 0, direction[0], 1), select(max_magnitude > 0, direction[1], 0)};
}

/// Returns an approximate Jacobi rotation that zeroes entry (p, q) of the symmetric matrix `s`, computed from
/// the tangent of the half angle.
Givens make_jacobi_rotation(const Value& s, int p, int q) {
    const Value tangent = select(s(q, p) == 0, 0, s(q, p) / ((s(p, p) - s(q, q)) * 2));
    constexpr double max_tangent = std::numbers::sqrt2 - 1;
    const Value t = select(abs(tangent) < max_tangent, tangent, max_tangent);
    const Value scale = 1 / fma(t, t, 1);
    return {p, q, fma(-t, t, 1) * scale, t * 2 * scale};
}

/// Returns a rotation whose columns are eigenvectors of `m`. Reads only the lower triangle.
Value compute_eigenvectors(const Value& m) {
    const auto symmetrize = [](const Value& lower) {
        return tabulate(lower.type(),
                        [&](int k) { return lower(std::max(k / 3, k % 3), std::min(k / 3, k % 3)); });
    };
    const Variable reduced(symmetrize(m));
    const Variable vectors(identity(3, m.scalar()));
    for_range(0, m.scalar() == Scalar::F64 ? 8 : 6, [&](const Value& /*sweep*/) {
        for (int p = 0; p < 3; ++p) {
            const Givens rotation = make_jacobi_rotation(reduced.get(), p, (p + 1) % 3);
            reduced.set(symmetrize(rotation.apply_inverse_left(rotation.apply_right(reduced.get()))));
            vectors.set(rotation.apply_right(vectors.get()));
        }
        // Convergence is quadratic, so half of the sweeps are usually enough.
        const Value s = reduced.get();
        const Value tolerance = min(abs(get_diag(s))) * (m.scalar() == Scalar::F64 ? 0x1p-54 : 0x1p-25);
        emit_if(max(abs(join({s(1, 0), s(2, 0), s(2, 1)}))) <= tolerance,
                [] { ir::Builder::current().break_loop({}); });
    });
    return vectors.get();
}

/// Returns a scale factor that keeps squared entries from overflowing or underflowing.
Value compute_scale(const Value& m) {
    const Value max_magnitude = max(abs(m));
    return select(max_magnitude > 0, max_magnitude, 1);
}

/// Runs `factorize` in at least f32 precision and converts the factors to the scalar type of `m`. If `rule`
/// is empty, the operations of `factorize` are differentiated automatically.
template <class Factorize>
auto factorize_widened(const Value& m, const GradientRule& rule, const Factorize& factorize) {
    const Value wide = convert(m, get_compute_type(m.scalar()));
    auto factors = factorize(wide);
    const Values outputs(factors.begin(), factors.end());
    std::ranges::transform(rule ? with_gradient({wide}, outputs, rule) : outputs, factors.begin(),
                           [&](const Value& factor) { return convert(factor, m.scalar()); });
    return factors;
}

} // namespace

std::array<Value, 2> qr3(const Value& m) {
    return factorize_widened(m, {}, [](Value r) {
        Value q = identity(3, r.scalar());
        for (const auto& [column, row] : {std::pair{0, 1}, {0, 2}, {1, 2}}) {
            const Givens rotation = make_qr_rotation(column, row, r(column, column), r(row, column));
            r = rotation.apply_inverse_left(r);
            q = rotation.apply_right(q);
        }
        return std::array{q, tabulate(r.type(), [&](int k) { return k % 3 < k / 3 ? 0 : r[k]; })};
    });
}

std::array<Value, 2> eig3(const Value& m) {
    return factorize_widened(m, compute_eig_gradient, [](const Value& a) {
        const Value vectors = compute_eigenvectors(a);
        return std::array{vectors, get_diag(multiply(transpose(vectors), multiply(a, vectors)))};
    });
}

std::array<Value, 3> svd3(const Value& m) {
    return factorize_widened(m, compute_svd_gradient, [](const Value& input) {
        const Value scale = compute_scale(input);
        const Value a = input / scale;
        Value v = compute_eigenvectors(multiply(transpose(a), a));
        Value av = multiply(a, v);
        // Sort the columns by norm. A 90-degree rotation swaps two columns and keeps det(v) = 1.
        for (const auto& [p, q] : {std::pair{0, 1}, {0, 2}, {1, 2}}) {
            const Value needs_swap = convert(
                length_sq(get_matrix_column(av, p)) < length_sq(get_matrix_column(av, q)), a.scalar());
            const Givens rotation{p, q, 1 - needs_swap, needs_swap};
            av = rotation.apply_right(av);
            v = rotation.apply_right(v);
        }
        const auto [u, r] = qr3(av);
        return std::array{u, get_diag(r) * scale, v};
    });
}

std::array<Value, 3> svd2(const Value& m) {
    return factorize_widened(m, compute_svd_gradient, [](const Value& input) {
        const Value scale = compute_scale(input);
        const Value a = input / scale;
        const Value gram = multiply(transpose(a), a);
        const Value angle = atan2(gram(0, 1) * 2, gram(0, 0) - gram(1, 1)) * 0.5;
        const Value x = cos(angle);
        const Value y = sin(angle);
        const Value column_sign = sign(x - y);
        const Value v = Givens{0, 1, x * column_sign, y * column_sign}.apply_right(identity(2, a.scalar()));
        const Value av = multiply(a, v);
        const Givens rotation = make_qr_rotation(0, 1, av(0, 0), av(1, 0));
        const Value sigma = get_diag(rotation.apply_inverse_left(av));
        return std::array{multiply(rotation.apply_right(identity(2, a.scalar())), diag(sign(sigma))),
                          abs(sigma) * scale, v};
    });
}

} // namespace weft::dynamic
