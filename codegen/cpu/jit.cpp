#include "codegen/cpu/jit.hpp"

#include "codegen/cpu/compile.hpp"
#include "codegen/cpu/llvm_error.hpp"

#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>

#include <cmath>
#include <cstring>
#include <mutex>

namespace weft::codegen::cpu {
namespace {

namespace orc = llvm::orc;

/// The process-wide JIT linker. Each kernel has a separate library, so that it can be unloaded individually.
class Linker {
public:
    Linker() {
        initialize_llvm();
        orc::LLJITBuilder builder;
        builder.setLinkProcessSymbolsByDefault(false).setPlatformSetUp(orc::setUpInactivePlatform);
        builder.setObjectLinkingLayerCreator([](orc::ExecutionSession& session, const auto&... /*unused*/) {
            return std::make_unique<orc::ObjectLinkingLayer>(session);
        });
        jit_ = value_or_throw(builder.create());
        define_c_library();
    }

    orc::JITDylib& add_library() {
        const std::scoped_lock lock(mutex_);
        orc::JITDylib& library =
            jit_->getExecutionSession().createBareJITDylib(std::to_string(++library_count_));
        library.addToLinkOrder(jit_->getMainJITDylib());
        return library;
    }

    Entry link_object(orc::JITDylib& library, std::string_view object) {
        const std::scoped_lock lock(mutex_);
        throw_if_error(jit_->addObjectFile(library, llvm::MemoryBuffer::getMemBufferCopy(object)));
        return value_or_throw(jit_->lookup(library, entry_name)).toPtr<Entry>();
    }

    void remove_library(orc::JITDylib& library) {
        const std::scoped_lock lock(mutex_);
        llvm::consumeError(jit_->getExecutionSession().removeJITDylib(library));
    }

private:
    /// Defines the C library functions that LLVM calls if the target has no matching instruction. Their
    /// results are exactly specified.
    void define_c_library() {
        orc::SymbolMap symbols;
        const auto add_symbol = [&](const std::string& name, auto* function) {
            symbols[jit_->mangleAndIntern(name)] = {orc::ExecutorAddr::fromPtr(function),
                                                    llvm::JITSymbolFlags::Exported};
        };
        add_symbol("memset", &std::memset);
        add_symbol("memcpy", &std::memcpy);
        add_symbol("memmove", &std::memmove);

        const auto add_overloads = [&]<class... Doubles>(const std::string& name, auto* float_function,
                                                         double (*double_function)(Doubles...)) {
            add_symbol(name + 'f', float_function);
            add_symbol(name, double_function);
        };
        add_overloads("fmod", &::fmodf, &::fmod);
        add_overloads("fma", &::fmaf, &::fma);
        add_overloads("floor", &::floorf, &::floor);
        add_overloads("ceil", &::ceilf, &::ceil);
        add_overloads("trunc", &::truncf, &::trunc);
        add_overloads("rint", &::rintf, &::rint);
        throw_if_error(jit_->getMainJITDylib().define(orc::absoluteSymbols(std::move(symbols))));
    }

    std::mutex mutex_;
    std::unique_ptr<orc::LLJIT> jit_;
    std::uint64_t library_count_ = 0;
};

/// The linker is never destroyed, so that kernels can be released in any order at process exit.
Linker& get_linker() {
    static auto* const instance = new Linker;
    return *instance;
}

} // namespace

LoadedCode::LoadedCode(std::string_view object) {
    const std::shared_ptr<orc::JITDylib> library(
        &get_linker().add_library(), [](orc::JITDylib* released) { get_linker().remove_library(*released); });
    entry_ = get_linker().link_object(*library, object);
    library_ = library;
}

} // namespace weft::codegen::cpu
