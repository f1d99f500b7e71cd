// The error function, its complement and their inverses. They compute in f64, so f32 results are within 1
// ulp.

#include <weft/dsl/builtins.hpp>

#include <limits>
#include <numbers>

namespace weft::dynamic {
namespace {

/// The power series converges quickly below this argument, and the continued fraction above it.
constexpr double crossover = 1.5;

/// Returns erf(x) exp(x²), from a power series whose terms all have the same sign.
Value compute_scaled_erf(const Value& x) {
    constexpr int term_count = 25;
    const Variable sum(Value::zero(x.type()));
    const Value n = convert(begin_range(term_count, 0, -1), Scalar::F64);
    sum.set((sum.get() + 1) * x * x / (n + 0.5));
    end_loop();
    return (sum.get() + 1) * x * (2 * std::numbers::inv_sqrtpi);
}

/// Returns erfc(x) exp(x²), from the even part of Laplace's continued fraction.
Value compute_scaled_erfc(const Value& x) {
    constexpr int level_count = 50;
    const Variable tail(Value::zero(x.type()));
    const Value n = convert(begin_range(level_count, 0, -1), Scalar::F64);
    tail.set(n * (n - 0.5) / (x * x + n * 2 + 0.5 - tail.get()));
    end_loop();
    return x * std::numbers::inv_sqrtpi / (x * x + 0.5 - tail.get());
}

/// erf(x), erfc(x) and exp(-x²) for x >= 0. Each has a small relative error, even when close to zero.
struct ErfValues {
    Value erf_value;
    Value erfc_value;
    Value gaussian;
};

ErfValues compute_erf_values(const Value& magnitude) {
    const Value x = select(magnitude > 30, 30, magnitude);
    const Value square = rounded(x * x);
    const Value gaussian = exp(-square) * (1 - fma(x, x, -square));
    const Value series_erf = compute_scaled_erf(min(x, crossover)) * gaussian;
    const Value fraction_erfc = compute_scaled_erfc(max(x, crossover)) * gaussian;
    return {select(x < crossover, series_erf, 1 - fraction_erfc),
            select(x < crossover, 1 - series_erf, fraction_erfc), gaussian};
}

/// Solves erf(x) = `erf_value`, erfc(x) = `erfc_value` for x >= 0 by Halley's method, starting from
/// Winitzki's approximation.
Value invert_erf(const Value& erf_value, const Value& erfc_value) {
    constexpr double winitzki_a = 0.147;
    const Value log_term = log(erfc_value * (erf_value + 1));
    const Value offset = log_term * 0.5 + 2 / (std::numbers::pi * winitzki_a);
    const Variable root(sqrt(max(sqrt(offset * offset - log_term / winitzki_a) - offset, 0)));
    for_range(0, 4, [&](const Value& /*iteration*/) {
        const Value x = root.get();
        const ErfValues values = compute_erf_values(x);
        const Value step =
            select(erf_value < 0.5, erf_value - values.erf_value, values.erfc_value - erfc_value) /
            (values.gaussian * (2 * std::numbers::inv_sqrtpi));
        root.set(x + step / (1 - x * step));
    });
    using Limits = std::numeric_limits<double>;
    return select(erfc_value > 0, root.get(),
                  select(erfc_value == 0, Value(Limits::infinity()).as(Scalar::F64), Limits::quiet_NaN()));
}

/// Returns the derivative of `erf` at `x`.
Value compute_erf_derivative(const Value& x) {
    return exp(-x * x) * (2 * std::numbers::inv_sqrtpi);
}

/// Evaluates `function` in f64 with a custom gradient. `derivative` takes the operand and the result.
template <class Function>
Value evaluate_in_f64(const Value& x, Value (*derivative)(const Value&, const Value&),
                      const Function& function) {
    const Value wide = convert(rounded(x), Scalar::F64);
    const auto rule = [derivative](const auto& inputs, const auto& outputs, const auto& adjoints) {
        return std::vector{adjoints[0] * derivative(inputs[0], outputs[0])};
    };
    return convert(with_gradient({wide}, {function(wide)}, rule)[0], x.scalar());
}

} // namespace

Value erf(const Value& x) {
    const auto derivative = [](const Value& operand, const Value& /*result*/) {
        return compute_erf_derivative(operand);
    };
    return evaluate_in_f64(x, derivative, [](const Value& wide) {
        return copysign(compute_erf_values(abs(wide)).erf_value, wide);
    });
}

Value erfc(const Value& x) {
    const auto derivative = [](const Value& operand, const Value& /*result*/) {
        return -compute_erf_derivative(operand);
    };
    return evaluate_in_f64(x, derivative, [](const Value& wide) {
        const ErfValues values = compute_erf_values(abs(wide));
        return select(wide < 0, values.erf_value + 1, values.erfc_value);
    });
}

Value erfinv(const Value& y) {
    const auto derivative = [](const Value& /*operand*/, const Value& result) {
        return 1 / compute_erf_derivative(result);
    };
    return evaluate_in_f64(y, derivative, [](const Value& wide) {
        return copysign(invert_erf(abs(wide), 1 - abs(wide)), wide);
    });
}

Value erfcinv(const Value& y) {
    const auto derivative = [](const Value& /*operand*/, const Value& result) {
        return -1 / compute_erf_derivative(result);
    };
    return evaluate_in_f64(y, derivative, [](const Value& wide) {
        return copysign(invert_erf(abs(1 - wide), select(wide < 1, wide, 2 - wide)), 1 - wide);
    });
}

} // namespace weft::dynamic
