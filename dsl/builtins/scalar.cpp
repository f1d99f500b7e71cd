#include <weft/dsl/builtins.hpp>

#include <limits>
#include <numbers>

namespace weft::dynamic {

using ir::Op;

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Returns `literal` as a constant of the scalar type of `reference`.
Value make_literal(const Value& literal, const Value& reference) {
    return literal.as(reference.scalar());
}

Scalar get_bits_type(const Value& x) {
    return get_unsigned_type(get_scalar_size(x.scalar()));
}

} // namespace

Value fma(const Value& a, const Value& b, const Value& c) {
    return apply(Op::Fma, {a, b, c});
}

Value wrap(const Value& index, const Value& period) {
    return apply(Op::Wrap, {index.as(Scalar::I32), period});
}

Value round(const Value& x) {
    const Value truncated = trunc(x);
    const Value away_from_zero = truncated + copysign(make_literal(1, x), x);
    return select(abs(x - truncated) >= 0.5, away_from_zero, truncated);
}

Value frac(const Value& x) {
    return x - trunc(x);
}

Value sign(const Value& x) {
    return select(x < 0, make_literal(-1, x), 1);
}

Value step(const Value& x) {
    return select(x < 0, make_literal(1, x), 0);
}

Value nonzero(const Value& x) {
    return select(x == 0, make_literal(0, x), 1);
}

Value degrees(const Value& x) {
    return x * (180 / std::numbers::pi);
}

Value radians(const Value& x) {
    return x * (std::numbers::pi / 180);
}

Value copysign(const Value& magnitude, const Value& sign) {
    const Scalar bits_type = get_bits_type(magnitude);
    const Value sign_bit =
        static_cast<std::int64_t>(std::uint64_t{1} << (8 * get_scalar_size(bits_type) - 1));
    const Value absolute = abs(magnitude);
    return select((bitcast(make_literal(sign, magnitude), bits_type) & sign_bit) != 0, -absolute, absolute);
}

Value clamp(const Value& x, const Value& low, const Value& high) {
    return min(max(x, low), high);
}

Value lerp(const Value& a, const Value& b, const Value& t) {
    const Value weighted_a = a * (1 - t);
    return fma(b, t, weighted_a);
}

Value smoothstep(const Value& low, const Value& high, const Value& x) {
    const Value t = clamp((x - low) / (high - low), 0, 1);
    return t * t * fma(-2, t, 3);
}

Value floordiv(const Value& a, const Value& b, Location location) {
    return is_float(a.scalar()) || is_float(b.scalar()) ? floor(apply(Op::Div, {a, b}, location))
                                                        : apply(Op::FloorDiv, {a, b}, location);
}

Value is_bitwise_equal(const Value& a, const Value& b) {
    return bitcast(a, get_bits_type(a)) == bitcast(b, get_bits_type(b));
}

Value isnan(const Value& x) {
    return fold_components(Op::Or, apply(Op::Ne, {x, x}));
}

Value isinf(const Value& x) {
    return fold_components(Op::Or, abs(x) == infinity);
}

Value isfinite(const Value& x) {
    return fold_components(Op::And, abs(x) < infinity);
}

} // namespace weft::dynamic
