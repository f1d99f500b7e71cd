#include "codegen/cpu/atomics.hpp"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

#include <map>

namespace weft::codegen::cpu {
namespace {

using ir::Op;
using llvm::Value;
using Values = LaneBuilder::Values;

llvm::AtomicRMWInst::BinOp get_rmw_operation(Op op, Scalar type) {
    using Kind = llvm::AtomicRMWInst;
    switch (op) {
        case Op::AtomicAdd: return is_float(type) ? Kind::FAdd : Kind::Add;
        case Op::AtomicMin: return is_signed(type) ? Kind::Min : Kind::UMin;
        case Op::AtomicMax: return is_signed(type) ? Kind::Max : Kind::UMax;
        case Op::AtomicAnd: return Kind::And;
        case Op::AtomicOr: return Kind::Or;
        case Op::AtomicXor: return Kind::Xor;
        default: return Kind::Xchg;
    }
}

Value* emit_scalar_atomic(LaneBuilder& b, const Atomic& atomic, Value* offset, const Values& operands) {
    constexpr auto relaxed = llvm::AtomicOrdering::Monotonic;
    const Access& access = atomic.access;
    Value* pointer = access.emit_address(b, b.CreateZExt(offset, b.getInt64Ty()), 0);
    llvm::Type* type = operands[0]->getType();
    llvm::Type* integer_type = b.getIntNTy(type->getScalarSizeInBits());
    const auto kind = get_rmw_operation(atomic.op, access.scalar);
    if (atomic.exclusive) {
        Value* old = b.CreateAlignedLoad(type, pointer, access.alignment());
        Value* new_value = atomic.op == Op::AtomicCas
                               ? b.CreateSelect(b.CreateICmpEQ(b.CreateBitCast(old, integer_type),
                                                               b.CreateBitCast(operands[0], integer_type)),
                                                operands[1], old)
                               : llvm::buildAtomicRMWValue(kind, b, old, operands[0]);
        b.CreateAlignedStore(new_value, pointer, access.alignment());
        return old;
    }
    if (atomic.op != Op::AtomicCas) {
        return b.CreateAtomicRMW(kind, pointer, operands[0], access.alignment(), relaxed);
    }
    Value* cas_result = b.CreateAtomicCmpXchg(pointer, b.CreateBitCast(operands[0], integer_type),
                                              b.CreateBitCast(operands[1], integer_type), access.alignment(),
                                              relaxed, relaxed);
    return b.CreateBitCast(b.CreateExtractValue(cas_result, 0), type);
}

/// Extracts lanes from operands, spilling each vector to the stack only once.
class LaneReader {
public:
    explicit LaneReader(LaneBuilder& builder) : b_(builder) {}

    void spill_operands(const Atomic& atomic) {
        spill_operands(atomic.access.offset);
        llvm::for_each(atomic.operands, [&](const Lanes& operand) { spill_operands(operand); });
    }

    Value* emit_lane_atomic(const Atomic& atomic, Value* lane) {
        Values operands;
        llvm::transform(atomic.operands, std::back_inserter(operands),
                        [&](const Lanes& operand) { return extract_lane(operand, lane); });
        return emit_scalar_atomic(b_, atomic, extract_lane(atomic.access.offset, lane), operands);
    }

private:
    void spill_operands(const Lanes& lanes) {
        if (lanes.uniformity.is_varying() && !spilled_.contains(lanes.value)) {
            spilled_[lanes.value] = b_.spill_vector(lanes.value);
        }
    }

    Value* extract_lane(const Lanes& lanes, Value* lane) {
        if (lanes.uniformity.stride) {
            return lanes.uniformity.is_uniform()
                       ? lanes.value
                       : b_.CreateAdd(lanes.value, b_.CreateMul(lane, b_.getInt32(*lanes.uniformity.stride)));
        }
        Value*& cached = extracted_[lanes.value];
        return cached = cached != nullptr ? cached : spilled_.at(lanes.value)(lane);
    }

    LaneBuilder& b_;
    std::map<Value*, std::function<Value*(Value*)>> spilled_;
    std::map<Value*, Value*> extracted_;
};

bool is_reducible(const Atomic& atomic) {
    return atomic.access.offset.uniformity.is_uniform() && atomic.op != Op::AtomicExchange &&
           atomic.op != Op::AtomicCas;
}

/// Emits a tree reduction of the operand across lanes. Inactive lanes contribute a value that does not affect
/// the result.
Value* emit_lane_reduction(LaneBuilder& b, const Atomic& atomic) {
    Value* lanes = b.to_vector(atomic.operands[0]);
    llvm::Type* type = lanes->getType();
    Value* neutral = atomic.op == Op::AtomicAdd && is_float(atomic.access.scalar)
                         ? llvm::ConstantFP::getNegativeZero(type)
                     : atomic.op == Op::AtomicAdd || atomic.op == Op::AtomicXor
                         ? llvm::Constant::getNullValue(type)
                         : b.splat(b.CreateExtractElement(lanes, b.emit_last_lane(atomic.access.mask)));
    lanes = b.blend_lanes(atomic.access.mask, lanes, neutral);
    for (unsigned half = b.width() / 2; half > 0; half /= 2) {
        const auto extract_half = [&](unsigned first) {
            return b.CreateShuffleVector(lanes, llvm::createSequentialMask(first, half, 0));
        };
        lanes = llvm::buildAtomicRMWValue(get_rmw_operation(atomic.op, atomic.access.scalar), b,
                                          extract_half(0), extract_half(half));
    }
    return b.CreateExtractElement(lanes, std::uint64_t{0});
}

} // namespace

Value* emit_atomic(LaneBuilder& builder, const Atomic& atomic) {
    llvm::Type* type = builder.get_vector_type(atomic.access.scalar);
    LaneReader reader(builder);
    reader.spill_operands(atomic);
    // Inserting a result at a variable lane goes through memory and stalls store forwarding, so a full
    // packet is unrolled. Each lane needs its own copy of `reader`, which caches the extracted operands.
    const auto emit_unrolled = [&] {
        Value* results = llvm::PoisonValue::get(type);
        for (unsigned lane = 0; lane < builder.width(); ++lane) {
            results = builder.CreateInsertElement(
                results, LaneReader(reader).emit_lane_atomic(atomic, builder.getInt32(lane)), lane);
        }
        return Values{results};
    };
    const auto emit_lane_loop = [&] {
        llvm::AllocaInst* results = builder.create_alloca(type);
        builder.CreateStore(llvm::Constant::getNullValue(type), results);
        builder.for_each_lane(atomic.access.mask, [&](Value* lane) {
            builder.CreateStore(reader.emit_lane_atomic(atomic, lane),
                                builder.CreateGEP(type->getScalarType(), results, lane));
        });
        return Values{builder.load_alloca(results)};
    };
    return builder.emit_conditional(builder.emit_all(atomic.access.mask), emit_unrolled, emit_lane_loop)[0];
}

void emit_atomic_batch(LaneBuilder& builder, llvm::ArrayRef<Atomic> atomics) {
    if (llvm::all_of(atomics, is_reducible)) {
        for (const Atomic& atomic : atomics) {
            emit_scalar_atomic(builder, atomic, atomic.access.offset.value,
                               {emit_lane_reduction(builder, atomic)});
        }
        return;
    }
    LaneReader reader(builder);
    llvm::for_each(atomics, [&](const Atomic& atomic) { reader.spill_operands(atomic); });
    builder.for_each_lane(atomics.front().access.mask, [&](Value* lane) {
        llvm::for_each(atomics, [&](const Atomic& atomic) { reader.emit_lane_atomic(atomic, lane); });
    });
}

} // namespace weft::codegen::cpu
