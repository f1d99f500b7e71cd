#pragma once

#include <weft/dsl/builtins.hpp>

#include <functional>
#include <limits>

/// Shared utilities of the elementary functions. They support f32 and f64: constants are split and
/// polynomials are derived for the operand's type. This code is never contracted, so every `fma` is explicit.
namespace weft::dynamic::elementary {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// The layout of a floating-point type.
struct FloatFormat {
    explicit FloatFormat(const Value& value);

    template <class T>
    T select_by_precision(T if_f32, T if_f64) const {
        return float_type == Scalar::F32 ? if_f32 : if_f64;
    }

    Value make_literal(double x) const { return Value(x).as(float_type); }

    /// The integer nearest to `a * b`, whose magnitude must be below 2^(mantissa_bits - 1). `integer`
    /// contains it as a float. The low bits of `bits` contain it as an integer, which saves a conversion.
    struct Rounded {
        Value integer;
        Value bits;
    };
    Rounded round_product(const Value& a, const Value& b) const;

    /// Returns 2^`exponent`, where `exponent` is an integer-valued float in the normal exponent range.
    Value make_power_of_two(const Value& exponent) const;

    /// The biased exponent field of `bits`, as a float.
    Value extract_exponent(const Value& bits) const;

    Scalar float_type;
    Scalar bits_type;
    int mantissa_bits;
    int bias;
};

/// A real number as the sum of three doubles.
struct ExtendedConstant {
    double high;
    double middle;
    double low = 0;

    /// Returns the same number as the sum of three values that are representable in `format`.
    ExtendedConstant split(const FloatFormat& format) const;
};

/// An unevaluated sum `high + low`, with about twice the working precision.
struct DoubleWord {
    Value high;
    Value low;
};

/// Error-free transformations. `fast_two_sum` requires |a| >= |b| or a = 0.
DoubleWord fast_two_sum(const Value& a, const Value& b);
DoubleWord two_sum(const Value& a, const Value& b);
DoubleWord two_product(const Value& a, const Value& b);

/// Evaluates the power series with coefficients `coefficient(0)`, `coefficient(1)`, ... at `z`, using a
/// near-minimax polynomial of `term_count` terms on [`low`, `high`].
Value evaluate_series(const Value& z, const std::function<double(int)>& coefficient, double low, double high,
                      int term_count);

/// 1 / n!
double compute_inverse_factorial(int n);

inline double get_alternating_sign(int n) {
    return n % 2 == 0 ? 1 : -1;
}

/// Returns whether the sign bit of `x` is set, which is also true for -0.
Value has_sign_bit(const Value& x);

Value expand_sin(const Value& x);
Value expand_cos(const Value& x);
Value expand_tan(const Value& x);
Value expand_asin(const Value& x);
Value expand_acos(const Value& x);
Value expand_atan2(const Value& y, const Value& x);

Value expand_exp(const Value& x);
Value expand_sinh(const Value& x);
Value expand_cosh(const Value& x);
Value expand_tanh(const Value& x);
Value expand_log(const Value& x);
Value expand_log2(const Value& x);
Value expand_log10(const Value& x);
Value expand_pow(const Value& x, const Value& y);
Value expand_cbrt(const Value& x);

} // namespace weft::dynamic::elementary
