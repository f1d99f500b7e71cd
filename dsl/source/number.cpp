#include "dsl/source/number.hpp"

#include "dsl/source/syntax/text.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>
#include <set>

namespace weft::source {
namespace {

using WideInteger = Number::WideInteger;
using std::numbers::pi;

constexpr int max_integer_bits = 120;
constexpr WideInteger integer_magnitude_limit = WideInteger{1} << max_integer_bits;

void check_integer_range(bool is_in_range) {
    if (!is_in_range) {
        throw_source_error("integer exceeds the maximum of {} bits", max_integer_bits);
    }
}

Number multiply_checked(WideInteger a, WideInteger b) {
    WideInteger result = 0;
    check_integer_range(!__builtin_mul_overflow(a, b, &result));
    return Number::from_integer(result);
}

Number raise_to_power(WideInteger base, WideInteger exponent) {
    Number result = Number::from_integer(1);
    // A larger exponent overflows unless `base` is 0, 1 or -1, for which only the parity of `exponent`
    // matters.
    for (WideInteger k = std::min<WideInteger>(exponent, (2 * max_integer_bits) + (exponent % 2)); k > 0;
         --k) {
        result = multiply_checked(result.to_integer(), base);
    }
    return result;
}

template <class T>
std::optional<Number> compare_numbers(std::string_view op, T a, T b) {
    const std::map<std::string_view, bool> results{{"<", a < b},   {">", a > b},   {"<=", a <= b},
                                                   {">=", a >= b}, {"==", a == b}, {"!=", a != b}};
    return results.contains(op) ? std::optional(Number::from_bool(results.at(op))) : std::nullopt;
}

Number evaluate_integer_operator(std::string_view op, WideInteger a, WideInteger b) {
    if (op == "//" || op == "%") {
        const WideInteger quotient = (a / b) - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
        return Number::from_integer(op == "%" ? a - (quotient * b) : quotient);
    }
    if (op == "<<" || op == ">>") {
        if (b < 0) {
            throw_source_error("shift count must be non-negative, got {}", b);
        }
        return op == ">>" ? Number::from_integer(a >> std::min<WideInteger>(b, max_integer_bits))
                          : multiply_checked(a, raise_to_power(2, b).to_integer());
    }
    switch (op.front()) {
        case '+': return Number::from_integer(a + b);
        case '-': return Number::from_integer(a - b);
        case '*': return op == "**" ? raise_to_power(a, b) : multiply_checked(a, b);
        case '&': return Number::from_integer(a & b);
        case '|': return Number::from_integer(a | b);
        case '^': return Number::from_integer(a ^ b);
        default: throw_source_error("operator {} is not defined for integers", op);
    }
}

Number evaluate_real_operator(std::string_view op, double a, double b) {
    if (op == "//" || op == "%") {
        const double truncated = std::fmod(a, b);
        const double remainder = truncated != 0 && (truncated < 0) != (b < 0) ? truncated + b : truncated;
        return Number::from_real(op == "%" ? remainder : std::round((a - remainder) / b));
    }
    switch (op.front()) {
        case '+': return Number::from_real(a + b);
        case '-': return Number::from_real(a - b);
        case '*': return Number::from_real(op == "**" ? std::pow(a, b) : a * b);
        case '/': return Number::from_real(a / b);
        default: throw_source_error("operator {} is not defined for floats", op);
    }
}

std::optional<Number> evaluate_unary_function(std::string_view name, const Number& x) {
    static const std::map<std::string_view, double (*)(double)> real_valued{
        {"sqrt", std::sqrt},
        {"cbrt", std::cbrt},
        {"exp", std::exp},
        {"exp2", std::exp2},
        {"expm1", std::expm1},
        {"log", std::log},
        {"log2", std::log2},
        {"log10", std::log10},
        {"log1p", std::log1p},
        {"fabs", std::fabs},
        {"sin", std::sin},
        {"cos", std::cos},
        {"tan", std::tan},
        {"asin", std::asin},
        {"acos", std::acos},
        {"atan", std::atan},
        {"sinh", std::sinh},
        {"cosh", std::cosh},
        {"tanh", std::tanh},
        {"asinh", std::asinh},
        {"acosh", std::acosh},
        {"atanh", std::atanh},
        {"erf", std::erf},
        {"erfc", std::erfc},
        {"gamma", std::tgamma},
        {"degrees", [](double a) { return a * (180 / pi); }},
        {"rad2deg", [](double a) { return a * (180 / pi); }},
        {"radians", [](double a) { return a * (pi / 180); }},
        {"deg2rad", [](double a) { return a * (pi / 180); }}};
    static const std::map<std::string_view, double (*)(double)> integer_valued{
        {"floor", std::floor}, {"ceil", std::ceil},
        {"trunc", std::trunc}, {"round", std::nearbyint},
        {"isqrt", std::sqrt},  {"factorial", [](double n) { return std::round(std::tgamma(n + 1)); }}};
    if (real_valued.contains(name)) {
        return Number::from_real(real_valued.at(name)(x.to_real()));
    }
    if (integer_valued.contains(name)) {
        return Number::from_integer(Number::from_real(integer_valued.at(name)(x.to_real())).to_integer());
    }
    if (name == "abs") {
        return x.to_real() < 0 ? evaluate_python_operator("-", Number::from_integer(0), x) : x;
    }
    return {};
}

std::optional<Number> evaluate_binary_function(std::string_view name, const Number& a, const Number& b) {
    static const std::map<std::string_view, double (*)(double, double)> functions{
        {"atan2", std::atan2},
        {"hypot", std::hypot},
        {"fmod", std::fmod},
        {"copysign", std::copysign},
        {"log", [](double x, double base) { return std::log(x) / std::log(base); }}};
    if (functions.contains(name)) {
        return Number::from_real(functions.at(name)(a.to_real(), b.to_real()));
    }
    return name == "pow" || name == "power" ? std::optional(evaluate_python_operator("**", a, b))
                                            : std::nullopt;
}

} // namespace

Number Number::from_integer(WideInteger value) {
    check_integer_range(value > -integer_magnitude_limit && value < integer_magnitude_limit);
    return {Scalar::I32, value, 0};
}

Number Number::parse(std::string_view literal) {
    std::string digits;
    for (const char c : literal) {
        digits.append(c == '_' ? 0 : 1, c >= 'A' && c <= 'Z' ? static_cast<char>(c | ' ') : c);
    }
    const int base = digits.starts_with("0x")   ? 16
                     : digits.starts_with("0o") ? 8
                     : digits.starts_with("0b") ? 2
                                                : 10;
    const char* const end = digits.data() + digits.size();
    double real_value = 0;
    std::uint64_t integer = 0;
    const bool is_real_literal = base == 10 && digits.find_first_of(".e") != std::string::npos;
    const auto [parsed_end, error] =
        is_real_literal ? std::from_chars(digits.data(), end, real_value)
                        : std::from_chars(digits.data() + (base == 10 ? 0 : 2), end, integer, base);
    if (parsed_end != end || error != std::errc()) {
        throw_source_error("numeric literal {} is {}", literal.substr(0, 60),
                           parsed_end == end && error == std::errc::result_out_of_range
                               ? "out of range for 64 bits"
                               : "invalid");
    }
    return is_real_literal ? from_real(real_value) : from_integer(integer);
}

WideInteger Number::to_integer() const {
    if (is_real() && !(std::abs(real_) < static_cast<double>(integer_magnitude_limit))) {
        throw_source_error("cannot convert {} to an integer", real_);
    }
    return is_real() ? static_cast<WideInteger>(real_) : integer_;
}

dynamic::Value Number::emit_constant() const {
    // Values up to UINT32_MAX are accepted and wrap as in Warp, because masks such as 0xFFFFFFFF are common.
    if (integer_ < INT32_MIN || integer_ > UINT32_MAX) {
        throw_source_error(
            "integer {} does not fit in int32; convert it with wp.int64(...) or wp.uint64(...)", integer_);
    }
    return emit_constant_as(scalar_);
}

dynamic::Value Number::emit_constant_as(Scalar type) const {
    if (type == Scalar::Bool) {
        return dynamic::Value(Constant(to_bool()));
    }
    if (is_real() || is_float(type)) {
        return convert(dynamic::Value(to_real()).as(is_float(type) ? type : Scalar::F64), type);
    }
    return dynamic::Value(static_cast<std::int64_t>(integer_)).as(type);
}

Number evaluate_python_operator(std::string_view op, const Number& a, const Number& b) {
    const bool has_real_operand = a.is_real() || b.is_real();
    if (const std::optional<Number> comparison = has_real_operand
                                                     ? compare_numbers(op, a.to_real(), b.to_real())
                                                     : compare_numbers(op, a.to_integer(), b.to_integer())) {
        return *comparison;
    }
    if ((op == "/" || op == "//" || op == "%") && !b.to_bool()) {
        throw_source_error("division by zero in {} {} 0", a.to_real(), op);
    }
    return has_real_operand || op == "/" || (op == "**" && b.to_real() < 0)
               ? evaluate_real_operator(op, a.to_real(), b.to_real())
               : evaluate_integer_operator(op, a.to_integer(), b.to_integer());
}

std::optional<Number> fold_kernel_operator(std::string_view op, const Number& a, const Number& b) {
    const auto is_int32 = [](const Number& x) {
        return x.scalar() == Scalar::I32 && x.to_integer() >= INT32_MIN && x.to_integer() <= INT32_MAX;
    };
    const bool is_division = op == "/" || op == "//" || op == "%";
    const bool is_shift = op == "<<" || op == ">>";
    if (!is_int32(a) || !is_int32(b) || op == "**" || op == "@" ||
        (is_division && (a.to_integer() < 0 || b.to_integer() <= 0)) ||
        (is_shift && (b.to_integer() < 0 || b.to_integer() > 31))) {
        return {};
    }
    return Number::from_integer(static_cast<std::int32_t>(
        evaluate_integer_operator(op == "/" ? "//" : op, a.to_integer(), b.to_integer()).to_integer()));
}

std::optional<Number> fold_exact_operator(std::string_view op, const Number& a, const Number& b) {
    const bool is_division = op == "/" || op == "//" || op == "%";
    const bool is_bitwise = op.find_first_of("&|^<>") != std::string_view::npos;
    if (a.scalar() != b.scalar() || a.scalar() == Scalar::Bool || op == "@" ||
        (is_division && !b.to_bool()) || (is_bitwise && a.is_real())) {
        return {};
    }
    const double x = a.to_real();
    const double y = b.to_real();
    if (a.is_real()) {
        return op == "%"    ? Number::from_real(std::fmod(x, y))
               : op == "//" ? Number::from_real(std::floor(x / y))
                            : evaluate_real_operator(op, x, y);
    }
    const double estimate = op == "*"    ? x * y
                            : op == "**" ? std::pow(x, y)
                            : op == "<<" ? x * std::exp2(y)
                                         : std::abs(x) + std::abs(y);
    if (!(std::abs(estimate) < std::exp2(max_integer_bits - 1)) ||
        (y < 0 && op.size() == 2 && !is_division) || (op == "<<" && y >= max_integer_bits)) {
        return {};
    }
    return op == "/"   ? Number::from_integer(a.to_integer() / b.to_integer())
           : op == "%" ? Number::from_integer(a.to_integer() % b.to_integer())
                       : evaluate_integer_operator(op, a.to_integer(), b.to_integer());
}

std::optional<Number> fold_exact_function(std::string_view name, std::span<const Number> arguments) {
    static const std::set<std::string_view> unary_names{
        "abs",  "sqrt", "cbrt", "exp",  "log",  "log2", "log10", "sin",  "cos",     "tan",
        "asin", "acos", "atan", "sinh", "cosh", "tanh", "erf",   "erfc", "degrees", "radians"};
    static const std::set<std::string_view> binary_names{"min", "max", "pow", "atan2"};
    if (arguments.empty() || arguments.size() > 2 ||
        !(arguments.size() == 1 ? unary_names : binary_names).contains(name) ||
        arguments.front().scalar() != arguments.back().scalar()) {
        return {};
    }
    const std::optional<Number> result = name == "pow" ? fold_exact_operator("**", arguments[0], arguments[1])
                                                       : evaluate_python_function(name, arguments);
    return result && result->scalar() == arguments[0].scalar() && std::isfinite(result->to_real())
               ? result
               : std::nullopt;
}

std::optional<Number> evaluate_python_function(std::string_view name, std::span<const Number> arguments) {
    if (!arguments.empty() && (name == "min" || name == "max")) {
        return name == "min" ? std::ranges::min(arguments, {}, &Number::to_real)
                             : std::ranges::max(arguments, {}, &Number::to_real);
    }
    if (name == "sum") {
        return std::accumulate(
            arguments.begin(), arguments.end(), Number::from_integer(0),
            [](const Number& a, const Number& b) { return evaluate_python_operator("+", a, b); });
    }
    // Maps NumPy's names to those of `math`, such as arcsin to asin.
    const std::string math_name =
        name.starts_with("arc") ? "a" + std::string(name.substr(3)) : std::string(name);
    return arguments.size() == 1   ? evaluate_unary_function(math_name, arguments[0])
           : arguments.size() == 2 ? evaluate_binary_function(math_name, arguments[0], arguments[1])
                                   : std::nullopt;
}

std::optional<Number> find_named_constant(std::string_view name) {
    static const std::map<std::string, double> constants{{"pi", pi},
                                                         {"tau", 2 * pi},
                                                         {"half_pi", pi / 2},
                                                         {"e", std::numbers::e},
                                                         {"phi", std::numbers::phi},
                                                         {"ln2", std::numbers::ln2},
                                                         {"ln10", std::numbers::ln10},
                                                         {"log2e", std::numbers::log2e},
                                                         {"log10e", std::numbers::log10e},
                                                         {"euler_gamma", std::numbers::egamma},
                                                         {"inf", HUGE_VAL},
                                                         {"nan", NAN}};
    std::string lowercase_name(name);
    std::ranges::transform(lowercase_name, lowercase_name.begin(),
                           [](char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c | ' ') : c; });
    return constants.contains(lowercase_name) ? std::optional(Number::from_real(constants.at(lowercase_name)))
                                              : std::nullopt;
}

} // namespace weft::source
