#include "codegen/passes/passes.hpp"
#include "codegen/passes/rewrite.hpp"
#include "codegen/passes/slots.hpp"

#include <weft/dsl/builtins.hpp>

namespace weft::codegen {
namespace {

using dynamic::Value;
using ir::Op;

/// Returns `value`, which must not be negative, in a form for which `eliminate_bounds_checks` can prove that.
Value mark_non_negative(const Value& value) {
    return value & INT32_MAX;
}

class ThreadIndexLowering {
public:
    ThreadIndexLowering(LoweredKernel& kernel, const ir::Usage& usage)
        : variant_(kernel.variant), usage_(usage), slots_(kernel), definitions_(kernel.function) {}

    Replacement visit(ir::Builder& builder, const ir::Instr& instr) {
        switch (instr.op) {
            case Op::Tid: return compute_thread_index(builder, instr.dimension()).ids();
            case Op::Row: return load_row_coordinate(variant_.kind).ids();
            case Op::Element: return load_coordinate(lane_coordinate).ids();
            default: break;
        }
        // `definitions_` has the division with its original operands.
        if (ir::is_division(instr.op) &&
            is_delinearized_division(*definitions_.find(instr.result()), variant_, usage_, definitions_)) {
            return divide_tid(builder, instr.op == Op::Rem).ids();
        }
        return {};
    }

private:
    Value load_tid_divisor(ir::Builder& builder) const {
        return emit_index_query(builder, usage_.tid_divisor->op, usage_.tid_divisor->attributes);
    }

    Value divide_tid(ir::Builder& builder, bool returns_remainder) {
        if (!variant_.is_flat) {
            return load_coordinate(returns_remainder ? lane_coordinate : row_coordinate);
        }
        const Value tid = load_coordinate(lane_coordinate);
        const Value quotient = divide_by_multiplying(tid, 0);
        return returns_remainder ? mark_non_negative(tid - quotient * load_tid_divisor(builder)) : quotient;
    }

    /// `slot_index` selects the divisor, as the `index` of a `Multiplier` slot.
    Value divide_by_multiplying(const Value& dividend, int slot_index) {
        const auto widen = [](const Value& value) {
            return convert(bitcast(value, Scalar::U32), Scalar::U64);
        };
        const Value product =
            widen(dividend) * widen(slots_.load_slot({Slot::Field::Multiplier, 0, slot_index}));
        return mark_non_negative(
            convert(product >> widen(slots_.load_slot({Slot::Field::Shift, 0, slot_index})), Scalar::I32));
    }

    Value compute_thread_index(ir::Builder& builder, int dimension) {
        if (dimension >= variant_.launch_rank) {
            return Value::zero(Scalar::I32);
        }
        if (variant_.is_scalar) {
            return load_coordinate(row_coordinate);
        }
        if (variant_.kind == ir::LaunchKind::Grid && !variant_.is_flat) {
            return variant_.is_delinearized ? load_coordinate(row_coordinate) * load_tid_divisor(builder) +
                                                  load_coordinate(lane_coordinate)
                                            : load_coordinate(variant_.launch_rank - 1 - dimension);
        }
        const auto load_extent = [&](int d) { return slots_.load_slot({Slot::Field::Dimension, 0, d}); };
        Value index = load_coordinate(lane_coordinate);
        const auto divide_index = [&](int d) {
            return variant_.gpu ? divide_by_multiplying(index, d) : index / load_extent(d);
        };
        for (int d = variant_.launch_rank - 1; d > dimension; --d) {
            index = divide_index(d);
        }
        return dimension == 0 ? index
                              : mark_non_negative(index - divide_index(dimension) * load_extent(dimension));
    }

    const Variant& variant_;
    const ir::Usage& usage_;
    SlotTable slots_;
    Definitions definitions_;
};

} // namespace

bool is_delinearized_division(const ir::Instr& division, const Variant& variant, const ir::Usage& usage,
                              const Definitions& definitions) {
    if (!variant.is_delinearized) {
        return false;
    }
    const ir::Instr* tid = definitions.find(division.operands[0], Op::Tid);
    const ir::Instr* divisor = definitions.find(division.operands[1], usage.tid_divisor->op);
    return tid != nullptr && tid->dimension() == 0 && divisor != nullptr &&
           divisor->attributes == usage.tid_divisor->attributes;
}

void lower_thread_indices(LoweredKernel& kernel, const ir::Usage& usage) {
    kernel.function.tid_rank = coordinate_count;
    ThreadIndexLowering lowering(kernel, usage);
    rewrite_instructions(kernel.function, std::bind_front(&ThreadIndexLowering::visit, &lowering));
}

} // namespace weft::codegen
