#include "codegen/cpu/entry.hpp"

#include "codegen/cpu/abi.hpp"
#include "codegen/cpu/access.hpp"
#include "codegen/cpu/interior.hpp"
#include "codegen/cpu/packet.hpp"

#include <llvm/IR/Module.h>

namespace weft::codegen::cpu {
namespace {

using llvm::Value;

llvm::Function* declare_entry(llvm::Module& module, LaneBuilder& b, int lane_count) {
    auto* type = llvm::FunctionType::get(b.getInt8Ty(),
                                         {b.getPtrTy(), b.getPtrTy(), b.getPtrTy(), b.getPtrTy()}, false);
    auto* entry = llvm::Function::Create(type, llvm::Function::ExternalLinkage, entry_name, module);
    entry->addFnAttr(llvm::Attribute::NoUnwind);
    entry->addRetAttr(llvm::Attribute::ZExt);
    // Without these attributes, LLVM splits each 512-bit vector into two 256-bit vectors.
    for (const char* attribute : {"prefer-vector-width", "min-legal-vector-width"}) {
        entry->addFnAttr(attribute, std::to_string(32 * lane_count));
    }
    // Local arrays can make the stack frame larger than the stack's guard page.
    entry->addFnAttr("probe-stack", "inline-asm");
    return entry;
}

Value* load_symbol(LaneBuilder& b, const ir::Symbol& symbol, Value* slot_address) {
    llvm::Type* memory_type = get_memory_type(b, symbol.type.scalar);
    switch (symbol.kind) {
        case ir::SymbolKind::Scalar:
            return b.CreateTrunc(b.CreateLoad(memory_type, slot_address),
                                 b.get_scalar_type(symbol.type.scalar));
        case ir::SymbolKind::Local: {
            const std::uint64_t bytes =
                static_cast<std::uint64_t>(symbol.get_element_count()) * symbol.type.size();
            llvm::AllocaInst* local = b.create_alloca(llvm::ArrayType::get(b.getInt8Ty(), bytes * b.width()));
            local->setAlignment(llvm::Align(64));
            return local;
        }
        default: return b.CreateLoad(b.getPtrTy(), slot_address);
    }
}

/// Returns whether to emit a second version of the body for interior packets. That is profitable for short
/// kernels without loops, where masks and checks are a large fraction of the work.
bool should_split_interior(const ir::Function& function) {
    constexpr int max_instruction_count = 250;
    int instruction_count = 0;
    ir::for_each_instr(function.body, [&](const ir::Instr& instr) {
        instruction_count += instr.op == ir::Op::Loop && ir::can_repeat(instr.blocks[0])
                                 ? max_instruction_count
                             : instr.operands.empty() ? 0
                                                      : 1;
    });
    return instruction_count < max_instruction_count;
}

/// Emits the loop over packets, from the lane coordinate in `inputs` up to `end`.
void emit_packet_loop(LaneBuilder& b, const ir::Function& function, PacketInputs inputs, Value* end) {
    const UniformityInfo uniformity_info = analyze_uniformity(function);
    llvm::BasicBlock* done = b.create_block("return");
    b.emit_likely_branch(b.CreateICmpSLT(inputs.coordinates[lane_coordinate], end), done);
    emit_invariants(b, function, uniformity_info, inputs);
    llvm::AllocaInst* next = b.create_alloca(b.getInt32Ty());
    b.CreateStore(inputs.coordinates[lane_coordinate], next);
    llvm::BasicBlock* prologue = b.GetInsertBlock();
    llvm::BasicBlock* header = b.create_block("packets");
    b.CreateBr(header);
    const auto begin_packet = [&](llvm::BasicBlock* block) {
        b.SetInsertPoint(block);
        return inputs.coordinates[lane_coordinate] = b.load_alloca(next);
    };
    const auto finish_packet = [&](Value* first, Value* mask) {
        inputs.mask = mask;
        emit_packet(b, function, uniformity_info, inputs);
        inputs.remarks = nullptr;
        b.CreateStore(b.CreateAdd(first, b.getInt32(b.width())), next);
    };

    llvm::BasicBlock* boundary = header;
    if (should_split_interior(function)) {
        llvm::BasicBlock* interior_body = b.create_block("interior");
        llvm::BasicBlock* interior_exit = b.create_block("interior.end");
        boundary = b.create_block("boundary");
        Value* first = begin_packet(interior_body);
        Interior interior(b, prologue, first, end);
        b.interior = &interior;
        finish_packet(first, b.get_full_mask());
        b.interior = nullptr;
        const auto load_next_lane = [&] { return b.CreateZExt(b.load_alloca(next), b.getInt64Ty()); };
        b.CreateCondBr(b.CreateICmpSLE(load_next_lane(), interior.max_lane()), interior_body, interior_exit);
        b.SetInsertPoint(interior_exit);
        b.CreateCondBr(b.CreateICmpSLT(b.load_alloca(next), end), boundary, done);
        b.SetInsertPoint(header);
        b.CreateCondBr(b.CreateAnd(b.CreateICmpSGE(load_next_lane(), interior.min_lane()),
                                   b.CreateICmpSLE(load_next_lane(), interior.max_lane())),
                       interior_body, boundary);
    }
    Value* first = begin_packet(boundary);
    Value* remaining = b.CreateSub(end, first);
    finish_packet(first, b.from_i1(b.CreateICmpSLT(b.get_step_vector(), b.splat(remaining))));
    b.CreateCondBr(b.CreateICmpSGT(remaining, b.getInt32(b.width())), header, done);
    b.SetInsertPoint(done);
}

} // namespace

std::vector<Remark> emit_entry(llvm::Module& module, const LoweredKernel& kernel, const Target& target) {
    const ir::Function& function = kernel.function;
    LaneBuilder b(module.getContext(), target, kernel.variant.interleave_factor);
    llvm::Function* entry = declare_entry(module, b, target.lane_count);
    b.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "entry", entry));

    std::vector<Remark> remarks;
    PacketInputs inputs{.kernel = &kernel,
                        .fault = entry->getArg(2),
                        .printer = entry->getArg(3),
                        .values = std::vector<Lanes>(function.types.size()),
                        .remarks = &remarks};
    for (unsigned s = 0; s < function.symbols.size(); ++s) {
        inputs.symbols.push_back(
            load_symbol(b, function.symbols[s], b.CreateConstGEP1_32(b.getInt64Ty(), entry->getArg(0), s)));
    }
    const auto load_span_field = [&](std::size_t offset) {
        return b.CreateLoad(b.getInt32Ty(), b.CreateConstGEP1_64(b.getInt8Ty(), entry->getArg(1), offset));
    };
    for (std::size_t k = 0; k < coordinate_count; ++k) {
        inputs.coordinates.at(k) = load_span_field(offsetof(Span, coordinates) + (k * sizeof(int)));
    }
    if (kernel.variant.kind == ir::LaunchKind::EachRow) {
        Value* lane_bit = b.CreateShl(b.splat(b.getInt32(1)), b.get_step_vector());
        inputs.mask = b.from_i1(
            b.CreateIsNotNull(b.CreateAnd(b.splat(load_span_field(offsetof(Span, active_mask))), lane_bit)));
        emit_packet(b, function, analyze_uniformity(function), inputs);
    } else {
        emit_packet_loop(b, function, inputs, load_span_field(offsetof(Span, end)));
    }
    b.CreateRet(b.getInt8(1));
    return remarks;
}

} // namespace weft::codegen::cpu
