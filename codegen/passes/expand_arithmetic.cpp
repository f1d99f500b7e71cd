#include "codegen/passes/passes.hpp"
#include "codegen/passes/rewrite.hpp"

#include <weft/dsl/builtins.hpp>

#include <bit>
#include <cmath>

namespace weft::codegen {
namespace {

using dynamic::Value;
using ir::Op;

bool is_non_nan_constant(std::optional<std::uint64_t> bits, Scalar type) {
    return bits && !(type == Scalar::F32 ? std::isnan(std::bit_cast<float>(static_cast<std::uint32_t>(*bits)))
                                         : std::isnan(std::bit_cast<double>(*bits)));
}

/// The first select matches the semantics of x86's min and max instructions, so this compiles to one
/// instruction if `b` is a constant other than NaN.
Value expand_min_max(bool is_min, const Value& a, const Value& b, bool b_is_not_nan) {
    const Value selected = select(is_min ? a < b : b < a, a, b);
    return b_is_not_nan ? selected : select(isnan(b), a, selected);
}

Value convert_saturating(const Value& x, Scalar target_type) {
    const int value_bit_count = (8 * get_scalar_size(target_type)) - (is_signed(target_type) ? 1 : 0);
    const double exclusive_max = std::ldexp(1.0, value_bit_count);
    const double min_value = is_signed(target_type) ? -exclusive_max : 0;
    const auto max_value = static_cast<std::int64_t>(~std::uint64_t{0} >> (64 - value_bit_count));
    const Value converted = convert(select((x > min_value) & (x < exclusive_max), x, 0), target_type);
    return select(x >= exclusive_max, max_value,
                  is_signed(target_type) ? select(x <= min_value, ~max_value, converted) : converted);
}

Replacement expand_conversion(const Value& x, Scalar target_type) {
    if (target_type == Scalar::Bool) {
        return (x != 0).ids();
    }
    if (x.scalar() == Scalar::Bool) {
        return select(x, Value(1).as(target_type), 0).ids();
    }
    return is_float(x.scalar()) && is_integer(target_type)
               ? Replacement(convert_saturating(x, target_type).ids())
               : std::nullopt;
}

/// Returns whether an integer divisor may be 0 or -1.
bool can_trap(std::optional<std::uint64_t> divisor_bits, Scalar type) {
    return !divisor_bits || *divisor_bits == 0 || std::popcount(*divisor_bits) == 8 * get_scalar_size(type);
}

/// An active thread with a zero divisor has already faulted, but inactive lanes also execute the division.
Value divide_safely(Op op, const Value& a, const Value& b) {
    if (is_unsigned(b.scalar())) {
        return dynamic::apply(op, {a, max(b, 1)});
    }
    const Value is_minus_one = b == -1;
    const Value result = dynamic::apply(op, {a, select(is_minus_one | (b == 0), 1, b)});
    return op == Op::Div ? select(is_minus_one, -a, result) : result;
}

/// `op` is `Div` or `Rem`. `divisor_bits` is set if `b` is a constant.
Value expand_division(Op op, const Value& a, const Value& b, std::optional<std::uint64_t> divisor_bits) {
    return can_trap(divisor_bits, b.scalar()) ? divide_safely(op, a, b) : dynamic::apply(op, {a, b});
}

Value expand_floor_division(const Value& a, const Value& b, std::optional<std::uint64_t> divisor_bits) {
    Value quotient = expand_division(Op::Div, a, b, divisor_bits);
    if (is_unsigned(b.scalar())) {
        return quotient;
    }
    const Value remainder = a - quotient * b;
    return select((remainder != 0) & ((remainder ^ b) < 0), quotient - 1, quotient);
}

Replacement expand_instruction(ir::Instr& instr, const Definitions& definitions,
                               const ir::Function& function) {
    if (instr.operands.empty() || instr.results.empty() || !instr.blocks.empty()) {
        return {};
    }
    const Value a = Value::from_id(instr.operands.front());
    const Value b = Value::from_id(instr.operands.back());
    const Scalar type = function.types[instr.result()];
    const std::optional<std::uint64_t> constant_bits = definitions.get_constant_bits(b.id());
    const int bit_width = 8 * get_scalar_size(type);
    switch (instr.op) {
        case Op::Rounded: return a.ids();
        case Op::Convert: return expand_conversion(a, type);
        case Op::Abs: return is_unsigned(type) ? Replacement(a.ids()) : std::nullopt;
        case Op::Shl:
        case Op::Shr:
            instr.operands[1] = constant_bits
                                    ? Value(static_cast<int>(*constant_bits % bit_width)).as(type).id()
                                    : (b & (bit_width - 1)).id();
            return {};
        case Op::Div:
        case Op::Rem:
            return is_integer(type) ? Replacement(expand_division(instr.op, a, b, constant_bits).ids())
                                    : std::nullopt;
        case Op::FloorDiv: return expand_floor_division(a, b, constant_bits).ids();
        default: return {};
    }
}

} // namespace

ir::Function expand_arithmetic(ir::Function function) {
    const Definitions definitions(function);
    rewrite_instructions(function, [&](ir::Builder& /*builder*/, ir::Instr& instr) {
        return expand_instruction(instr, definitions, function);
    });
    return function;
}

ir::Function expand_float_min_max(ir::Function function) {
    const Definitions definitions(function);
    rewrite_instructions(function, [&](ir::Builder& /*builder*/, const ir::Instr& instr) -> Replacement {
        if ((instr.op != Op::Min && instr.op != Op::Max) || !is_float(function.types[instr.result()])) {
            return {};
        }
        const Value b = Value::from_id(instr.operands[1]);
        return expand_min_max(instr.op == Op::Min, Value::from_id(instr.operands[0]), b,
                              is_non_nan_constant(definitions.get_constant_bits(b.id()), b.scalar()))
            .ids();
    });
    return function;
}

} // namespace weft::codegen
