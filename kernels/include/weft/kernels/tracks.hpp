#pragma once

#include <weft/kernels/generator.hpp>
#include <weft/kernels/relax.hpp>

#pragma GCC visibility push(default)

/// Race tracks: centerline, bead sampling, relaxation, inflation and validation. Call these functions inside
/// a capture: the pipeline then fuses into one dispatch, and its scratch arrays use no memory per track.
namespace weft {

inline constexpr int default_bead_capacity = 384;

struct TrackSettings {
    GeneratorSettings shape;
    RelaxSettings relax;
    std::optional<double> spacing; ///< Bead spacing. The default is 0.6 * `relax.half_width`.
    int attempts = 4;
    double relax_tol = 0.02;
    double turning_tol = 0.1;

    void visit(SettingsVisitor& visitor);

    double bead_spacing() const { return spacing.value_or(0.6 * relax.half_width); }
};

namespace track_fault {

inline constexpr int too_few_points = 1;
inline constexpr int too_many_points = 2;
inline constexpr int not_finite = 4;
inline constexpr int turning = 8;
inline constexpr int too_tight = 16;
inline constexpr int too_close = 32;
inline constexpr int borders_cross = 64;
inline constexpr int constraint = 128;

inline constexpr std::array<FaultReason, 8> reasons{{{too_few_points, "too_few_points"},
                                                     {too_many_points, "too_many_points"},
                                                     {not_finite, "not_finite"},
                                                     {turning, "turning"},
                                                     {too_tight, "too_tight"},
                                                     {too_close, "too_close"},
                                                     {borders_cross, "borders_cross"},
                                                     {constraint, "constraint"}}};

} // namespace track_fault

/// A batch of finished tracks. Rows are padded with NaN.
struct Tracks {
    explicit Tracks(const Rows& track_rows);

    Rows rows;
    RowArray<vec2> relaxed, center, outer, inner, tangent, normal;
    RowArray<float> arclen;
    DeviceArray<float> length;
    DeviceArray<bool> valid;
    DeviceArray<int> winding; ///< 1 if counterclockwise, -1 if clockwise.
    DeviceArray<int> faults;  ///< Bits from `track_fault`.
    DeviceArray<int> attempts;
    DeviceArray<int> cache_overflow;
};

/// Generates a track from each seed, and retries invalid ones up to `settings.attempts` attempts in total.
/// Sets the row counts; a track that needs more beads than the row capacity becomes invalid and empty. Rows
/// that are not `active` are unchanged.
void generate_tracks(const DeviceArray<int>& seeds, const TrackSettings& settings, const Tracks& tracks,
                     const RowMask& active = {});

/// Builds tracks from the closed polylines `centerlines`, which may have any point spacing.
void widen_centrelines(const RowArray<vec2>& centerlines, const TrackSettings& settings,
                       const Tracks& tracks);

/// Returns the bead count that the longest of `centerlines` requires. Synchronizes with the device.
double count_required_beads(const RowArray<vec2>& centerlines, const TrackSettings& settings);

/// Relaxes, inflates and validates `beads`, which must use `tracks.rows`.
void finish_tracks(const RowArray<vec2>& beads, const TrackSettings& settings, const Tracks& tracks);

} // namespace weft

#pragma GCC visibility pop
