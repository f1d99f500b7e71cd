#pragma once

#include <weft/kernels/settings.hpp>
#include <weft/weft.hpp>

#pragma GCC visibility push(default)

/// Shape generators, shared by tracks and gates.
namespace weft {

struct GeneratorSettings {
    std::string generator = "bezier";
    double scale = 1;
    int min_num_points = 9;
    int max_num_points = 13;
    double min_point_distance = 0.05;
    double rad = 0.4;
    double edgy = 0;
    double handle_clamp_frac = 0.4;
    int num_points_per_segment = 30;
    int num_points = 256;
    double hull_displacement = 0.15;
    int polar_num_knots = 12;
    double polar_angular_jitter = 0.3;
    double polar_radial_jitter = 0.6;
    int voronoi_num_sites = 256;
    std::string voronoi_site_layout = "void_ring";
    int voronoi_control_points = 18;
    double voronoi_angular_jitter = 0.08;
    double voronoi_radial_variation = 0.62;
    int checkpoint_count = 12;
    double checkpoint_angle_jitter = 0.55;
    double checkpoint_radius_min_frac = 0.33;
    double checkpoint_lookahead_frac = 0.16;
    double checkpoint_steer_gain = 0.65;
    double checkpoint_turn_rate = 0.42;
    int checkpoint_best_of_k = 4;

    void visit(SettingsVisitor& visitor);
};

inline constexpr int max_attempts = 1000;

/// The inputs of one generation attempt for a batch. A generator launches its kernels over the `active` rows.
struct Draw {
    const GeneratorSettings& settings;
    DeviceArray<int> seeds;
    DeviceArray<int> attempt; ///< The zero-based attempt index of each row.
    RowMask active;

    /// Allocates one row of points per course. Each count is `capacity` until a kernel resizes the row.
    RowArray<vec2> points(std::int64_t capacity) const {
        return RowArray<vec2>(Rows(seeds.device(), seeds.size(), capacity));
    }
};

/// Returns the random state for `seed` and `attempt`. Each `stream_index` from 0 up selects a separate
/// stream.
inline UInt random_stream(const Int& seed, const Int& attempt, const Int& stream_index = 0) {
    return rand_init(seed, attempt + max_attempts * stream_index);
}

/// A closed curve, which the pipeline resamples evenly.
struct Outline {
    RowArray<vec2> curve;
    std::optional<RowArray<vec2>> fallback; ///< Replaces `curve` in rows where it self-intersects.
    bool needs_normalization = true;        ///< Whether to center it and apply `scale`.
};

struct Generator {
    /// Returns the gate positions, in any coordinate frame.
    std::function<RowArray<vec2>(const Draw&)> anchors;
    /// Returns a track's centerline. If empty, the centerline is a spline through the anchors, or their
    /// polygon if the spline self-intersects.
    std::function<Outline(const Draw&)> outline;
};

/// Makes `name` a valid `GeneratorSettings::generator` in this process. Throws `UserError` if `name` is
/// already registered or `generator.anchors` is empty.
void register_generator(const std::string& name, Generator generator);

std::vector<std::string> get_generator_names();

/// Returns `first_seed + row` for each row. `first_seed` is an `int` or a `Parameter<int>`.
DeviceArray<int> consecutive_seeds(const Rows& rows, const ValueOrParameter<int>& first_seed);

} // namespace weft

#pragma GCC visibility pop
