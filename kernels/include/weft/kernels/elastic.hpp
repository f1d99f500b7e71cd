#pragma once

#include <weft/kernels/scene.hpp>
#include <weft/weft.hpp>

#pragma GCC visibility push(default)

/// Implicit Euler for solids and cloth, with contact and friction.
namespace weft::elastic {

struct Settings {
    std::string solver = "jgs2";     ///< One of "jgs2", "jgs2_local", "vbd" and "newton".
    std::string schedule = "jacobi"; ///< "jacobi" or "gauss_seidel". Only "jgs2_local" uses it.
    double time_step = 0.01;
    vec3d gravity{0, -9.81, 0};
    double tolerance = 1e-3;
    std::optional<int> max_iterations; ///< Defaults to 500, or to 100,000 for "vbd".
    double contact_distance = 0.001;
    double friction = 0;
    /// Memory limit of the rest factorization, in MiB. A mesh that exceeds it is solved on a coarse space of
    /// vertex clusters.
    double rest_memory = 1024;

    /// Visits every setting except `gravity`, and sets `max_iterations` to its default if it is unset.
    void visit(SettingsVisitor& visitor);
};

struct StepReport {
    bool converged = false;
    int iterations = 0; ///< For "vbd", the number of sweeps.
    int rest_solves = 0;
    int cg_steps = 0;
    int fallbacks = 0; ///< Iterations in which "jgs2_local" used a fallback direction.
    int contacts = 0;  ///< Pairs closer than `contact_distance` at the end of the step.
    int tangled = 0; ///< Bodies whose self-contact is suspended because they self-intersect or are inverted.
};

struct SimulationOptions {
    GraphOptions graph;
    /// Receives a description of each setup stage. It may be called from any thread, but never concurrently.
    std::function<void(const std::string& activity)> progress;
    /// Called with each iterate of a step, after the convergence test. Returning false ends the step. With an
    /// observer, steps run without a graph.
    std::function<bool(const StepReport& partial_report, const DeviceArray<vec3d>& positions)> observer;
};

/// Vertices are numbered consecutively across `Scene::bodies`. Copies of a `Simulation` share its state.
class Simulation {
public:
    /// Validates `scene`, factorizes its rest Hessian and compiles the step. For an invalid scene, throws a
    /// `UserError` that names the body and the element or key.
    Simulation(const Device& device, const Scene& scene, const Settings& settings = {},
               const SimulationOptions& options = {});

    /// Advances by one time step and synchronizes with the device. If the step does not converge, the
    /// positions are those of its best iterate.
    StepReport step() const;
    /// Restores the scene's initial state.
    void reset() const;

    /// Both arrays may be written between steps. New positions must be free of surface intersections.
    DeviceArray<vec3d> positions() const;
    DeviceArray<vec3d> velocities() const;

    /// Whether the rest factorization uses the coarse space of vertex clusters.
    bool is_clustered() const;
    /// Statistics and kernel times of the step's graph. Both are empty for "newton", which has no graph.
    GraphStatistics statistics() const;
    KernelTimes kernel_times() const;
    /// Returns a listing of the operations of one step. Throws `UserError` for "newton".
    std::string show(const ShowOptions& options) const;

private:
    struct State;
    std::shared_ptr<State> state_;
};

} // namespace weft::elastic

#pragma GCC visibility pop
