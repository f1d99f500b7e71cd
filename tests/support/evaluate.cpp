#include "tests/support/interpreter.hpp"

#include <weft/dsl/error.hpp>

#include <cmath>
#include <limits>

namespace weft::test {
namespace {

using ir::Op;

template <class T>
T from_bits(std::uint64_t bits) {
    T value{};
    std::memcpy(static_cast<void*>(&value), &bits, sizeof(T));
    return value;
}

template <class T>
std::uint64_t to_bits(T value) {
    return Constant(value).bits(0);
}

template <class Visit>
std::uint64_t visit_scalar_type(Scalar scalar, const Visit& visit) {
    std::uint64_t result = 0;
    with_host_scalar(scalar, [&](auto zero) { result = visit(zero); });
    return result;
}

template <class To, class From>
To convert(From x) {
    if constexpr (std::same_as<From, half>) {
        return convert<To>(static_cast<float>(x));
    } else if constexpr (std::floating_point<From> && std::integral<To> && !std::same_as<To, bool>) {
        using Limits = std::numeric_limits<To>;
        const long double wide = x;
        return std::isnan(x)           ? 0
               : wide <= Limits::min() ? Limits::min()
               : wide >= Limits::max() ? Limits::max()
                                       : static_cast<To>(x);
    } else {
        return static_cast<To>(x);
    }
}

template <std::floating_point T>
T evaluate_arithmetic(Op op, T a, T b, T c) {
    switch (op) {
        case Op::Neg: return -a;
        case Op::Abs: return std::abs(a);
        case Op::Add: return a + b;
        case Op::Sub: return a - b;
        case Op::Mul: return a * b;
        case Op::Div: return a / b;
        case Op::Rem: return std::fmod(a, b);
        case Op::Min: return a < b || std::isnan(b) ? a : b;
        case Op::Max: return a > b || std::isnan(b) ? a : b;
        case Op::Fma: return std::fma(a, b, c);
        case Op::Sqrt: return std::sqrt(a);
        case Op::Floor: return std::floor(a);
        case Op::Ceil: return std::ceil(a);
        case Op::Trunc: return std::trunc(a);
        case Op::Rint: return std::rint(a);
        case Op::Rounded: return a;
        default: throw InternalError("cannot interpret " + std::string(ir::get_op_info(op).name));
    }
}

/// Computes in 128 bits, where only a product can overflow, and truncates the result to `T`.
template <std::integral T>
T evaluate_arithmetic(Op op, T first, T second, T /*third*/) {
    __extension__ using Wide = __int128;
    const Wide a = +first;
    const Wide b = +second;
    const int shift = static_cast<int>(b & ((8 * sizeof(T)) - 1));
    if (ir::is_division(op) && b == 0) {
        throw KernelFault("divided an integer by zero");
    }
    switch (op) {
        case Op::Neg: return static_cast<T>(-a);
        case Op::Abs: return static_cast<T>(a < 0 ? -a : a);
        case Op::Add: return static_cast<T>(a + b);
        case Op::Sub: return static_cast<T>(a - b);
        case Op::Mul: return convert<T>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
        case Op::Div: return static_cast<T>(a / b);
        case Op::FloorDiv: return static_cast<T>((a - (((a % b) + b) % b)) / b);
        case Op::Rem: return static_cast<T>(a % b);
        case Op::Min: return std::min(first, second);
        case Op::Max: return std::max(first, second);
        case Op::Not: return static_cast<T>(std::same_as<T, bool> ? a ^ 1 : ~a);
        case Op::And: return static_cast<T>(a & b);
        case Op::Or: return static_cast<T>(a | b);
        case Op::Xor: return static_cast<T>(a ^ b);
        case Op::Shl: return convert<T>(a << shift);
        case Op::Shr: return static_cast<T>(a >> shift);
        case Op::FromEnd: return static_cast<T>(a < 0 && a + b >= 0 ? a + b : a);
        case Op::Wrap: return static_cast<T>(b > 0 ? ((a % b) + b) % b : 0);
        default: throw InternalError("cannot interpret " + std::string(ir::get_op_info(op).name));
    }
}

} // namespace

std::uint64_t evaluate(Op op, Scalar operand_type, Scalar result_type,
                       std::span<const std::uint64_t> operands) {
    if (op == Op::Select || op == Op::Bitcast) {
        return operands[op == Op::Bitcast ? 0 : operands[0] != 0 ? 1 : 2];
    }
    return visit_scalar_type(operand_type, [&]<class T>(T /*zero*/) -> std::uint64_t {
        const T a = from_bits<T>(operands.front());
        const T b = from_bits<T>(operands[operands.size() > 1 ? 1 : 0]);
        if (op == Op::Convert) {
            return visit_scalar_type(result_type,
                                     [&]<class To>(To /*zero*/) { return to_bits(convert<To>(a)); });
        }
        // Only atomics do arithmetic on f16.
        using Number = std::conditional_t<std::same_as<T, half>, float, T>;
        const auto x = static_cast<Number>(a);
        const auto y = static_cast<Number>(b);
        switch (op) {
            case Op::Eq: return to_bits(x == y);
            case Op::Ne: return to_bits(x != y);
            case Op::Lt: return to_bits(x < y);
            case Op::Le: return to_bits(x <= y);
            default:
                return to_bits(T(evaluate_arithmetic<Number>(
                    op, x, y, static_cast<Number>(from_bits<T>(operands.back())))));
        }
    });
}

} // namespace weft::test
