// Prints the tables of docs/elastic.md:
//   weft_elastic iterations PLOT.svg [BEAM.msh...]
//   weft_elastic timing | million | pile
//   weft_elastic contact SCRIPT...

#include "tools/benchmarks/beams.hpp"
#include "tools/formats/meshes.hpp"
#include "tools/jobs/elastic_scene.hpp"

#include <weft/dsl/join_text.hpp>

#include <sys/resource.h>

#include <format>
#include <fstream>
#include <iostream>
#include <print>
#include <ranges>

namespace {

using namespace weft;
using namespace weft::elastic;
using namespace weft::elastic::beams;

constexpr std::array stiffnesses{1e6, 2e7};

template <class Action>
double measure_seconds(const Action& action) {
    const auto start = std::chrono::steady_clock::now();
    action();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Writes the convergence `curves` to the SVG `file`, with logarithmic axes.
void write_convergence_plot(
    const std::string& file,
    const std::vector<std::pair<std::string, std::vector<ConvergenceSample>>>& curves) {
    const auto to_plot_x = [](double iterations) { return 70 + (150 * std::log10(iterations)); };
    const auto to_plot_y = [](double error) { return 20 - (90 * std::log10(std::max(error, 5e-4))); };
    std::ofstream svg(file);
    std::print(svg,
               "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 760 370' font-family='sans-serif' "
               "font-size='13'>\n"
               "<rect width='760' height='370' fill='white'/>\n<text x='350' y='360'>iterations + 1</text>\n"
               "<text transform='translate(16 250) rotate(-90)'>distance to the minimiser</text>\n");
    for (const double power : {1e0, 1e1, 1e2, 1e3, 1e4}) {
        std::print(svg,
                   "<path d='M{0:.0f} 20V320M70 {1:.0f}H740' stroke='#ddd'/><text x='{0:.0f}' y='338' "
                   "text-anchor='middle'>{2}</text>\n",
                   to_plot_x(power), to_plot_y(std::max(1 / power, 1e-3)), power);
        if (power <= 1e3) {
            std::print(svg, "<text x='64' y='{:.0f}' text-anchor='end'>{}</text>\n", to_plot_y(1 / power) + 4,
                       1 / power);
        }
    }
    constexpr std::array colors{"#111111", "#d55e00", "#e69f00", "#0072b2", "#56b4e9", "#009e73"};
    for (std::size_t k = 0; k < curves.size(); ++k) {
        std::print(svg,
                   "<text x='340' y='{0}' fill='{1}'>{2}</text><polyline fill='none' stroke-width='2' "
                   "stroke='{1}' points='",
                   190 + (18 * k), colors.at(k), curves[k].first);
        for (const ConvergenceSample& sample : curves[k].second) {
            std::print(svg, "{:.1f},{:.1f} ", to_plot_x(sample.report.iterations + 1),
                       to_plot_y(sample.error));
        }
        std::print(svg, "'/>\n");
    }
    std::print(svg, "</svg>\n");
}

std::string format_iteration_counts(const ConvergenceSample& last_sample, const std::string& solver) {
    const StepReport& report = last_sample.report;
    return std::format("{}{}{}", last_sample.error > 1e-3 ? ">" : "", report.iterations,
                       solver == "jgs2"         ? std::format(" ({})", report.rest_solves)
                       : solver == "jgs2_local" ? std::format(" [{}]", report.fallbacks)
                                                : "");
}

void print_iteration_table(const Device& device, std::span<const std::string> files) {
    std::vector<Body> meshes{make_lattice_beam(5)};
    meshes.append_range(files.subspan(1) | std::views::transform(formats::read_mesh));
    const std::vector<std::pair<std::string, Settings>> solvers{
        {"newton", {.solver = "newton"}},
        {"jgs2", {}},
        {"jgs2, by clusters", {.rest_memory = 1}},
        {"jgs2_local", {.solver = "jgs2_local"}},
        {"jgs2_local, Gauss-Seidel", {.solver = "jgs2_local", .schedule = "gauss_seidel"}},
        {"vbd", {.solver = "vbd", .max_iterations = 20'000}}};
    for (const Body& mesh : meshes) {
        for (const double young : stiffnesses) {
            const Scene scene = make_cantilever(mesh, young);
            const std::vector<Trial> all_trials = make_trials(device, scene);
            std::vector<std::pair<std::string, std::vector<ConvergenceSample>>> curves;
            for (const auto& [name, settings] : solvers) {
                ConvergenceRecorder recorder(device, scene, settings);
                std::vector<std::string> cells;
                curves.emplace_back(name, std::vector<ConvergenceSample>());
                for (const Trial& trial : all_trials) {
                    curves.back().second = recorder.record_trial(trial);
                    cells.push_back(format_iteration_counts(curves.back().second.back(), settings.solver));
                }
                std::println("| {} | {:g} | {} | {} |", mesh.tets.size(), young, name,
                             join_text(cells, " | "));
            }
            if (&mesh == meshes.data() && young == stiffnesses[1]) {
                write_convergence_plot(files[0], curves);
            }
        }
    }
}

/// `vbd` is stopped once it has taken 60 times as long as `jgs2`.
void print_timing_table(const Device& device) {
    for (const double young : stiffnesses) {
        const Scene scene = make_cantilever(make_lattice_beam(15), young);
        const std::vector<Trial> all_trials = make_trials(device, scene, "jgs2");
        std::optional<ConvergenceRecorder> jgs2;
        const double setup_seconds = measure_seconds([&] { jgs2.emplace(device, scene, Settings()); });
        ConvergenceRecorder newton(device, scene, {.solver = "newton"});
        ConvergenceRecorder vbd(device, scene, {.solver = "vbd"});
        for (const Trial& trial : all_trials) {
            jgs2->record_trial(trial);
            const ConvergenceSample jgs2_result = jgs2->record_trial(trial).back();
            const ConvergenceSample newton_result = newton.record_trial(trial).back();
            const ConvergenceSample vbd_result =
                vbd.record_trial(trial, 1e-3, 60 * jgs2_result.seconds).back();
            std::print("| {:g} | {} | {} | {:.3f} | {} | {:.1f}x | {} | {}{:.0f}x, error {:.2g} | set-up "
                       "{:.1f} s |\n",
                       young, trial.name, format_iteration_counts(jgs2_result, "jgs2"), jgs2_result.seconds,
                       format_iteration_counts(newton_result, ""),
                       newton_result.seconds / jgs2_result.seconds, format_iteration_counts(vbd_result, ""),
                       vbd_result.error > 1e-3 ? ">" : "", vbd_result.seconds / jgs2_result.seconds,
                       vbd_result.error, setup_seconds);
            std::fflush(stdout);
        }
    }
}

void run_million_tet_step(const Device& device) {
    Scene scene = make_cantilever(make_lattice_beam(33), stiffnesses[0]);
    scene.bodies[0].twist({1, 0, 0}, 180);
    std::optional<Simulation> simulation;
    const double setup_seconds = measure_seconds([&] { simulation.emplace(device, scene); });
    StepReport report;
    const double step_seconds = measure_seconds([&] { report = simulation->step(); });
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    std::print(
        "{} tets, clustered {}: set-up {:.1f} s; the twist converged {} in {} ({}), {:.1f} s; peak {} MiB\n",
        scene.bodies[0].tets.size(), simulation->is_clustered(), setup_seconds, report.converged,
        report.iterations, report.rest_solves, step_seconds, usage.ru_maxrss >> 10);
}

struct StepTotals {
    double iterations = 0;
    double cg_steps = 0;
    double seconds = 0;

    int run_step(const Simulation& simulation) {
        StepReport report;
        seconds += measure_seconds([&] { report = simulation.step(); });
        if (!report.converged) {
            throw Error(std::format("a step did not converge in {} iterations", report.iterations));
        }
        iterations += report.iterations;
        cg_steps += report.cg_steps;
        return report.iterations;
    }
};

/// Returns the distance between the two solutions of one more step, relative to the displacement of that
/// step. Both simulations are reset first, to clear their different barrier stiffness histories.
double compute_relative_difference(const Simulation& jgs2, const Simulation& newton) {
    const Trial next{"", jgs2.positions().read(), jgs2.velocities().read()};
    for (const Simulation& simulation : {jgs2, newton}) {
        simulation.reset();
        next.run(simulation);
    }
    const std::vector<vec3d> expected = newton.positions().read();
    return compute_distance(jgs2.positions().read(), expected) / compute_distance(next.positions, expected);
}

/// Compares `jgs2` with Newton, which starts each step from the state of `jgs2`. The first
/// `warmup_step_count` steps are not measured.
void compare_with_newton(const Device& device, const std::string& name, const Scene& scene, Settings settings,
                         int step_count, int warmup_step_count) {
    const Simulation jgs2(device, scene, settings, {.graph = {.profile = true}});
    settings.solver = "newton";
    const Simulation newton(device, scene, settings);
    StepTotals jgs2_result;
    StepTotals newton_result;
    int slow_step_count = 0;
    for (int step = 0; step < warmup_step_count + step_count; ++step) {
        if (step < warmup_step_count - 1) {
            jgs2.step();
            continue;
        }
        if (step == warmup_step_count) {
            jgs2_result = newton_result = {};
        }
        newton.positions().write(jgs2.positions().read());
        newton.velocities().write(jgs2.velocities().read());
        slow_step_count +=
            static_cast<int>(jgs2_result.run_step(jgs2) > (1.5 * newton_result.run_step(newton)) + 2);
    }
    double collision_ms = 0;
    double total_ms = 0;
    for (const auto& [kernel, time] : jgs2.kernel_times()) {
        collision_ms += kernel.starts_with("contact_") || kernel.starts_with("bvh_") ? time : 0;
        total_ms += time;
    }
    std::print("| {} | {:.1f} | {:.1f} | {} of {} | {:.1f} | {:.0f} ms | {:.1f}x | {:.0f}% | "
               "{:.2g} |\n",
               name, newton_result.iterations / step_count, jgs2_result.iterations / step_count,
               slow_step_count, step_count, jgs2_result.cg_steps / jgs2_result.iterations,
               1e3 * jgs2_result.seconds / step_count, newton_result.seconds / jgs2_result.seconds,
               100 * collision_ms / total_ms, compute_relative_difference(jgs2, newton));
    std::fflush(stdout);
}

void run_contact_benchmark(const Device& device, const std::string& file) {
    jobs::Script script(file, std::vector<std::string>());
    Settings settings;
    settings.visit(script);
    compare_with_newton(device, std::filesystem::path(file).stem(), jobs::read_scene(script, device),
                        settings, script.get_required("steps"), 0);
}

/// Returns three layers of balls and tilted boxes, with three stiffness values, in a container.
Scene make_pile(int x_count, int z_count, int cells) {
    constexpr double pitch = 0.24;
    Scene scene{.planes = {{},
                           {{}, {1, 0, 0}},
                           {{}, {0, 0, 1}},
                           {{(x_count * pitch) + 0.05, 0, 0}, {-1, 0, 0}},
                           {{0, 0, (z_count * pitch) + 0.05}, {0, 0, -1}}}};
    for (int k = 0; k < 3 * x_count * z_count; ++k) {
        const vec3i cell{k % x_count, k / (x_count * z_count), k / x_count % z_count};
        const bool is_ball = (cell.x + cell.y + cell.z) % 2 == 1;
        Body& body = scene.bodies.emplace_back(is_ball ? ball(0.1, cells)
                                                       : box({0.16, 0.16, 0.16}, {cells, cells, cells}));
        if (!is_ball) {
            body.translate({-0.08, -0.08, -0.08});
            body.rotate({1.0 * (k % 2), 0, 1.0 - (k % 2)}, (11 * (k % 5)) - 25);
        }
        const double shift = (pitch / 2) + (0.05 * (cell.y % 2));
        body.translate({(cell.x * pitch) + shift, (cell.y * pitch) + 0.13, (cell.z * pitch) + shift});
        body.velocity = {0, -1, 0};
        body.material.young = std::array{5e4, 1e6, 2e7}.at((cell.x + (2 * cell.y) + cell.z) % 3);
    }
    return scene;
}

void run_pile_benchmark(const Device& device) {
    const Settings settings{.friction = 0.2};
    compare_with_newton(device, "12 bodies of 4,374 tets", make_pile(2, 2, 9), settings, 5, 20);
    compare_with_newton(device, "39 bodies of 1,296 tets", make_pile(13, 1, 6), settings, 5, 20);
    for (const auto& [x_count, z_count] : {std::pair{2, 2}, {8, 5}}) {
        const Simulation simulation(device, make_pile(x_count, z_count, 4), settings);
        StepTotals totals;
        for (int step = 0; step < 25; ++step) {
            totals.run_step(simulation);
        }
        std::println("{} bodies of 384 tets: {:.1f} iterations a step, of {:.1f} CG steps and {:.2f} ms",
                     3 * x_count * z_count, totals.iterations / 25, totals.cg_steps / totals.iterations,
                     1e3 * totals.seconds / totals.iterations);
    }
}

} // namespace

int main(int argc, char** argv) try {
    const std::vector<std::string> files(argv + std::min(argc, 2), argv + argc);
    const std::string benchmark_name = argc > 1 ? argv[1] : "";
    const Device device = Device::open();
    if (benchmark_name == "iterations" && !files.empty()) {
        print_iteration_table(device, files);
    } else if (benchmark_name == "timing") {
        print_timing_table(device);
    } else if (benchmark_name == "million") {
        run_million_tet_step(device);
    } else if (benchmark_name == "pile") {
        run_pile_benchmark(device);
    } else if (benchmark_name == "contact") {
        std::ranges::for_each(files, [&](const std::string& file) { run_contact_benchmark(device, file); });
    } else {
        throw UserError("expected the arguments iterations PLOT.svg [BEAM.msh...], timing, million, pile or "
                        "contact SCRIPT...");
    }
} catch (const std::exception& error) {
    std::cerr << "weft_elastic: " << error.what() << '\n';
    return 1;
}
