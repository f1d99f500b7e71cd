#include "codegen/passes/passes.hpp"
#include "codegen/passes/rewrite.hpp"

#include <weft/dsl/builtins.hpp>

namespace weft::codegen {
namespace {

using dynamic::Value;

/// The difference in mantissa width between f32 and f16, and the difference between their exponent biases,
/// shifted to the f32 exponent field.
constexpr int mantissa_shift = 13;
constexpr std::uint32_t exponent_bias_difference = (127U - 15U) << 23;
constexpr std::uint32_t half_infinity = 0x7C00;

Value bitcast_to_u32(const Value& value) {
    return bitcast(value, Scalar::U32);
}

Value convert_f16_to_f32(const Value& x) {
    const Value half_bits = convert(bitcast(x, Scalar::U16), Scalar::U32);
    const Value magnitude = half_bits & 0x7FFF;
    const Value subnormal = bitcast_to_u32(convert(convert(magnitude, Scalar::I32), Scalar::F32) * 0x1p-24);
    const Value normal = (magnitude << mantissa_shift) +
                         select(magnitude < half_infinity, Value(exponent_bias_difference).as(Scalar::U32),
                                2 * exponent_bias_difference);
    return bitcast(select(magnitude < 0x400, subnormal, normal) | ((half_bits & 0x8000) << 16), Scalar::F32);
}

/// Converts f32 to f16, rounding to nearest with ties to even.
Value convert_f32_to_f16(const Value& x) {
    const Value magnitude = bitcast_to_u32(abs(x));
    // Adding 0.5 leaves the rounded subnormal in the low bits.
    const Value subnormal = bitcast_to_u32(abs(x) + 0.5) & 0xFFFF;
    const Value normal =
        (magnitude - exponent_bias_difference + 0xFFF + ((magnitude >> mantissa_shift) & 1)) >>
        mantissa_shift;
    const Value non_nan = select(abs(x) < 0x1p-14, subnormal, min(normal, half_infinity));
    const Value half_bits =
        select(isnan(x), half_infinity | 0x200, non_nan) | ((bitcast_to_u32(x) >> 16) & 0x8000);
    return bitcast(convert(half_bits, Scalar::U16), Scalar::F16);
}

} // namespace

ir::Function expand_half_floats(ir::Function function) {
    rewrite_instructions(function, [&](ir::Builder& /*builder*/, const ir::Instr& instr) -> Replacement {
        if (instr.op != ir::Op::Convert) {
            return {};
        }
        const Value x = Value::from_id(instr.operands[0]);
        if (x.scalar() == Scalar::F16) {
            return convert_f16_to_f32(x).ids();
        }
        return function.types[instr.result()] == Scalar::F16 ? Replacement(convert_f32_to_f16(x).ids())
                                                             : std::nullopt;
    });
    return function;
}

} // namespace weft::codegen
