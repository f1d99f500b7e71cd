#include "kernels/courses/relax_kernels.hpp"

#include <weft/kernels/relax.hpp>

#include <format>

namespace weft {

using namespace courses;

namespace {

/// Issues the launches of one relaxation, and rotates the three position buffers between them.
class RelaxSolver {
public:
    RelaxSolver(const RelaxSettings& settings, const RelaxScratch& scratch, const RowMask& active)
        : settings_(settings), scratch_(scratch), each_track_(each_row(scratch.candidate_counts, active)),
          each_bead_(each_element(scratch.candidate_counts, active)),
          radius_(settings.half_width * (1 + settings.margin)), current_(scratch.positions[0]),
          next_(scratch.positions[1]), previous_(scratch.positions[2]),
          step_(step_kernel.instantiate(settings.constraints)),
          step_cached_(step_cached_kernel.instantiate(settings.constraints)) {}

    void run(const RowArray<vec2>& input, const RowArray<vec2>& output) {
        copy(input, current_, each_bead_);
        if (settings_.enable) {
            launch(rest_length_kernel, each_track_, current_, settings_.half_width,
                   settings_.band.value_or(0), scratch_.rest_length, scratch_.band);
            for (int sweep = 0; sweep < settings_.iters; ++sweep) {
                run_sweep(sweep);
                apply_chebyshev_blend(sweep);
                std::swap(current_, next_);
            }
            run_smoothing();
        }
        if (settings_.enable && settings_.iters > 0 && settings_.caches_neighbors()) {
            launch(count_overflow_kernel, each_track_, scratch_.candidate_counts, settings_.sep_cache_slots,
                   scratch_.overflow);
        } else {
            fill(scratch_.overflow, 0, each_track_);
        }
        copy(current_, output, each_bead_);
    }

private:
    static vec3 make_gains(double separation, double spacing, double bending) {
        return {static_cast<float>(separation), static_cast<float>(spacing), static_cast<float>(bending)};
    }

    void run_dense_sweep(const vec3& gains) const {
        step_(each_bead_, current_, scratch_.rest_length, scratch_.band, radius_, gains, next_);
    }

    void run_sweep(int sweep) const {
        const bool is_scan_sweep = sweep % settings_.sep_every == 0;
        if (!settings_.caches_neighbors()) {
            return run_dense_sweep(make_gains(is_scan_sweep ? settings_.sep_relax : 0, settings_.spc_relax,
                                              settings_.bend_relax));
        }
        if (is_scan_sweep) {
            launch(build_sep_cache_kernel, each_bead_, current_, scratch_.band,
                   2 * radius_ * (1 + settings_.sep_cache_skin), scratch_.candidate_counts,
                   scratch_.candidates);
        }
        step_cached_(each_bead_, current_, scratch_.rest_length, scratch_.candidate_counts,
                     scratch_.candidates, radius_,
                     make_gains(settings_.sep_relax, settings_.spc_relax, settings_.bend_relax), next_);
    }

    /// The first blend has no previous iterate. It receives the current iterate in that role, which cancels
    /// exactly, so the third buffer is never read before it is written.
    void apply_chebyshev_blend(int sweep) {
        const int blend_index = sweep - settings_.cheby_start;
        if (settings_.accel == "none" || blend_index < 0) {
            return;
        }
        const double rho_squared = settings_.cheby_rho * settings_.cheby_rho;
        omega_ = blend_index == 0   ? 1
                 : blend_index == 1 ? 2 / (2 - rho_squared)
                                    : 4 / (4 - rho_squared * omega_);
        launch(accel_blend_kernel, each_bead_, next_, current_, blend_index == 0 ? current_ : previous_,
               omega_, settings_.cheby_gamma);
        std::swap(previous_, current_);
    }

    void run_smoothing() {
        // Taubin smoothing: the larger negative factor cancels the shrinkage of Laplacian smoothing.
        for (int pass = 0; pass < settings_.smooth_passes; ++pass) {
            launch(taubin_kernel, each_bead_, current_, 0.5, next_);
            launch(taubin_kernel, each_bead_, next_, -0.53, current_);
        }
        for (int sweep = 0; sweep < settings_.smooth_spacing_iters; ++sweep) {
            run_dense_sweep(make_gains(0, settings_.spc_relax, 0));
            std::swap(current_, next_);
        }
    }

    const RelaxSettings& settings_;
    const RelaxScratch& scratch_;
    Domain each_track_;
    Domain each_bead_;
    double radius_;
    double omega_ = 1;
    RowArray<vec2> current_;
    RowArray<vec2> next_;
    RowArray<vec2> previous_;
    decltype(step_kernel)::Instance step_;
    decltype(step_cached_kernel)::Instance step_cached_;
};

int get_cache_slot_count(const RelaxSettings& settings) {
    validate(settings);
    return settings.caches_neighbors() ? settings.sep_cache_slots : 0;
}

} // namespace

RelaxScratch::RelaxScratch(const Rows& rows, const RelaxSettings& settings)
    : positions{RowArray<vec2>(rows), RowArray<vec2>(rows), RowArray<vec2>(rows)}, candidate_counts(rows),
      candidates(rows, get_cache_slot_count(settings)), rest_length(rows.device(), rows.size()),
      band(rows.device(), rows.size()), overflow(rows.device(), rows.size()) {}

void xpbd_solve(const RowArray<vec2>& beads, const RowArray<vec2>& relaxed, const RelaxSettings& settings,
                const RelaxScratch& scratch, const RowMask& active) {
    const DefaultFloatMode mode;
    if (const int slot_count = get_cache_slot_count(settings);
        slot_count != 0 && slot_count != scratch.candidates.shape()[1]) {
        throw UserError(std::format("settings.sep_cache_slots is {}, but scratch was allocated with {} slots",
                                    slot_count, scratch.candidates.shape()[1]));
    }
    RelaxSolver(settings, scratch, active).run(beads, relaxed);
}

} // namespace weft
