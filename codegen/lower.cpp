#include "codegen/lower.hpp"

#include "codegen/passes/passes.hpp"

#include <weft/dsl/error.hpp>
#include <weft/dsl/float_mode.hpp>

#include <cstdlib>
#include <format>
#include <print>

namespace weft::codegen {
namespace {

/// Applies passes to one kernel, and dumps and verifies the IR between them if the environment requests it.
class PassRunner {
public:
    explicit PassRunner(LoweredKernel& kernel) : kernel_(kernel) {
        // NOLINTBEGIN(concurrency-mt-unsafe): Weft never calls setenv
        verifies_ = std::getenv("WEFT_VERIFY_PASSES") != nullptr;
        const char* const filter = std::getenv("WEFT_DUMP_PASSES");
        // NOLINTEND(concurrency-mt-unsafe)
        dumps_ = filter != nullptr && kernel.function.name.contains(filter);
    }

    /// `pass` either maps an `ir::Function` to a new one, or modifies the `LoweredKernel`.
    template <class Pass, class... Arguments>
    void operator()(const char* name, Pass pass, const Arguments&... arguments) const {
        if constexpr (std::invocable<Pass, LoweredKernel&, const Arguments&...>) {
            pass(kernel_, arguments...);
        } else {
            kernel_.function = pass(std::move(kernel_.function), arguments...);
        }
        inspect_result(name);
    }

private:
    void inspect_result(const char* pass_name) const {
        if (dumps_) {
            std::println(stderr, "// after {}\n{}", pass_name, to_string(kernel_));
        }
        try {
            if (verifies_) {
                ir::verify(kernel_.function);
            }
        } catch (const InternalError& error) {
            throw InternalError(std::format("after {}: {}", pass_name, error.reason()));
        }
    }

    LoweredKernel& kernel_;
    bool verifies_ = false;
    bool dumps_ = false;
};

#define WEFT_RUN_PASS(pass, ...) run_pass(#pass, pass __VA_OPT__(, ) __VA_ARGS__)

void run_floating_point_passes(const PassRunner& run_pass, bool allows_contraction) {
    if (allows_contraction) {
        WEFT_RUN_PASS(contract_multiply_add);
    }
    WEFT_RUN_PASS(remove_custom_gradients);
    WEFT_RUN_PASS(expand_elementary_functions);
}

} // namespace

ir::Function lower_floating_point(ir::Function function) {
    LoweredKernel kernel(std::move(function), {});
    run_floating_point_passes(PassRunner(kernel), kernel.function.allows_contraction);
    return std::move(kernel.function);
}

LoweredKernel lower_kernel(const ir::TracedFunction& traced, const Variant& variant) {
    const DefaultFloatMode mode;
    LoweredKernel kernel(traced, variant);
    const PassRunner run_pass(kernel);
    run_floating_point_passes(run_pass, traced.allows_contraction);

    // Replace parameters, subscripts and thread indices with what a back end supplies.
    WEFT_RUN_PASS(insert_checks, traced.usage);
    WEFT_RUN_PASS(demote_private_atomics);
    WEFT_RUN_PASS(stage_array_slices);
    WEFT_RUN_PASS(lower_thread_indices, traced.usage);
    WEFT_RUN_PASS(flatten_storage, traced.usage);
    WEFT_RUN_PASS(split_struct_accesses);
    WEFT_RUN_PASS(assign_argument_slots);

    // Replace the operations that differ between processors.
    WEFT_RUN_PASS(expand_atomics);
    WEFT_RUN_PASS(expand_half_floats);
    WEFT_RUN_PASS(expand_arithmetic);
    if (!variant.gpu) {
        WEFT_RUN_PASS(expand_float_min_max);
    }

    // Optimize.
    WEFT_RUN_PASS(eliminate_common_subexpressions);
    WEFT_RUN_PASS(eliminate_bounds_checks);
    if (variant.gpu && variant.kind == ir::LaunchKind::EachElement) {
        WEFT_RUN_PASS(simplify_row_indices);
    }
    WEFT_RUN_PASS(eliminate_common_subexpressions);
    WEFT_RUN_PASS(convert_ifs_to_selects, !variant.gpu);
    WEFT_RUN_PASS(eliminate_common_subexpressions);
    WEFT_RUN_PASS(eliminate_dead_code);
    WEFT_RUN_PASS(hoist_loop_invariants);
    if (variant.gpu) {
        WEFT_RUN_PASS(batch_loads);
    }
    if (variant.lanes_per_thread > 1) {
        WEFT_RUN_PASS(distribute_loops);
        WEFT_RUN_PASS(eliminate_dead_code);
    }
    ir::verify(kernel.function);
    return kernel;
}

#undef WEFT_RUN_PASS

} // namespace weft::codegen
