#include "dsl/builtins/elementary/float_utilities.hpp"

#include <cmath>

namespace weft::dynamic {
namespace elementary {
namespace {

using Polynomial = std::vector<double>;

/// Returns the monic Chebyshev polynomials of degree 0, 1, ..., rescaled to [`low`, `high`], where they have
/// the minimal maximum norm.
std::vector<Polynomial> make_chebyshev_polynomials(int count, double low, double high) {
    const double center = (low + high) / 2;
    const double quarter_width = (high - low) / 4;
    std::vector<Polynomial> polynomials{{1}, {-center, 1}};
    for (int n = 2; n < count; ++n) {
        Polynomial next(n + 1);
        for (int k = 0; k < n; ++k) {
            next[k + 1] += polynomials[n - 1][k];
            next[k] -= center * polynomials[n - 1][k];
        }
        for (int k = 0; k < n - 1; ++k) {
            next[k] -= (n == 2 ? 2 : 1) * quarter_width * quarter_width * polynomials[n - 2][k];
        }
        polynomials.push_back(std::move(next));
    }
    return polynomials;
}

} // namespace

FloatFormat::FloatFormat(const Value& value)
    : float_type(value.scalar()), bits_type(select_by_precision(Scalar::U32, Scalar::U64)),
      mantissa_bits(select_by_precision(23, 52)), bias(select_by_precision(127, 1023)) {}

FloatFormat::Rounded FloatFormat::round_product(const Value& a, const Value& b) const {
    const double magic_number = std::ldexp(1.5, mantissa_bits);
    const Value shifted = fma(a, b, magic_number);
    return {shifted - magic_number, bitcast(shifted, bits_type)};
}

Value FloatFormat::make_power_of_two(const Value& exponent) const {
    return bitcast(bitcast(exponent + (std::ldexp(1.0, mantissa_bits) + bias), bits_type) << mantissa_bits,
                   float_type);
}

Value FloatFormat::extract_exponent(const Value& bits) const {
    const Value magic_number = make_literal(std::ldexp(1.0, mantissa_bits));
    return bitcast((bits >> mantissa_bits) | bitcast(magic_number, bits_type), float_type) - magic_number;
}

ExtendedConstant ExtendedConstant::split(const FloatFormat& format) const {
    if (format.float_type == Scalar::F64) {
        return *this;
    }
    // Avoids a cast to float and back, which the GCC 12 vectorizer incorrectly removes.
    const auto round_to_format = [&](double x) {
        const int shift = x == 0 ? 0 : format.mantissa_bits - std::ilogb(x);
        return std::ldexp(std::round(std::ldexp(x, shift)), -shift);
    };
    const double first = round_to_format(high);
    const double second = round_to_format(high - first);
    return {first, second, (high - first - second) + middle};
}

DoubleWord fast_two_sum(const Value& a, const Value& b) {
    const Value sum = a + b;
    return {sum, b - (sum - a)};
}

DoubleWord two_sum(const Value& a, const Value& b) {
    const Value sum = a + b;
    const Value b_virtual = sum - a;
    return {sum, (a - (sum - b_virtual)) + (b - b_virtual)};
}

DoubleWord two_product(const Value& a, const Value& b) {
    const Value product = a * b;
    return {product, fma(a, b, -product)};
}

/// Chebyshev economization: replaces each term beyond `term_count` with its best lower-degree approximation.
Value evaluate_series(const Value& z, const std::function<double(int)>& coefficient, double low, double high,
                      int term_count) {
    const int length = (2 * term_count) + 6;
    Polynomial coefficients(length);
    for (int n = 0; n < length; ++n) {
        coefficients[n] = coefficient(n);
    }
    const std::vector<Polynomial> chebyshev = make_chebyshev_polynomials(length, low, high);
    for (int n = length - 1; n >= term_count; --n) {
        for (int k = 0; k < n; ++k) {
            coefficients[k] -= coefficients[n] * chebyshev[n][k];
        }
    }
    Value sum = coefficients[term_count - 1];
    for (int n = term_count - 2; n >= 0; --n) {
        sum = fma(sum, z, coefficients[n]);
    }
    return sum;
}

double compute_inverse_factorial(int n) {
    double factorial = 1;
    for (int k = 2; k <= n; ++k) {
        factorial *= k;
    }
    return 1 / factorial;
}

Value has_sign_bit(const Value& x) {
    return bitcast(x, FloatFormat(x).select_by_precision(Scalar::I32, Scalar::I64)) < 0;
}

} // namespace elementary

Value expand_elementary(ir::Op op, const std::vector<Value>& operands) {
    using ir::Op;
    using namespace elementary;
    const Value& x = operands.front();
    switch (op) {
        case Op::Sin: return expand_sin(x);
        case Op::Cos: return expand_cos(x);
        case Op::Tan: return expand_tan(x);
        case Op::Asin: return expand_asin(x);
        case Op::Acos: return expand_acos(x);
        case Op::Atan: return expand_atan2(x, FloatFormat(x).make_literal(1));
        case Op::Atan2: return expand_atan2(x, operands[1]);
        case Op::Sinh: return expand_sinh(x);
        case Op::Cosh: return expand_cosh(x);
        case Op::Tanh: return expand_tanh(x);
        case Op::Exp: return expand_exp(x);
        case Op::Log: return expand_log(x);
        case Op::Log2: return expand_log2(x);
        case Op::Log10: return expand_log10(x);
        case Op::Pow: return expand_pow(x, operands[1]);
        case Op::Cbrt: return expand_cbrt(x);
        default:
            throw InternalError(std::string(ir::get_op_info(op).name) + " is not an elementary function");
    }
}

} // namespace weft::dynamic
