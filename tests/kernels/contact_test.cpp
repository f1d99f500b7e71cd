#include "tests/support/elastic.hpp"
#include "tests/support/intersections.hpp"
#include "tools/jobs/elastic_scene.hpp"

namespace weft::test {
namespace {

using namespace elastic;

struct RunSummary {
    int iteration_count = 0;
    int cg_step_count = 0;
    int max_contact_count = 0;
    std::vector<vec3d> x;
};

/// Runs `step_count` steps, and requires each to converge and to be free of intersections.
RunSummary run_and_check_intersections(const Scene& scene, const Settings& settings, int step_count) {
    const Simulation simulation(device(), scene, settings);
    const std::vector<vec3i> faces = collect_surface_faces(scene);
    RunSummary summary;
    for (int step = 0; step < step_count; ++step) {
        CAPTURE(step);
        const StepReport report = simulation.step();
        summary = {summary.iteration_count + report.iterations, summary.cg_step_count + report.cg_steps,
                   std::max(summary.max_contact_count, report.contacts), simulation.positions().read()};
        REQUIRE(report.converged);
        REQUIRE(count_intersections(scene, faces, summary.x) == 0);
    }
    return summary;
}

Body make_fixed_slab(vec3d size, vec3i cells) {
    Body body = make_body(box(size, cells), 1e7, {-size.x / 2, -size.y, -size.z / 2});
    body.pin({-9, -9, -9}, {9, 9, 9});
    return body;
}

TEST_CASE("the reference intersection test detects overlapping cubes") {
    const Scene scene{.bodies = {make_cube(1, 1), make_body(make_cube(1, 1), 1, {0.5, 0.4, 0.3})}};
    std::vector<vec3d> x = scene.bodies[0].vertices;
    x.append_range(scene.bodies[1].vertices);
    CHECK(count_intersections(scene, collect_surface_faces(scene), x) > 0);
}

TEST_CASE("every frame of every example is free of intersections", "[long]") {
    int script_count = 0;
    for (const std::filesystem::path& path :
         std::filesystem::directory_iterator(get_environment_variable("WEFT_EXAMPLES_DIR") + "/elastic")) {
        CAPTURE(path);
        jobs::Script script(path, std::vector<std::string>());
        Settings settings;
        settings.visit(script);
        const RunSummary summary = run_and_check_intersections(jobs::read_scene(script, device()), settings,
                                                               script.get_required("steps"));
        CHECK(summary.cg_step_count <= 12 * summary.iteration_count);
        ++script_count;
    }
    CHECK(script_count == 5);
}

TEST_CASE("a block at 20 m/s does not tunnel through a thin slab") {
    Body clamped_slab = make_body(box({0.6, 0.004, 0.6}, {6, 1, 6}), 1e8, {-0.3, -0.004, -0.3});
    clamped_slab.pin({-1, -1, -1}, {-0.3, 1, 1});
    clamped_slab.pin({0.3, -1, -1}, {1, 1, 1});
    for (const Body& target : {make_fixed_slab({0.6, 0.002, 0.6}, {1, 1, 1}), clamped_slab}) {
        for (const double young : {1e6, 1e9}) {
            CAPTURE(young, target.pinned.size());
            const Body block = make_body(make_cube(0.1, 3), young, {-0.04, 0.13, -0.06}, {0, -20, 0});
            CHECK(run_and_check_intersections({.bodies = {target, block}}, {}, 8).x.back().y > 0);
        }
    }
}

TEST_CASE("folding cloth does not self-intersect, and the contact buffers grow") {
    Body cloth = make_body(sheet({0.15, 0.8}, {4, 24}), 1e5);
    cloth.rotate({1, 0, 0}, -85);
    cloth.rotate({0, 0, 1}, 2);
    cloth.translate({0, 0.01, 0});
    const RunSummary summary = run_and_check_intersections({.bodies = {cloth}, .planes = {{}}},
                                                           {.contact_distance = 0.003, .friction = 0.5}, 50);
    CHECK(summary.max_contact_count > std::ssize(cloth.vertices)); // More than the plane alone can cause.
    CHECK(std::ranges::max(summary.x, {}, &vec3d::y).y < 0.1);
}

TEST_CASE("every solver resolves contact of a block with a plane, a sphere and another block") {
    const Scene scene{.bodies = {make_body(make_cube(0.1, 2), 1e5, {0, 0.002, 0}),
                                 make_body(make_cube(0.1, 2), 1e5, {0.02, 0.11, 0.01}, {0, -1, 0})},
                      .planes = {{}},
                      .spheres = {{{0.16, 0.05, 0.06}, 0.057}}};
    const RunSummary reference = run_and_check_intersections(scene, {.solver = "newton", .friction = 0.3}, 6);
    for (Settings settings : get_all_solver_settings()) {
        CAPTURE(settings.solver);
        settings.friction = 0.3;
        const RunSummary summary = run_and_check_intersections(scene, settings, 6);
        CHECK(beams::compute_distance(summary.x, reference.x) < 2e-3);
        CHECK((settings.solver != "jgs2" ||
               summary.iteration_count <= (1.5 * reference.iteration_count) + (2 * 6)));
    }
}

TEST_CASE("a block on a slope sticks below the angle of friction, and slides above it") {
    const Body block = make_body(box({0.2, 0.05, 0.1}, {4, 1, 2}), 1e7, {-0.93, 0.0009, -0.04});
    for (const Scene& scene : {Scene{.bodies = {block}, .planes = {{}}},
                               Scene{.bodies = {block, make_fixed_slab({2, 0.1, 1}, {5, 1, 2})}}}) {
        for (const double degrees : {24.0, 30.0, 40.0}) { // The angle of friction is 26.6 degrees.
            CAPTURE(scene.bodies.size(), degrees);
            const double angle = degrees * std::numbers::pi / 180;
            const Simulation simulation(
                device(), scene,
                {.gravity = {9.81 * std::sin(angle), -9.81 * std::cos(angle), 0}, .friction = 0.5});
            run_steps(simulation, 30);
            const double early_velocity = simulation.velocities().read()[0].x;
            run_steps(simulation, 40);
            const double late_velocity = simulation.velocities().read()[0].x;
            if (degrees < 26) {
                CHECK(std::abs(late_velocity) < 1e-3);
            } else {
                CHECK((late_velocity - early_velocity) / 0.4 ==
                      Approx(9.81 * (std::sin(angle) - (0.5 * std::cos(angle)))).epsilon(0.05));
            }
        }
    }
}

TEST_CASE("the sliding distance matches Coulomb friction for an initial gap far below contact_distance") {
    const Body block = make_body(box({0.2, 0.05, 0.1}, {4, 1, 2}), 1e7, {0, 0.0001, 0}, {1, 0, 0});
    const RunSummary summary =
        run_and_check_intersections({.bodies = {block}, .planes = {{}}}, {.friction = 0.3}, 45);
    CHECK(summary.x[0].x == Approx(1 / (2 * 0.3 * 9.81)).epsilon(0.1));
}

TEST_CASE("a sphere supports a face that is larger than the sphere") {
    const Body plate = make_body(box({1, 0.1, 1}, {1, 1, 1}), 1e7, {-0.5, 0.11, -0.5});
    const RunSummary summary =
        run_and_check_intersections({.bodies = {plate}, .spheres = {{{0.01, 0, -0.02}, 0.1}}}, {}, 15);
    CHECK(summary.x[0].y + summary.x[5].y == Approx(0.2).epsilon(0.05));
}

TEST_CASE("a body with an open seam has self-contact, and pinned bodies may touch") {
    Body patches = make_body(sheet({1, 1}, {1, 1}), 1e5);
    patches.pinned = {0, 1, 2, 3, 4};
    patches.vertices.insert(
        patches.vertices.end(),
        {{0, 0, 0}, {-1, 0, 0}, {-1, 0, -1}, {0.3, 0.01, 0.4}, {0.5, 0.01, 0.4}, {0.4, 0.01, 0.7}});
    patches.triangles.insert(patches.triangles.end(), {{4, 5, 6}, {7, 8, 9}});
    Body wall = make_fixed_slab({1, 1, 1}, {1, 1, 1});
    wall.translate({1.5, 0.5, 0.5});
    const Simulation simulation(device(), {.bodies = {patches, wall}});
    CHECK(simulation.step().tangled == 0);
    CHECK(run_steps(simulation, 10)[7].y > 0);
}

TEST_CASE("a collision conserves total momentum") {
    Scene scene{.bodies = {make_body(make_cube(0.1, 3), 1e5, {}, {2, 0, 0}),
                           make_body(make_cube(0.1, 3), 1e7, {0.13, 0.03, 0.02}, {-1, 0.5, 0})}};
    scene.bodies[1].material.density = 3000;
    const Simulation simulation(device(), scene, {.gravity = {}, .friction = 0.4});
    run_steps(simulation, 12);
    const std::vector<vec3d> velocities = simulation.velocities().read();
    std::array<vec3d, 2> momenta{};
    for (int body = 0; body < 2; ++body) {
        const double corner_mass = scene.bodies[body].material.density * 1e-3 / (4 * 6 * 27);
        for (const vec4i& tet : scene.bodies[body].tets) {
            for (int k = 0; k < 12; ++k) {
                momenta.at(body)[k % 3] += corner_mass * velocities[(64 * body) + tet[k / 3]][k % 3];
            }
        }
    }
    CHECK(momenta[0].x < 0);
    const vec3d total{momenta[0].x + momenta[1].x, momenta[0].y + momenta[1].y, momenta[0].z + momenta[1].z};
    CHECK(beams::compute_distance({total}, {{-1, 1.5, 0}}) < 1e-3 * 5);
}

TEST_CASE("a body with edges shorter than contact_distance has no self-contact force at rest") {
    const Body small_body = make_body(box({0.002, 0.0003, 0.001}, {6, 2, 3}), 1e3);
    CHECK(run_steps(Simulation(device(), {.bodies = {small_body, make_body(small_body, 1e3, {1, 0, 0})}},
                               {.gravity = {}}),
                    2)[30] == small_body.vertices[30]);
}

TEST_CASE("self-contact is enabled when a body no longer self-intersects") {
    // One body that consists of two overlapping cubes. The second cube moves out of the first and then back
    // toward it.
    Body two_cubes = make_body(make_cube(0.1, 1), 1e6);
    for (int k = 0; k < 8; ++k) {
        two_cubes.vertices.push_back(
            {two_cubes.vertices[k].x + 0.07, two_cubes.vertices[k].y + 0.01, two_cubes.vertices[k].z + 0.02});
    }
    for (const auto& [a, b, c, d] : make_cube(0.1, 1).tets) {
        two_cubes.tets.push_back({a + 8, b + 8, c + 8, d + 8});
    }
    for (const bool has_self_contact : {true, false}) {
        two_cubes.self_contact = has_self_contact;
        const Simulation simulation(device(), {.bodies = {two_cubes}}, {.gravity = {}});
        CHECK(simulation.step().tangled == static_cast<int>(has_self_contact));
        std::vector<vec3d> velocities(16);
        for (const double speed : {1.0, -1.0}) {
            std::fill(velocities.begin() + 8, velocities.end(), vec3d{speed, 0, 0});
            simulation.velocities().write(velocities);
            const std::vector<vec3d> x = run_steps(simulation, 6);
            CHECK((x[0].x < -0.005) == (has_self_contact && speed < 0));
        }
    }
}

TEST_CASE("intersecting or touching initial positions are rejected with the names of the bodies") {
    const auto check_rejected = [](const std::string& message, const Body& other, Scene scene = {}) {
        scene.bodies = {make_body(make_cube(1, 1), 1e6, {5, 5, 5}), make_body(make_cube(1, 2), 1e6), other};
        scene.bodies[1].name = "anvil";
        CHECK_FAILS(UserError, message, Simulation(device(), scene));
    };
    const Body distant_body = make_body(make_cube(1, 1), 1e6, {-3, 1, 0});
    check_rejected("anvil and bodies[2] intersect or touch",
                   make_body(make_cube(1, 1), 1e6, {0.61, 0.33, 0.27}));
    check_rejected("anvil and bodies[2] intersect or touch", make_body(make_cube(1, 2), 1e6));
    check_rejected("anvil and bodies[2] intersect or touch",
                   make_body(make_cube(0.3, 1), 1e6, {0.1, 1, 0.1}));
    check_rejected("anvil and bodies[2] intersect or touch",
                   make_body(sheet({4, 4}, {1, 1}), 1e6, {-0.5, 0.3, -2.5}));
    check_rejected("bodies[2] is inside anvil", make_body(make_cube(0.2, 1), 1e6, {0.2, 0.2, 0.2}));
    check_rejected("anvil intersects the obstacle plane 0 at the start, with vertex 0", distant_body,
                   {.planes = {{{0, 0.1, 0}}}});
    check_rejected("anvil intersects the obstacle sphere 0 at the start, with a face at vertex", distant_body,
                   {.spheres = {{{0.3, 1, 0.2}, 0.05}}});
    check_rejected("the obstacle sphere 0 is inside anvil", distant_body,
                   {.spheres = {{{0.3, 0.3, 0.3}, 0.05}}});
    check_rejected("anvil touches the obstacle plane 0", distant_body, {.planes = {{}}});
    check_rejected("bodies[2] intersects the obstacle sphere 0", distant_body,
                   {.spheres = {{{-3, 1, 0}, 0.1}}});
}

/// Returns the positions after two steps of a scene with a solid, a cloth and every kind of contact pair.
std::vector<vec3d> simulate_contact_scene(const Device& target_device, const Settings& settings, int cells,
                                          const SimulationOptions& options = {}) {
    const Scene scene{
        .bodies = {make_body(make_cube(0.1, cells), 1e6, {0, 0.0007, 0}),
                   make_body(sheet({0.2, 0.2}, {2 * cells, 2 * cells}), 1e5, {-0.04, 0.1015, -0.06})},
        .planes = {{}}};
    const Simulation simulation(target_device, scene, settings, options);
    simulation.step();
    simulation.step();
    return simulation.positions().read();
}

TEST_CASE("elastic results are bitwise identical for every thread count and vector width") {
    for (const Settings& settings :
         {Settings{.friction = 0.3}, Settings{.solver = "newton", .friction = 0.3}}) {
        const std::vector<vec3d> expected =
            simulate_contact_scene(Device::cpu({.threads = 1}), settings, 8, {.graph = {.fuse = false}});
        for (const Device& variant : get_device_variants()) {
            CHECK(simulate_contact_scene(variant, settings, 8) == expected);
        }
    }
}

TEST_CASE("elastic results are bitwise identical on every device", "[device]") {
    for (const char* solver : {"jgs2", "jgs2_local", "vbd"}) {
        const Settings settings{.solver = solver, .max_iterations = 3, .friction = 0.3};
        CHECK(simulate_contact_scene(device(), settings, 2) ==
              simulate_contact_scene(Device::cpu({.threads = 1}), settings, 2));
    }
}

} // namespace
} // namespace weft::test
