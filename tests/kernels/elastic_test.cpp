#include "tests/support/elastic.hpp"
#include "tools/formats/meshes.hpp"

namespace weft::test {
namespace {

using namespace elastic;
using beams::ConvergenceRecorder;
using beams::make_cantilever;

TEST_CASE("free fall matches the implicit Euler solution") {
    const Scene scene{.bodies = {make_body(make_cube(0.3, 2), 1e6, {}, {1, 2, 0}),
                                 make_body(sheet({1, 1}, {2, 2}), 1e5, {0, 0, 2}, {1, 2, 0})}};
    for (const Settings& settings : get_all_solver_settings()) {
        const Simulation simulation(device(), scene, settings);
        Body expected{.vertices = simulation.positions().read()};
        expected.translate({0.2, 0.4 - (9.81e-4 * 20 * 21 / 2), 0});
        CHECK(beams::compute_distance(run_steps(simulation, 20), expected.vertices) < 1e-11);
        CHECK(simulation.velocities().read().back().y == Approx(2 - (0.2 * 9.81)));
    }
}

TEST_CASE("cantilever deflection matches beam theory") {
    constexpr double young = 1e9;
    const auto compute_tip_deflection = [](int cross_section_cell_count) {
        Scene scene =
            make_cantilever(box({1, 0.1, 0.1}, {10 * cross_section_cell_count, cross_section_cell_count,
                                                cross_section_cell_count}),
                            young);
        scene.bodies[0].material.poisson = 0;
        const std::vector<vec3d> x = run_steps(Simulation(device(), scene, {.time_step = 1}), 3);
        // The center vertex of the tip.
        return 0.05 - x[x.size() - 1 - (cross_section_cell_count * (cross_section_cell_count + 2) / 2)].y;
    };
    const double bending = 1.5 * 1000 * 9.81 / (young * 0.1 * 0.1);
    const double shear = 1.2 * 1000 * 9.81 / young;
    // Richardson extrapolation: the excess stiffness of linear elements is quadratic in the element size.
    const double stiffness = ((4 / compute_tip_deflection(8)) - (1 / compute_tip_deflection(4))) / 3;
    CHECK(1 / stiffness == Approx(bending + shear).epsilon(0.02));
}

TEST_CASE("the extension and deflection of a cloth strip match plate theory") {
    Body strip = make_body(sheet({1, 0.1}, {80, 8}), 1e8);
    strip.material.poisson = 0;
    strip.material.bending = 500;
    strip.pin({-1, -1, -1}, {0, 1, 1});
    const Simulation hanging(device(), {.bodies = {strip}}, {.time_step = 0.1, .gravity = {10, 0, 0}});
    CHECK(run_steps(hanging, 5).back().x - 1 == Approx(1000 * 10 / 2e8).epsilon(0.01));
    strip.pin({-1, -1, -1}, {1.0 / 80, 1, 1});
    const Simulation clamped(device(), {.bodies = {strip}}, {.time_step = 0.1});
    // Hinges resist only mean curvature, so a strip with free edges deflects more than a plate.
    CHECK(-run_steps(clamped, 5).back().y == Approx(9.81 / (8 * 500)).epsilon(0.25));
}

constexpr double soft_young = 1e6;
constexpr double stiff_young = 2e7;

/// Returns a regular and an irregular mesh of the same beam. Gmsh generated beam.msh from beam.geo.
std::vector<Body> load_beam_meshes() {
    const std::filesystem::path data_directory = get_environment_variable("WEFT_TEST_DATA_DIR");
    return {beams::make_lattice_beam(5), formats::read_mesh(data_directory / "beam.msh")};
}

void check_iteration_counts(const Body& beam, double young) {
    const Scene scene = make_cantilever(beam, young);
    ConvergenceRecorder newton(device(), scene, {.solver = "newton"});
    ConvergenceRecorder jgs2(device(), scene, {});
    ConvergenceRecorder clustered(device(), scene, {.rest_memory = 0.5});
    ConvergenceRecorder jacobi(device(), scene, {.solver = "jgs2_local"});
    ConvergenceRecorder gauss_seidel(device(), scene, {.solver = "jgs2_local", .schedule = "gauss_seidel"});
    for (const beams::Trial& trial : beams::make_trials(device(), scene)) {
        CAPTURE(beam.tets.size(), young, trial.name);
        const auto count_iterations = [&](ConvergenceRecorder& solver) {
            const beams::ConvergenceSample last_iterate = solver.record_trial(trial).back();
            CHECK(last_iterate.error <= 1e-3);
            return last_iterate.report.iterations;
        };
        const int newton_iteration_count = count_iterations(newton);
        CHECK(count_iterations(jgs2) <= (1.5 * newton_iteration_count) + 2);
        CHECK(count_iterations(clustered) <= (1.5 * newton_iteration_count) + 3);
        CHECK(count_iterations(jacobi) <= (10 * newton_iteration_count) + 10);
        CHECK(count_iterations(gauss_seidel) <= (10 * newton_iteration_count) + 10);
    }
}

TEST_CASE("JGS2's iteration count is close to that of Newton's method", "[long]") {
    for (const Body& beam : load_beam_meshes()) {
        check_iteration_counts(beam, soft_young);
        check_iteration_counts(beam, stiff_young);
    }
}

void check_fallback_counts(double young) {
    for (const Body& beam : load_beam_meshes()) {
        const Scene scene = make_cantilever(beam, young);
        const std::vector<beams::Trial> cases = beams::make_trials(device(), scene);
        for (const char* schedule : {"jacobi", "gauss_seidel"}) {
            ConvergenceRecorder solver(device(), scene, {.solver = "jgs2_local", .schedule = schedule});
            for (const beams::Trial& trial : cases) {
                CAPTURE(beam.tets.size(), young, schedule, trial.name);
                const StepReport report = solver.record_trial(trial).back().report;
                CHECK(2 * report.fallbacks < report.iterations);
            }
        }
    }
}

TEST_CASE("jgs2_local falls back in fewer than half of its iterations for a soft material", "[long]") {
    check_fallback_counts(soft_young);
}

// Known limitation: after a large bend or twist, up to all iterations fall back. See docs/elastic.md.
TEST_CASE("jgs2_local falls back in fewer than half of its iterations for a stiff material",
          "[long][!shouldfail]") {
    check_fallback_counts(stiff_young);
}

TEST_CASE("vertex block descent takes at least 50 sweeps per JGS2 rest solve", "[long]") {
    const Scene scene = make_cantilever(beams::make_lattice_beam(5), 1e6);
    ConvergenceRecorder jgs2(device(), scene, {});
    ConvergenceRecorder vbd(device(), scene, {.solver = "vbd"});
    for (const beams::Trial& trial : beams::make_trials(device(), scene)) {
        const beams::ConvergenceSample vbd_result = vbd.record_trial(trial).back();
        CHECK(vbd_result.error <= 1e-3);
        CHECK(vbd_result.report.iterations >= 50 * jgs2.record_trial(trial).back().report.rest_solves);
    }
}

TEST_CASE("the convergence test bounds the true error for Young's moduli from 1e4 to 2e11") {
    for (const double young : {1e4, 1e7, 2e11}) {
        for (const double rest_memory : {2048.0, 0.3}) {
            CAPTURE(young, rest_memory);
            Scene scene = make_cantilever(beams::make_lattice_beam(4), young);
            scene.bodies[0].velocity = {0, 1, 0.5};
            const std::vector<vec3d> exact =
                run_steps(Simulation(device(), scene, {.solver = "newton", .tolerance = 1e-5}), 1);
            const Simulation simulation(device(), scene, {.rest_memory = rest_memory});
            CHECK(simulation.is_clustered() == (rest_memory < 1));
            const double initial_error = std::sqrt(exact.size()) * 0.01;
            CHECK(beams::compute_distance(run_steps(simulation, 1), exact) < 3e-3 * initial_error);
        }
    }
}

TEST_CASE("a body with inverted elements recovers its rest shape") {
    Body body = make_body(make_cube(0.2, 4), 1e6);
    body.start = body.vertices;
    Random random(3);
    for (vec3d& point : body.start) {
        point.x = point.x > 0.12 ? random.draw_real(-0.1, 0.1) : point.x;
    }
    for (Settings settings : get_all_solver_settings()) {
        CAPTURE(settings.solver);
        settings.gravity = {};
        const std::vector<vec3d> x = run_steps(Simulation(device(), {.bodies = {body}}, settings), 20);
        double max_strain = 0;
        for (const auto& [a, b, c, d] : body.tets) {
            for (const int other : {b, c, d}) {
                max_strain =
                    std::max(max_strain,
                             std::abs((beams::compute_distance({x[a]}, {x[other]}) /
                                       beams::compute_distance({body.vertices[a]}, {body.vertices[other]})) -
                                      1));
            }
        }
        CHECK(max_strain < 0.02);
    }
}

TEST_CASE("tet orientation does not affect results, and unreferenced and pinned vertices are fixed") {
    Scene scene = make_cantilever(beams::make_lattice_beam(1), 1e5);
    const std::vector<vec3d> expected = run_steps(Simulation(device(), scene), 3);
    std::ranges::for_each(scene.bodies[0].tets, [](vec4i& tet) { std::swap(tet.z, tet.w); });
    scene.bodies[0].vertices.push_back({0.5, -0.001, 0.1});
    const Simulation simulation(device(), scene);
    const std::vector<vec3d> x = run_steps(simulation, 3);
    CHECK(std::ranges::equal(expected, std::span(x).first(expected.size())));
    CHECK(x.front() == vec3d{});
    CHECK(x.back() == vec3d{0.5, -0.001, 0.1});
    simulation.reset();
    CHECK(run_steps(simulation, 3) == x);

    scene.bodies[0].pin({-1, -1, -1}, {1, 1, 1});
    for (const Settings& settings : get_all_solver_settings()) {
        CHECK(run_steps(Simulation(device(), scene, settings), 1) == scene.bodies[0].vertices);
    }
}

TEST_CASE("elastic forces are resolved at very small time steps") {
    const Scene scene = make_cantilever(beams::make_lattice_beam(1), 1e11);
    const double coarse = run_steps(Simulation(device(), scene, {.time_step = 4e-6}), 100)[4].y;
    CHECK(run_steps(Simulation(device(), scene, {.time_step = 2e-6}), 200)[4].y ==
          Approx(coarse).epsilon(0.03));
    CHECK(coarse > -0.7 * 9.81 * 4e-4 * 4e-4 / 2);
}

TEST_CASE("a step that reaches max_iterations is reported as not converged") {
    const StepReport report = Simulation(device(), make_cantilever(beams::make_lattice_beam(2), 1e7),
                                         {.solver = "vbd", .max_iterations = 37})
                                  .step();
    CHECK_FALSE(report.converged);
    CHECK(report.iterations == 37);
}

TEST_CASE("setup reports progress and preserves the state of std::rand") {
    std::string progress_log;
    // NOLINTBEGIN(concurrency-mt-unsafe, misc-predictable-rand): simulates an application that uses rand
    std::srand(5);
    const int expected = std::rand();
    std::srand(5);
    const Simulation simulation(device(), make_cantilever(beams::make_lattice_beam(2), 1e6),
                                {.solver = "jgs2_local"},
                                {.progress = [&](const std::string& activity) { progress_log += activity; }});
    CHECK(std::rand() == expected);
    // NOLINTEND(concurrency-mt-unsafe, misc-predictable-rand)
    CHECK_THAT(progress_log, has_substring("factorizing, 100%"));
    CHECK_THAT(progress_log, has_substring("fitting the Cubature weights"));
}

TEST_CASE("errors identify the invalid mesh element, material parameter or setting") {
    const auto check_rejected = [](const std::string& message,
                                   const std::function<void(Body&)>& corrupt_body) {
        Scene scene{.bodies = {make_body(make_cube(1, 1), 1e6), make_body(make_cube(1, 1), 1e6, {2, 0, 0})}};
        corrupt_body(scene.bodies[1]);
        CHECK_FAILS(UserError, message, Simulation(device(), scene));
    };
    check_rejected("bodies[1]: tet 2 references vertex 8, but there are 8 vertices",
                   [](Body& b) { b.tets[2].y = 8; });
    check_rejected("tet 3 references vertex -1", [](Body& b) { b.tets[3].x = -1; });
    check_rejected("tet 4 is degenerate", [](Body& b) { b.tets[4] = {0, 1, 2, 3}; });
    check_rejected("tets 1 and 6 overlap", [](Body& b) { b.tets.push_back(b.tets[1]); });
    check_rejected("vertex 5 is not finite", [](Body& b) { b.vertices[5].y = NAN; });
    check_rejected("must be non-empty; got 0 tets and 0 triangles", [](Body& b) { b.tets.clear(); });
    check_rejected("\"start\" has 1 positions, but there are 8 vertices", [](Body& b) { b.start.resize(1); });
    check_rejected("\"pinned\" references vertex 9", [](Body& b) { b.pinned = {9}; });
    check_rejected("jelly: \"young\" must be from", [](Body& b) { b.name = "jelly", b.material.young = 0; });
    check_rejected("\"poisson\" must be from -0.99 to 0.4999, not 0.5",
                   [](Body& b) { b.material.poisson = 0.5; });
    check_rejected("\"density\" must be from", [](Body& b) { b.material.density = -1; });
    check_rejected("triangle 1 is degenerate",
                   [](Body& b) { b.tets = {}, b.triangles = {{0, 1, 2}, {0, 1, 1}}; });
    check_rejected("triangles 0 and 1 have the same vertices",
                   [](Body& b) { b.tets = {}, b.triangles = {{0, 1, 2}, {2, 1, 0}}; });

    const Scene beam = make_cantilever(beams::make_lattice_beam(4), 1e6);
    CHECK_FAILS(UserError, "at least one body", Simulation(device(), {}));
    CHECK_FAILS(UserError, "\"time_step\" must be from", Simulation(device(), beam, {.time_step = 0}));
    CHECK_FAILS(UserError, "requires the full rest factorization",
                Simulation(device(), beam, {.solver = "jgs2_local", .rest_memory = 0.3}));
    CHECK_FAILS(UserError, "plane 0: \"point\" must be finite and \"normal\" finite and nonzero",
                Simulation(device(), {.bodies = beam.bodies, .planes = {{{}, {}}}}));
    CHECK_FAILS(UserError, "a scene can have at most", make_cube(1, 1000));
}

} // namespace
} // namespace weft::test
