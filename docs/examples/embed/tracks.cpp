// Generates race tracks that avoid a circular obstacle, and moves the obstacle without recompiling.

#include <weft/kernels/course_generator.hpp>

#include <algorithm>
#include <cmath>
#include <iostream>

using namespace weft;

int main() try {
    const auto keep_out = [](Vec2 x, Vec2 /*before*/, Vec2 /*after*/, Int /*i*/, Int /*n*/, Vec2 center,
                             Float radius) {
        return 0.5 * max(radius - length(x - center), 0) * normalize(x - center);
    };
    constexpr float radius = 0.3F;
    const Parameter<vec2> obstacle_center;
    TrackSettings settings;
    settings.relax.constraints.emplace_back("keep_out", keep_out, obstacle_center, radius);
    const TrackGenerator generator(Device::open(), 256, settings);

    bool succeeded = true;
    for (const vec2 center : {vec2{0.5F, 0.5F}, vec2{-0.5F, 0}}) {
        obstacle_center.set(center);
        generator.generate(1);
        const std::vector<std::uint8_t> valid = generator.tracks().valid.read();
        const std::vector<vec2> points = generator.tracks().center.read();
        float min_distance = INFINITY;
        for (std::size_t k = 0; k < points.size(); ++k) {
            if (valid[k / default_bead_capacity] != 0) { // `fmin` skips the padding, which is NaN.
                min_distance =
                    std::fmin(min_distance, std::hypot(points[k].x - center.x, points[k].y - center.y));
            }
        }
        const auto valid_count = std::ranges::count(valid, 1);
        std::cout << valid_count << " valid tracks; the minimum distance to the obstacle center is "
                  << min_distance << '\n';
        succeeded = succeeded && valid_count > 200 && min_distance > 0.9F * radius;
    }
    return succeeded ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
