#include "tools/jobs/elastic_frames.hpp"
#include "tools/jobs/elastic_scene.hpp"
#include "tools/jobs/job.hpp"
#include "tools/jobs/timing.hpp"

#include <weft/kernels/elastic.hpp>

#include <algorithm>
#include <format>
#include <numeric>

namespace weft::jobs {
namespace {

using elastic::Body;
using elastic::Simulation;
using elastic::StepReport;

/// Bounds the size of the report, which is built in memory and has several entries per step.
constexpr int max_step_count = 1'000'000;

/// The reports and durations of the steps of one replay.
struct StepHistory {
    std::vector<StepReport> reports;
    std::vector<double> step_ms;

    template <class T>
    Json collect_field(T StepReport::* field) const {
        Json values = Json::array();
        for (const StepReport& report : reports) {
            values.push_back(report.*field);
        }
        return values;
    }

    double sum_field(int StepReport::* field) const {
        return std::accumulate(reports.begin(), reports.end(), 0.0,
                               [&](double sum, const StepReport& report) { return sum + report.*field; });
    }

    std::string format_convergence_error() const {
        const auto first_failure = std::ranges::find(reports, false, &StepReport::converged);
        if (first_failure == reports.end()) {
            return {};
        }
        return std::format(
            "step {} did not converge in {} iteration{} ({} of {} steps did not); the results are saved; "
            R"(decrease "time_step", or increase "max_iterations" if that limit was reached)",
            1 + (first_failure - reports.begin()), first_failure->iterations,
            first_failure->iterations == 1 ? "" : "s",
            std::ranges::count(reports, false, &StepReport::converged), reports.size());
    }
};

/// Runs an elastic simulation, which owns its graph.
class ElasticJob final : public Job {
public:
    ElasticJob(Script& script, const Device& device) : script_(script) {
        settings_.visit(script);
        script.read_vector("gravity", settings_.gravity, coordinate_bounds);
        script.visit_integer("steps", plan_.steps, {0, max_step_count});
        script.visit_integer("vtk_every", plan_.vtk_every, {0, INT32_MAX});
        // Register these keys now, so that a misspelled key is reported before any large mesh is read.
        script.find_value("bodies");
        script.find_value("obstacles");
        script.reject_unknown_keys();
        scene_ = read_scene(script, device);
    }

    JobReport run(const Device& device, const RunOptions& options, ResultSink& results) override {
        results.require_storage(plan_.compute_storage_size(scene_));
        results.reserve_file_names(plan_.get_file_names());
        options.progress("setting up");
        double construction_ms = 0;
        const Simulation simulation =
            (Stopwatch(construction_ms), make_simulation(device, {options.graph, options.progress}));

        FrameWriter frames(plan_, scene_, results, !options.out.empty());
        StepHistory history;
        std::vector<double> replay_times;
        for (int replay_number = 1; replay_number <= options.repeat; ++replay_number) {
            history = run_steps(simulation, options, replay_number, frames);
            replay_times.push_back(std::accumulate(history.step_ms.begin(), history.step_ms.end(), 0.0));
        }
        options.progress("drawing");
        frames.finish(settings_.gravity);

        const GraphStatistics statistics = simulation.statistics();
        const double setup_ms = std::max(0.0, construction_ms - statistics.compile_ms);
        return {statistics,
                compute_median(std::move(replay_times)),
                simulation.kernel_times(),
                make_metrics(simulation, history, setup_ms),
                format_summary(history, setup_ms),
                history.format_convergence_error()};
    }

    std::string show(const Device& device, const ShowOptions& options) override {
        const Simulation simulation = make_simulation(device, {options.graph});
        return script_.with_error_location([&] { return simulation.show(options); });
    }

private:
    Simulation make_simulation(const Device& device, const elastic::SimulationOptions& options) const {
        return script_.with_error_location([&] { return Simulation(device, scene_, settings_, options); });
    }

    /// Runs all steps. `replay_number` is one-based, and only the last replay writes to `frames`.
    StepHistory run_steps(const Simulation& simulation, const RunOptions& options, int replay_number,
                          FrameWriter& frames) const {
        if (replay_number > 1) {
            simulation.reset();
        }
        StepHistory history;
        for (int step_index = 0;; ++step_index) {
            if (replay_number == options.repeat) {
                frames.add_frame(step_index, step_index * settings_.time_step, simulation.positions());
            }
            if (step_index == plan_.steps) {
                return history;
            }
            options.progress(append_replay_number(format_progress_bar(step_index, plan_.steps) + " steps",
                                                  replay_number, options.repeat));
            const Stopwatch stopwatch(history.step_ms.emplace_back());
            history.reports.push_back(script_.with_error_location([&] { return simulation.step(); }));
        }
    }

    Json make_metrics(const Simulation& simulation, const StepHistory& history, double setup_ms) const {
        Json metrics{{"setup_ms", setup_ms},
                     {"vertices", count_scene_elements(scene_, &Body::vertices)},
                     {"tets", count_scene_elements(scene_, &Body::tets)},
                     {"triangles", count_scene_elements(scene_, &Body::triangles)},
                     {"clustered", simulation.is_clustered()}};
        if (settings_.solver == "jgs2_local") {
            metrics["fallback_share"] = history.sum_field(&StepReport::fallbacks) /
                                        std::max(1.0, history.sum_field(&StepReport::iterations));
        }
        metrics["iterations"] = history.collect_field(&StepReport::iterations);
        metrics["rest_solves"] = history.collect_field(&StepReport::rest_solves);
        metrics["converged"] = history.collect_field(&StepReport::converged);
        metrics["cg_steps"] = history.collect_field(&StepReport::cg_steps);
        metrics["contacts"] = history.collect_field(&StepReport::contacts);
        metrics["tangled"] = history.collect_field(&StepReport::tangled);
        metrics["step_ms"] = history.step_ms;
        return metrics;
    }

    std::string format_summary(const StepHistory& history, double setup_ms) const {
        return std::format("{} step{} of {} vertices, {:.1f} iterations of {} in each; set up in {:.0f} ms",
                           plan_.steps, plan_.steps == 1 ? "" : "s",
                           count_scene_elements(scene_, &Body::vertices),
                           history.sum_field(&StepReport::iterations) / std::max(1, plan_.steps),
                           settings_.solver, setup_ms);
    }

    const Script& script_;
    elastic::Settings settings_;
    FramePlan plan_;
    elastic::Scene scene_;
};

} // namespace

std::unique_ptr<Job> make_elastic_job(Script& script, const Device& device, Shard shard) {
    script.require(shard.count == 1, R"(an "elastic" job has no environments for --shard to divide)");
    return std::make_unique<ElasticJob>(script, device);
}

} // namespace weft::jobs
