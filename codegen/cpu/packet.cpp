// Lowers structured control flow for a packet of lanes.
//
// Code executes only while at least one lane is active, so uniform loads and checks need no guard. A uniform
// jump is a branch. A jump inside a divergent `if` or loop saves its mask and operands in the slots of its
// target, and execution continues with the remaining lanes.

#include "codegen/cpu/packet.hpp"

#include "codegen/cpu/straight_line.hpp"
#include "codegen/passes/rewrite.hpp"

#include <algorithm>
#include <deque>
#include <ranges>

namespace weft::codegen::cpu {
namespace {

using ir::Op;
using llvm::BasicBlock;
using llvm::Value;

class PacketEmitter {
public:
    PacketEmitter(LaneBuilder& builder, const ir::Function& function, const UniformityInfo& uniformity_info,
                  const PacketInputs& inputs)
        : b_(builder), function_(function), uniformity_info_(uniformity_info), inputs_(inputs),
          emitter_(builder, function, uniformity_info, inputs), end_(builder.create_block("packet.end")) {}

    void run() {
        emit_block(function_.body);
        b_.SetInsertPoint(end_);
    }

private:
    /// Whether a jump must preserve the values of inactive lanes in a slot.
    enum class Blend : std::uint8_t { IfOtherLanes, Never, Always };

    /// A jump target, with slots for the incoming mask and values: the end of an `if`, or the start or end of
    /// a loop.
    struct JumpTarget {
        const ir::Values* receivers = nullptr;
        std::vector<llvm::AllocaInst*> slots;
        llvm::AllocaInst* lanes = nullptr;
        BasicBlock* block = nullptr;
        int jump_count = 0; ///< The number of jumps to this target emitted so far.
        std::vector<Blend> blends;
    };

    /// An `if` or loop that encloses the current instruction.
    struct Frame {
        const ir::Instr* instr = nullptr;
        bool divergent = false;
        JumpTarget exit_target;
        JumpTarget continue_target;
        BasicBlock* rejoin = nullptr; ///< Where a divergent frame continues when no lane is active.
        bool loses_lanes = false;     ///< Some lanes may jump to an outer target while others remain.
    };

    void emit_block(const ir::Block& block) {
        const std::size_t outer_window_count = emitter_.get_window_count();
        for (const ir::Instr& instr : block.instrs) {
            const ir::Effect effect = ir::get_op_info(instr.op).effect;
            if (effect == ir::Effect::HasBlocks || effect == ir::Effect::Terminator) {
                emitter_.flush_atomics();
                instr.op == Op::If     ? emit_if(instr)
                : instr.op == Op::Loop ? emit_loop(instr)
                                       : emit_jump(instr);
            } else if (!inputs_.emitted.contains(&instr)) {
                emitter_.emit(instr);
            }
        }
        emitter_.truncate_windows(outer_window_count);
    }

    JumpTarget create_jump_target(const ir::Values& receivers, const char* name) {
        JumpTarget destination{.receivers = &receivers,
                               .lanes = b_.create_alloca(b_.get_vector_type(Scalar::Bool)),
                               .block = b_.create_block(name),
                               .blends = std::vector<Blend>(receivers.size())};
        b_.CreateStore(b_.get_empty_mask(), destination.lanes);
        for (const ir::ValueId id : receivers) {
            const Scalar scalar = function_.types[id];
            llvm::Type* type = uniformity_info_.by_value[id].is_varying() ? b_.get_vector_type(scalar)
                                                                          : b_.get_scalar_type(scalar);
            destination.slots.push_back(b_.create_alloca(type));
            b_.CreateStore(llvm::Constant::getNullValue(type), destination.slots.back());
        }
        return destination;
    }

    /// Adds the active lanes and their `passed` values to the slots of `destination`. If `has_other_lanes` is
    /// set, the values of the other lanes in those slots are preserved.
    void store_jump_operands(JumpTarget& destination, const ir::Values& passed, bool has_other_lanes) {
        for (std::size_t k = 0; k < passed.size(); ++k) {
            const Lanes& source = emitter_.values[passed[k]];
            Value* value = source.value;
            if (uniformity_info_.by_value[(*destination.receivers)[k]].is_varying()) {
                const bool blends = destination.blends[k] == Blend::IfOtherLanes
                                        ? has_other_lanes
                                        : destination.blends[k] == Blend::Always;
                value = blends ? b_.blend_lanes(emitter_.mask, b_.to_vector(source),
                                                b_.load_alloca(destination.slots[k]))
                               : b_.to_vector(source);
            }
            b_.CreateStore(value, destination.slots[k]);
        }
        b_.CreateStore(has_other_lanes ? b_.CreateOr(b_.load_alloca(destination.lanes), emitter_.mask)
                                       : emitter_.mask,
                       destination.lanes);
    }

    void enter_target(const JumpTarget& destination) {
        b_.SetInsertPoint(destination.block);
        for (std::size_t k = 0; k < destination.slots.size(); ++k) {
            emitter_.define((*destination.receivers)[k], b_.load_alloca(destination.slots[k]));
        }
    }

    /// Returns the block at which execution continues after all active lanes have jumped: the rejoin block of
    /// the innermost divergent frame at depth `outermost` or deeper, or `fallback` if there is none.
    BasicBlock* find_rejoin_block(std::size_t outermost, BasicBlock* fallback) const {
        for (std::size_t depth = frames_.size(); depth-- > outermost;) {
            if (frames_[depth].divergent) {
                return frames_[depth].rejoin;
            }
        }
        return fallback;
    }

    std::size_t find_target_frame(const ir::Instr& jump) const {
        std::size_t depth = frames_.size() - 1;
        for (int loop_count = jump.op == Op::Break ? jump.outer_loop_count() : 0; jump.op != Op::Yield;
             --depth) {
            if (frames_[depth].instr->op == Op::Loop && loop_count-- == 0) {
                break;
            }
        }
        return depth;
    }

    /// Records that the active lanes exit every frame at depth `outermost` or deeper.
    void mark_exited_frames(std::size_t outermost) {
        bool is_divergent = false;
        for (std::size_t depth = frames_.size(); depth-- > outermost;) {
            is_divergent |= frames_[depth].divergent;
            frames_[depth].loses_lanes |= is_divergent;
        }
    }

    void emit_jump(const ir::Instr& jump) {
        if (jump.op == Op::Return) {
            mark_exited_frames(0);
            b_.CreateBr(find_rejoin_block(0, end_));
            return;
        }
        const std::size_t depth = find_target_frame(jump);
        Frame& frame = frames_[depth];
        JumpTarget& destination = jump.op == Op::Continue ? frame.continue_target : frame.exit_target;
        const bool first = destination.jump_count++ == 0;
        store_jump_operands(destination, jump.operands, frame.divergent && (jump.op == Op::Break || !first));
        mark_exited_frames(depth + 1);
        // If a loop's only `continue` ends its body, no other lanes are pending, so it branches directly.
        const bool branches_directly = jump.op == Op::Continue && first && depth + 1 == frames_.size();
        b_.CreateBr(branches_directly ? destination.block : find_rejoin_block(depth, destination.block));
    }

    Frame& push_frame(const ir::Instr& instr) {
        return frames_.emplace_back(Frame{&instr, uniformity_info_.divergent.contains(&instr),
                                          create_jump_target(instr.results, "done")});
    }

    void pop_frame(Value* entry_mask) {
        const Frame frame = std::move(frames_.back());
        frames_.pop_back();
        enter_target(frame.exit_target);
        emitter_.mask = frame.loses_lanes ? b_.load_alloca(frame.exit_target.lanes) : entry_mask;
        if (frame.loses_lanes && frame.divergent) {
            continue_if_active(find_rejoin_block(0, end_));
        }
    }

    void continue_if_active(BasicBlock* fallback) {
        BasicBlock* active = b_.create_block("active");
        b_.CreateCondBr(b_.emit_any(emitter_.mask), active, fallback);
        b_.SetInsertPoint(active);
    }

    /// An arm with only constants and a jump is safe to execute with an empty mask, and cheaper than testing
    /// the mask.
    static bool is_jump_only(const ir::Block& arm) {
        return std::all_of(arm.instrs.begin(), arm.instrs.end() - 1,
                           [](const ir::Instr& instr) { return instr.op == Op::Constant; });
    }

    static bool is_yield_only(const ir::Block& arm) {
        return is_jump_only(arm) && arm.instrs.back().op == Op::Yield;
    }

    /// Returns the arm to emit first. The first arm stores its results without blending, so an arm that only
    /// yields has no cost in that position.
    static int select_first_arm(const ir::Instr& branch) {
        return is_yield_only(branch.blocks[1]) && !is_jump_only(branch.blocks[0]) ? 1 : 0;
    }

    /// Returns whether `value`, defined in `block`, equals `origin` in every lane that is inactive in
    /// `block`.
    bool preserves_inactive_lanes(ir::ValueId value, ir::ValueId origin, const ir::Block& block) const {
        for (const ir::Instr& instr : std::views::reverse(block.instrs)) {
            const auto result = std::ranges::find(instr.results, value);
            if (result != instr.results.end() && instr.op == Op::If &&
                uniformity_info_.divergent.contains(&instr)) {
                const ir::Block& first_arm = instr.blocks[select_first_arm(instr)];
                value = is_yield_only(first_arm)
                            ? first_arm.instrs.back().operands[result - instr.results.begin()]
                            : value;
            }
        }
        return value == origin;
    }

    /// A loop result needs no blend if it is a loop parameter that later iterations preserve in the exited
    /// lanes. With mask registers, preserving it has no cost.
    void plan_blends(const ir::Instr& loop, Frame& frame) const {
        const ir::Block& body = loop.blocks[0];
        std::vector<const ir::Instr*> jumps;
        ir::for_each_loop_jump(body, [&](const ir::Instr& jump, int outer_loop_count) {
            if (outer_loop_count == 0) {
                jumps.push_back(&jump);
            }
        });
        if (!frame.divergent || jumps.size() != 2 || jumps[0]->op != Op::Break ||
            jumps[1]->op != Op::Continue || jumps[1] != &body.instrs.back()) {
            return;
        }
        for (std::size_t k = 0; k < loop.results.size(); ++k) {
            const auto parameter = std::ranges::find(body.parameters, jumps[0]->operands[k]);
            if (parameter == body.parameters.end() || !uniformity_info_.by_value[*parameter].is_varying()) {
                continue;
            }
            const std::size_t parameter_index = parameter - body.parameters.begin();
            const bool is_preserved =
                preserves_inactive_lanes(jumps[1]->operands[parameter_index], *parameter, body);
            if (is_preserved || b_.has_mask_registers()) {
                frame.exit_target.blends[k] = Blend::Never;
                frame.continue_target.blends[parameter_index] =
                    is_preserved ? Blend::IfOtherLanes : Blend::Always;
            }
        }
    }

    void emit_if(const ir::Instr& instr) {
        Value* entry_mask = emitter_.mask;
        const Lanes condition = emitter_.values[instr.operands[0]];
        Frame& frame = push_frame(instr);
        if (frame.divergent) {
            Value* taken = b_.to_vector(condition);
            const int first_arm = select_first_arm(instr);
            for (const int arm : {first_arm, 1 - first_arm}) {
                frame.rejoin = arm == first_arm ? b_.create_block("second_arm") : frame.exit_target.block;
                emitter_.mask = b_.and_masks(entry_mask, arm == 0 ? taken : b_.CreateNot(taken));
                if (!is_jump_only(instr.blocks[arm])) {
                    continue_if_active(frame.rejoin);
                }
                emit_block(instr.blocks[arm]);
                b_.SetInsertPoint(frame.rejoin);
            }
        } else {
            const std::array arms{b_.create_block("then"), b_.create_block("else")};
            b_.CreateCondBr(condition.value, arms[0], arms[1]);
            for (const int arm : {0, 1}) {
                b_.SetInsertPoint(arms.at(arm));
                emitter_.mask = entry_mask;
                emit_block(instr.blocks[arm]);
            }
        }
        pop_frame(entry_mask);
    }

    void emit_loop(const ir::Instr& instr) {
        Value* entry_mask = emitter_.mask;
        Frame& frame = push_frame(instr);

        frame.continue_target = create_jump_target(instr.blocks[0].parameters, "loop");
        frame.rejoin = frame.divergent ? b_.create_block("iteration.end") : nullptr;
        store_jump_operands(frame.continue_target, instr.operands, false);
        plan_blends(instr, frame);
        b_.CreateBr(frame.continue_target.block);

        enter_target(frame.continue_target);
        if (frame.divergent) {
            emitter_.mask = b_.load_alloca(frame.continue_target.lanes);
            b_.CreateStore(b_.get_empty_mask(), frame.continue_target.lanes);
        }
        emit_block(instr.blocks[0]);
        if (frame.divergent) {
            b_.SetInsertPoint(frame.rejoin);
            b_.CreateCondBr(b_.emit_any(b_.load_alloca(frame.continue_target.lanes)),
                            frame.continue_target.block, frame.exit_target.block);
        }
        pop_frame(entry_mask);
    }

    LaneBuilder& b_;
    const ir::Function& function_;
    const UniformityInfo& uniformity_info_;
    const PacketInputs& inputs_;
    StraightLineEmitter emitter_;
    std::deque<Frame> frames_;

    BasicBlock* end_;
};

} // namespace

void emit_invariants(LaneBuilder& builder, const ir::Function& function,
                     const UniformityInfo& uniformity_info, PacketInputs& inputs) {
    PacketInputs prologue_inputs = inputs;
    prologue_inputs.mask = builder.get_full_mask();
    prologue_inputs.remarks = nullptr;
    StraightLineEmitter emitter(builder, function, uniformity_info, prologue_inputs);
    const std::vector<bool> written = find_written_symbols(function.body, function);
    const auto is_defined = [&](ir::ValueId value) { return emitter.values[value].value != nullptr; };
    bool all_threads_execute = true;
    for (const ir::Instr& instr : function.body.instrs) {
        const bool pure = ir::get_op_info(instr.op).effect == ir::Effect::Pure;
        const bool movable =
            pure || (all_threads_execute &&
                     (instr.op == Op::LoweredCheck || (instr.op == Op::Load && !written[instr.symbol()])));
        if (movable && std::ranges::all_of(instr.operands, is_defined) &&
            std::ranges::all_of(instr.results, [&](ir::ValueId value) {
            return uniformity_info.by_value[value].is_uniform();
        })) {
            emitter.emit(instr);
            inputs.emitted.insert(&instr);
        }
        for (const ir::Block& nested : instr.blocks) {
            ir::for_each_instr(
                nested, [&](const ir::Instr& inner) { all_threads_execute &= inner.op != Op::Return; });
        }
    }
    inputs.values = std::move(emitter.values);
}

void emit_packet(LaneBuilder& builder, const ir::Function& function, const UniformityInfo& uniformity_info,
                 const PacketInputs& inputs) {
    PacketEmitter(builder, function, uniformity_info, inputs).run();
}

} // namespace weft::codegen::cpu
