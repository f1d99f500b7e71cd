#include "codegen/cpu/straight_line.hpp"

#include "codegen/cpu/abi.hpp"
#include "codegen/cpu/arithmetic.hpp"
#include "codegen/cpu/memory.hpp"

#include <llvm/IR/Module.h>

namespace weft::codegen::cpu {

using ir::Op;
using llvm::Value;

void StraightLineEmitter::emit(const ir::Instr& instr) {
    switch (instr.op) {
        case Op::Constant: {
            llvm::Type* type = b_.get_scalar_type(function_.types[instr.result()]);
            return define(instr.result(),
                          b_.CreateBitCast(b_.getIntN(type->getScalarSizeInBits(), instr.bits()), type));
        }
        case Op::Argument: return define(instr.result(), inputs_.symbols[instr.symbol()]);
        case Op::Tid: return define(instr.result(), inputs_.coordinates.at(instr.dimension()));
        case Op::LoweredCheck: return emit_check(instr);
        case Op::Print: return emit_print(instr);
        default: break;
    }
    if (ir::is_access(instr.op)) {
        return emit_access(instr);
    }
    const ir::ValueId id = instr.result();
    define(id, emit_arithmetic(b_, instr.op, get_operands(instr), function_.types[id],
                               uniformity_info_.by_value[id], mask));
}

void StraightLineEmitter::flush_atomics() {
    if (!pending_atomics_.empty()) {
        emit_atomic_batch(b_, pending_atomics_);
        pending_atomics_.clear();
    }
}

void StraightLineEmitter::truncate_windows(std::size_t window_count) {
    for (; windowed_values_.size() > window_count; windowed_values_.pop_back()) {
        values[windowed_values_.back()].window.reset();
    }
}

void StraightLineEmitter::define(ir::ValueId id, Lanes lanes) {
    if (lanes.uniformity.stride == 1U) {
        lanes.consecutive = {lanes.value, b_.getTrue()};
    }
    values[id] = lanes;
}

llvm::SmallVector<Lanes, 2> StraightLineEmitter::get_operands(const ir::Instr& instr,
                                                              std::size_t first) const {
    llvm::SmallVector<Lanes, 2> operands;
    for (std::size_t k = first; k < instr.operands.size(); ++k) {
        operands.push_back(values[instr.operands[k]]);
    }
    return operands;
}

void StraightLineEmitter::add_remark(const ir::Instr& instr, Remark::Kind kind) const {
    if (inputs_.remarks != nullptr) {
        inputs_.remarks->push_back(
            {instr.line, kind, instr.op == Op::LoweredCheck ? int{instr.site()} : int{instr.symbol()}});
    }
}

void StraightLineEmitter::emit_access(const ir::Instr& instr) {
    const ir::Symbol& array = function_.symbols[instr.symbol()];
    const ComponentLayout component = array.type.get_component_layout(instr.component());
    const int scalar_bytes = get_scalar_size(component.scalar);
    const std::size_t count = instr.op == Op::Store ? instr.operands.size() - 1 : instr.results.size();
    const ArrayLayout layout = inputs_.kernel->get_layout(instr.symbol());
    const auto get_size = [&] { return inputs_.symbols[LoweredKernel::get_size_symbol(instr.symbol())]; };
    const Access access{component.scalar,
                        layout.offset_unit / scalar_bytes,
                        component.offset / scalar_bytes,
                        static_cast<int>(count),
                        inputs_.symbols[instr.symbol()],
                        layout.planar ? get_size() : nullptr,
                        array.kind == ir::SymbolKind::Local,
                        values[instr.operands[0]],
                        mask,
                        layout.has_no_guard_region ? get_size() : nullptr};
    if (ir::is_atomic(instr.op)) {
        add_remark(instr, Remark::Kind::Atomic);
        const Atomic atomic{instr.op, access, layout.exclusive, get_operands(instr, 1)};
        if (use_counts_[instr.result()] == 0) {
            return pending_atomics_.push_back(atomic);
        }
        flush_atomics();
        return define(instr.result(), emit_atomic(b_, atomic));
    }
    if (array.writable || function_.arrays_overlap) {
        flush_atomics();
    }
    if (instr.op == Op::Store ? requires_scatter(access) : requires_gather(access)) {
        add_remark(instr, instr.op == Op::Store ? Remark::Kind::Scatter : Remark::Kind::Gather);
    }
    if (instr.op == Op::Store) {
        return emit_store(b_, access, get_operands(instr, 1));
    }
    for (std::size_t k = 0; Value* value : emit_load(b_, access)) {
        define(instr.results[k++], value);
    }
}

void StraightLineEmitter::emit_print(const ir::Instr& instr) {
    const llvm::FunctionCallee print(
        llvm::FunctionType::get(b_.getVoidTy(), {b_.getPtrTy(), b_.getPtrTy()}, true),
        b_.CreateLoad(b_.getPtrTy(), inputs_.printer));
    b_.for_each_lane(mask, [&](Value* lane) {
        LaneBuilder::Values arguments{inputs_.printer, b_.CreateGlobalString(function_.texts[instr.text()])};
        for (const Lanes& operand : get_operands(instr)) {
            arguments.push_back(b_.CreateExtractElement(b_.to_vector(operand), lane));
        }
        b_.CreateCall(print, arguments);
    });
}

/// A failed check returns from the entry function, so the mask is unchanged on the success path.
void StraightLineEmitter::emit_check(const ir::Instr& instr) {
    Lanes& index = values[instr.operands[0]];
    const Lanes& extent = values[instr.operands[1]];
    const auto emit_failure_mask = [&] {
        return b_.and_masks(mask, b_.from_i1(b_.CreateICmpUGE(b_.to_vector(index), b_.to_vector(extent))));
    };
    Value* in_bounds = nullptr;
    if (extent.uniformity.is_uniform() && index.uniformity.is_uniform()) {
        in_bounds = b_.CreateICmpULT(index.value, extent.value);
    } else if (extent.uniformity.is_uniform() && index.consecutive &&
               index.consecutive->condition == b_.getTrue() &&
               (b_.is_full_mask(mask) || b_.interior != nullptr)) {
        in_bounds = b_.emit_consecutive_in_bounds(index.consecutive->first, extent.value);
    }
    if (in_bounds == b_.getTrue()) {
        return;
    }
    if (!index.uniformity.is_uniform() && (in_bounds == nullptr || !b_.is_full_mask(mask))) {
        in_bounds = b_.CreateNot(b_.emit_any(emit_failure_mask()));
    }
    add_remark(instr, Remark::Kind::Check);
    llvm::BasicBlock* failed = b_.create_block("fault");
    b_.emit_likely_branch(in_bounds != nullptr ? in_bounds : b_.CreateNot(b_.emit_any(emit_failure_mask())),
                          failed);
    if (extent.uniformity.is_uniform() && index.uniformity.is_varying() && !index.window) {
        index.window = {b_.getInt32(0), index.value, extent.value};
        windowed_values_.push_back(instr.operands[0]);
    }

    const llvm::IRBuilderBase::InsertPointGuard insert_point_guard(b_);
    b_.SetInsertPoint(failed);
    Value* lane = b_.emit_first_lane(b_.to_bitmask(emit_failure_mask()));
    const auto extract_lane = [&](const Lanes& lanes) {
        return lanes.uniformity.stride
                   ? b_.CreateAdd(lanes.value, b_.CreateMul(lane, b_.getInt32(*lanes.uniformity.stride)))
                   : b_.CreateExtractElement(lanes.value, lane);
    };
    const auto store_fault_field = [&](std::size_t field, Value* value) {
        b_.CreateStore(value, b_.CreateConstGEP1_64(b_.getInt8Ty(), inputs_.fault, field));
    };
    store_fault_field(offsetof(FaultRecord, site), b_.getInt32(instr.site()));
    store_fault_field(offsetof(FaultRecord, index), extract_lane(index));
    store_fault_field(offsetof(FaultRecord, extent), extract_lane(extent));
    store_fault_field(offsetof(FaultRecord, coordinates) + (lane_coordinate * sizeof(int)),
                      b_.CreateAdd(inputs_.coordinates[lane_coordinate], lane));
    b_.CreateRet(b_.getInt8(0));
}

} // namespace weft::codegen::cpu
