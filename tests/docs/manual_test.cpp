// Compiles every C++ example in the README and the manual, and runs it.

#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

#include <weft/kernels/course_generator.hpp>
#include <weft/kernels/elastic.hpp>
#include <weft/kernels/spatial.hpp>

namespace weft::test {
namespace {

#include "manual_examples.inc"

using Ints = std::vector<int>;
using Floats = std::vector<float>;

TEST_CASE("the kernels of the language guide produce the documented results", "[device]") {
    const DeviceArray<float> a(device(), Floats{1, 2, 9, 3});
    const DeviceArray<int> out(device(), 4);
    launch(count_below, 4, a, 5, out);
    CHECK(out.read() == Ints{0, 1, 2, 2});
    launch(search, 4, a, out);
    CHECK(out.read() == Ints{1, 2, -1, 2});

    const DeviceArray<int> totals(device(), 4);
    launch(histogram, 2, DeviceArray<int>(device(), 16, 6), totals);
    CHECK(totals.read() == Ints{0, 0, 16, 0});

    const DeviceArray<vec2> points(device(), 100);
    launch(scatter_points, 100, 1, points);
    CHECK(
        std::ranges::all_of(points.read(), [](vec2 p) { return p != vec2{} && p.x * p.x + p.y * p.y <= 1; }));
}

TEST_CASE("the host examples produce the documented results", "[device]") {
    CHECK(run_saxpy() == Floats(1000, 1));
    CHECK(blur_image(device()) == Floats{1, 1, 1, 6, 3, 0});
    CHECK(center_loops(device()) ==
          std::vector<vec2>{{1, 1}, {-2, 1}, {1, -2}, {-1, -1}, {1, 1}, {-1, -1}, {-1, -1}, {-1, -1}});
    CHECK(replay_with_parameter(device()) == 30);
    CHECK(run_warp_source(device()) == Floats{0, 0.5, 1});
    CHECK(std::ranges::count(generate_constrained_tracks(device()).valid.read(), 1) == 4);
    const DeviceArray<float> result(device(), 1);
    CHECK(time_replay(device(), device().capture([&] { fill(result, 4); }), result) == 4);
    CHECK(generate_and_regenerate(device()).valid.read() == std::vector<std::uint8_t>(4, 1));
    CHECK(update_host_memory() == Floats{3, 2, 5, 4});
    CHECK(save_and_load(device()) == 6);
    CHECK(differentiate_product(device()) == Floats{12, 8, 6});
    CHECK(differentiate_rounding(device()) == 1);
    CHECK(count_neighbors(device()) == Ints{2, 2, 1});
    CHECK(halve_until_small(device()) == 0.625F);
    register_ovals();
    const TrackGenerator ovals(device(), 3, {.shape = {"oval"}});
    ovals.generate(0);
    CHECK(ovals.tracks().valid.read() == std::vector<std::uint8_t>(3, 1));
}

TEST_CASE("the elastic example comes to rest within 1 mm of the floor") {
    const double height = simulate_falling_cube(device());
    CHECK((height > 0 && height < 0.001));
}

} // namespace
} // namespace weft::test
