#pragma once

#include <weft/kernels/constraint.hpp>
#include <weft/kernels/settings.hpp>

#pragma GCC visibility push(default)

/// Track relaxation: Jacobi sweeps that move a closed chain of beads until a road of width 2 * `half_width`
/// fits along it.
namespace weft {

/// Each field except `half_width` and `constraints` corresponds to the script key `relax_<field>`.
struct RelaxSettings {
    double half_width = 0.1;
    bool enable = true;
    int iters = 50;
    double margin = 0.15;
    double sep_relax = 1;
    double spc_relax = 1;
    double bend_relax = 1.5;
    std::optional<int> band;
    int sep_every = 20;
    int sep_cache_slots = 16;
    double sep_cache_skin = 0.5;
    std::string accel = "chebyshev";
    double cheby_rho = 0.98;
    double cheby_gamma = 0.9;
    int cheby_start = 8;
    int smooth_passes = 5;
    int smooth_spacing_iters = 10;
    std::vector<Constraint> constraints;

    void visit(SettingsVisitor& visitor);

    bool caches_neighbors() const { return sep_cache_slots > 0 && sep_every > 1; }
};

/// The solver's scratch arrays. Each is written before it is read, so initial contents are irrelevant. If
/// they are created and destroyed inside a capture, they are allocated only for the rows being processed.
struct RelaxScratch {
    RelaxScratch(const Rows& rows, const RelaxSettings& settings);

    std::array<RowArray<vec2>, 3> positions;
    RowArray<int> candidate_counts;
    RowArray<int, 2> candidates;
    DeviceArray<float> rest_length;
    DeviceArray<int> band;
    /// Per track, the number of beads with more candidates than cache slots at the last cache rebuild.
    DeviceArray<int> overflow;
};

/// Relaxes `beads` into `relaxed`. Both must use the same `Rows` as `scratch`.
void xpbd_solve(const RowArray<vec2>& beads, const RowArray<vec2>& relaxed, const RelaxSettings& settings,
                const RelaxScratch& scratch, const RowMask& active = {});

inline void xpbd_solve_inplace(const RowArray<vec2>& beads, const RelaxSettings& settings,
                               const RelaxScratch& scratch, const RowMask& active = {}) {
    xpbd_solve(beads, beads, settings, scratch, active);
}

} // namespace weft

#pragma GCC visibility pop
