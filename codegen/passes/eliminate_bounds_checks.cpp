#include "codegen/passes/passes.hpp"
#include "codegen/passes/rewrite.hpp"

#include <algorithm>

namespace weft::codegen {
namespace {

using ir::Op;
using ir::ValueId;

class RangeAnalysis {
public:
    explicit RangeAnalysis(ir::Function& function) : function_(function), definitions_(function) {}

    void visit_block(ir::Block& block) {
        const std::size_t outer_constraint_count = constraints_.size();
        std::vector<ir::Instr> rewritten;
        for (ir::Instr& instr : block.instrs) {
            replacements_.apply(instr);
            if (instr.op == Op::FromEnd && is_non_negative(instr.operands[0])) {
                replacements_.add(instr.results, instr.operands);
                continue;
            }
            definitions_.update(instr);
            if (instr.op == Op::LoweredCheck && !simplify_check(instr, rewritten)) {
                continue;
            }
            if (instr.op == Op::If) {
                visit_branch(instr);
            } else if (instr.op == Op::Loop) {
                visit_loop(instr);
            }
            rewritten.push_back(std::move(instr));
        }
        block.instrs = std::move(rewritten);
        constraints_.resize(outer_constraint_count);
    }

private:
    /// Represents `value < bound`, or `value >= 0` if `bound` is empty.
    struct Constraint {
        ValueId value = 0;
        std::optional<ValueId> bound;

        bool operator==(const Constraint&) const = default;
    };

    bool has_constraint(const Constraint& constraint) const {
        return std::ranges::find(constraints_, constraint) != constraints_.end();
    }

    std::optional<int> get_constant(ValueId value) const {
        const std::optional<std::uint64_t> bits = definitions_.get_constant_bits(value);
        return bits ? std::optional(static_cast<int>(*bits)) : std::nullopt;
    }

    /// Returns `x` if `value` is `x + 1`.
    std::optional<ValueId> match_increment(ValueId value) const {
        const ir::Instr* sum = definitions_.find(value, Op::Add);
        return sum != nullptr && get_constant(sum->operands[1]) == 1 ? std::optional(sum->operands[0])
                                                                     : std::nullopt;
    }

    /// Returns whether `value` is a result of `op` and `predicate` is true for any of its operands, or for
    /// all of them if `requires_all` is set.
    template <class Predicate>
    bool test_operands(ValueId value, Op op, bool requires_all, const Predicate& predicate) const {
        const ir::Instr* definition = definitions_.find(value, op);
        return definition != nullptr && (requires_all ? std::ranges::all_of(definition->operands, predicate)
                                                      : std::ranges::any_of(definition->operands, predicate));
    }

    bool is_non_negative(ValueId value, int depth = 4) const {
        if (get_constant(value).value_or(-1) >= 0 || definitions_.find(value, Op::Tid) != nullptr ||
            definitions_.find(value, Op::Wrap) != nullptr || has_constraint({value, {}})) {
            return true;
        }
        const auto is_operand_non_negative = [&](ValueId operand) {
            return depth > 0 && is_non_negative(operand, depth - 1);
        };
        // A value with a strict upper bound can be incremented without overflow.
        const std::optional<ValueId> base = match_increment(value);
        const auto is_upper_bound = [&](const Constraint& constraint) {
            return constraint.value == base && constraint.bound;
        };
        const ir::Instr* remainder = definitions_.find(value, Op::Rem);
        return (base && std::ranges::any_of(constraints_, is_upper_bound) &&
                is_operand_non_negative(*base)) ||
               (remainder != nullptr && is_operand_non_negative(remainder->operands[0])) ||
               test_operands(value, Op::Max, false, is_operand_non_negative) ||
               test_operands(value, Op::Min, true, is_operand_non_negative) ||
               test_operands(value, Op::And, false, is_operand_non_negative);
    }

    bool is_less_or_equal(ValueId value, ValueId bound, int depth = 2) const {
        return value == bound || (get_constant(value) && get_constant(value) <= get_constant(bound)) ||
               test_operands(value, Op::Min, false, [&](ValueId operand) {
            return depth > 0 && is_less_or_equal(operand, bound, depth - 1);
        });
    }

    bool is_less(ValueId value, ValueId bound) const {
        const auto implies_bound = [&](const Constraint& constraint) {
            return constraint.value == value && constraint.bound &&
                   is_less_or_equal(*constraint.bound, bound);
        };
        return (get_constant(value) && get_constant(value) < get_constant(bound)) ||
               std::ranges::any_of(constraints_, implies_bound);
    }

    /// Returns false if `check` is redundant. Otherwise records its constraints and simplifies it.
    bool simplify_check(ir::Instr& check, std::vector<ir::Instr>& block) {
        const ValueId index = check.operands[0];
        const ValueId extent = check.operands[1];
        if (is_non_negative(index) && is_less(index, extent)) {
            return false;
        }
        constraints_.push_back({index, {}});
        constraints_.push_back({index, extent});
        // A wrapped index is out of bounds only if the extent is 0. Checking index 0 is equivalent, and
        // uniform.
        const ir::Instr* wrap = definitions_.find(index, Op::Wrap);
        if (wrap != nullptr && wrap->operands[1] == extent) {
            check.operands[0] = function_.add_value(Scalar::I32);
            block.push_back({.op = Op::Constant, .results = {check.operands[0]}});
        }
        return true;
    }

    void assume_condition(ValueId condition) {
        const ir::Instr* comparison = definitions_.find(condition, Op::Lt);
        if (comparison != nullptr && function_.types[comparison->operands[0]] == Scalar::I32) {
            constraints_.push_back({comparison->operands[0], comparison->operands[1]});
        }
    }

    static bool else_arm_exits(const ir::Instr& branch) {
        return branch.blocks[1].instrs.back().op != Op::Yield;
    }

    void visit_branch(ir::Instr& branch) {
        visit_block(branch.blocks[1]);
        const std::size_t outer_constraint_count = constraints_.size();
        assume_condition(branch.operands[0]);
        visit_block(branch.blocks[0]);
        if (!else_arm_exits(branch)) {
            constraints_.resize(outer_constraint_count);
        }
    }

    /// Returns whether `value` is `min(counter, limit) + step`, with constants whose sum does not overflow.
    bool is_saturating_step(ValueId value, ValueId counter) const {
        const ir::Instr* sum = definitions_.find(value, Op::Add);
        const ir::Instr* clamp = sum != nullptr ? definitions_.find(sum->operands[0], Op::Min) : nullptr;
        if (clamp == nullptr || clamp->operands[0] != counter) {
            return false;
        }
        const int step = get_constant(sum->operands[1]).value_or(-1);
        const int limit = get_constant(clamp->operands[1]).value_or(-1);
        return step >= 0 && limit >= 0 && limit <= INT32_MAX - step;
    }

    /// Returns whether the loop begins by testing `counter < bound` and only increases the counter, which is
    /// the parameter at `parameter_index`.
    bool is_increasing_counter(const ir::Block& body, std::size_t parameter_index) const {
        const ValueId counter = body.parameters[parameter_index];
        const auto guard =
            std::ranges::find_if(body.instrs, [](const ir::Instr& instr) { return !instr.blocks.empty(); });
        if (guard == body.instrs.end() || guard->op != Op::If || guard->blocks[1].instrs.size() != 1 ||
            guard->blocks[1].instrs.back().op != Op::Break) {
            return false;
        }
        const ir::Instr* condition = definitions_.find(guard->operands[0], Op::Lt);
        bool is_increasing = condition != nullptr && condition->operands[0] == counter;
        ir::for_each_loop_jump(body, [&](const ir::Instr& jump, int /*outer_loop_count*/) {
            is_increasing = is_increasing && (jump.op != Op::Continue ||
                                              match_increment(jump.operands[parameter_index]) == counter ||
                                              is_saturating_step(jump.operands[parameter_index], counter));
        });
        return is_increasing;
    }

    void visit_loop(ir::Instr& loop) {
        ir::Block& body = loop.blocks[0];
        for (std::size_t k = 0; k < body.parameters.size(); ++k) {
            if (function_.types[body.parameters[k]] == Scalar::I32 && is_non_negative(loop.operands[k]) &&
                is_increasing_counter(body, k)) {
                constraints_.push_back({body.parameters[k], {}});
            }
        }
        visit_block(body);
    }

    ir::Function& function_;
    Definitions definitions_;
    std::vector<Constraint> constraints_;
    ValueReplacements replacements_;
};

} // namespace

ir::Function eliminate_bounds_checks(ir::Function function) {
    RangeAnalysis(function).visit_block(function.body);
    return function;
}

} // namespace weft::codegen
