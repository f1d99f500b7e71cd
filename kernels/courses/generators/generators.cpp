// The generator registry, and the post-processing that all generators share.

#include "kernels/courses/generators/generators.hpp"

#include "kernels/courses/crossings.hpp"
#include "kernels/courses/curves.hpp"
#include "kernels/courses/splines.hpp"

#include <format>
#include <map>
#include <mutex>

namespace weft {

using namespace courses;

namespace {

struct Registry {
    std::mutex mutex;
    std::map<std::string, Generator> generators{{"bezier", {draw_corners, draw_bezier}},
                                                {"hull", {draw_corners, draw_hull}},
                                                {"polar", {draw_knots, draw_polar}},
                                                {"voronoi", {draw_sites, draw_voronoi}},
                                                {"checkpoint", {draw_checkpoints, draw_checkpoint_walk}}};
};

Registry& get_registry() {
    static Registry registry;
    return registry;
}

Generator find_generator(const Draw& draw) {
    const std::scoped_lock lock(get_registry().mutex);
    return get_registry().generators.at(draw.settings.generator);
}

Outline draw_outline(const Draw& draw) {
    const Generator generator = find_generator(draw);
    if (generator.outline) {
        return generator.outline(draw);
    }
    const RowArray<vec2> anchors = generator.anchors(draw);
    return {sample_catmull_rom(anchors, draw.settings.num_points_per_segment, draw.active), anchors};
}

const Kernel seed_kernel{"seed_kernel(first_seed, seed)",
                         [](Int first_seed, PerRow<int> seed) { *seed = first_seed + row(); }};

const Kernel mask_crossed_rows_kernel{"mask_crossed_rows_kernel(crossing_count, has_crossing)",
                                      [](PerRow<int> crossing_count, PerRow<bool> has_crossing) {
    *has_crossing = *crossing_count != 0;
    *crossing_count = 0;
}};

} // namespace

void register_generator(const std::string& name, Generator generator) {
    if (!generator.anchors) {
        throw UserError(
            std::format("register_generator: the anchors function of generator \"{}\" is empty", name));
    }
    const std::scoped_lock lock(get_registry().mutex);
    if (!get_registry().generators.emplace(name, std::move(generator)).second) {
        throw UserError(std::format("register_generator: name \"{}\" is already registered", name));
    }
}

std::vector<std::string> get_generator_names() {
    const std::scoped_lock lock(get_registry().mutex);
    std::vector<std::string> names;
    for (const auto& [name, generator] : get_registry().generators) {
        names.push_back(name);
    }
    return names;
}

DeviceArray<int> consecutive_seeds(const Rows& rows, const ValueOrParameter<int>& first_seed) {
    DeviceArray<int> seeds(rows.device(), rows.size());
    launch(seed_kernel, each_row(rows), first_seed, seeds);
    return seeds;
}

RowArray<vec2> courses::draw_anchors(const Draw& draw) {
    return find_generator(draw).anchors(draw);
}

RowArray<vec2> courses::draw_centerline(const Draw& draw) {
    const Outline outline = draw_outline(draw);
    RowArray<vec2> centerline = draw.points(draw.settings.num_points);
    resample_evenly(outline.curve, centerline, draw.active);
    if (outline.fallback) {
        const DeviceArray<int> crossing_count(draw.seeds.device(), draw.seeds.size());
        const DeviceArray<bool> has_crossing(draw.seeds.device(), draw.seeds.size());
        ChunkedPolylines(centerline, draw.active).count_self_crossings(crossing_count);
        launch(mask_crossed_rows_kernel, each_row(centerline), crossing_count, has_crossing);
        resample_evenly(*outline.fallback, centerline, has_crossing);
    }
    if (outline.needs_normalization) {
        normalize_points(centerline, draw.settings.scale, draw.active);
    }
    return centerline;
}

} // namespace weft
