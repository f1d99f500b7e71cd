#pragma once

#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tools/benchmarks/beams.hpp"

namespace weft::test {

inline elastic::Body make_body(elastic::Body body, double young, vec3d offset = {}, vec3d velocity = {}) {
    body.material.young = young;
    body.translate(offset);
    body.velocity = velocity;
    return body;
}

inline elastic::Body make_cube(double side_length, int cells) {
    return elastic::box({side_length, side_length, side_length}, {cells, cells, cells});
}

inline std::vector<elastic::Settings> get_all_solver_settings() {
    return {{},
            {.solver = "jgs2_local"},
            {.solver = "jgs2_local", .schedule = "gauss_seidel"},
            {.solver = "vbd"},
            {.solver = "newton"}};
}

/// Runs `step_count` steps, requires each to converge, and returns the final positions.
inline std::vector<vec3d> run_steps(const elastic::Simulation& simulation, int step_count) {
    for (int step = 0; step < step_count; ++step) {
        CAPTURE(step);
        REQUIRE(simulation.step().converged);
    }
    return simulation.positions().read();
}

} // namespace weft::test
