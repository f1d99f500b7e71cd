#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace weft::test {
namespace {

using ir::Op;
using Exact = long double;

struct Elementary {
    Op op;
    Exact (*exact)(Exact, Exact);
    double low; ///< [low, high] is sampled uniformly, in addition to random bit patterns.
    double high;
};

Exact clamp_to_unit(Exact x) {
    return std::isnan(x) ? x : std::clamp<Exact>(x, -1, 1);
}

const std::vector<Elementary> functions{
    {Op::Sin, [](Exact x, Exact) { return std::sin(x); }, -20, 20},
    {Op::Cos, [](Exact x, Exact) { return std::cos(x); }, -20, 20},
    {Op::Tan, [](Exact x, Exact) { return std::tan(x); }, -20, 20},
    {Op::Asin, [](Exact x, Exact) { return std::asin(clamp_to_unit(x)); }, -1, 1},
    {Op::Acos, [](Exact x, Exact) { return std::acos(clamp_to_unit(x)); }, -1, 1},
    {Op::Atan, [](Exact x, Exact) { return std::atan(x); }, -4, 4},
    {Op::Atan2, [](Exact y, Exact x) { return std::atan2(y, x); }, -4, 4},
    {Op::Sinh, [](Exact x, Exact) { return std::sinh(x); }, -4, 4},
    {Op::Cosh, [](Exact x, Exact) { return std::cosh(x); }, -4, 4},
    {Op::Tanh, [](Exact x, Exact) { return std::tanh(x); }, -4, 4},
    {Op::Exp, [](Exact x, Exact) { return std::exp(x); }, -750, 720},
    {Op::Log, [](Exact x, Exact) { return std::log(x); }, 0, 4},
    {Op::Log2, [](Exact x, Exact) { return std::log2(x); }, 0, 4},
    {Op::Log10, [](Exact x, Exact) { return std::log10(x); }, 0, 4},
    {Op::Pow, [](Exact x, Exact y) { return std::pow(x, y); }, -3, 30},
    {Op::Cbrt, [](Exact x, Exact) { return std::cbrt(x); }, -30, 30},
};

/// Returns the error of `actual` in ulp, or infinity if it has the wrong NaN status, infinity or sign of
/// zero.
template <class Real>
double compute_ulp_error(Real actual, Exact exact) {
    using Limits = std::numeric_limits<Real>;
    const auto nearest = static_cast<Real>(exact);
    if (std::isnan(actual) || std::isnan(nearest) || std::isinf(actual) || exact == 0) {
        const bool is_match = std::isnan(actual)
                                  ? std::isnan(nearest)
                                  : actual == nearest && std::signbit(actual) == std::signbit(nearest);
        return is_match ? 0 : HUGE_VAL;
    }
    const int exponent = std::clamp(std::ilogb(exact), Limits::min_exponent - 1, Limits::max_exponent - 1);
    return static_cast<double>(std::ldexp(std::abs(actual - exact), Limits::digits - 1 - exponent));
}

template <class Real>
std::pair<std::vector<Real>, std::vector<Real>> generate_operands(const Elementary& function,
                                                                  int sample_count) {
    using Limits = std::numeric_limits<Real>;
    // The last two values are the f32 and the f64 that are closest to a multiple of pi/2.
    const std::vector<Real> edge_cases{0,
                                       0.5,
                                       1,
                                       2,
                                       3,
                                       88.7F,
                                       89.4F,
                                       709.7F,
                                       710.4F,
                                       Limits::min(),
                                       Limits::denorm_min(),
                                       Limits::max(),
                                       Limits::infinity(),
                                       Limits::quiet_NaN(),
                                       std::numbers::pi_v<Real>,
                                       3 * std::numbers::pi_v<Real>,
                                       252.898209F,
                                       std::ldexp(16367173.0F, 72),
                                       static_cast<Real>(std::ldexp(6381956970095103.0, 797))};
    std::vector<Real> a;
    std::vector<Real> b;
    for (std::size_t k = 0; k < 4 * edge_cases.size() * edge_cases.size(); ++k) {
        a.push_back(edge_cases[k / 4 % edge_cases.size()] * (k % 2 == 0 ? 1 : -1));
        b.push_back(edge_cases[k / 4 / edge_cases.size()] * (k % 4 < 2 ? 1 : -1));
    }
    Random random(1);
    const auto generate_random_bits = [&] {
        return std::bit_cast<Real>(
            static_cast<std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>>(
                random.draw_bits()));
    };
    for (int k = 0; k < sample_count; ++k) {
        for (std::vector<Real>* operand : {&a, &b}) {
            operand->push_back(k % 2 == 0 ? generate_random_bits()
                                          : static_cast<Real>(random.draw_real(function.low, function.high)));
        }
        if (function.op == Op::Pow && k % 4 < 2) { // Exponents that span the result's full range.
            a.back() = k % 4 == 0 ? std::abs(a.back()) : static_cast<Real>(random.draw_real(0.6, 1.5));
            b.back() =
                static_cast<Real>(random.draw_real(-1, 1) * Limits::max_exponent / std::log2(a.back()));
        }
    }
    return {a, b};
}

template <class Real>
Var<Real> apply_op(Op op, const Var<Real>& a, const Var<Real>& b) {
    return Var<Real>(ir::get_op_info(op).operand_count == 1 ? dynamic::apply(op, {a.value()})
                                                            : dynamic::apply(op, {a.value(), b.value()}));
}

template <class Real>
void check_ulp_bounds(int sample_count) {
    const Device cpu = Device::cpu();
    for (const Elementary& function : functions) {
        const auto [a, b] = generate_operands<Real>(function, sample_count);
        const auto traced = [&](const Var<Real>& x, const Var<Real>& y) {
            return apply_op(function.op, x, y);
        };
        const std::vector<Real> actual = map(traced, a, b);
        double max_error = 0;
        std::size_t max_error_index = 0;
        for (std::size_t k = 0; k < actual.size(); ++k) {
            if (const double error = compute_ulp_error(actual[k], function.exact(a[k], b[k]));
                error > max_error) {
                max_error = error;
                max_error_index = k;
            }
        }
        const std::string name(ir::get_op_info(function.op).name);
        CAPTURE(name, a[max_error_index], b[max_error_index], actual[max_error_index]);
        CHECK(max_error <= (sizeof(Real) == 4 && function.op != Op::Pow ? 2 : 4));
        CHECK(have_same_bits(type_descriptor<Real>.scalar, std::as_bytes(std::span(actual)),
                             read_bytes(DeviceArray<Real>(cpu, map(cpu, traced, a, b)))));
    }
}

TEST_CASE("f32 elementary functions are within 2 ulp, and pow within 4", "[device]") {
    check_ulp_bounds<float>(100'000);
}

TEST_CASE("f64 elementary functions are within 4 ulp", "[device]") {
    check_ulp_bounds<double>(100'000);
}

// The f64 functions are the reference: the previous test shows that they are 10^8 times more accurate than
// required.
TEST_CASE("every f32 operand is within 2 ulp", "[.][exhaustive]") {
    for (const Elementary& function : functions) {
        if (ir::get_op_info(function.op).operand_count == 2) {
            continue;
        }
        const Kernel sweep{"sweep", [&](Array<double> max_error) {
            Double thread_max_error = 0;
            for (const Int low : range(1 << 16)) {
                const Float x = bit_cast<float>((low << 16) | tid());
                const Float actual = apply_op(function.op, x, x);
                const Double exact = apply_op(function.op, Double(x), Double(x));
                const Double binade = bit_cast<double>(bit_cast<std::int64_t>(exact) & 0x7FF0'0000'0000'0000);
                const Double error = abs(Double(actual) - exact) / clamp(binade, 0x1p-126, 0x1p127) * 0x1p23;
                const Bool is_match = (actual == Float(exact)) | (isnan(actual) & isnan(exact));
                thread_max_error =
                    max(thread_max_error, select(is_match, 0, select(isnan(error), HUGE_VAL, error)));
            }
            atomic_max(max_error[0], thread_max_error);
        }};
        const DeviceArray<double> max_error(device(), 1);
        launch(sweep, 1 << 16, max_error);
        const std::string name(ir::get_op_info(function.op).name);
        CAPTURE(name);
        CHECK(max_error.read()[0] <= 2);
    }
}

} // namespace
} // namespace weft::test
