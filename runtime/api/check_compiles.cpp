#include "codegen/cpu/compile.hpp"
#include "codegen/cuda/nvrtc.hpp"
#include "codegen/lower.hpp"
#include "runtime/cpu/device_state.hpp"
#include "runtime/cuda/plan.hpp"

#include <algorithm>

namespace weft {
namespace {

/// Infers the launch kind from the parameters of `function` and its use of `element()`.
ir::LaunchKind infer_launch_kind(const ir::TracedFunction& function) {
    const auto is_row_parameter = [](const ir::Symbol& symbol) {
        return symbol.kind == ir::SymbolKind::Row || symbol.kind == ir::SymbolKind::PerRow;
    };
    return function.usage.uses_element_index                         ? ir::LaunchKind::EachElement
           : std::ranges::any_of(function.symbols, is_row_parameter) ? ir::LaunchKind::EachRow
                                                                     : ir::LaunchKind::Grid;
}

} // namespace

std::vector<std::string> check_compiles(const AnyKernel& kernel) {
    const DefaultFloatMode mode;
    const ir::TracedFunction& function = *kernel.ir();
    const ir::LaunchKind kind = infer_launch_kind(function);
    const auto lower_for_device = [&](bool gpu) {
        return codegen::lower_kernel(function, {.kind = kind,
                                                .is_flat = gpu && kind == ir::LaunchKind::Grid,
                                                .launch_rank = std::max(function.tid_rank, 1),
                                                .gpu = gpu});
    };
    compile_kernel(lower_for_device(false), runtime::cpu::choose_target({}), codegen::cpu::Output::Object);
    const codegen::cuda::Nvrtc* nvrtc = codegen::cuda::Nvrtc::try_load();
    if (nvrtc == nullptr) {
        return {"LLVM"};
    }
    nvrtc->compile(codegen::cuda::generate_launch_source(lower_for_device(true),
                                                         codegen::cuda::ArgumentPassing::Indirect),
                   runtime::cuda::default_architecture, codegen::cuda::Output::Cubin);
    return {"LLVM", "NVRTC"};
}

} // namespace weft
