#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

#include <weft/kernels/tracks.hpp>

#include <cmath>

namespace weft::test {
namespace {

constexpr vec2 disc_center{0.5, 0.5};
constexpr float disc_radius = 0.3F;

Vec2 keep_out(Vec2 x, Vec2 /*before*/, Vec2 /*after*/, Int /*i*/, Int /*n*/, Vec2 center, Float radius) {
    const Float distance = length(x - center);
    WEFT_IF (distance >= radius) {
        WEFT_RETURN(Vec2());
    }
    return (x - center) * (0.5F * (radius - distance) / distance);
}

constexpr const char* keep_out_source = R"(
import warp as wp
@wp.func
def keep_out(x: wp.vec2, before: wp.vec2, after: wp.vec2, i: int, n: int, center: wp.vec2, radius: float):
    distance = wp.length(x - center)
    if distance >= radius:
        return wp.vec2()
    return (x - center) * (0.5 * (radius - distance) / distance)
@wp.func
def short(x: wp.vec2):
    return x
@wp.func
def scalar(x: wp.vec2, before: wp.vec2, after: wp.vec2, i: int, n: int):
    return 1.0
)";

struct TrackBatch {
    explicit TrackBatch(std::vector<Constraint> constraints, int attempt_count = 4) {
        TrackSettings settings;
        settings.relax.constraints = std::move(constraints);
        settings.attempts = attempt_count;
        graph =
            device().capture([&] { generate_tracks(consecutive_seeds(tracks.rows, 0), settings, tracks); });
        graph->replay();
    }

    /// Returns the minimum distance from `disc_center` to the centerline of any valid track.
    double compute_min_center_distance() const {
        const std::vector<vec2> points = tracks.center.read();
        const std::vector<std::uint8_t> valid = tracks.valid.read();
        double min_distance = HUGE_VAL;
        for (std::size_t k = 0; k < points.size(); ++k) {
            if (valid[k / tracks.rows.capacity()] != 0) {
                min_distance = std::fmin(
                    min_distance, std::hypot(points[k].x - disc_center.x, points[k].y - disc_center.y));
            }
        }
        return min_distance;
    }

    Tracks tracks{Rows(device(), 12, 192)};
    std::optional<Graph> graph;
};

TEST_CASE("a constraint from C++ or Warp source is traced into the fused solve", "[device]") {
    CHECK(TrackBatch({}).compute_min_center_distance() < 0.2);
    const Parameter<float> radius(disc_radius);
    const TrackBatch from_cpp({Constraint("keep_out", keep_out, disc_center, radius)});
    CHECK(from_cpp.graph->statistics().passes == 1);
    CHECK(std::ranges::count(from_cpp.tracks.valid.read(), 1) >= 11);
    CHECK(from_cpp.compute_min_center_distance() > disc_radius - 0.02);

    const TrackBatch from_source({Constraint(Source::from_text(keep_out_source).function("keep_out"),
                                             {Constant(disc_center), Constant(disc_radius)})});
    CHECK(have_same_bits(from_source.tracks.center, from_cpp.tracks.center));

    radius.set(0);
    from_cpp.graph->replay();
    CHECK(from_cpp.compute_min_center_distance() < 0.2);
}

TEST_CASE("a track whose residual displacement exceeds the constraint's tolerance is invalid", "[device]") {
    const DeviceArray<vec2> offset(device(), 1, {0.02F, 0});
    Constraint constant_offset(
        "constant_offset",
        [](Vec2, Vec2, Vec2, Int, Int, Array<const vec2> offsets) -> Vec2 { return offsets[0]; }, offset);
    CHECK(TrackBatch({constant_offset}, 1).tracks.faults.read() ==
          std::vector<int>(12, track_fault::constraint));
    constant_offset.tolerance = 0.03;
    CHECK(TrackBatch({constant_offset}, 1).tracks.faults.read() == std::vector<int>(12, 0));
}

TEST_CASE("a constraint with the wrong signature or arguments throws UserError") {
    const Source source = Source::from_text(keep_out_source);
    CHECK_FAILS(UserError, "must start with the parameters (x: vec2, before",
                Constraint(source.function("short"), {}));
    CHECK_FAILS(UserError, "declares 2 user parameters, but got 0",
                Constraint(source.function("keep_out"), {}));
    CHECK_FAILS(UserError, "must return a vec2, not float32",
                TrackBatch({Constraint(source.function("scalar"), {})}));
    CHECK_FAILS(UserError, "keep_out.radius must be f32, not i32",
                TrackBatch({Constraint(source.function("keep_out"), {Constant(disc_center), Constant(1)})}));
}

} // namespace
} // namespace weft::test
