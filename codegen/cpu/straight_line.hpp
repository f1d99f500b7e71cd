#pragma once

#include "codegen/cpu/atomics.hpp"
#include "codegen/cpu/packet.hpp"

namespace weft::codegen::cpu {

/// Emits the instructions of a packet other than control flow, and stores their values.
class StraightLineEmitter {
public:
    StraightLineEmitter(LaneBuilder& builder, const ir::Function& function,
                        const UniformityInfo& uniformity_info, const PacketInputs& inputs)
        : values(inputs.values), mask(inputs.mask), b_(builder), function_(function),
          uniformity_info_(uniformity_info), inputs_(inputs), use_counts_(ir::count_uses(function)) {}

    void emit(const ir::Instr& instr);
    /// Emits the pending atomics as one batch. Must be called before emitting control flow.
    void flush_atomics();

    void define(ir::ValueId id, llvm::Value* value) {
        define(id, {function_.types[id], uniformity_info_.by_value[id], value});
    }

    /// A check establishes a `Window` for its index, which is valid only until the end of the check's block.
    std::size_t get_window_count() const { return windowed_values_.size(); }
    void truncate_windows(std::size_t window_count);

    std::vector<Lanes> values;
    llvm::Value* mask;

private:
    void define(ir::ValueId id, Lanes lanes);
    llvm::SmallVector<Lanes, 2> get_operands(const ir::Instr& instr, std::size_t first = 0) const;
    void add_remark(const ir::Instr& instr, Remark::Kind kind) const;
    void emit_access(const ir::Instr& instr);
    void emit_print(const ir::Instr& instr);
    void emit_check(const ir::Instr& instr);

    LaneBuilder& b_;
    const ir::Function& function_;
    const UniformityInfo& uniformity_info_;
    const PacketInputs& inputs_;
    std::vector<int> use_counts_;
    std::vector<Atomic> pending_atomics_;
    ir::Values windowed_values_;
};

} // namespace weft::codegen::cpu
