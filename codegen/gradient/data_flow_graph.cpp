#include "codegen/gradient/data_flow_graph.hpp"

namespace weft::codegen::gradient {

using ir::Op;

DataFlowGraph::DataFlowGraph(const ir::Function& function)
    : first_symbol_(function.types.size()), users_(first_symbol_ + function.symbols.size()),
      sources_(users_.size()) {
    ir::for_each_instr(function.body, [&](const ir::Instr& instr) { add_edges(function, instr); });
}

void DataFlowGraph::add_edge(std::size_t from, std::size_t to) {
    users_[from].push_back(to);
    sources_[to].push_back(from);
}

void DataFlowGraph::add_access(const ir::Function& function, const ir::Instr& instr) {
    const ir::Symbol& array = function.symbols[instr.symbol()];
    for (const ir::ValueId stored : std::span(instr.operands).subspan(array.rank)) {
        add_edge(stored, first_symbol_ + instr.symbol());
    }
    for (const ir::ValueId loaded : instr.results) {
        // The integer fields of a struct do not depend on its floating-point fields.
        if (is_float(function.types[loaded]) || array.type.kind != TypeKind::Struct) {
            add_edge(first_symbol_ + instr.symbol(), loaded);
        }
    }
}

void DataFlowGraph::add_edges(const ir::Function& function, const ir::Instr& instr) {
    if (ir::is_access(instr.op)) {
        return add_access(function, instr);
    }
    ir::for_each_transfer(instr, [&](const ir::Values& receivers, const ir::Values& passed) {
        for (std::size_t k = 0; k < receivers.size(); ++k) {
            add_edge(passed[k], receivers[k]);
        }
    });
    const bool is_rounding = instr.op == Op::Floor || instr.op == Op::Ceil || instr.op == Op::Trunc ||
                             instr.op == Op::Rint ||
                             (instr.op == Op::Convert && is_float(function.types[instr.operands[0]]) &&
                              !is_float(function.types[instr.result()]));
    if (is_rounding || ir::get_op_info(instr.op).effect != ir::Effect::Pure) {
        return;
    }
    const bool is_custom = instr.op == Op::Custom;
    for (const ir::ValueId result : instr.results) {
        const Scalar type = function.types[result];
        for (const ir::ValueId operand :
             std::span(instr.operands).first(is_custom ? instr.input_count() : instr.operands.size())) {
            if (is_custom ? is_float(type) : type != Scalar::Bool) {
                add_edge(operand, result);
            }
        }
    }
}

DataFlowGraph::ReachableSet DataFlowGraph::find_reachable(const std::vector<bool>& symbols,
                                                          const Edges& edges) const {
    std::vector<bool> reached(edges.size());
    std::vector<std::size_t> pending;
    for (std::size_t s = 0; s < symbols.size(); ++s) {
        if (symbols[s]) {
            pending.push_back(first_symbol_ + s);
        }
    }
    while (!pending.empty()) {
        const std::size_t node = pending.back();
        pending.pop_back();
        if (!reached[node]) {
            reached[node] = true;
            pending.append_range(edges[node]);
        }
    }
    const auto symbols_begin = reached.begin() + static_cast<std::ptrdiff_t>(first_symbol_);
    return {{symbols_begin, reached.end()}, {reached.begin(), symbols_begin}};
}

} // namespace weft::codegen::gradient
