#pragma once

#include "codegen/cpu/compile.hpp"
#include "codegen/cpu/lanes.hpp"

#include <array>

namespace weft::codegen::cpu {

/// The values that the entry function provides to the code of each packet.
struct PacketInputs {
    const LoweredKernel* kernel = nullptr;
    std::vector<llvm::Value*> symbols;                        ///< A scalar's value or an array's address.
    std::array<llvm::Value*, coordinate_count> coordinates{}; ///< The coordinates of lane 0.
    llvm::Value* fault = nullptr;
    llvm::Value* printer = nullptr;
    llvm::Value* mask = nullptr; ///< Has at least one active lane.
    std::vector<Lanes> values;   ///< The values that `emit_invariants` defined.
    std::unordered_set<const ir::Instr*> emitted;
    std::vector<Remark>* remarks = nullptr; ///< Receives optimization remarks. May be null.
};

/// Emits the computations, loads and checks that are identical in all packets of a call, and records them in
/// `inputs`.
void emit_invariants(LaneBuilder& builder, const ir::Function& function,
                     const UniformityInfo& uniformity_info, PacketInputs& inputs);

/// Emits the remaining instructions of `function` for one packet, with one thread in each lane. The insertion
/// point ends up after the packet's code.
void emit_packet(LaneBuilder& builder, const ir::Function& function, const UniformityInfo& uniformity_info,
                 const PacketInputs& inputs);

} // namespace weft::codegen::cpu
