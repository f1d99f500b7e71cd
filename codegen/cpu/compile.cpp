#include "codegen/cpu/compile.hpp"

#include "codegen/cpu/entry.hpp"
#include "codegen/cpu/llvm_error.hpp"

#include <llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Support/VirtualFileSystem.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/Transforms/Scalar/ADCE.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>
#include <llvm/Transforms/Scalar/LICM.h>
#include <llvm/Transforms/Scalar/SimplifyCFG.h>
#include <llvm/Transforms/Scalar/Sink.h>
#include <llvm/Transforms/Utils/Mem2Reg.h>

#include <mutex>

namespace weft::codegen::cpu {
namespace {

std::unique_ptr<llvm::TargetMachine> create_target_machine(const Target& target) {
    initialize_llvm();
    llvm::orc::JITTargetMachineBuilder builder{llvm::Triple(llvm::sys::getProcessTriple())};
    builder.setCPU(target.processor).setFeatures(target.features);
    builder.setRelocationModel(llvm::Reloc::PIC_).setCodeModel(llvm::CodeModel::Small);
    builder.getOptions().AllowFPOpFusion = llvm::FPOpFusion::Strict;
    return value_or_throw(builder.createTargetMachine());
}

/// The input is already vectorized and free of redundancy, so a short pipeline suffices. InstCombine is
/// omitted: it is slow, and it narrows masks to the i1 vectors that `LaneBuilder` avoids.
void optimize_function(llvm::Function& function, llvm::TargetMachine& machine) {
    llvm::LoopAnalysisManager loops;
    llvm::FunctionAnalysisManager functions;
    llvm::CGSCCAnalysisManager call_graph;
    llvm::ModuleAnalysisManager modules;
    // No pass reads files. The default file system is a global object that concurrent compilations would
    // share.
    llvm::PassBuilder builder(&machine, {}, std::nullopt, nullptr,
                              llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>());
    builder.registerModuleAnalyses(modules);
    builder.registerFunctionAnalyses(functions);
    builder.registerLoopAnalyses(loops);
    builder.crossRegisterProxies(loops, functions, call_graph, modules);

    llvm::FunctionPassManager passes;
    passes.addPass(llvm::PromotePass());
    passes.addPass(llvm::EarlyCSEPass());
    passes.addPass(llvm::ADCEPass());
    passes.addPass(llvm::SimplifyCFGPass());
    passes.addPass(llvm::SinkingPass());
    passes.addPass(llvm::createFunctionToLoopPassAdaptor(llvm::LICMPass(llvm::LICMOptions()), true));
    passes.addPass(llvm::EarlyCSEPass());
    passes.run(function, functions);
}

} // namespace

void initialize_llvm() {
    static std::once_flag once;
    std::call_once(once, [] {
        llvm::InitializeNativeTarget();
        llvm::InitializeNativeTargetAsmPrinter();
    });
}

std::vector<Remark> collect_remarks(const LoweredKernel& kernel, const Target& target) {
    llvm::LLVMContext context;
    llvm::Module module("weft", context);
    return emit_entry(module, kernel, target);
}

std::string compile_kernel(const LoweredKernel& kernel, const Target& target, Output output) {
    const std::unique_ptr<llvm::TargetMachine> machine = create_target_machine(target);
    llvm::LLVMContext context;
    context.setDiscardValueNames(output == Output::Object);
    llvm::Module module("weft", context);
    module.setDataLayout(machine->createDataLayout());
    module.setTargetTriple(machine->getTargetTriple());
    emit_entry(module, kernel, target);

    llvm::SmallString<0> text;
    llvm::raw_svector_ostream stream(text);
    if (llvm::verifyModule(module, &stream)) {
        throw InternalError("invalid LLVM IR for kernel \"" + kernel.function.name +
                            "\": " + std::string(text));
    }
    optimize_function(*module.begin(), *machine);
    if (output == Output::LlvmIr) {
        module.print(stream, nullptr);
    } else {
        llvm::legacy::PassManager passes;
        const auto kind = output == Output::Object ? llvm::CodeGenFileType::ObjectFile
                                                   : llvm::CodeGenFileType::AssemblyFile;
        if (machine->addPassesToEmitFile(passes, stream, nullptr, kind)) {
            throw InternalError("LLVM cannot emit code for processor \"" + target.processor + '"');
        }
        passes.run(module);
    }
    return std::string(text);
}

} // namespace weft::codegen::cpu
