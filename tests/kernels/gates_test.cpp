#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/reference_courses.hpp"

namespace weft::test {
namespace {

/// Returns densely packed anchors. Every fourth sequence has three coincident gates.
std::vector<Points> make_overlapping_anchors(int sequence_count) {
    Random random(4);
    std::vector<Points> sequences(sequence_count);
    for (int row = 0; Points& gates : sequences) {
        gates.resize(5 + random.draw_int(9));
        std::ranges::generate(
            gates, [&] { return Point{random.draw_real(-0.5, 0.5), random.draw_real(-0.5, 0.5)}; });
        if (row++ % 4 == 0) {
            gates[1] = gates[2] = gates[4];
        }
    }
    return sequences;
}

std::vector<Points> run_gate_solve(const Device& target_device, const std::vector<Points>& anchors,
                                   const GateSettings& settings, int first_env = 0) {
    const RowArray<vec2> position = make_row_array(target_device, anchors, 16);
    relax_gate_spheres(position, settings, first_env);
    return read_rows(position);
}

TEST_CASE("the gate solve matches the float64 reference and is bit-identical on all device variants",
          "[device]") {
    const GateSettings settings{.gate_radius = 0.13};
    const std::vector<Points> anchors =
        run_gate_solve(device(), make_overlapping_anchors(41), {.gate_solve_iters = 0});
    std::vector<Points> expected;
    for (int env = 3; const Points& gates : anchors) {
        expected.push_back(run_reference_gate_solve(gates, settings, env++));
    }
    const std::vector<Points> cpu_result = run_gate_solve(Device::cpu(), anchors, settings, 3);
    CHECK(compute_row_errors(cpu_result, expected)[20] < 1e-6);
    CHECK(compute_row_errors(cpu_result, expected).back() < 3e-3 * settings.gate_radius);
    CHECK(compute_row_errors(anchors, expected)[5] > 0.01);
    for (const Device& variant : get_device_variants()) {
        CHECK((run_gate_solve(variant, anchors, settings, 3) == cpu_result));
    }
}

TEST_CASE("a gate solve of k iterations equals the first k iterations of a longer one", "[device]") {
    // Coincident gates separate in iteration 0, so the iterations from k on do not depend on their index.
    const std::vector<Points> anchors = make_overlapping_anchors(20);
    const std::vector<Points> full_result =
        run_gate_solve(device(), anchors, {.gate_radius = 0.13, .gate_solve_iters = 8});
    for (int k = 1; k < 8; ++k) {
        const std::vector<Points> partial_result =
            run_gate_solve(device(), anchors, {.gate_radius = 0.13, .gate_solve_iters = k});
        CHECK((partial_result != full_result));
        CHECK((run_gate_solve(device(), partial_result, {.gate_radius = 0.13, .gate_solve_iters = 8 - k}) ==
               full_result));
    }
}

TEST_CASE("finish_gates computes frames and sets each fault bit", "[device]") {
    const Points square{{1, 0}, {0, 1}, {-1, 0}, {0, -1}};
    const RowArray<vec2> anchors = make_row_array(device(),
                                                  {square,
                                                   {{0, 0}, {1, 0}, {0, 1}},
                                                   Points(6, {1, 1}),
                                                   {{1, 0}, {0, 1}, {HUGE_VAL, 0}, {0, -1}},
                                                   {{1, 0}, {0, 1}, {1, 0}, {0, -1}},
                                                   {{0, 0}, {0.1, 0.05}, {0.1, 3}, {-3, 3}, {-3, 0}}},
                                                  6);
    const GateSettings settings{.gate_solve_iters = 0, .gate_width = 0.5, .max_gates = 5};
    const Gates gates(device(), 6, settings);
    device().capture([&] { finish_gates(anchors, settings, gates); }).replay();

    using namespace gate_fault;
    CHECK(gates.faults.read() ==
          std::vector{0, too_few_gates, too_many_gates, not_finite, no_tangent | too_close, bars_cross});
    CHECK(gates.valid.read() == std::vector<std::uint8_t>{1, 0, 0, 0, 0, 0});
    CHECK(gates.rows.counts().read() == std::vector{4, 3, 0, 4, 4, 5});
    CHECK(gates.tangent.read()[0] == vec2{0, 1});
    CHECK(gates.normal.read()[0] == vec2{-1, 0});
    CHECK(gates.left.read()[0] == vec2{0.75, 0});
    CHECK(gates.right.read()[0] == vec2{1.25, 0});
    CHECK(std::isnan(gates.right.read()[4].x));
}

} // namespace
} // namespace weft::test
