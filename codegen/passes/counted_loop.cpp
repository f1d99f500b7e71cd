#include "codegen/passes/counted_loop.hpp"

#include <algorithm>
#include <map>
#include <ranges>

namespace weft::codegen {
namespace {

using ir::Effect;
using ir::Op;
using ValueSet = std::set<ir::ValueId>;

/// Returns the operands of `instr` and of the instructions nested in it.
ValueSet collect_operands(const ir::Instr& instr) {
    ValueSet operands(std::from_range, instr.operands);
    for (const ir::Block& nested : instr.blocks) {
        ir::for_each_instr(nested, [&](const ir::Instr& inner) { operands.insert_range(inner.operands); });
    }
    return operands;
}

bool uses_any(const ir::Instr& instr, const ValueSet& values) {
    return std::ranges::any_of(collect_operands(instr),
                               [&](ir::ValueId value) { return values.contains(value); });
}

/// Returns whether `instr` writes no memory and, unless it faults, falls through. Jumps that target the
/// innermost `loop_depth` loops are permitted.
bool is_self_contained(const ir::Instr& instr, int loop_depth = 0) {
    const bool escapes = instr.op == Op::Return || ((instr.op == Op::Break || instr.op == Op::Continue) &&
                                                    instr.outer_loop_count() >= loop_depth);
    return !escapes && ir::get_op_info(instr.op).effect != Effect::Writes &&
           std::ranges::all_of(instr.blocks | std::views::transform(&ir::Block::instrs) | std::views::join,
                               [&](const ir::Instr& inner) {
        return is_self_contained(inner, loop_depth + (instr.op == Op::Loop ? 1 : 0));
    });
}

/// Floating-point `min` and `max` are associative but not commutative: equal operands return the second.
bool is_associative(Op op, Scalar type) {
    return op == Op::Min || op == Op::Max || op == Op::And || op == Op::Or || op == Op::Xor ||
           (op == Op::Add && is_integer(type));
}

class LoopAnalysis {
public:
    LoopAnalysis(const ir::Instr& loop, const ir::Function& function, const Definitions& definitions)
        : body_(loop.blocks[0]), function_(function), definitions_(definitions) {}

    std::optional<CountedLoop> analyze() && {
        if (!match_counter() || !partition_instructions() || !has_independent_stores()) {
            return {};
        }
        classify_parameters();
        return std::move(result_);
    }

private:
    const ir::Values& get_next_values() const { return body_.instrs.back().operands; }
    ir::ValueId get_counter() const { return body_.parameters[result_.counter]; }

    bool match_counter() {
        guard_ = &*std::ranges::find_if(body_.instrs, [](const ir::Instr& instr) {
            return ir::get_op_info(instr.op).effect != Effect::Pure;
        });
        const ir::Instr* condition =
            is_loop_guard(*guard_) ? definitions_.find(guard_->operands[0], Op::Lt) : nullptr;
        if (condition == nullptr || body_.instrs.back().op != Op::Continue) {
            return false;
        }
        result_.counter =
            std::ranges::find(body_.parameters, condition->operands[0]) - body_.parameters.begin();
        result_.bound = condition->operands[1];
        if (result_.counter == body_.parameters.size() || function_.types[result_.bound] != Scalar::I32) {
            return false;
        }
        const ir::Instr* step = definitions_.find(get_next_values()[result_.counter], Op::Add);
        return step != nullptr && step->operands[0] == get_counter() &&
               definitions_.get_constant_bits(step->operands[1]) == 1;
    }

    bool partition_instructions() {
        varying_.insert_range(body_.parameters);
        carried_ = varying_;
        carried_.erase(get_counter());
        for (const ir::Instr& instr : std::span(body_.instrs).first(body_.instrs.size() - 1)) {
            const bool is_pure = ir::get_op_info(instr.op).effect == Effect::Pure;
            if (&instr == guard_) {
                continue;
            }
            if (is_pure && !uses_any(instr, varying_)) {
                result_.invariant.push_back(&instr);
                continue;
            }
            if (instr.op == Op::LoweredCheck && instr.operands[0] == get_counter() &&
                !varying_.contains(instr.operands[1])) {
                result_.counter_extents.push_back(instr.operands[1]);
                continue;
            }
            varying_.insert_range(instr.results);
            if (instr.op == Op::Store || (is_pure && uses_any(instr, carried_))) {
                carried_.insert_range(instr.results);
                result_.dependent.push_back(&instr);
            } else if (is_self_contained(instr) && !uses_any(instr, carried_)) {
                result_.independent.push_back(&instr);
            } else {
                return false;
            }
        }
        return !varying_.contains(result_.bound);
    }

    /// Returns whether `offset` is the counter plus a loop invariant.
    bool is_consecutive(ir::ValueId offset) const {
        const ir::Instr* sum = definitions_.find(offset, Op::Add);
        return offset == get_counter() ||
               (sum != nullptr &&
                ((!varying_.contains(sum->operands[0]) && is_consecutive(sum->operands[1])) ||
                 (!varying_.contains(sum->operands[1]) && is_consecutive(sum->operands[0]))));
    }

    /// Returns whether each iteration accesses a distinct element of every stored array, with all loads
    /// before the first store.
    bool has_independent_stores() const {
        const std::vector<bool> written = find_written_symbols(body_, function_);
        const ir::Instr* first_store = nullptr;
        std::map<int, ir::ValueId> offsets;
        bool independent = true;
        ir::for_each_instr(body_, [&](const ir::Instr& instr) {
            if (ir::is_access(instr.op) && written[instr.symbol()]) {
                independent &= function_.symbols[instr.symbol()].kind != ir::SymbolKind::Local &&
                               is_consecutive(instr.operands[0]) &&
                               offsets.try_emplace(instr.symbol(), instr.operands[0]).first->second ==
                                   instr.operands[0] &&
                               (instr.op == Op::Store || first_store == nullptr);
                first_store = first_store == nullptr && instr.op == Op::Store ? &instr : first_store;
            }
        });
        return independent && (!function_.arrays_overlap || offsets.size() <= 1);
    }

    /// Returns the instructions of `dependent` that `values` depend on, and adds their operands to `values`.
    std::vector<const ir::Instr*> slice_backward(ValueSet& values, bool with_stores) const {
        std::vector<const ir::Instr*> slice;
        for (const ir::Instr* instr : result_.dependent | std::views::reverse) {
            if (instr->op == Op::Store ? with_stores : values.contains(instr->result())) {
                values.insert_range(instr->operands);
                slice.push_back(instr);
            }
        }
        std::ranges::reverse(slice);
        return slice;
    }

    std::optional<CountedLoop::Reduction> match_reduction(std::size_t parameter) const {
        const ir::ValueId next = get_next_values()[parameter];
        const auto found = std::ranges::find_if(result_.dependent, [&](const ir::Instr* instr) {
            return std::ranges::contains(instr->results, next);
        });
        if (found == result_.dependent.end() || !is_associative((*found)->op, function_.types[next]) ||
            (*found)->operands[0] != body_.parameters[parameter] ||
            carried_.contains((*found)->operands[1])) {
            return {};
        }
        return CountedLoop::Reduction{parameter, (*found)->op, (*found)->operands[1]};
    }

    void classify_parameters() {
        ValueSet required_values;
        for (std::size_t parameter = 0; parameter < body_.parameters.size(); ++parameter) {
            if (parameter != result_.counter && !match_reduction(parameter)) {
                required_values.insert_range(
                    std::array{body_.parameters[parameter], get_next_values()[parameter]});
            }
        }
        // A reduction whose value the recurrence reads is computed as part of the recurrence.
        slice_backward(required_values, false);
        for (std::size_t parameter = 0; parameter < body_.parameters.size(); ++parameter) {
            if (parameter == result_.counter) {
                continue;
            }
            if (required_values.contains(body_.parameters[parameter])) {
                result_.ordered_parameters.push_back(parameter);
                required_values.insert(get_next_values()[parameter]);
            } else {
                result_.reductions.push_back(*match_reduction(parameter));
            }
        }
        result_.recurrence = slice_backward(required_values, false);
        result_.recurrence_inputs.insert_range(required_values | std::views::filter([&](ir::ValueId value) {
            return varying_.contains(value) && !carried_.contains(value);
        }));
        ValueSet stored;
        result_.dependent = slice_backward(stored, true);
    }

    const ir::Block& body_;
    const ir::Function& function_;
    const Definitions& definitions_;
    const ir::Instr* guard_ = nullptr;
    ValueSet varying_; ///< The values that may differ between iterations.
    ValueSet carried_; ///< The subset that depends on a loop parameter other than the counter.
    CountedLoop result_;
};

} // namespace

std::optional<CountedLoop> analyze_counted_loop(const ir::Instr& loop, const ir::Function& function,
                                                const Definitions& definitions) {
    return LoopAnalysis(loop, function, definitions).analyze();
}

} // namespace weft::codegen
