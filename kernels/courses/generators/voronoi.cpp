// The voronoi generator: a spline through the random sites that are nearest to a ring whose radius is
// modulated by harmonics.

#include "kernels/courses/curves.hpp"
#include "kernels/courses/generators/generators.hpp"
#include "kernels/courses/splines.hpp"

#include <algorithm>

namespace weft::courses {
namespace {

/// The parameters of a site layout. `layouts` has the same order as `site_layouts`.
struct SiteLayout {
    float annulus_probability;
    bool is_clustered; ///< Whether sites not drawn from the annulus are clustered or uniform in the square.
    double amplitude_factor;
};

constexpr std::array<SiteLayout, site_layouts.size()> layouts{
    {{1, false, 1.10}, {0, false, 1}, {0.65F, false, 1.06}, {0.22F, true, 1.16}}};

constexpr float outer_radius = 1.04F;

Vec2 draw_direction(UInt& state) {
    return make_direction(randf(state, 0, two_pi));
}

/// `course_state` is a random state that is the same for all sites of a course.
Vec2 draw_cluster_site(UInt& state, UInt course_state) {
    constexpr int cluster_count = 6;
    const Float phase = randf(course_state, 0, two_pi);
    const Float radius = randf(course_state, 0.48F, 0.68F);
    const Vec2 direction =
        make_direction(phase + Float(randi(state, 0, cluster_count)) * (two_pi / cluster_count));
    const Vec2 cluster_center = direction * (radius * randf(state, 0.82F, 1.12F));
    const Float distance = randf(state, 0.05F, 0.21F);
    return min(max(cluster_center + distance * draw_direction(state), Vec2(-1)), Vec2(1));
}

/// Returns a sum of four harmonics of `angle`, in [-1, 1], with phases drawn from `course_state`.
Float evaluate_harmonics(const Float& angle, UInt& course_state) {
    const auto draw_phase = [&](float frequency) {
        return frequency * angle + randf(course_state, 0, two_pi);
    };
    Float sum = 0.62F * sin(draw_phase(2));
    sum += 0.44F * cos(draw_phase(3));
    sum += 0.26F * sin(draw_phase(5));
    sum += 0.18F * cos(draw_phase(7));
    return sum / 1.5F;
}

// Random stream indices. From index 2 up, sites use the even ones and targets the odd ones.
constexpr int cluster_stream = 0;
constexpr int harmonics_stream = 1;
constexpr int first_site_stream = 2;
constexpr int first_target_stream = 3;

/// `polar_sites` receives each site as (angle, radius).
const Kernel sites_kernel{
    "sites_kernel(seed, attempt, annulus_probability, is_clustered, sites, polar_sites)",
    [](PerRow<const int> seed, PerRow<const int> attempt, Float annulus_probability, Bool is_clustered,
       Row<vec2> sites, Row<vec2> polar_sites) {
    UInt state = random_stream(*seed, *attempt, first_site_stream + 2 * element());
    Vec2 site;
    WEFT_IF (randf(state) < annulus_probability) {
        const Float radius = sqrt(randf(state, 0.28F * 0.28F, outer_radius * outer_radius));
        site = radius * draw_direction(state);
    } else WEFT_IF (is_clustered) {
        site = draw_cluster_site(state, random_stream(*seed, *attempt, cluster_stream));
    } else {
        site.x = draw_jitter(state, 1);
        site.y = draw_jitter(state, 1);
    }
    sites[element()] = site;
    polar_sites[element()] = {atan2(site.y, site.x), length(site)};
}};

const Kernel targets_kernel{"targets_kernel(seed, attempt, angular_jitter, amplitude, targets)",
                            [](PerRow<const int> seed, PerRow<const int> attempt, Float angular_jitter,
                               Float amplitude, Row<vec2> targets) {
    UInt course_state = random_stream(*seed, *attempt, harmonics_stream);
    UInt state = random_stream(*seed, *attempt, first_target_stream + 2 * element());
    const Float rotation = randf(course_state, 0, two_pi);
    const Float angle =
        rotation + Float(element()) * two_pi / Float(targets.size()) + draw_jitter(state, angular_jitter);
    targets[element()] = {
        angle, clamp(0.68F * (1 + amplitude * evaluate_harmonics(angle, course_state)), 0.32F, outer_radius)};
}};

/// Selects the nearest unused site for each target. A used site is marked by an infinite radius.
const Kernel choose_sites_kernel{
    "choose_sites_kernel(sites, targets, polar_sites, chosen)",
    [](Polyline sites, Polyline targets, Row<vec2> polar_sites, Row<vec2> chosen) {
    for (const Int k : range(targets.size())) {
        const Vec2 target = targets[k];
        Float min_cost = infinity;
        Int best_site = 0;
        for (const Int site : range(polar_sites.size())) {
            const Vec2 offset = polar_sites[site] - target;
            const Float cost = abs(wrap_angle(offset.x)) * (Float(targets.size()) * (1 / two_pi)) +
                               abs(offset.y) * (1 / 0.26F);
            best_site = select(cost < min_cost, site, best_site);
            min_cost = min(cost, min_cost);
        }
        chosen[k] = sites[best_site];
        polar_sites[best_site].y = infinity;
    }
}};

/// One iteration of Chaikin's corner cutting.
const Kernel cut_corners_kernel{"cut_corners_kernel(corners, cut_points)",
                                [](Polyline corners, Row<vec2> cut_points) {
    const Int k = element() >> 1;
    cut_points[element()] = lerp(corners[k], corners.cyclic(k + 1), 0.25F + 0.5F * Float(element() & 1));
}};

} // namespace

RowArray<vec2> draw_sites(const Draw& draw) {
    const GeneratorSettings& settings = draw.settings;
    const SiteLayout& layout =
        layouts.at(std::ranges::find(site_layouts, settings.voronoi_site_layout) - site_layouts.begin());
    const RowArray<vec2> sites = draw.points(settings.voronoi_num_sites);
    const RowArray<vec2> polar_sites(sites.rows());
    const RowArray<vec2> targets = draw.points(settings.voronoi_control_points);
    RowArray<vec2> chosen(targets.rows());
    launch(sites_kernel, each_element(sites, draw.active), draw.seeds, draw.attempt,
           layout.annulus_probability, layout.is_clustered, sites, polar_sites);
    launch(targets_kernel, each_element(targets, draw.active), draw.seeds, draw.attempt,
           settings.voronoi_angular_jitter,
           std::min(0.85, settings.voronoi_radial_variation * layout.amplitude_factor), targets);
    launch(choose_sites_kernel, each_row(targets, draw.active), sites, targets, polar_sites, chosen);
    return chosen;
}

Outline draw_voronoi(const Draw& draw) {
    const RowArray<vec2> chosen = draw_sites(draw);
    const RowArray<vec2> cut_points = allocate_subdivided(chosen, 2, draw.active);
    launch(cut_corners_kernel, each_element(cut_points, draw.active), chosen, cut_points);
    return {sample_catmull_rom(cut_points, draw.settings.num_points_per_segment, draw.active), cut_points};
}

} // namespace weft::courses
