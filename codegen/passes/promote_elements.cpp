#include "codegen/passes/passes.hpp"
#include "codegen/passes/rewrite.hpp"

#include <algorithm>
#include <ranges>

namespace weft::codegen {
namespace {

using ir::Op;

/// SSA construction for the components of the promoted elements, which together form the state. An `if` or a
/// loop that stores to any of them passes the whole state through its jumps; dead-code elimination removes
/// the unused components later.
class ElementPromotion {
public:
    ElementPromotion(ir::Function& function, int array_count)
        : function_(function), array_count_(array_count) {}

    void run() && {
        std::vector<ir::Instr> prologue;
        ir::Values tid;
        for (int dimension = 0; dimension < function_.tid_rank; ++dimension) {
            tid.push_back(function_.add_value(Scalar::I32));
            prologue.push_back({.op = Op::Tid,
                                .results = {tid.back()},
                                .attributes = ir::Attributes::from_dimension(dimension)});
        }
        for (int array = 0; array < array_count_; ++array) {
            const Type type = function_.symbols[array].type;
            ir::Instr& load = prologue.emplace_back(
                ir::Instr{.op = Op::Load, .operands = tid, .attributes = ir::SymbolId(array)});
            for (int component = 0; component < type.component_count; ++component) {
                load.results.push_back(function_.add_value(type.get_component_layout(component).scalar));
            }
            first_components_.push_back(std::ssize(state_));
            state_.append_range(load.results);
        }

        rewrite_block(function_.body, false);
        std::vector<ir::Instr>& body = function_.body.instrs;
        body.insert_range(body.begin(), prologue);
        for (int array = 0; array < array_count_; ++array) {
            ir::Instr store{.op = Op::Store, .operands = tid, .attributes = ir::SymbolId(array)};
            store.operands.append_range(std::span(state_).subspan(
                first_components_[array], function_.symbols[array].type.component_count));
            body.insert(body.end() - 1, std::move(store));
        }
    }

private:
    bool is_promoted(const ir::Instr& instr) const {
        return ir::is_access(instr.op) && instr.symbol() < array_count_;
    }

    bool changes_state(const ir::Instr& instr) const {
        bool found = false;
        for (const ir::Block& nested : instr.blocks) {
            ir::for_each_instr(nested, [&](const ir::Instr& inner) {
                found |= inner.op == Op::Store && is_promoted(inner);
            });
        }
        return found;
    }

    /// Defines a new SSA value for each component of the state, and appends them to `receivers`.
    void redefine_state(ir::Values& receivers) {
        for (ir::ValueId& value : state_) {
            value = function_.add_value(function_.types[value]);
        }
        receivers.append_range(state_);
    }

    void rewrite_nested(ir::Instr& instr) {
        const bool passes_state = changes_state(instr);
        if (instr.op == Op::Loop) {
            loops_pass_state_.push_back(passes_state);
            if (passes_state) {
                instr.operands.append_range(state_);
                redefine_state(instr.blocks[0].parameters);
            }
        }
        const ir::Values entry_state = state_;
        for (ir::Block& nested : instr.blocks) {
            rewrite_block(nested, passes_state);
            state_ = entry_state;
        }
        if (instr.op == Op::Loop) {
            loops_pass_state_.pop_back();
        }
        if (passes_state) {
            redefine_state(instr.results);
        }
    }

    void rewrite_block(ir::Block& block, bool yields_state) {
        for (ir::Instr& instr : std::exchange(block.instrs, {})) {
            replacements_.apply(instr);
            if (is_promoted(instr)) {
                const auto components =
                    state_.begin() + first_components_[instr.symbol()] + instr.component();
                if (instr.op == Op::Load) {
                    replacements_.add(instr.results, {components, components + std::ssize(instr.results)});
                } else {
                    std::ranges::copy(instr.operands | std::views::drop(function_.tid_rank), components);
                }
                continue;
            }
            if (instr.op == Op::Break || instr.op == Op::Continue
                    ? loops_pass_state_.rbegin()[instr.outer_loop_count()]
                    : instr.op == Op::Yield && yields_state) {
                instr.operands.append_range(state_);
            }
            if (!instr.blocks.empty()) {
                rewrite_nested(instr);
            }
            block.instrs.push_back(std::move(instr));
        }
    }

    ir::Function& function_;
    int array_count_;
    ir::Values state_;
    /// The index in `state_` of each array's first component.
    std::vector<std::ptrdiff_t> first_components_;
    std::vector<bool> loops_pass_state_; ///< One entry for each enclosing loop.
    ValueReplacements replacements_;
};

} // namespace

ir::Function promote_elements(ir::Function function, int array_count) {
    rewrite_instructions(function, [&](ir::Builder& /*builder*/, const ir::Instr& instr) {
        return ir::is_atomic(instr.op) && instr.symbol() < array_count
                   ? Replacement(
                         demote_atomic(instr, function.tid_rank, function.types[instr.result()]).ids())
                   : std::nullopt;
    });
    ElementPromotion(function, array_count).run();
    return function;
}

} // namespace weft::codegen
