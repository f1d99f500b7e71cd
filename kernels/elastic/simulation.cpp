#include "kernels/elastic/stepper.hpp"

#include <format>

namespace weft::elastic {
namespace {

/// Estimated host plus device memory, excluding the rest factorization.
constexpr double bytes_per_element = 1200;
constexpr int shrink_interval = 16;

Settings validate_settings(Settings settings) {
    SettingsValidator validator;
    settings.visit(validator);
    return settings;
}

void check_scene_size(const Scene& scene, const Device& device) {
    double element_count = 0;
    for (const Body& body : scene.bodies) {
        // Includes hinges.
        element_count += static_cast<double>(body.tets.size() + (3 * body.triangles.size()));
    }
    if (element_count > max_element_count) {
        throw UserError(std::format("the scene has {:.0f} elements; the maximum is {}", element_count,
                                    max_element_count));
    }
    device.require_memory(element_count * bytes_per_element, "the scene");
}

} // namespace

/// Runs the stepper's launches, as a graph unless the solver or an observer requires host code.
struct Simulation::State {
    State(const Device& target_device, const Scene& scene, const Settings& settings,
          SimulationOptions simulation_options)
        : device(target_device), options(std::move(simulation_options)),
          stepper(target_device, scene, validate_settings(settings),
                  HostExecutor(target_device.threads(), options.progress)) {}

    void enqueue_step() const {
        stepper.predict();
        stepper.minimize(options.observer);
        stepper.finish();
    }

    bool uses_graph() const { return stepper.settings.solver != "newton" && !options.observer; }

    void capture() {
        if (uses_graph()) {
            previous_kernel_times = kernel_times();
            graph = device.capture([&] { enqueue_step(); }, options.graph);
        }
    }

    KernelTimes kernel_times() const {
        KernelTimes times = previous_kernel_times;
        for (const auto& [name, time] : graph ? graph->kernel_times() : KernelTimes()) {
            times[name] += time;
        }
        return times;
    }

    Device device;
    SimulationOptions options;
    Stepper stepper;
    std::optional<Graph> graph;
    std::int64_t step_count = 0;
    GraphStatistics statistics;
    KernelTimes previous_kernel_times; ///< Accumulated from the graphs that `graph` replaced.
};

Simulation::Simulation(const Device& device, const Scene& scene, const Settings& settings,
                       const SimulationOptions& options) {
    const DefaultFloatMode mode;
    check_scene_size(scene, device);
    state_ = std::make_shared<State>(device, scene, settings, options);
    HostExecutor(1, options.progress).report_progress("compiling");
    state_->capture();
    state_->statistics = state_->graph ? state_->graph->statistics() : GraphStatistics();
}

StepReport Simulation::step() const {
    const DefaultFloatMode mode;
    Contact& contact = state_->stepper.objective.contact;
    if (++state_->step_count % shrink_interval == 0 && contact.shrink_buffers()) {
        state_->capture();
    }
    for (;;) {
        state_->graph ? state_->graph->replay() : state_->enqueue_step();
        if (contact.has_overflowed.read()[0] == 0) {
            return state_->stepper.read_report();
        }
        contact.grow_buffers();
        state_->capture();
    }
}

void Simulation::reset() const {
    const DefaultFloatMode mode;
    state_->step_count = 0;
    state_->stepper.reset();
    state_->capture();
}

DeviceArray<vec3d> Simulation::positions() const {
    return state_->stepper.positions;
}

DeviceArray<vec3d> Simulation::velocities() const {
    return state_->stepper.velocities;
}

bool Simulation::is_clustered() const {
    return state_->stepper.problem().preconditioner.is_clustered;
}

GraphStatistics Simulation::statistics() const {
    return state_->statistics;
}

KernelTimes Simulation::kernel_times() const {
    return state_->kernel_times();
}

std::string Simulation::show(const ShowOptions& options) const {
    if (!state_->uses_graph()) {
        throw UserError(
            std::format(R"(cannot show a step that has no graph: "solver" is "{}" and "observer" is {})",
                        state_->stepper.settings.solver, state_->options.observer ? "set" : "unset"));
    }
    return state_->device.show([&] { state_->enqueue_step(); }, options);
}

} // namespace weft::elastic
