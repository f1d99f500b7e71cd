// The script key and the valid range of each course setting.

#include "kernels/courses/generators/generators.hpp"

#include <weft/kernels/gates.hpp>
#include <weft/kernels/tracks.hpp>

#include <format>

namespace weft {
namespace {

/// The solver's division guards are absolute, which sets the minimum. The cube of a length must fit in a
/// float, which sets the maximum.
constexpr Bounds length_bounds{1e-3, 1e9};
constexpr Bounds optional_length_bounds{0, length_bounds.high};
constexpr Bounds gain_bounds{0, 100};
constexpr Bounds fraction_bounds{0, 1};
/// Each sweep adds launches to the captured graph, so the sweep count is bounded.
constexpr Bounds sweep_count_bounds{0, 10'000};
constexpr double max_band = 1'000'000;

} // namespace

void RelaxSettings::visit(SettingsVisitor& visitor) {
    static constexpr std::array<std::string_view, 2> accelerations{"chebyshev", "none"};
    visitor.visit_real("half_width", half_width, length_bounds);
    visitor.visit_bool("relax_enable", enable);
    visitor.visit_integer("relax_iters", iters, sweep_count_bounds);
    visitor.visit_real("relax_margin", margin, gain_bounds);
    visitor.visit_real("relax_sep_relax", sep_relax, gain_bounds);
    visitor.visit_real("relax_spc_relax", spc_relax, gain_bounds);
    visitor.visit_real("relax_bend_relax", bend_relax, gain_bounds);
    visitor.visit_integer("relax_band", band, {1, max_band});
    visitor.visit_integer("relax_sep_every", sep_every, {1, 1e9});
    visitor.visit_integer("relax_sep_cache_slots", sep_cache_slots, {0, 1024});
    visitor.visit_real("relax_sep_cache_skin", sep_cache_skin, gain_bounds);
    visitor.visit_choice("relax_accel", accel, accelerations);
    visitor.visit_real("relax_cheby_rho", cheby_rho, fraction_bounds);
    visitor.require(cheby_rho > 0 && cheby_rho < 1,
                    std::format("\"relax_cheby_rho\" must be above 0 and below 1, not {}", cheby_rho));
    visitor.visit_real("relax_cheby_gamma", cheby_gamma, fraction_bounds);
    visitor.require(cheby_gamma > 0,
                    std::format("\"relax_cheby_gamma\" must be above 0, not {}", cheby_gamma));
    visitor.visit_integer("relax_cheby_start", cheby_start, {1, 1e9});
    visitor.visit_integer("relax_smooth_passes", smooth_passes, sweep_count_bounds);
    visitor.visit_integer("relax_smooth_spacing_iters", smooth_spacing_iters, sweep_count_bounds);
}

void GeneratorSettings::visit(SettingsVisitor& visitor) {
    const std::vector<std::string> names = get_generator_names();
    visitor.visit_choice("generator", generator, std::vector<std::string_view>(names.begin(), names.end()));
    visitor.visit_real("scale", scale, length_bounds);
    visitor.visit_integer("min_num_points", min_num_points, {3, 1024});
    visitor.visit_integer("max_num_points", max_num_points, {3, 1024});
    visitor.require(min_num_points <= max_num_points,
                    std::format(R"("min_num_points" is {}, which is more than "max_num_points", {})",
                                min_num_points, max_num_points));
    visitor.visit_real("min_point_distance", min_point_distance, {1e-4, 0.5});
    visitor.visit_real("rad", rad, gain_bounds);
    visitor.visit_real("edgy", edgy, {-1e6, 1e6});
    visitor.visit_real("handle_clamp_frac", handle_clamp_frac, gain_bounds);
    visitor.visit_integer("num_points_per_segment", num_points_per_segment, {1, 1024});
    visitor.visit_integer("num_points", num_points, {3, 65'536});
    visitor.visit_real("hull_displacement", hull_displacement, fraction_bounds);
    visitor.visit_integer("polar_num_knots", polar_num_knots, {3, 1024});
    visitor.visit_real("polar_angular_jitter", polar_angular_jitter, gain_bounds);
    visitor.visit_real("polar_radial_jitter", polar_radial_jitter, gain_bounds);
    visitor.visit_integer("voronoi_num_sites", voronoi_num_sites, {3, 65'536});
    visitor.visit_choice("voronoi_site_layout", voronoi_site_layout, courses::site_layouts);
    visitor.visit_integer("voronoi_control_points", voronoi_control_points, {3, 1024});
    visitor.require(
        voronoi_control_points <= voronoi_num_sites,
        std::format(R"("voronoi_control_points" is {}, which is more than "voronoi_num_sites", {})",
                    voronoi_control_points, voronoi_num_sites));
    visitor.visit_real("voronoi_angular_jitter", voronoi_angular_jitter, gain_bounds);
    visitor.visit_real("voronoi_radial_variation", voronoi_radial_variation, gain_bounds);
    visitor.visit_integer("checkpoint_count", checkpoint_count, {3, 1024});
    visitor.visit_real("checkpoint_angle_jitter", checkpoint_angle_jitter, gain_bounds);
    visitor.visit_real("checkpoint_radius_min_frac", checkpoint_radius_min_frac, fraction_bounds);
    visitor.visit_real("checkpoint_lookahead_frac", checkpoint_lookahead_frac, gain_bounds);
    visitor.visit_real("checkpoint_steer_gain", checkpoint_steer_gain, gain_bounds);
    visitor.visit_real("checkpoint_turn_rate", checkpoint_turn_rate, gain_bounds);
    visitor.visit_integer("checkpoint_best_of_k", checkpoint_best_of_k, {1, 64});
}

void TrackSettings::visit(SettingsVisitor& visitor) {
    shape.visit(visitor);
    relax.visit(visitor);
    visitor.visit_real("spacing", spacing, {length_bounds.low / 10, length_bounds.high});
    visitor.visit_integer("attempts", attempts, {1, max_attempts});
    visitor.visit_real("relax_tol", relax_tol, fraction_bounds);
    visitor.visit_real("turning_tol", turning_tol, gain_bounds);
}

void GateSettings::visit(SettingsVisitor& visitor) {
    static constexpr std::array<std::string_view, 3> orderings{"ccw", "raw", "random_pairs"};
    shape.visit(visitor);
    visitor.visit_choice("gate_ordering", gate_ordering, orderings);
    visitor.visit_integer("attempts", attempts, {1, max_attempts});
    visitor.visit_real("gate_radius", gate_radius, optional_length_bounds);
    visitor.visit_integer("gate_solve_iters", gate_solve_iters, {0, 1e6});
    visitor.visit_real("gate_width", gate_width, optional_length_bounds);
    visitor.visit_integer("min_gates", min_gates, {1, 65'536});
    visitor.visit_integer("max_gates", max_gates, {1, 65'536});
    visitor.require(
        min_gates <= max_gates,
        std::format(R"("min_gates" is {}, which is more than "max_gates", {})", min_gates, max_gates));
}

} // namespace weft
