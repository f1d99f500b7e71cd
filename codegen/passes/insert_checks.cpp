#include "codegen/passes/passes.hpp"
#include "codegen/passes/rewrite.hpp"

#include <weft/dsl/builtins.hpp>

namespace weft::codegen {
namespace {

using dynamic::Value;
using ir::Op;

class CheckInserter {
public:
    CheckInserter(LoweredKernel& kernel, const ir::Usage& usage)
        : kernel_(kernel), usage_(usage), definitions_(kernel.function) {}

    Replacement visit(ir::Builder& builder, const ir::Instr& instr) {
        if (instr.op == Op::Check) {
            emit_check(builder, Value::from_id(instr.operands[0]), Value::from_id(instr.operands[1]),
                       {instr.is_assertion() ? CheckSite::Kind::Assertion : CheckSite::Kind::Index,
                        instr.text(), 0, instr.line});
            return ir::Values();
        }
        if (instr.op == Op::Resize) {
            emit_check(builder, Value::from_id(instr.operands[0]),
                       emit_index_query(builder, Op::Capacity, instr.symbol()) + 1,
                       {CheckSite::Kind::Resize, instr.symbol(), 0, instr.line});
        } else if (ir::is_division(instr.op)) {
            check_divisor(builder, instr);
        } else if (ir::is_access(instr.op)) {
            check_subscripts(builder, instr);
        }
        return {};
    }

private:
    void check_divisor(ir::Builder& builder, const ir::Instr& division) {
        const Value divisor = Value::from_id(division.operands[1]);
        if (is_integer(divisor.scalar()) && definitions_.get_constant_bits(divisor.id()).value_or(0) == 0 &&
            !is_delinearized_division(division, kernel_.variant, usage_, definitions_)) {
            emit_check(builder, 0, select(divisor == 0, 0, 1),
                       {CheckSite::Kind::Division, 0, 0, division.line});
        }
    }

    void check_subscripts(ir::Builder& builder, const ir::Instr& access) {
        const ir::SymbolId array = access.symbol();
        const int rank = kernel_.function.symbols[array].rank;
        const auto kind = access.op == Op::Load    ? CheckSite::Kind::Read
                          : access.op == Op::Store ? CheckSite::Kind::Write
                                                   : CheckSite::Kind::Update;
        for (int dimension = 0; dimension < rank; ++dimension) {
            const ir::ValueId index = access.operands[dimension];
            // The launch itself bounds `element()` by the counts of its rows.
            if (dimension + 1 < rank || !kernel_.variant.get_array(array).has_launch_row_counts ||
                definitions_.find(index, Op::Element) == nullptr) {
                emit_check(builder, Value::from_id(index),
                           emit_index_query(builder, Op::Extent, {array, dimension}),
                           {kind, array, dimension, access.line});
            }
        }
    }

    void emit_check(ir::Builder& builder, const Value& index, const Value& extent, const CheckSite& site) {
        builder.emit({.op = Op::LoweredCheck,
                      .operands = {index.id(), extent.id()},
                      .attributes = ir::CheckSiteId(static_cast<int>(kernel_.sites.size())),
                      .line = site.line});
        kernel_.sites.push_back(site);
    }

    LoweredKernel& kernel_;
    const ir::Usage& usage_;
    Definitions definitions_;
};

} // namespace

void insert_checks(LoweredKernel& kernel, const ir::Usage& usage) {
    CheckInserter inserter(kernel, usage);
    rewrite_instructions(kernel.function, std::bind_front(&CheckInserter::visit, &inserter));
}

} // namespace weft::codegen
