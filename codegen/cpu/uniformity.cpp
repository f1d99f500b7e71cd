#include "codegen/cpu/uniformity.hpp"

#include "codegen/lowered_kernel.hpp"
#include "codegen/passes/rewrite.hpp"

#include <algorithm>

namespace weft::codegen::cpu {
namespace {

using ir::Op;

constexpr Uniformity uniform{0};
constexpr Uniformity varying{};

/// An optimistic fixed-point analysis. Values start as unknown and move monotonically toward varying.
class UniformityAnalysis {
public:
    explicit UniformityAnalysis(const ir::Function& function)
        : function_(function), definitions_(function), lattice_(function.types.size()) {}

    UniformityInfo run() && {
        while (changed_) {
            changed_ = false;
            visit_block(function_.body);
        }
        for (ir::ValueId value = 0; value < lattice_.size(); ++value) {
            uniformity_info_.by_value.push_back(get_uniformity(value));
        }
        return std::move(uniformity_info_);
    }

private:
    /// Only the results of a block that no thread completes remain unknown.
    Uniformity get_uniformity(ir::ValueId value) const { return lattice_[value].value_or(uniform); }

    void join_uniformity(ir::ValueId value, Uniformity incoming) {
        const Uniformity joined = !lattice_[value] || lattice_[value] == incoming ? incoming : varying;
        changed_ |= lattice_[value] != joined;
        lattice_[value] = joined;
    }

    void mark_divergent(const ir::Instr& instr) {
        changed_ |= uniformity_info_.divergent.insert(&instr).second;
    }

    void visit_block(const ir::Block& block) {
        for (const ir::Instr& instr : block.instrs) {
            const ir::Effect effect = ir::get_op_info(instr.op).effect;
            if (effect == ir::Effect::HasBlocks) {
                visit_nested(instr);
            } else if (effect == ir::Effect::Terminator) {
                visit_jump(instr);
            } else {
                for (const ir::ValueId result : instr.results) {
                    join_uniformity(result, compute_result_uniformity(instr));
                }
            }
        }
    }

    void visit_nested(const ir::Instr& instr) {
        const ir::Values& parameters = instr.blocks[0].parameters;
        if (instr.op == Op::If && !get_uniformity(instr.operands[0]).is_uniform()) {
            mark_divergent(instr);
        }
        for (std::size_t k = 0; k < parameters.size(); ++k) {
            join_uniformity(parameters[k], get_uniformity(instr.operands[k]));
        }
        enclosing_.push_back(&instr);
        for (const ir::Block& nested : instr.blocks) {
            visit_block(nested);
        }
        enclosing_.pop_back();

        // At a divergent join, a value keeps its uniformity only if all incoming jumps pass the same value.
        // The results of a divergent loop are always varying, because lanes exit in different iterations.
        const bool divergent = uniformity_info_.divergent.contains(&instr);
        const ir::Values* previous_operands = nullptr;
        ir::for_each_transfer(instr, [&](const ir::Values& receivers, const ir::Values& passed) {
            if (&passed == &instr.operands) {
                return;
            }
            const bool exits_loop = instr.op == Op::Loop && &receivers == &instr.results;
            for (std::size_t k = 0; k < receivers.size(); ++k) {
                const bool is_same_value =
                    !exits_loop && (previous_operands == nullptr || (*previous_operands)[k] == passed[k]);
                join_uniformity(receivers[k],
                                !divergent || is_same_value ? get_uniformity(passed[k]) : varying);
            }
            previous_operands = exits_loop ? previous_operands : &passed;
        });
    }

    /// A jump under divergent control flow makes every loop that it exits or continues divergent.
    void visit_jump(const ir::Instr& jump) {
        int loop_count = jump.op == Op::Yield    ? 0
                         : jump.op == Op::Return ? static_cast<int>(enclosing_.size())
                                                 : jump.outer_loop_count() + 1;
        bool is_divergent = false;
        for (auto outer = enclosing_.rbegin(); outer != enclosing_.rend() && loop_count > 0; ++outer) {
            is_divergent |= uniformity_info_.divergent.contains(*outer);
            if ((*outer)->op == Op::Loop) {
                --loop_count;
                if (is_divergent) {
                    mark_divergent(**outer);
                }
            }
        }
    }

    Uniformity compute_result_uniformity(const ir::Instr& instr) const {
        if (instr.op == Op::Tid) {
            return {instr.dimension() == lane_coordinate ? 1U : 0U};
        }
        if (ir::is_atomic(instr.op) ||
            (instr.op == Op::Load && function_.symbols[instr.symbol()].kind == ir::SymbolKind::Local)) {
            return varying;
        }
        if (std::ranges::all_of(instr.operands,
                                [&](ir::ValueId v) { return get_uniformity(v).is_uniform(); })) {
            return uniform;
        }
        const Scalar type = function_.types[instr.result()];
        return type == Scalar::I32 || type == Scalar::U32 ? compute_linear_uniformity(instr) : varying;
    }

    Uniformity compute_linear_uniformity(const ir::Instr& instr) const {
        const std::optional<std::uint32_t> a = get_uniformity(instr.operands.front()).stride;
        const std::optional<std::uint32_t> b = get_uniformity(instr.operands.back()).stride;
        if (!a || !b) {
            return varying;
        }
        const auto scale_stride = [](std::uint32_t stride, std::optional<std::uint64_t> factor) {
            return factor ? Uniformity{static_cast<std::uint32_t>(stride * *factor)} : varying;
        };
        switch (instr.op) {
            case Op::Convert:
            case Op::Bitcast: return {a};
            case Op::Neg: return {-*a};
            case Op::Add: return {*a + *b};
            case Op::Sub: return {*a - *b};
            case Op::Mul:
                return *b == 0 ? scale_stride(*a, definitions_.get_constant_bits(instr.operands[1]))
                               : scale_stride(*b, definitions_.get_constant_bits(instr.operands[0]));
            default: return varying;
        }
    }

    const ir::Function& function_;
    Definitions definitions_;
    std::vector<std::optional<Uniformity>> lattice_;
    std::vector<const ir::Instr*> enclosing_;
    UniformityInfo uniformity_info_;
    bool changed_ = true;
};

} // namespace

UniformityInfo analyze_uniformity(const ir::Function& function) {
    return UniformityAnalysis(function).run();
}

} // namespace weft::codegen::cpu
