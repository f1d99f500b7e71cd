// Compound assignments to array elements. Whether one must be atomic depends on the kernel's other updates,
// so both forms are traced, as the branches of a placeholder `if`, and one is selected after tracing.

#include "dsl/cpp/element_updates.hpp"

#include "dsl/cpp/index_analysis.hpp"

#include <weft/dsl/builder.hpp>
#include <weft/dsl/operators.hpp>

#include <algorithm>
#include <format>
#include <map>
#include <utility>

namespace weft {
namespace {

using dynamic::ElementRef;
using dynamic::Value;
using ir::Op;

Value compute_update(Op op, const Value& previous, const Value& operand, Location location) {
    return op == Op::Mul ? dynamic::multiply(previous, operand)
                         : dynamic::apply(op, {previous, operand}, location);
}

void emit_atomic_component_update(const ElementRef& target, Op op, const Value& operand, Location location) {
    static const std::map<Op, Op> atomic_ops{{Op::Add, Op::AtomicAdd},
                                             {Op::Sub, Op::AtomicAdd},
                                             {Op::And, Op::AtomicAnd},
                                             {Op::Or, Op::AtomicOr},
                                             {Op::Xor, Op::AtomicXor}};
    if (operand.scalar() == Scalar::Bool) {
        // `|=` and `&=` either keep the value or store a constant. The load checks the index in both cases.
        target.load(Scalar::Bool);
        dynamic::emit_if(op == Op::Or ? operand : ~operand, [&] { target.store(operand); });
    } else if (atomic_ops.contains(op)) {
        target.atomic(atomic_ops.at(op), {op == Op::Sub ? -operand : operand});
    } else {
        target.update_atomically(operand.scalar(), [&](const Value& previous) {
            return compute_update(op, previous, operand, location);
        });
    }
}

/// Emits nothing if the update has no atomic form.
void emit_atomic_update(ElementRef target, Type type, Op op, const Value& operand, Location location) {
    const bool is_algebraic_product = op == Op::Mul && operand.size() > 1 && type.kind != TypeKind::Vector;
    if (is_algebraic_product || (op == Op::Xor && type.scalar == Scalar::Bool)) {
        return;
    }
    for (int k = 0; k < type.component_count; ++k, ++target.component) {
        emit_atomic_component_update(target, op, operand[k], location);
    }
}

/// Returns the store that ends the non-atomic branch of `update`.
const ir::Instr& get_update_store(const ir::Instr& update) {
    return *std::ranges::find(update.blocks[1].instrs, Op::Store, &ir::Instr::op);
}

class UpdateResolver {
public:
    UpdateResolver(const ir::Function& function, const ir::Values& markers,
                   std::optional<ir::LaunchKind> launch_kind)
        : function_(function), markers_(markers),
          is_partitioned_(launch_kind ? ir::find_partitioned_arrays(function, collect_updates(), *launch_kind)
                                      : std::vector(function.symbols.size(), true)) {}

    void resolve_block(ir::Block& block) const {
        for (ir::Instr& instr : std::exchange(block.instrs, {})) {
            if (is_update(instr)) {
                std::vector<ir::Instr>& branch = select_branch(instr).instrs;
                std::move(branch.begin(), branch.end() - 1, std::back_inserter(block.instrs));
            } else if (instr.op != Op::Constant || !is_marker(instr.result())) {
                std::ranges::for_each(instr.blocks, [&](ir::Block& nested) { resolve_block(nested); });
                block.instrs.push_back(std::move(instr));
            }
        }
    }

private:
    bool is_marker(ir::ValueId value) const { return std::ranges::binary_search(markers_, value); }
    bool is_update(const ir::Instr& instr) const {
        return instr.op == Op::If && is_marker(instr.operands[0]);
    }

    /// Returns an access for each compound assignment and each atomic.
    std::vector<const ir::Instr*> collect_updates() const {
        std::vector<const ir::Instr*> accesses;
        ir::for_each_instr(function_.body, [&](const ir::Instr& instr) {
            if (is_update(instr) || ir::is_atomic(instr.op)) {
                accesses.push_back(is_update(instr) ? &get_update_store(instr) : &instr);
            }
        });
        return accesses;
    }

    ir::Block& select_branch(ir::Instr& update) const {
        const ir::Instr& store = get_update_store(update);
        if (is_partitioned_[store.symbol()]) {
            return update.blocks[1];
        }
        if (update.blocks[0].instrs.size() == 1) {
            const ir::SourceLine& source = function_.lines[store.line];
            throw TraceError(
                {source.file.c_str(), source.line},
                std::format("several threads may update this element of {}, but {} has no atomic form; if "
                            "only one thread updates it, write a[i] = a[i] {} x",
                            function_.symbols[store.symbol()].name,
                            is_boolean_store(store) ? "^= on a bool" : "an algebraic product",
                            is_boolean_store(store) ? '^' : '*'));
        }
        return update.blocks[0];
    }

    bool is_boolean_store(const ir::Instr& store) const {
        return function_.types[store.operands.back()] == Scalar::Bool;
    }

    const ir::Function& function_;
    const ir::Values& markers_;
    std::vector<bool> is_partitioned_;
};

} // namespace

void detail::update_element(const dynamic::Variable& element, Type type, Op op, const Value& operand,
                            Location location) {
    ir::Builder& builder = ir::Builder::current(location);
    const ElementRef target = element.get_store_target();
    const auto emit_non_atomic_update = [&] {
        ElementRef whole_element = target;
        whole_element.component = 0;
        const Value previous = whole_element.load().extract_components(target.component, type);
        target.store(compute_update(op, previous, operand, location));
    };
    if (builder.function().symbols[target.symbol].kind == ir::SymbolKind::Local) {
        return emit_non_atomic_update();
    }
    builder.begin_if(builder.mark_update(), location);
    emit_atomic_update(target, type, op, operand, location);
    builder.begin_else();
    emit_non_atomic_update();
    builder.end_if();
}

void ir::resolve_updates(Function& function, const Values& markers, std::optional<LaunchKind> launch_kind) {
    if (!markers.empty()) {
        UpdateResolver(function, markers, launch_kind).resolve_block(function.body);
    }
}

ir::LaunchKind ir::infer_launch_kind(const Function& function) {
    bool uses_elements = false;
    bool uses_rows = std::ranges::any_of(function.symbols, [](const Symbol& symbol) {
        return symbol.kind == SymbolKind::Row || symbol.kind == SymbolKind::PerRow;
    });
    for_each_instr(function.body, [&](const Instr& instr) {
        uses_elements |= instr.op == Op::Element;
        uses_rows |= instr.op == Op::Row;
    });
    return uses_elements ? LaunchKind::EachElement : uses_rows ? LaunchKind::EachRow : LaunchKind::Grid;
}

} // namespace weft
