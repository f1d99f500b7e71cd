#include "codegen/passes/rewrite.hpp"

#include <weft/dsl/builder.hpp>
#include <weft/dsl/builtins.hpp>

#include <algorithm>
#include <ranges>
#include <utility>

namespace weft::codegen {
namespace {

struct Rewriter {
    ir::Builder builder;
    const ReplaceFunction& replace;
    ValueReplacements replacements;

    void visit_block(ir::Block& block) {
        std::vector<ir::Instr> rewritten;
        for (ir::Instr& instr : block.instrs) {
            replacements.apply(instr);
            const Replacement replacement = replace(builder, instr);
            rewritten.append_range(builder.take_instructions() | std::views::as_rvalue);
            if (replacement) {
                replacements.add(instr.results, *replacement);
                continue;
            }
            for (ir::Block& nested : instr.blocks) {
                visit_block(nested);
            }
            rewritten.push_back(std::move(instr));
        }
        block.instrs = std::move(rewritten);
    }
};

} // namespace

void rewrite_instructions(ir::Function& function, const ReplaceFunction& replace) {
    Rewriter{ir::Builder(function, {}), replace, {}}.visit_block(function.body);
}

dynamic::Value emit_index_query(ir::Builder& builder, ir::Op op, ir::Attributes attributes) {
    return dynamic::Value(builder.emit({.op = op, .attributes = attributes}, {Scalar::I32}));
}

std::vector<dynamic::Value> to_values(const ir::Values& ids) {
    return {std::from_range, ids | std::views::transform(dynamic::Value::from_id)};
}

dynamic::ElementRef get_accessed_element(const ir::Instr& access, int rank) {
    dynamic::ElementRef element;
    element.symbol = access.symbol();
    element.indices = {access.operands.begin(), access.operands.begin() + rank};
    element.component = access.component();
    element.line = access.line;
    return element;
}

dynamic::Value compute_atomic_update(const ir::Instr& atomic, const dynamic::Value& old) {
    using dynamic::Value;
    using ir::Op;
    const Value operand = Value::from_id(atomic.operands.back());
    switch (atomic.op) {
        case Op::AtomicAdd: return old + operand;
        case Op::AtomicMin: return min(old, operand);
        case Op::AtomicMax: return max(old, operand);
        case Op::AtomicAnd: return old & operand;
        case Op::AtomicOr: return old | operand;
        case Op::AtomicXor: return old ^ operand;
        case Op::AtomicCas:
            return select(is_bitwise_equal(old, Value::from_id(atomic.operands.end()[-2])), operand, old);
        default: return Value::from_id(atomic.operands.back());
    }
}

dynamic::Value demote_atomic(const ir::Instr& atomic, int rank, Scalar type) {
    const dynamic::ElementRef element = get_accessed_element(atomic, rank);
    dynamic::Value old = element.load(type);
    element.store(compute_atomic_update(atomic, old));
    return old;
}

dynamic::Value emit_cas_loop(const dynamic::ElementRef& element, Scalar type,
                             const std::function<dynamic::Value(const dynamic::Value&)>& update) {
    const dynamic::Variable observed(element.load(type));
    dynamic::begin_loop();
    const dynamic::Value expected = observed.get();
    observed.set(element.atomic(ir::Op::AtomicCas, {expected, update(expected)}));
    dynamic::continue_while(~is_bitwise_equal(observed.get(), expected));
    dynamic::end_loop();
    return observed.get();
}

bool is_loop_guard(const ir::Instr& instr) {
    const auto consists_of = [&](std::size_t arm, ir::Op op) {
        const std::vector<ir::Instr>& instrs = instr.blocks[arm].instrs;
        return instrs.size() == 1 && instrs[0].op == op && instrs[0].attributes == ir::Attributes();
    };
    return instr.op == ir::Op::If && instr.results.empty() && consists_of(0, ir::Op::Yield) &&
           consists_of(1, ir::Op::Break);
}

std::vector<bool> find_written_symbols(const ir::Block& block, const ir::Function& function) {
    std::vector<bool> written(function.symbols.size());
    ir::for_each_instr(block, [&](const ir::Instr& instr) {
        if (ir::is_access(instr.op) && instr.op != ir::Op::Load && !written[instr.symbol()]) {
            const bool may_alias =
                function.arrays_overlap && function.symbols[instr.symbol()].kind != ir::SymbolKind::Local;
            for (std::size_t s = 0; s < written.size(); ++s) {
                written[s] = written[s] || static_cast<int>(s) == instr.symbol() ||
                             (may_alias && function.symbols[s].kind != ir::SymbolKind::Local);
            }
        }
    });
    return written;
}

void ValueReplacements::add(const ir::Values& originals, const ir::Values& replacements) {
    for (std::size_t k = 0; k < originals.size(); ++k) {
        while (replacements_.size() <= originals[k]) {
            replacements_.push_back(static_cast<ir::ValueId>(replacements_.size()));
        }
        replacements_[originals[k]] = replacements[k];
    }
}

void ValueReplacements::apply(ir::Instr& instr) const {
    for (ir::ValueId& operand : instr.operands) {
        operand = operand < replacements_.size() ? replacements_[operand] : operand;
    }
}

ir::ValueId Cloner::operator[](ir::ValueId original) const {
    const auto found = replacements_.find(original);
    return found != replacements_.end() ? found->second : original;
}

ir::Instr Cloner::clone(ir::Instr instr) {
    for (ir::ValueId& operand : instr.operands) {
        operand = (*this)[operand];
    }
    for (ir::Block& nested : instr.blocks) {
        define_new_values(nested.parameters);
        for (ir::Instr& inner : nested.instrs) {
            inner = clone(std::move(inner));
        }
    }
    define_new_values(instr.results);
    return instr;
}

void Cloner::define_new_values(ir::Values& values) {
    for (ir::ValueId& value : values) {
        const ir::ValueId original = std::exchange(value, function_->add_value(function_->types[value]));
        map(original, value);
    }
}

Definitions::Definitions(const ir::Function& function) : by_value_(function.types.size()) {
    ir::for_each_instr(function.body, [&](const ir::Instr& instr) { update(instr); });
}

void Definitions::update(const ir::Instr& instr) {
    if (instr.blocks.empty() && instr.results.size() == 1) {
        by_value_[instr.result()] = instr;
    }
}

const ir::Instr* Definitions::find(ir::ValueId value) const {
    return value < by_value_.size() && !by_value_[value].results.empty() ? &by_value_[value] : nullptr;
}

const ir::Instr* Definitions::find(ir::ValueId value, ir::Op op) const {
    return value < by_value_.size() && by_value_[value].op == op ? &by_value_[value] : nullptr;
}

std::optional<std::uint64_t> Definitions::get_constant_bits(ir::ValueId value) const {
    const ir::Instr* definition = find(value, ir::Op::Constant);
    return definition != nullptr ? std::optional(definition->bits()) : std::nullopt;
}

} // namespace weft::codegen
