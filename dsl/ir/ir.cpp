#include <weft/dsl/ir.hpp>

#include <algorithm>
#include <array>
#include <numeric>

namespace weft::ir {

const OpInfo& get_op_info(Op op) {
#define WEFT_ENTRY(opcode, name, operands, typing, effect, attribute_kind)                                   \
    OpInfo{name, operands, Typing::typing, Effect::effect, AttributeKind::attribute_kind},
    static constexpr std::array table{WEFT_OPCODES(WEFT_ENTRY)};
#undef WEFT_ENTRY
    return table.at(static_cast<std::size_t>(op));
}

int Symbol::get_element_count() const {
    return shape.empty() ? 0 : std::accumulate(shape.begin(), shape.end(), 1, std::multiplies());
}

std::span<const Symbol> Function::parameters() const {
    return {symbols.begin(), std::ranges::find(symbols, SymbolKind::Local, &Symbol::kind)};
}

bool can_repeat(const Block& body) {
    bool has_continue = false;
    for_each_loop_jump(
        body, [&](const Instr& jump, int /*outer_loop_count*/) { has_continue |= jump.op == Op::Continue; });
    return has_continue;
}

bool accepts_type(Typing typing, Scalar type) {
    if (get_compute_type(type) != type) {
        return false;
    }
    switch (typing) {
        case Typing::Numeric: return type != Scalar::Bool;
        case Typing::Float:
        case Typing::Elementary: return is_float(type);
        case Typing::Integer: return is_integer(type);
        case Typing::Bitwise: return !is_float(type);
        default: return true;
    }
}

bool supports_atomic(Op op, Scalar type) {
    const bool is_bitwise = op == Op::AtomicAnd || op == Op::AtomicOr || op == Op::AtomicXor;
    return accepts_type(is_bitwise ? Typing::Integer : Typing::Numeric, get_compute_type(type));
}

void keep_symbols(Function& function, const std::vector<int>& order) {
    std::vector<int> new_indices(function.symbols.size(), -1);
    std::vector<Symbol> kept_symbols;
    for (const int symbol : order) {
        new_indices[symbol] = static_cast<int>(kept_symbols.size());
        kept_symbols.push_back(std::move(function.symbols[symbol]));
    }
    for (Symbol& symbol : kept_symbols) {
        if (symbol.origin) {
            symbol.origin->parameter = new_indices[symbol.origin->parameter];
        }
    }
    function.symbols = std::move(kept_symbols);
    for_each_instr(function.body, [&](Instr& instr) {
        if (references_symbol(instr.op)) {
            instr.set_symbol(SymbolId(new_indices[instr.symbol()]));
        }
    });
}

std::vector<int> count_uses(const Function& function) {
    std::vector<int> use_counts(function.types.size());
    for_each_instr(function.body, [&](const Instr& instr) {
        for (const ValueId operand : instr.operands) {
            ++use_counts[operand];
        }
    });
    return use_counts;
}

} // namespace weft::ir
