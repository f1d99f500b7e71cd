#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/reference_courses.hpp"

#include <weft/kernels/course_generator.hpp>

#include <numbers>
#include <numeric>
#include <set>

namespace weft::test {
namespace {

/// TrackGen's statistics for one attempt. `wide_yield` is for a scale of 10 and a half-width of 0.5.
struct ReferenceStatistics {
    const char* generator;
    double yield;
    double wide_yield;
    double length;
    double compactness;
};

constexpr std::array<ReferenceStatistics, 5> reference_statistics{
    {{"bezier", 0.9995, 1, 5.00, 0.457},
     {"hull", 0.9917, 0.9990, 4.83, 0.454},
     {"polar", 1, 1, 4.69, 0.576},
     {"voronoi", 1, 1, 4.25, 0.744},
     {"checkpoint", 0.9956, 0.9951, 4.17, 0.632}}};

Tracks make_tracks(const Device& target_device, int env_count, const TrackSettings& settings, int seed = 0) {
    const TrackGenerator generator(target_device, env_count, settings);
    generator.generate(seed);
    return generator.tracks();
}

Gates make_gates(const Device& target_device, int env_count, const GateSettings& settings, int seed = 0) {
    const GateGenerator generator(target_device, env_count, settings);
    generator.generate(seed);
    return generator.gates();
}

double compute_yield(const DeviceArray<bool>& valid) {
    return static_cast<double>(std::ranges::count(valid.read(), 1)) / static_cast<double>(valid.size());
}

void check_all_valid(int batch_count, int env_count) {
    for (const ReferenceStatistics& reference : reference_statistics) {
        CAPTURE(reference.generator);
        const TrackSettings settings{.shape = {reference.generator}};
        const TrackGenerator generator(device(), env_count, settings);
        for (int batch = 0; batch < batch_count; ++batch) {
            generator.generate(batch * env_count);
            CHECK(compute_yield(generator.tracks().valid) == 1);
            CHECK(std::ranges::count_if(read_rows(generator.tracks().center), [&](const Points& center) {
                return compute_reference_faults(center, settings, 1e-5) != 0;
            }) == 0);
        }
    }
}

TEST_CASE("each generator has TrackGen's yield, length and compactness") {
    constexpr int env_count = 4096;
    for (const ReferenceStatistics& reference : reference_statistics) {
        CAPTURE(reference.generator);
        const Tracks tracks =
            make_tracks(device(), env_count, {.shape = {reference.generator}, .attempts = 1});
        double length = 0;
        double compactness = 0;
        for (const Points& center : read_rows(tracks.center)) {
            length += compute_perimeter(center) / env_count;
            compactness += 4 * std::numbers::pi * std::abs(compute_signed_area(center)) /
                           std::pow(compute_perimeter(center), 2) / env_count;
        }
        CHECK(std::abs(compute_yield(tracks.valid) - reference.yield) <= 0.005);
        CHECK(std::abs(length / reference.length - 1) < 0.03);
        CHECK(std::abs(compactness - reference.compactness) < 0.02);
        const Tracks wide = make_tracks(device(), env_count,
                                        {.shape = {reference.generator, 10},
                                         .relax = {.half_width = 0.5},
                                         .spacing = 0.3,
                                         .attempts = 1});
        CHECK(std::abs(compute_yield(wide.valid) - reference.wide_yield) <= 0.005);
    }
}

TEST_CASE("every track is valid in float64", "[long]") {
    check_all_valid(1, 500);
}

TEST_CASE("100,000 tracks of each generator are valid in float64", "[.][courses]") {
    check_all_valid(20, 5000);
}

TEST_CASE("each generator's courses depend only on their seeds", "[device]") {
    const Device serial_cpu = Device::cpu({.threads = 1});
    for (const ReferenceStatistics& reference : reference_statistics) {
        CAPTURE(reference.generator);
        const GeneratorSettings shape{.generator = reference.generator, .voronoi_site_layout = "clustered"};
        const TrackSettings track_settings{.shape = shape, .relax = {.iters = 20}, .attempts = 2};
        const GateSettings gate_settings{.gate_radius = 0.1, .gate_ordering = "random_pairs", .shape = shape};
        const Tracks tracks = make_tracks(serial_cpu, 19, track_settings, 5);
        const Gates gates = make_gates(serial_cpu, 19, gate_settings, 5);
        for (const Device& target_device : get_device_variants()) {
            CHECK(have_same_bits(make_tracks(target_device, 19, track_settings, 5).outer, tracks.outer));
            CHECK(have_same_bits(make_gates(target_device, 19, gate_settings, 5).position, gates.position));
        }
        const Tracks unfused(Rows(device(), 1, default_bead_capacity));
        generate_tracks(consecutive_seeds(unfused.rows, 12), track_settings, unfused);
        CHECK((read_rows(unfused.center)[0] == read_rows(tracks.center)[7]));
    }
}

TEST_CASE("each Voronoi site layout generates valid, distinct tracks") {
    std::set<float> lengths;
    for (const char* layout : {"void_ring", "ring", "mixed", "clustered"}) {
        const Tracks tracks =
            make_tracks(device(), 64, {.shape = {.generator = "voronoi", .voronoi_site_layout = layout}});
        CHECK(compute_yield(tracks.valid) == 1);
        lengths.insert(tracks.length.read()[0]);
    }
    CHECK(lengths.size() == 4);
}

std::vector<Points> generate_anchors(const char* ordering, const char* generator) {
    return read_rows(
        make_gates(device(), 24,
                   {.gate_solve_iters = 0, .gate_ordering = ordering, .attempts = 1, .shape = {generator, 2}})
            .position);
}

TEST_CASE("the three gate orderings are permutations of the same normalized anchors", "[device]") {
    for (const ReferenceStatistics& reference : reference_statistics) {
        CAPTURE(reference.generator);
        const std::vector<Points> raw = generate_anchors("raw", reference.generator);
        const std::vector<Points> ccw_sorted = generate_anchors("ccw", reference.generator);
        const std::vector<Points> paired = generate_anchors("random_pairs", reference.generator);
        CHECK((paired != raw));
        for (std::size_t row = 0; row < raw.size(); ++row) {
            const Points& anchors = raw[row];
            CHECK(std::ranges::is_permutation(ccw_sorted[row], anchors));
            CHECK(std::ranges::is_permutation(paired[row], anchors));
            const Point centroid =
                std::reduce(anchors.begin(), anchors.end()) / static_cast<double>(anchors.size());
            CHECK(
                std::ranges::is_sorted(ccw_sorted[row], {}, [&](Point p) { return std::arg(p - centroid); }));
            for (std::size_t k = 0; k + 1 < anchors.size(); k += 2) {
                CHECK(!std::ranges::search(paired[row], std::span(anchors).subspan(k, 2)).empty());
            }
            const auto compute_max_norm = [](Point p) {
                return std::max(std::abs(p.real()), std::abs(p.imag()));
            };
            CHECK(std::abs(compute_max_norm(std::ranges::max(anchors, {}, compute_max_norm)) - 1.44) < 1e-5);
        }
    }
}

TEST_CASE("retries regenerate invalid gate sequences and preserve valid ones", "[device]") {
    GateSettings settings{.gate_radius = 0.13, .gate_solve_iters = 3, .gate_width = 0.16, .attempts = 1};
    const Gates single_attempt = make_gates(device(), 40, settings);
    settings.attempts = 40;
    const Gates retried = make_gates(device(), 40, settings);
    CHECK(compute_yield(single_attempt.valid) < 0.9);
    CHECK(compute_yield(retried.valid) == 1);
    for (std::size_t row = 0; const Points& gates : read_rows(retried.position)) {
        CHECK((gates == read_rows(single_attempt.position)[row]) == (single_attempt.valid.read()[row] != 0));
        ++row;
    }
}

TEST_CASE("a generator replaces only the courses in its mask", "[device]") {
    constexpr int env_count = 40;
    const TrackGenerator generator(device(), env_count);
    generator.generate(100);
    const std::vector<Points> regenerated = read_rows(generator.tracks().inner);
    generator.generate(0);
    std::vector<Points> expected = read_rows(generator.tracks().inner);
    std::vector<int> seeds(env_count);
    std::ranges::iota(seeds, 100);
    std::vector<std::uint8_t> mask(env_count);
    for (const int row : {0, 7, 39}) {
        mask[row] = 1;
        expected[row] = regenerated[row];
    }
    generator.regenerate(mask, seeds);
    CHECK((read_rows(generator.tracks().inner) == expected));
    CHECK(compute_yield(generator.tracks().valid) == 1);
    generator.generate(seeds);
    CHECK((read_rows(generator.tracks().inner) == regenerated));
    CHECK_FAILS(UserError, "has 40 elements, but the host buffer has 2",
                generator.generate(std::vector{1, 2}));
}

TEST_CASE("generate and regenerate allocate no memory") {
    const GateGenerator gates(Device::cpu({.threads = 1}), 20);
    const TrackGenerator tracks(gates.seeds().device(), 20);
    const std::vector<std::uint8_t> mask(20, 1);
    const std::vector<int> seeds(20, 3);
    const std::int64_t initial_allocation_count = get_allocation_count();
    for (const CourseGenerator* generator : std::array<const CourseGenerator*, 2>{&gates, &tracks}) {
        generator->generate(7);
        generator->regenerate(mask, seeds);
    }
    CHECK(get_allocation_count() == initial_allocation_count);
}

/// Returns six points on the unit circle. Seed 1 gives no points, seed 2 coincident points and seed 3 a NaN.
RowArray<vec2> draw_polygons(const Draw& draw) {
    static const Kernel polygon{"polygon", [](PerRow<const int> seed, Row<vec2> corners) {
        corners.resize(select(*seed == 1, Int(0), corners.capacity()));
        for (const Int k : range(corners.size())) {
            const Float radius = select(*seed == 3 && k == 2, Float(NAN), Float(*seed != 2));
            corners[k] = radius * Vec2(cos(Float(k)), sin(Float(k)));
        }
    }};
    RowArray<vec2> corners = draw.points(6);
    launch(polygon, each_row(corners, draw.active), draw.seeds, corners);
    return corners;
}

TEST_CASE("a registered generator produces tracks and gates, and degenerate rows invalidate no others",
          "[device]") {
    register_generator("polygon", {draw_polygons});
    const std::vector<std::uint8_t> valid{1, 0, 0, 0, 1};
    const Tracks tracks = make_tracks(device(), 5, {.shape = {"polygon"}});
    CHECK(tracks.valid.read() == valid);
    CHECK(std::abs(tracks.length.read()[0] - 4.3) < 0.3);
    CHECK(make_gates(device(), 5, {.shape = {"polygon"}}).valid.read() == valid);
    CHECK_FAILS(UserError, "name \"hull\" is already registered",
                register_generator("hull", {draw_polygons}));
    CHECK_FAILS(UserError, "the anchors function of generator \"none\" is empty",
                register_generator("none", {}));
    CHECK_FAILS(UserError, "polygon", make_tracks(device(), 1, {.shape = {"polygen"}}));
}

} // namespace
} // namespace weft::test
