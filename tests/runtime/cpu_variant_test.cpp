// Checks which kernel variant the CPU back end chooses for a launch.

#include "runtime/cpu/variant.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

namespace weft::test {
namespace {

codegen::Variant choose_variant(const AnyKernel& kernel, const Shape& dimensions, int lane_count) {
    constexpr int worker_count = 2;
    const runtime::Launch launch{.kernel = kernel.ir(),
                                 .dimensions = dimensions,
                                 .arguments = std::vector<runtime::Argument>(kernel.parameters().size())};
    return runtime::cpu::choose_variant(launch, {.lane_count = lane_count}, worker_count);
}

const Kernel loop_kernel{"loop", [](Int iteration_count) {
    Float x = 0.5;
    for ([[maybe_unused]] const Int iteration : range(iteration_count)) {
        x *= x;
    }
}};

TEST_CASE("the interleave factor of a short loop depends on how well packets fit the last extent") {
    const auto [lane_count, last_extent, expected_factor] = GENERATE(table<int, int, int>({{8, 16, 2},
                                                                                           {8, 17, 1},
                                                                                           {8, 24, 4},
                                                                                           {8, 32, 4},
                                                                                           {8, 33, 2},
                                                                                           {8, 48, 4},
                                                                                           {8, 96, 4},
                                                                                           {8, 128, 4},
                                                                                           {8, 1024, 2},
                                                                                           {4, 16, 4},
                                                                                           {16, 32, 2},
                                                                                           {16, 33, 1},
                                                                                           {16, 96, 2}}));
    CAPTURE(lane_count, last_extent);
    const codegen::Variant variant = choose_variant(loop_kernel, {1000, last_extent}, lane_count);
    CHECK(variant.interleave_factor == expected_factor);
    CHECK(!variant.is_flat);
}

TEST_CASE("a kernel without a loop is not interleaved") {
    const Kernel kernel{"no_loop", [](Int /*unused*/) {}};
    CHECK(choose_variant(kernel, {1000, 32}, 8).interleave_factor == 1);
}

TEST_CASE("a grid with very short lines is flattened, and a few threads with loops run as scalar code") {
    CHECK(choose_variant(loop_kernel, {1000, 15}, 8).is_flat);
    CHECK(choose_variant(loop_kernel, {4}, 8).is_scalar);
    CHECK(!choose_variant(loop_kernel, {5}, 8).is_scalar);
}

} // namespace
} // namespace weft::test
