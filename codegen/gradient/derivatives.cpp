#include "codegen/gradient/transforms.hpp"

#include <weft/dsl/builtins.hpp>

#include <numbers>

namespace weft::codegen::gradient {
namespace {

using dynamic::Value;
using ir::Op;

Value compute_unary_adjoint(Op op, const Value& x, const Value& y, const Value& g) {
    switch (op) {
        case Op::Sqrt: return g / (y + y);
        case Op::Cbrt: return g / (y * y * 3);
        case Op::Sin: return g * cos(x);
        case Op::Cos: return -g * sin(x);
        case Op::Tan: return g * fma(y, y, 1);
        case Op::Asin: // Asin and Acos clamp their operand to [-1, 1].
        case Op::Acos: return select(abs(x) >= 1, 0, (op == Op::Asin ? g : -g) / sqrt((1 - x) * (1 + x)));
        case Op::Atan: return g / fma(x, x, 1);
        case Op::Sinh: return g * cosh(x);
        case Op::Cosh: return g * sinh(x);
        case Op::Tanh: return g / cosh(x) / cosh(x);
        case Op::Exp: return g * y;
        case Op::Log: return g / x;
        case Op::Log2: return g / (x * std::numbers::ln2);
        case Op::Log10: return g / (x * std::numbers::ln10);
        default:
            throw InternalError("no derivative rule for opcode " + std::string(ir::get_op_info(op).name));
    }
}

Value compute_binary_adjoint(Op op, bool is_first_operand, const Value& a, const Value& b, const Value& y,
                             const Value& g) {
    switch (op) {
        case Op::Fma:
        case Op::Mul: return g * (is_first_operand ? b : a);
        case Op::Div: return is_first_operand ? g / b : -(g / b) * y;
        case Op::Rem: return is_first_operand ? g : -g * rint((a - y) / b);
        case Op::Pow:
            return is_first_operand ? select(b == 0, 0, g * b * pow(a, b - 1))
                                    : select(y == 0, 0, g * y * log(a));
        default: { // Atan2
            const Value squared_norm = fma(a, a, b * b);
            return select(squared_norm == 0, 0, g / squared_norm * (is_first_operand ? b : -a));
        }
    }
}

} // namespace

Value compute_operand_adjoint(Op op, std::size_t operand, const std::vector<Value>& operands,
                              const Value& result, const Value& adjoint) {
    const Value& g = adjoint;
    const bool is_first_operand = operand == 0;
    switch (op) {
        case Op::Add:
        case Op::Rounded: return g;
        case Op::Neg: return -g;
        case Op::Sub: return is_first_operand ? g : -g;
        case Op::Abs: return g * copysign(Value(1).as(g.scalar()), operands[0]);
        case Op::Min:
        case Op::Max:
            return is_first_operand ? select(result == operands[1], 0, g)
                                    : select(result == operands[1], g, 0);
        case Op::Select: return operand == 1 ? select(operands[0], g, 0) : select(operands[0], 0, g);
        case Op::Convert: return convert(g, get_compute_type(operands[0].scalar()));
        default: break;
    }
    if (op == Op::Fma && operand == 2) {
        return g;
    }
    return select(g == 0, 0,
                  operands.size() == 1
                      ? compute_unary_adjoint(op, operands[0], result, g)
                      : compute_binary_adjoint(op, is_first_operand, operands[0], operands[1], result, g));
}

} // namespace weft::codegen::gradient
