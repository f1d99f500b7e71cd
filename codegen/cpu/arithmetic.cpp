#include "codegen/cpu/arithmetic.hpp"

#include "codegen/cpu/interior.hpp"

#include <weft/dsl/error.hpp>

namespace weft::codegen::cpu {
namespace {

using ir::Op;
using llvm::CmpInst;
using llvm::Instruction;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

/// Returns the opcode or predicate that applies to `type`.
template <class T>
T select_by_type(Scalar type, T for_float, T for_signed, T for_unsigned) {
    return is_float(type) ? for_float : is_signed(type) ? for_signed : for_unsigned;
}

Value* emit_conversion(LaneBuilder& b, Value* x, Scalar from, Scalar to) {
    llvm::Type* type = x->getType()->getWithNewType(b.get_scalar_type(to));
    return b.CreateCast(llvm::CastInst::getCastOpcode(x, is_signed(from), type, is_signed(to)), x, type);
}

/// No supported SIMD instruction set has integer division. LLVM replaces division by a constant with a
/// multiplication. For other 32-bit divisors, the truncated f64 quotient is exact.
Value* emit_division(LaneBuilder& b, Op op, Value* x, Value* y, Scalar type) {
    if (is_integer(type) && get_scalar_size(type) == 4 && x->getType()->isVectorTy() &&
        !llvm::isa<llvm::Constant>(y)) {
        Value* dividend = emit_conversion(b, x, type, Scalar::F64);
        Value* quotient = emit_conversion(b, b.CreateFDiv(dividend, emit_conversion(b, y, type, Scalar::F64)),
                                          Scalar::F64, type);
        return op == Op::Div ? quotient : b.CreateSub(x, b.CreateMul(quotient, y));
    }
    return b.CreateBinOp(op == Op::Div
                             ? select_by_type(type, Instruction::FDiv, Instruction::SDiv, Instruction::UDiv)
                             : select_by_type(type, Instruction::FRem, Instruction::SRem, Instruction::URem),
                         x, y);
}

/// Uses `candidate` if it is in [0, period) in every active lane, which is the common case. Otherwise
/// executes the code that `emit_slow_path` emits.
Value* emit_remainder_with_fast_path(LaneBuilder& b, Value* candidate, Value* period, Value* mask,
                                     llvm::function_ref<Value*()> emit_slow_path) {
    Value* out_of_range = b.CreateICmpUGE(candidate, period);
    if (candidate->getType()->isVectorTy()) {
        out_of_range = b.emit_any(b.and_masks(mask, b.from_i1(out_of_range)));
    }
    return b.emit_conditional(b.CreateNot(out_of_range), [&] { return LaneBuilder::Values{candidate}; },
                              [&] { return LaneBuilder::Values{emit_slow_path()}; })[0];
}

Value* emit_conditional_subtract(LaneBuilder& b, Value* index, Value* period) {
    return b.CreateSelect(b.CreateICmpSLT(index, period), index, b.CreateSub(index, period));
}

Value* emit_max(LaneBuilder& b, Value* x, int min_value) {
    return b.CreateBinaryIntrinsic(intrinsic::smax, x, llvm::ConstantInt::get(x->getType(), min_value));
}

Value* emit_wrap(LaneBuilder& b, Value* index, Value* raw_period, Value* mask) {
    Value* period = emit_max(b, raw_period, 1);
    const auto add_period_if_negative = [&](Value* x) {
        return b.CreateSelect(b.CreateIsNeg(x), b.CreateAdd(x, period), x);
    };
    return emit_remainder_with_fast_path(
        b, add_period_if_negative(emit_conditional_subtract(b, index, period)), period, mask,
        [&] { return add_period_if_negative(emit_division(b, Op::Rem, index, period, Scalar::I32)); });
}

/// The fast path avoids division for the common case of an index in [0, 2 * y).
Value* emit_remainder(LaneBuilder& b, Value* x, Value* y, Scalar type, Value* mask) {
    const auto emit_slow_path = [&] { return emit_division(b, Op::Rem, x, y, type); };
    if (type != Scalar::I32 || llvm::isa<llvm::Constant>(y)) {
        return emit_slow_path();
    }
    Value* period = emit_max(b, y, 0);
    return emit_remainder_with_fast_path(b, emit_conditional_subtract(b, x, period), period, mask,
                                         emit_slow_path);
}

/// The operands `x` are all scalars or all vectors. `type` is the type of `x[0]`.
Value* emit_operation(LaneBuilder& b, Op op, llvm::ArrayRef<Value*> x, Scalar type, Scalar result,
                      Value* mask) {
    const bool is_floating_point = is_float(type);
    const auto emit_comparison = [&](auto for_float, auto for_signed, auto for_unsigned) {
        return b.from_i1(b.CreateCmp(select_by_type(type, for_float, for_signed, for_unsigned), x[0], x[1]));
    };
    switch (op) {
        case Op::Neg: return is_floating_point ? b.CreateFNeg(x[0]) : b.CreateNeg(x[0]);
        case Op::Abs:
            return is_floating_point ? b.CreateUnaryIntrinsic(intrinsic::fabs, x[0])
                                     : b.CreateBinaryIntrinsic(intrinsic::abs, x[0], b.getFalse());
        case Op::Add:
            return b.CreateBinOp(is_floating_point ? Instruction::FAdd : Instruction::Add, x[0], x[1]);
        case Op::Sub:
            return b.CreateBinOp(is_floating_point ? Instruction::FSub : Instruction::Sub, x[0], x[1]);
        case Op::Mul:
            return b.CreateBinOp(is_floating_point ? Instruction::FMul : Instruction::Mul, x[0], x[1]);
        case Op::Div: return emit_division(b, op, x[0], x[1], type);
        case Op::Rem: return emit_remainder(b, x[0], x[1], type, mask);
        case Op::Min:
            return b.CreateBinaryIntrinsic(is_signed(type) ? intrinsic::smin : intrinsic::umin, x[0], x[1]);
        case Op::Max:
            return b.CreateBinaryIntrinsic(is_signed(type) ? intrinsic::smax : intrinsic::umax, x[0], x[1]);
        case Op::Fma: return b.CreateIntrinsic(intrinsic::fma, {x[0]->getType()}, x);
        case Op::Sqrt: return b.CreateUnaryIntrinsic(intrinsic::sqrt, x[0]);
        case Op::Floor: return b.CreateUnaryIntrinsic(intrinsic::floor, x[0]);
        case Op::Ceil: return b.CreateUnaryIntrinsic(intrinsic::ceil, x[0]);
        case Op::Trunc: return b.CreateUnaryIntrinsic(intrinsic::trunc, x[0]);
        case Op::Rint: return b.CreateUnaryIntrinsic(intrinsic::rint, x[0]);
        case Op::Not: return b.CreateNot(x[0]);
        case Op::And: return b.CreateAnd(x[0], x[1]);
        case Op::Or: return b.CreateOr(x[0], x[1]);
        case Op::Xor: return b.CreateXor(x[0], x[1]);
        case Op::Shl: return b.CreateShl(x[0], x[1]);
        case Op::Shr: return is_signed(type) ? b.CreateAShr(x[0], x[1]) : b.CreateLShr(x[0], x[1]);
        case Op::Wrap: return emit_wrap(b, x[0], x[1], mask);
        case Op::FromEnd: return b.CreateBinaryIntrinsic(intrinsic::umin, x[0], b.CreateAdd(x[0], x[1]));
        case Op::Eq: return emit_comparison(CmpInst::FCMP_OEQ, CmpInst::ICMP_EQ, CmpInst::ICMP_EQ);
        case Op::Ne: return emit_comparison(CmpInst::FCMP_UNE, CmpInst::ICMP_NE, CmpInst::ICMP_NE);
        case Op::Lt: return emit_comparison(CmpInst::FCMP_OLT, CmpInst::ICMP_SLT, CmpInst::ICMP_ULT);
        case Op::Le: return emit_comparison(CmpInst::FCMP_OLE, CmpInst::ICMP_SLE, CmpInst::ICMP_ULE);
        case Op::Select: return b.CreateSelect(b.to_i1(x[0]), x[1], x[2]);
        case Op::Convert: return emit_conversion(b, x[0], type, result);
        case Op::Bitcast:
            return b.CreateBitCast(x[0], x[0]->getType()->getWithNewType(b.get_scalar_type(result)));
        default:
            throw InternalError("the CPU back end does not support opcode " +
                                std::string(ir::get_op_info(op).name));
    }
}

/// Emits the multiple of `period` that the remainder subtracts from most of the consecutive indices that
/// start at `first`.
Value* emit_period_multiple(LaneBuilder& b, Value* first, Value* period) {
    if (Value* offset = b.interior != nullptr ? b.interior->get_lane_offset(first) : nullptr) {
        return b.CreateSelect(b.CreateICmpSGT(offset, b.CreateAShr(period, 1)), period, b.getInt32(0));
    }
    Value* middle = emit_max(b, b.CreateAdd(first, b.getInt32(b.width() / 2)), 0);
    return b.CreateSub(middle, emit_remainder(b, middle, emit_max(b, period, 1), Scalar::I32, nullptr));
}

/// Propagates `indices` through `op` with the uniform operand `other`. The result's condition includes the
/// requirement for the indices to stay indices.
std::optional<ConsecutiveIndices> propagate_consecutive(LaneBuilder& b, Op op,
                                                        const ConsecutiveIndices& indices, Value* other) {
    const auto require_in_range = [&](Value* first, Value* limit) {
        return ConsecutiveIndices{
            first, b.and_conditions(b.emit_consecutive_in_bounds(first, limit), indices.condition)};
    };
    Value* const max_index = b.getInt32(INT32_MAX);
    switch (op) {
        case Op::Add: return ConsecutiveIndices{b.CreateAdd(indices.first, other), indices.condition};
        case Op::Sub: return ConsecutiveIndices{b.CreateSub(indices.first, other), indices.condition};
        case Op::FromEnd: return require_in_range(indices.first, max_index);
        case Op::Wrap: return require_in_range(indices.first, other);
        case Op::Min: return require_in_range(indices.first, b.CreateAdd(other, b.getInt32(1)));
        case Op::Max:
            return ConsecutiveIndices{
                indices.first,
                b.and_conditions(require_in_range(indices.first, max_index).condition,
                                 b.emit_consecutive_in_bounds(
                                     b.CreateSub(indices.first, emit_max(b, other, 0)), max_index))};
        case Op::Rem: {
            const ConsecutiveIndices reduced = require_in_range(
                b.CreateSub(indices.first, emit_period_multiple(b, indices.first, other)), other);
            return ConsecutiveIndices{
                reduced.first,
                b.and_conditions(b.emit_consecutive_in_bounds(indices.first, max_index), reduced.condition)};
        }
        default: return {};
    }
}

} // namespace

Lanes emit_arithmetic(LaneBuilder& builder, Op op, llvm::ArrayRef<Lanes> operands, Scalar type,
                      Uniformity uniformity, Value* mask) {
    const auto emit_general = [&] {
        LaneBuilder::Values values;
        for (const Lanes& operand : operands) {
            values.push_back(uniformity.is_varying() ? builder.to_vector(operand) : operand.value);
        }
        return LaneBuilder::Values{emit_operation(builder, op, values, operands[0].type, type, mask)};
    };
    if (!uniformity.is_varying() || operands.size() != 2 || type != Scalar::I32) {
        return {type, uniformity, emit_general()[0]};
    }
    const bool swapped =
        operands[0].uniformity.is_uniform() && (op == Op::Add || op == Op::Min || op == Op::Max);
    const Lanes& lanes = operands[swapped ? 1 : 0];
    const Lanes& other = operands[swapped ? 0 : 1];
    Lanes result{type, uniformity};
    if (other.uniformity.is_uniform() && lanes.consecutive) {
        result.consecutive = propagate_consecutive(builder, op, *lanes.consecutive, other.value);
    }
    if (other.uniformity.is_uniform() && lanes.window && op == Op::Add) {
        result.window = {builder.CreateAdd(lanes.window->start, other.value), lanes.window->index,
                         lanes.window->count};
    }
    const auto emit_consecutive = [&] {
        return LaneBuilder::Values{builder.to_vector({type, {1}, result.consecutive->first})};
    };
    const bool use_fast_path = result.consecutive && (op == Op::Wrap || op == Op::Rem ||
                                                      result.consecutive->condition == builder.getTrue());
    result.value = (use_fast_path ? builder.emit_conditional(result.consecutive->condition, emit_consecutive,
                                                             emit_general)
                                  : emit_general())[0];
    return result;
}

} // namespace weft::codegen::cpu
