#pragma once

#include "codegen/cpu/lanes.hpp"

#include <llvm/ADT/SmallPtrSet.h>

namespace weft::codegen::cpu {

/// Index-set splitting for the packet loop. The interior is the range of packets in a span that are full and
/// touch no array boundary. Their code has no masks, clamps or bounds checks on linear indices. Each omitted
/// test instead narrows the range, which is computed once for each call.
class Interior {
public:
    /// `prologue` executes once, before the first packet. `lane` is the lane coordinate of a packet's first
    /// lane.
    Interior(LaneBuilder& builder, llvm::BasicBlock* prologue, llvm::Value* lane, llvm::Value* end);

    /// If `value` is `lane + c`, returns `c`, computed in the prologue. Otherwise returns null.
    llvm::Value* get_lane_offset(llvm::Value* value);
    /// Hoists `value` to the prologue if it is invariant across packets. Returns whether it is.
    bool make_invariant(llvm::Value* value);

    /// Excludes the packets for which `emit_consecutive_in_bounds(first, limit)` is false. Returns false if
    /// the prologue cannot compute which packets those are.
    bool require_in_bounds(llvm::Value* first, llvm::Value* limit);

    /// The inclusive bounds on the first lane coordinate of an interior packet, as i64.
    llvm::Value* min_lane() const { return min_lane_; }
    llvm::Value* max_lane() const { return max_lane_; }

private:
    llvm::IRBuilder<> prologue_builder_;
    llvm::Value* lane_;
    unsigned width_;
    llvm::SmallPtrSet<llvm::BasicBlock*, 8> invariant_blocks_;
    llvm::Value* min_lane_;
    llvm::Value* max_lane_;
};

} // namespace weft::codegen::cpu
