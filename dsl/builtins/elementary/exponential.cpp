#include "dsl/builtins/elementary/float_utilities.hpp"

#include <cmath>
#include <numbers>
#include <optional>

namespace weft::dynamic::elementary {
namespace {

constexpr ExtendedConstant ln2{std::numbers::ln2, 0x1.abc9e3b39803fp-56};
constexpr ExtendedConstant log2_e{std::numbers::log2e, 0x1.777d0ffda0d24p-56};
constexpr ExtendedConstant log10_e{std::numbers::log10e, 0x1.95355baaafad3p-57};
constexpr ExtendedConstant log10_2{0x1.34413509f79ffp-2, -0x1.9dc1da994fd21p-59};
constexpr ExtendedConstant two_thirds{0x1.5555555555555p-1, 0x1.5555555555555p-55};

/// exp(x + low) * 2^shift.
Value expand_scaled_exp(const Value& x, const std::optional<Value>& low, int shift) {
    const FloatFormat format(x);
    const ExtendedConstant ln2_terms = ln2.split(format);
    // Beyond `limit` the result is zero or infinity. Unlike `clamp`, `select` propagates NaN.
    const double limit = format.select_by_precision(110.0, 750.0);
    const Value clamped = select(abs(x) > limit, copysign(format.make_literal(limit), x), x);
    const Value k = format.round_product(clamped, std::numbers::log2e).integer;
    const Value head = fma(k, -ln2_terms.high, clamped);
    const Value correction =
        low ? fma(k, -ln2_terms.middle, select(abs(x) > limit, 0, *low)) : k * -ln2_terms.middle;
    const Value r = head + correction;
    const Value polynomial = evaluate_series(r, [](int n) { return compute_inverse_factorial(n + 2); }, -0.35,
                                             0.35, format.select_by_precision(6, 11));
    const Value mantissa = 1 + (head + fma(r * r, polynomial, correction));
    // Scale in two steps, because 2^k can be out of range even if the result is representable.
    const Value half_k = format.round_product(k, 0.5).integer;
    return mantissa * format.make_power_of_two(half_k) *
           format.make_power_of_two(shift == 0 ? k - half_k : k - half_k + shift);
}

/// The decomposition x = 2^exponent * (1 + f) of a positive finite x, with 1 + f between sqrt(1/2) and
/// sqrt(2).
struct LogDecomposition {
    Value exponent;
    Value f;
};

LogDecomposition decompose_log_argument(const Value& x) {
    const FloatFormat format(x);
    const Value is_subnormal = x < std::ldexp(1.0, 1 - format.bias);
    const Value bits = bitcast(select(is_subnormal, x * 0x1p60, x), format.bits_type);
    const Value sqrt_half_bits = bitcast(format.make_literal(std::numbers::sqrt2 / 2), format.bits_type);
    const Value shifted = bits + (bitcast(format.make_literal(1), format.bits_type) - sqrt_half_bits);
    const Value fraction_mask = (std::int64_t{1} << format.mantissa_bits) - 1;
    return {format.extract_exponent(shifted) -
                select(is_subnormal, format.make_literal(format.bias + 60), format.bias),
            bitcast((shifted & fraction_mask) + sqrt_half_bits, format.float_type) - 1};
}

/// log(1 + f) = 2 atanh(s) = 2s + 2s^3/3 + ..., with s = f / (2 + f). Returns the sum of the terms of degree
/// `first_power` and higher, divided by s^`first_power`, at z = s^2.
Value evaluate_atanh_series(const Value& z, int first_power, int term_count) {
    return evaluate_series(z, [first_power](int n) { return 2.0 / (2 * n + first_power); }, 0, 0.0295,
                           term_count);
}

Value apply_log_special_cases(const Value& x, const Value& finite_result) {
    const Value special = select(x == 0, -infinity, select(x < 0, not_a_number, x));
    return select((x > 0) & (x < infinity), finite_result, special);
}

/// Returns exponent * `exponent_scale` + log(1 + f) * `mantissa_scale`, for the decomposition of `x`.
Value expand_logarithm(const Value& x, const ExtendedConstant& exponent_scale,
                       const std::optional<ExtendedConstant>& mantissa_scale) {
    const FloatFormat format(x);
    const auto [exponent, f] = decompose_log_argument(x);
    const Value s = f / (2 + f);
    const Value z = s * s;
    // 2s = f - f^2/2 + s f^2/2, so the rounding error of s affects only a small term.
    const Value half_square = f * f * 0.5;
    const Value correction = fma(
        s, fma(z, evaluate_atanh_series(z, 3, format.select_by_precision(3, 7)), half_square), -half_square);

    const ExtendedConstant exponent_factor = exponent_scale.split(format);
    const Value exponent_tail = exponent * exponent_factor.middle;
    if (!mantissa_scale) {
        return apply_log_special_cases(x,
                                       fma(exponent, exponent_factor.high, f + (correction + exponent_tail)));
    }
    const ExtendedConstant mantissa_factor = mantissa_scale->split(format);
    const Value tail = fma(correction, mantissa_factor.high, fma(f, mantissa_factor.middle, exponent_tail));
    return apply_log_special_cases(x,
                                   fma(exponent, exponent_factor.high, fma(f, mantissa_factor.high, tail)));
}

/// Returns log(x) with about ten extra bits of precision, which `expand_pow` loses when it multiplies by y.
DoubleWord expand_extended_log(const Value& x) {
    const FloatFormat format(x);
    const auto [exponent, f] = decompose_log_argument(x);
    const DoubleWord divisor = fast_two_sum(2, f);
    const Value s = f / divisor.high;
    const Value s_low = fma(-s, divisor.low, fma(-s, divisor.high, f)) / divisor.high;

    const DoubleWord square = two_product(s, s);
    const DoubleWord cube = two_product(square.high, s);
    const ExtendedConstant weight = two_thirds.split(format);
    const DoubleWord cubic = two_product(cube.high, weight.high);
    const Value higher_terms = fma(
        square.high, evaluate_atanh_series(square.high, 5, format.select_by_precision(3, 8)), weight.middle);
    const Value cube_low = fma(square.low, s, cube.low);
    const Value low_terms = fma(cube.high, higher_terms, fma(cube_low, weight.high, cubic.low));

    const ExtendedConstant ln2_terms = ln2.split(format);
    const DoubleWord exponent_term = two_product(exponent, ln2_terms.high);
    const DoubleWord linear = fast_two_sum(exponent_term.high, s * 2);
    const DoubleWord total = fast_two_sum(linear.high, cubic.high);
    const Value from_s_low = fma(s_low * 2, square.high, s_low * 2);
    return fast_two_sum(total.high,
                        low_terms + (from_s_low + (total.low + linear.low +
                                                   fma(exponent, ln2_terms.middle, exponent_term.low))));
}

/// Coefficient n of (tanh(x) / x - 1) / x^2 in x^2, from tanh' = 1 - tanh^2.
double compute_tanh_coefficient(int n) {
    std::vector<double> coefficients{1};
    for (int m = 1; m <= n + 1; ++m) {
        double square = 0;
        for (int k = 0; k < m; ++k) {
            square += coefficients[k] * coefficients[m - 1 - k];
        }
        coefficients.push_back(-square / (2 * m + 1));
    }
    return coefficients.back();
}

} // namespace

Value expand_exp(const Value& x) {
    return expand_scaled_exp(x, {}, 0);
}

Value expand_sinh(const Value& x) {
    const Value z = x * x;
    const Value odd = evaluate_series(z, [](int n) { return compute_inverse_factorial((2 * n) + 3); }, 0, 1,
                                      FloatFormat(x).select_by_precision(4, 7));
    const Value half_exp = expand_scaled_exp(abs(x), {}, -1);
    return select(z < 1, fma(x * z, odd, x), copysign(half_exp - 0.25 / half_exp, x));
}

Value expand_cosh(const Value& x) {
    const Value half_exp = expand_scaled_exp(abs(x), {}, -1);
    return half_exp + 0.25 / half_exp;
}

Value expand_tanh(const Value& x) {
    constexpr double limit = 0.4;
    const Value abs_x = abs(x);
    const Value z = x * x;
    const Value series_result =
        fma(abs_x * z,
            evaluate_series(z, compute_tanh_coefficient, 0, limit, FloatFormat(x).select_by_precision(6, 12)),
            abs_x);
    return copysign(select(z < limit, series_result, 1 - 2 / (expand_exp(abs_x * 2) + 1)), x);
}

Value expand_log(const Value& x) {
    return expand_logarithm(x, ln2, {});
}

Value expand_log2(const Value& x) {
    return expand_logarithm(x, {1, 0}, log2_e);
}

Value expand_log10(const Value& x) {
    return expand_logarithm(x, log10_2, log10_e);
}

Value expand_pow(const Value& x, const Value& y) {
    const Value abs_x = abs(x);
    const DoubleWord log = expand_extended_log(abs_x);
    const DoubleWord product = two_product(y, apply_log_special_cases(abs_x, log.high));
    const Value magnitude =
        select(abs_x == 1, 1, expand_scaled_exp(product.high, fma(y, log.low, product.low), 0));

    const Value is_integer_y = trunc(y) == y;
    const Value is_odd_y = is_integer_y & (trunc(y * 0.5) != y * 0.5);
    const Value signed_result = select(is_odd_y, copysign(magnitude, x), magnitude);
    const Value is_domain_error = (x < 0) & (x > -infinity) & ~is_integer_y;
    return select(y == 0, 1, select(is_domain_error, not_a_number, signed_result));
}

Value expand_cbrt(const Value& x) {
    const Value abs_x = abs(x);
    const Value estimate = expand_exp(expand_log(abs_x) * (1.0 / 3));
    const Value refined = fma(abs_x / (estimate * estimate) - estimate, 1.0 / 3, estimate);
    return select((abs_x > 0) & (abs_x < infinity), copysign(refined, x), x);
}

} // namespace weft::dynamic::elementary
