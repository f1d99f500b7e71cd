#include "codegen/deterministic/atomic_usage.hpp"

#include "codegen/passes/rewrite.hpp"

#include <algorithm>

namespace weft::codegen::deterministic {
namespace {

using ir::Op;

AffineIndex match_affine_index(ir::ValueId value, const Definitions& definitions);

/// `instr` is an `Add` or a `Mul`.
AffineIndex match_affine_operation(const ir::Instr& instr, const Definitions& definitions) {
    for (const int operand_index : {0, 1}) {
        const std::optional<std::uint64_t> bits =
            definitions.get_constant_bits(instr.operands[operand_index]);
        if (bits && *bits <= INT32_MAX) {
            const auto constant = static_cast<std::int64_t>(*bits);
            AffineIndex index = match_affine_index(instr.operands[1 - operand_index], definitions);
            index.stride *= instr.op == Op::Mul ? constant : 1;
            index.min_offset = index.max_offset =
                instr.op == Op::Mul ? index.max_offset * constant : index.max_offset + constant;
            return std::max(index.stride, index.max_offset) <= INT32_MAX ? index : AffineIndex();
        }
    }
    return {};
}

AffineIndex match_affine_index(ir::ValueId value, const Definitions& definitions) {
    const ir::Instr* instr = definitions.find(value);
    switch (instr != nullptr ? instr->op : Op::Loop) {
        case Op::Tid: return {instr->dimension()};
        case Op::Row: return {0};
        case Op::Element: return {1};
        case Op::FromEnd: return match_affine_index(instr->operands[0], definitions);
        case Op::Add:
        case Op::Mul: return match_affine_operation(*instr, definitions);
        default: return {};
    }
}

std::vector<ArrayAccesses> collect_array_accesses(const ir::Function& kernel) {
    const Definitions definitions(kernel);
    const std::vector<int> use_counts = ir::count_uses(kernel);
    std::vector<ArrayAccesses> arrays(kernel.parameters().size());
    ir::for_each_instr(kernel.body, [&](const ir::Instr& instr) {
        if (!ir::is_access(instr.op) || instr.symbol() >= std::ssize(arrays)) {
            return;
        }
        const ir::Symbol& symbol = kernel.symbols[instr.symbol()];
        ArrayAccesses& array = arrays[instr.symbol()];
        std::vector<AffineIndex> indices(get_argument_rank(symbol) - symbol.rank, AffineIndex{0});
        for (const ir::ValueId subscript : std::span(instr.operands).first(symbol.rank)) {
            indices.push_back(match_affine_index(subscript, definitions));
        }
        for (std::size_t d = 0; d < array.indices.size(); ++d) {
            indices[d].merge(array.indices[d]);
        }
        array.indices = std::move(indices);

        array.component_ops.resize(symbol.type.component_count);
        array.atomic_lines.resize(symbol.type.component_count);
        const std::size_t first = instr.component();
        const std::size_t count =
            instr.op == Op::Store ? instr.operands.size() - symbol.rank : instr.results.size();
        for (std::size_t k = 0; k < count; ++k) {
            // Reading one field of a struct loads all of them, so an unused result is not an access.
            if (instr.op != Op::Load || use_counts[instr.results[k]] > 0) {
                array.component_ops[first + k].insert(instr.op);
            }
        }
        if (ir::is_atomic(instr.op)) {
            array.component_ops[first].insert(use_counts[instr.result()] > 0 ? Op::Load : instr.op);
            array.atomic_lines[first] = array.atomic_lines[first].value_or(instr.line);
        }
    });
    return arrays;
}

std::vector<SumTarget> collect_sum_targets(const ir::Function& kernel,
                                           const std::vector<ArrayAccesses>& arrays) {
    std::vector<SumTarget> targets;
    for (int symbol = 0; symbol < std::ssize(arrays); ++symbol) {
        std::optional<Scalar> previous_scalar;
        for (int k = 0; k < std::ssize(arrays[symbol].component_ops); ++k) {
            const Scalar scalar = kernel.symbols[symbol].type.get_component_layout(k).scalar;
            const bool is_summed =
                is_float(scalar) && arrays[symbol].component_ops[k].contains(Op::AtomicAdd);
            if (is_summed && previous_scalar == scalar) {
                targets.back().type = Type::vector(scalar, targets.back().type.component_count + 1);
            } else if (is_summed) {
                targets.push_back({symbol, k, scalar});
            }
            previous_scalar = is_summed ? std::optional(scalar) : std::nullopt;
        }
    }
    return targets;
}

/// Groups the floating-point atomic additions in `block` into updates.
void group_updates(const ir::Block& block, bool is_in_loop, AtomicUsage& usage) {
    const ir::Instr* previous = nullptr;
    for (const ir::Instr& instr : block.instrs) {
        for (const ir::Block& nested : instr.blocks) {
            group_updates(nested, is_in_loop || (instr.op == Op::Loop && ir::can_repeat(nested)), usage);
            previous = nullptr;
        }
        const std::optional<std::size_t> target = usage.find_sum_target(instr);
        if (!target) {
            continue;
        }
        if (previous != nullptr && usage.find_sum_target(*previous) == target &&
            previous->component() < instr.component() &&
            std::equal(instr.operands.begin(), instr.operands.end() - 1, previous->operands.begin())) {
            usage.update_ends.erase(previous->result());
        } else {
            ++usage.sum_targets[*target].update_count;
        }
        usage.sum_targets[*target].is_updated_in_loop |= is_in_loop;
        usage.update_ends.insert(instr.result());
        previous = &instr;
    }
}

} // namespace

void AffineIndex::merge(const AffineIndex& other) {
    dimension = dimension == other.dimension && stride == other.stride ? dimension : no_dimension;
    min_offset = std::min(min_offset, other.min_offset);
    max_offset = std::max(max_offset, other.max_offset);
}

bool AffineIndex::separates_threads(int launch_dimension, std::int64_t extent) const {
    return dimension == launch_dimension && max_offset - min_offset < stride &&
           (stride * (extent - 1)) + max_offset <= INT32_MAX;
}

AtomicUsage::AtomicUsage(const ir::Function& kernel)
    : arrays(collect_array_accesses(kernel)), sum_targets(collect_sum_targets(kernel, arrays)) {
    group_updates(kernel.body, false, *this);
}

std::optional<std::size_t> AtomicUsage::find_sum_target(const ir::Instr& instr) const {
    if (instr.op != Op::AtomicAdd) {
        return {};
    }
    const auto found = std::ranges::find_if(sum_targets, [&](const SumTarget& target) {
        const int index = instr.component() - target.first_component;
        return target.symbol == instr.symbol() && index >= 0 && index < target.type.component_count;
    });
    return found != sum_targets.end() ? std::optional<std::size_t>(found - sum_targets.begin())
                                      : std::nullopt;
}

int get_argument_rank(const ir::Symbol& parameter) {
    return parameter.rank + (parameter.kind == ir::SymbolKind::Array ? 0 : 1);
}

} // namespace weft::codegen::deterministic
