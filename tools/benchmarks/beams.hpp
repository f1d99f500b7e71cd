#pragma once

#include <weft/kernels/elastic.hpp>

#include <chrono>
#include <cmath>
#include <numbers>

/// Single-step test problems on a cantilever, and a recorder of a solver's convergence to their minimizers.
namespace weft::elastic::beams {

/// Returns a beam of 1 x 0.2 x 0.2 meters, with `cross_section_cells` cells along each short edge.
inline Body make_lattice_beam(int cross_section_cells) {
    return box({1, 0.2, 0.2}, {5 * cross_section_cells, cross_section_cells, cross_section_cells});
}

/// Returns a scene of `beam`, pinned at x = 0, with Young's modulus `young`.
inline Scene make_cantilever(Body beam, double young) {
    beam.material.young = young;
    beam.pin({-1, -1, -1}, {0, 1, 1});
    return {.bodies = {std::move(beam)}};
}

inline double compute_distance(const std::vector<vec3d>& a, const std::vector<vec3d>& b) {
    double sum = 0;
    for (std::size_t k = 0; k < 3 * a.size(); ++k) {
        sum += std::pow(a[k / 3][k % 3] - b[k / 3][k % 3], 2);
    }
    return std::sqrt(sum);
}

struct Trial {
    std::string name;
    std::vector<vec3d> positions, velocities, minimizer;

    StepReport run(const Simulation& simulation) const {
        simulation.positions().write(positions);
        simulation.velocities().write(velocities);
        return simulation.step();
    }
};

/// Returns four initial states (sag from rest, a swing, a 90-degree bend and a 180-degree twist), each with
/// the minimizer of its next step as computed by `reference_solver`.
inline std::vector<Trial> make_trials(const Device& device, const Scene& scene,
                                      const std::string& reference_solver = "newton") {
    const Simulation reference(device, scene, {.solver = reference_solver, .tolerance = 1e-7});
    Body beam = scene.bodies[0];
    std::vector<Trial> states(4, {"sag", beam.vertices, std::vector<vec3d>(beam.vertices.size())});
    states[2].name = "bend";
    for (vec3d& p : states[2].positions) {
        const double radius = 2 / std::numbers::pi;
        const double arm = radius + 0.1 - p.y;
        p = {arm * std::sin(p.x / radius), radius + 0.1 - (arm * std::cos(p.x / radius)), p.z};
    }
    states[2].run(reference);
    for (int k = 0; k < 5; ++k) {
        reference.step();
    }
    states[1] = {"swing", reference.positions().read(), reference.velocities().read()};
    beam.twist({1, 0, 0}, 180);
    states[3] = {"twist", beam.start, states[0].velocities};
    for (Trial& trial : states) {
        if (!trial.run(reference).converged) {
            throw Error("the reference solver " + reference_solver + " did not converge on trial " +
                        trial.name);
        }
        trial.minimizer = reference.positions().read();
    }
    return states;
}

/// The state after one solver iteration. `error` is the distance to the minimizer, relative to that of the
/// first iterate.
struct ConvergenceSample {
    StepReport report;
    double error = 0;
    double seconds = 0;
};

/// Records each iteration of a solver until the error is at most `accuracy`, or the time reaches
/// `max_seconds`.
class ConvergenceRecorder {
public:
    ConvergenceRecorder(const Device& device, const Scene& scene, Settings settings)
        : simulation_(device, scene, (settings.tolerance = 0, settings),
                      {.observer = [this](const StepReport& report, const DeviceArray<vec3d>& x) {
                          return record_sample(report, x);
                      }}) {}

    std::vector<ConvergenceSample> record_trial(const Trial& trial, double accuracy = 1e-3,
                                                double max_seconds = INFINITY) {
        trial_ = &trial;
        limits_ = {{}, accuracy, max_seconds};
        samples_.clear();
        trial.run(simulation_);
        return samples_;
    }

private:
    bool record_sample(const StepReport& report, const DeviceArray<vec3d>& x) {
        const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - resume_time_;
        const double error = compute_distance(x.read(), trial_->minimizer);
        initial_error_ = samples_.empty() ? error : initial_error_;
        samples_.push_back({report, error / initial_error_,
                            samples_.empty() ? 0 : samples_.back().seconds + elapsed.count()});
        resume_time_ = std::chrono::steady_clock::now();
        return samples_.back().error > limits_.error && samples_.back().seconds < limits_.seconds;
    }

    Simulation simulation_;
    const Trial* trial_ = nullptr;
    ConvergenceSample limits_;
    double initial_error_ = 0;
    std::vector<ConvergenceSample> samples_;
    std::chrono::steady_clock::time_point resume_time_;
};

} // namespace weft::elastic::beams
