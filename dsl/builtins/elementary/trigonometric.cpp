#include "dsl/builtins/elementary/float_utilities.hpp"

#include <array>
#include <numbers>

namespace weft::dynamic::elementary {
namespace {

constexpr ExtendedConstant half_pi{0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110};

/// The fractional bits of 2/pi, in chunks of `chunk_bits` bits.
constexpr int chunk_bits = 48;
constexpr std::array<double, 25> two_over_pi{
    0xA2F9836E4E44, 0x1529FC2757D1, 0xF534DDC0DB62, 0x95993C439041, 0xFE5163ABDEBB,
    0xC561B7246E3A, 0x424DD2E00649, 0x2EEA09D1921C, 0xFE1DEB1CB129, 0xA73EE88235F5,
    0x2EBB4484E99C, 0x7026B45F7E41, 0x3991D6398353, 0x39F49C845F8B, 0xBDF9283B1FF8,
    0x97FFDE05980F, 0xEF2F118B5A0A, 0x6D1F6D367ECF, 0x27CB09B74F46, 0x3F669E5FEA2D,
    0x7527BAC7EBE5, 0xF17B3D0739F7, 0x8A5292EA6BFB, 0x5FB11F8D5D08, 0x56033046FC7B};

/// x = quadrant * pi/2 + angle, with |angle| at most about pi/4. Only the two low bits of `quadrant` are
/// significant.
struct ReducedAngle {
    Value quadrant;
    DoubleWord angle;
};

/// Cody-Waite reduction: subtracts the multiple of pi/2 in three terms.
ReducedAngle reduce_cody_waite(const Value& x, const FloatFormat& format) {
    const ExtendedConstant period = half_pi.split(format);
    const auto [quadrant_count, quadrant] = format.round_product(x, 2 / std::numbers::pi);
    const DoubleWord second = two_product(quadrant_count, -period.middle);
    const DoubleWord angle = fast_two_sum(fma(quadrant_count, -period.high, x), second.high);
    return {quadrant, {angle.high, angle.low + fma(quadrant_count, -period.low, second.low)}};
}

/// Payne-Hanek reduction in f64: multiplies `x` only by the bits of 2/pi that affect the product modulo 4.
ReducedAngle reduce_payne_hanek(const Value& x, const FloatFormat& format) {
    const Value wide = convert(x, Scalar::F64);
    const FloatFormat f64(wide);
    const Value ulp_exponent =
        f64.extract_exponent(bitcast(abs(wide), f64.bits_type)) - (f64.bias + format.mantissa_bits);
    const Value skipped_chunks = max(floor((ulp_exponent - 2) / chunk_bits), 0);

    const Variable scaled(wide * f64.make_power_of_two(skipped_chunks * -chunk_bits));
    const Variable quadrant_count(f64.make_literal(0));
    const Variable fraction(join({f64.make_literal(0), 0}));
    const auto accumulate = [&](const Value& term) {
        const Value integer = rint(term);
        const DoubleWord sum = two_sum(fraction.get()[0], term - integer);
        const Value carry = rint(sum.high);
        const DoubleWord remainder = two_sum(sum.high - carry, sum.low + fraction.get()[1]);
        quadrant_count.set(quadrant_count.get() + carry + fma(rint(integer * 0.25), -4, integer));
        fraction.set(join({remainder.high, remainder.low}));
    };
    for_range(0, format.select_by_precision(3, 5), [&](const Value& iteration) {
        const Value index = skipped_chunks + convert(iteration, Scalar::F64);
        Value digits = f64.make_literal(two_over_pi[0]);
        for (int k = 1; k < format.select_by_precision<int>(5, two_over_pi.size()); ++k) {
            digits = select(index == k, two_over_pi[k], digits);
        }
        scaled.set(scaled.get() * 0x1p-48);
        const DoubleWord product = two_product(scaled.get(), digits);
        accumulate(product.high);
        accumulate(product.low);
    });

    const DoubleWord angle = two_product(fraction.get()[0], half_pi.high);
    const Value low = fma(fraction.get()[1], half_pi.high, fma(fraction.get()[0], half_pi.middle, angle.low));
    const Value high = convert(angle.high, format.float_type);
    return {convert(f64.round_product(quadrant_count.get(), 1).bits, format.bits_type),
            {high, convert((angle.high - convert(high, Scalar::F64)) + low, format.float_type)}};
}

ReducedAngle reduce_argument(const Value& x) {
    const FloatFormat format(x);
    const ReducedAngle moderate = reduce_cody_waite(x, format);
    const Variable quadrant(moderate.quadrant);
    const Variable angle(join({moderate.angle.high, moderate.angle.low}));
    emit_if(abs(x) > format.select_by_precision(0x1p15, 0x1p30), [&] {
        const ReducedAngle huge = reduce_payne_hanek(x, format);
        quadrant.set(huge.quadrant);
        angle.set(join({huge.angle.high, huge.angle.low}));
    });
    return {quadrant.get(), {angle.get()[0], angle.get()[1]}};
}

/// sin = angle.high + `sine` and cos = 1 + `cosine`. The sums are left unevaluated because `expand_tan` needs
/// the extra precision.
struct SinCosCorrections {
    Value sine;
    Value cosine;

    explicit SinCosCorrections(const DoubleWord& angle) : sine(0), cosine(0) {
        const FloatFormat format(angle.high);
        const auto& [r, low] = angle;
        const Value z = r * r;
        constexpr double limit = 0.63;
        const Value odd = evaluate_series(z, [](int n) {
            return -get_alternating_sign(n) * compute_inverse_factorial((2 * n) + 3);
        }, 0, limit, format.select_by_precision(4, 7));
        const Value even = evaluate_series(z, [](int n) {
            return get_alternating_sign(n) * compute_inverse_factorial((2 * n) + 4);
        }, 0, limit, format.select_by_precision(3, 6));
        sine = fma(z, fma(r, odd, low * -0.5), low);
        cosine = fma(r * -0.5, r, fma(z * z, even, -(r * low)));
    }
};

Value expand_shifted_sin(const Value& x, int quadrant_offset) {
    const auto [quadrant_count, angle] = reduce_argument(x);
    const SinCosCorrections corrections(angle);
    const Value quadrant = quadrant_count + quadrant_offset;
    const Value magnitude =
        select((quadrant & 1) == 0, angle.high + corrections.sine, 1 + corrections.cosine);
    return select((quadrant & 2) == 0, magnitude, -magnitude);
}

/// asin(s) = s + `tail` with s <= 1/2. If `is_reflected`, s is sin(acos(|x|) / 2); otherwise it is |x|.
struct ArcsineTerms {
    Value is_reflected;
    Value s;
    Value tail;
};

ArcsineTerms compute_arcsine_terms(const Value& x) {
    const Value abs_x = select(abs(x) > 1, 1, abs(x)); // Clamps as Warp does, and propagates NaN.
    const Value is_reflected = abs_x > 0.5;
    const Value z = select(is_reflected, fma(abs_x, -0.5, 0.5), abs_x * abs_x);
    const Value s = select(is_reflected, sqrt(z), abs_x);
    const auto coefficient = [](int n) {
        double central = 1;
        for (int k = 1; k <= n + 1; ++k) {
            central *= (2.0 * k - 1) / (2 * k);
        }
        return central / (2 * n + 3);
    };
    return {is_reflected, s,
            s * z * evaluate_series(z, coefficient, 0, 0.25, FloatFormat(x).select_by_precision(6, 13))};
}

} // namespace

Value expand_sin(const Value& x) {
    return select(x == 0, x, expand_shifted_sin(x, 0));
}

Value expand_cos(const Value& x) {
    return expand_shifted_sin(x, 1);
}

Value expand_tan(const Value& x) {
    const auto [quadrant, angle] = reduce_argument(x);
    const SinCosCorrections corrections(angle);
    const DoubleWord sin = fast_two_sum(angle.high, corrections.sine);
    const DoubleWord cos = fast_two_sum(1, corrections.cosine);
    const Value is_even_quadrant = (quadrant & 1) == 0;
    const DoubleWord numerator{select(is_even_quadrant, sin.high, -cos.high),
                               select(is_even_quadrant, sin.low, -cos.low)};
    const DoubleWord denominator{select(is_even_quadrant, cos.high, sin.high),
                                 select(is_even_quadrant, cos.low, sin.low)};
    const Value inverse = 1 / denominator.high;
    const Value estimate = numerator.high * inverse;
    const Value residual =
        fma(-estimate, denominator.low, fma(-estimate, denominator.high, numerator.high) + numerator.low);
    return select(x == 0, x, fma(residual, inverse, estimate));
}

Value expand_asin(const Value& x) {
    const ExtendedConstant half_pi_terms = half_pi.split(FloatFormat(x));
    const auto [is_reflected, s, tail] = compute_arcsine_terms(x);
    const DoubleWord head = fast_two_sum(half_pi_terms.high, s * -2);
    return copysign(
        select(is_reflected, head.high + (fma(tail, -2, half_pi_terms.middle) + head.low), s + tail), x);
}

Value expand_acos(const Value& x) {
    const FloatFormat format(x);
    const ExtendedConstant half_pi_terms = half_pi.split(format);
    const auto [is_reflected, s, tail] = compute_arcsine_terms(x);
    const Value half_pi_multiple = select(is_reflected, select(x < 0, format.make_literal(2), 0), 1);
    const Value weight =
        copysign(select(is_reflected, format.make_literal(2), 1), select(is_reflected, x, -x));
    return fma(half_pi_multiple, half_pi_terms.high, weight * s) +
           fma(weight, tail, half_pi_multiple * half_pi_terms.middle);
}

Value expand_atan2(const Value& y, const Value& x) {
    const FloatFormat format(x);
    const Value is_steep = abs(y) > abs(x);
    const Value min_magnitude = select(is_steep, abs(x), abs(y));
    const Value max_magnitude = select(is_steep, abs(y), abs(x));

    // Near the diagonal, compute the angle relative to it, which keeps |t| <= 1/2. Scaling prevents overflow
    // in the sum.
    const Value is_near_diagonal =
        (min_magnitude + min_magnitude > max_magnitude) | (min_magnitude == infinity);
    const Value scale = select(max_magnitude > 1, format.make_literal(0.5), 1);
    const Value ratio =
        select(is_near_diagonal, (min_magnitude - max_magnitude) * scale, min_magnitude) /
        select(is_near_diagonal, fma(min_magnitude, scale, max_magnitude * scale), max_magnitude);
    const Value t = select(min_magnitude == max_magnitude, 0, ratio);
    const Value z = t * t;
    const Value tail = t * z * evaluate_series(z, [](int n) {
        return -get_alternating_sign(n) / (2 * n + 3);
    }, 0, 0.25, format.select_by_precision(6, 13));

    // The result is a multiple of pi/4, plus or minus atan(t).
    const Value is_x_negative = has_sign_bit(x);
    const Value octant_offset = select(is_near_diagonal, format.make_literal(0.5), 0);
    const Value quadrant_offset = select(is_steep, 1 - octant_offset, octant_offset);
    const Value half_pi_multiple = select(is_x_negative, 2 - quadrant_offset, quadrant_offset);
    const Value direction = select(is_steep ^ is_x_negative, format.make_literal(-1), 1);
    const ExtendedConstant half_pi_terms = half_pi.split(format);
    return copysign(fma(half_pi_multiple, half_pi_terms.high, direction * t) +
                        fma(direction, tail, half_pi_multiple * half_pi_terms.middle),
                    y);
}

} // namespace weft::dynamic::elementary
