#pragma once

#include "kernels/elastic/solvers/solver.hpp"

namespace weft::elastic {

/// The state of the minimization within one time step.
struct MinimizerState {
    double energy;
    double initial_error; ///< ‖Pg‖ at the first iterate; negative until it has been computed.
    int halving_count;
    bool has_stalled, has_converged;
};

} // namespace weft::elastic

WEFT_STRUCT(weft::elastic::MinimizerState, energy, initial_error, halving_count, has_stalled, has_converged);

namespace weft::elastic {

/// Owns the arrays of a time step and enqueues its launches.
class Stepper {
public:
    using Observer = decltype(SimulationOptions::observer);

    /// The caller must have validated the settings.
    Stepper(const Device& device, const Scene& scene, Settings validated_settings,
            const HostExecutor& executor);

    /// Restores the initial state. It reallocates the contact buffers, which invalidates captured graphs.
    void reset();

    // A time step calls these three functions in order. If a contact buffer overflows, the step leaves
    // `positions` and `velocities` unchanged.
    void predict() const;
    void minimize(const Observer& observer = {}) const;
    void finish() const;

    const Problem& problem() const { return *problem_; }
    /// Synchronizes with the device.
    StepReport read_report() const;

    const Settings settings;
    const Model model;
    Positions positions, velocities;
    Objective objective;

private:
    void record_energy() const;
    void check_convergence() const;
    void run_line_search() const;

    Positions direction_, trial_positions_;
    DeviceArray<vec3d> error_terms_, error_sums_;
    DeviceArray<double> step_length_, directional_derivative_;
    DeviceArray<MinimizerState> state_;
    DeviceArray<bool> should_continue_, is_searching_;
    double energy_roundoff_;
    std::optional<RestPreconditioner> preconditioner_;
    std::optional<Problem> problem_;
    std::unique_ptr<Solver> solver_;
};

} // namespace weft::elastic
