// Tests that each optimization is applied. The random kernel tests verify that passes preserve results.

#include "codegen/cpu/compile.hpp"
#include "codegen/cpu/uniformity.hpp"
#include "codegen/lower.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

namespace weft::test {
namespace {

using ir::Op;

int count_instructions(const AnyKernel& kernel, Op op, ir::LaunchKind kind = ir::LaunchKind::Grid) {
    int instruction_count = 0;
    const codegen::LoweredKernel lowered = codegen::lower_kernel(*kernel.ir(), {kind});
    ir::for_each_instr(lowered.function.body,
                       [&](const ir::Instr& instr) { instruction_count += instr.op == op ? 1 : 0; });
    return instruction_count;
}

TEST_CASE("bounds-check elimination removes exactly the checks that loop bounds prove") {
    const Kernel in_bounds{"in_bounds", [](Array<float> x) {
        for (const Int i : range(x.size())) {
            for (const Int j : range(i + 1, x.size())) {
                x[j] += x[i];
            }
        }
    }};
    CHECK(count_instructions(in_bounds, Op::LoweredCheck) == 0);
    const Kernel tiled{"tiled", [](Array<float> x) {
        for (const Int first : range(0, x.size(), 32)) {
            for (const Int j : range(first, min(first + 32, x.size()))) {
                x[j] = 0;
            }
        }
    }};
    CHECK(count_instructions(tiled, Op::LoweredCheck) == 0);
    const Kernel unproven{"unproven", [](Array<float> x, Array<float> y, Int start) {
        for (const Int i : range(x.size())) {
            y[i] = x[i + 1];
        }
        for (const Int i : range(start, x.size())) {
            x[i] = 0;
        }
    }};
    CHECK(count_instructions(unproven, Op::LoweredCheck) == 3);
}

TEST_CASE("common subexpression elimination reuses a load until a store may alias it") {
    const Kernel kernel{"reuse", [](Array<const float> x, Array<float> y) {
        y[0] = x[0] + x[0];
        y[1] = x[0];
    }};
    CHECK(count_instructions(kernel, Op::Load) == 2);
}

TEST_CASE("if-conversion replaces short pure branches with selects") {
    const Kernel kernel{"short", [](Array<float> x) {
        Float value = x[0];
        WEFT_IF (value > 0 && value < 9) {
            value *= 2;
        }
        x[0] = value;
    }};
    CHECK(count_instructions(kernel, Op::If) == 0);
}

TEST_CASE("uniformity analysis classifies values as uniform, linear or varying") {
    const Kernel kernel{"uniformity", [](Array<int> out, Int base) {
        const Int i = tid();
        out[base] = 0;
        out[base + 3 * i - i] = 0;
        out[i * i] = 0;
        Int last = 0;
        for (const Int j : range(i)) {
            out[j] = 0;
            last = j;
        }
        out[last] = 0;
    }};
    const codegen::LoweredKernel lowered = codegen::lower_kernel(*kernel.ir(), {});
    const codegen::cpu::UniformityInfo uniformity_info = codegen::cpu::analyze_uniformity(lowered.function);
    std::vector<std::optional<std::uint32_t>> strides;
    ir::for_each_instr(lowered.function.body, [&](const ir::Instr& instr) {
        if (instr.op == Op::Store) {
            strides.push_back(uniformity_info.by_value[instr.operands[0]].stride);
        }
    });
    // A loop counter is uniform inside its loop, and varying after a divergent exit.
    CHECK(strides == std::vector<std::optional<std::uint32_t>>{0, 2, {}, 0, {}});
}

#ifdef __x86_64__
TEST_CASE("AVX-512 code uses 512-bit registers and mask registers") {
    const Kernel kernel{"scale", [](Array<float> x, Float factor) { x[tid()] *= factor; }};
    const codegen::cpu::Target target{"avx512", "skylake-avx512", "", 16, true};
    const std::string code =
        compile_kernel(codegen::lower_kernel(*kernel.ir(), {}), target, codegen::cpu::Output::Assembly);
    CHECK_THAT(code, has_substring("vmulps") && has_substring("%zmm") && has_substring("{%k") &&
                         !has_substring("gather") && !has_substring("vmulss"));
}
#endif

} // namespace
} // namespace weft::test
