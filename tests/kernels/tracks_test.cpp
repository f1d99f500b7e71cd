#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/reference_courses.hpp"

#include <numbers>

namespace weft::test {
namespace {

Tracks make_tracks(const Device& target_device, int count, const TrackSettings& settings, int seed = 0,
                   int capacity = 384, bool fuse = true) {
    Tracks tracks(Rows(target_device, count, capacity));
    target_device
        .capture([&] { generate_tracks(consecutive_seeds(tracks.rows, seed), settings, tracks); }, {fuse})
        .replay();
    return tracks;
}

double compute_yield(const Tracks& tracks) {
    return static_cast<double>(std::ranges::count(tracks.valid.read(), 1)) / tracks.rows.size();
}

Points make_circle(double radius, int count, int lap_count = 1) {
    Points points;
    for (int k = 0; k < count; ++k) {
        points.push_back(std::polar(radius, 2 * std::numbers::pi * lap_count * k / count));
    }
    return points;
}

TEST_CASE("50 Chebyshev sweeps have a higher yield than 150 Jacobi sweeps") {
    const double accelerated = compute_yield(make_tracks(device(), 2048, {.attempts = 1}));
    for (const int scan_interval : {20, 40}) {
        const double unaccelerated = compute_yield(make_tracks(
            device(), 2048,
            {.relax = {.iters = 150, .sep_every = scan_interval, .accel = "none"}, .attempts = 1}));
        CHECK(accelerated > unaccelerated);
    }
}

TEST_CASE("track outputs match the float64 reference computed from the relaxed beads", "[device]") {
    const TrackSettings settings{.relax = {.iters = 12}, .attempts = 1};
    const Tracks tracks = make_tracks(device(), 48, settings);
    const std::vector<Points> relaxed = read_rows(tracks.relaxed);
    const std::vector<Points> center = read_rows(tracks.center);
    const std::vector<Points> outer = read_rows(tracks.outer);
    const std::vector<Points> inner = read_rows(tracks.inner);
    const std::vector<Points> tangent = read_rows(tracks.tangent);
    const std::vector<Points> normal = read_rows(tracks.normal);
    const std::vector<int> faults = tracks.faults.read();
    for (std::size_t row = 0; row < center.size(); ++row) {
        CAPTURE(row);
        const std::size_t n = center[row].size();
        CHECK(compute_row_errors({center[row]}, {resample_polyline(relaxed[row], n)})[0] < 1e-5);
        CHECK(faults[row] == compute_reference_faults(center[row], settings));
        CHECK(std::abs(tracks.length.read()[row] - compute_perimeter(center[row])) < 1e-4);
        CHECK(std::abs(tracks.arclen.read()[(row * 384) + 1] - std::abs(center[row][1] - center[row][0])) <
              1e-6);
        CHECK(tracks.winding.read()[row] == (compute_signed_area(center[row]) > 0 ? 1 : -1));
        CHECK(std::abs(compute_signed_area(outer[row])) > std::abs(compute_signed_area(inner[row])));
        const Point chord = center[row][1] - center[row][n - 1];
        CHECK(std::abs(tangent[row][0] - chord / std::abs(chord)) < 1e-5);
        CHECK(normal[row][0] == tangent[row][0] * Point(0, 1));
        CHECK(std::abs(std::abs(outer[row][0] - inner[row][0]) - 0.2) < 1e-6);
    }
    CHECK(std::abs(compute_yield(tracks) - 0.5) < 0.4);
}

TEST_CASE("each track fault bit is set in the row that causes it", "[device]") {
    Points clockwise = make_circle(1, 100);
    std::ranges::reverse(clockwise);
    Points with_nan = make_circle(1, 100);
    with_nan[50] = {NAN, NAN};
    Points figure_eight;
    Points pinched;
    for (const Point p : make_circle(1, 150)) {
        figure_eight.emplace_back(2 * p.real(), 2 * p.real() * p.imag() + 0.01);
        pinched.emplace_back(2 * p.real(), p.imag() * (0.05 + 2 * p.real() * p.real()));
    }
    const RowArray<vec2> beads = make_row_array(device(),
                                                {make_circle(1, 100),
                                                 clockwise,
                                                 make_circle(0.09, 10),
                                                 figure_eight,
                                                 pinched,
                                                 with_nan,
                                                 {{0, 0}, {1, 1}},
                                                 {},
                                                 Points(5, {1, 1})},
                                                150);
    const Tracks tracks(beads.rows());
    device().capture([&] { finish_tracks(beads, {.relax = {.enable = false}}, tracks); }).replay();

    using namespace track_fault;
    const std::vector<int> faults = tracks.faults.read();
    CHECK(tracks.valid.read() == std::vector<std::uint8_t>{1, 1, 0, 0, 0, 0, 0, 0, 0});
    CHECK(tracks.winding.read(0, 2) == std::vector{1, -1});
    CHECK(std::abs(std::abs(read_rows(tracks.outer)[1][0]) - 1.1) < 1e-3);
    const std::vector<int> expected{0,
                                    0,
                                    too_tight,
                                    turning | borders_cross,
                                    too_close | borders_cross,
                                    not_finite,
                                    too_few_points,
                                    too_few_points};
    for (std::size_t row = 0; row < expected.size(); ++row) {
        CAPTURE(row);
        CHECK((faults[row] & expected[row]) == expected[row]);
    }
}

TEST_CASE("a track that exceeds the row capacity is invalid and empty, not truncated", "[device]") {
    const Tracks large_capacity = make_tracks(device(), 16, {.attempts = 1});
    const Tracks small_capacity = make_tracks(device(), 16, {.attempts = 1}, 0, 80);
    for (std::size_t row = 0; row < 16; ++row) {
        const Points full_track = read_rows(large_capacity.center)[row];
        CHECK((read_rows(small_capacity.center)[row] == (full_track.size() <= 80 ? full_track : Points())));
        CHECK(small_capacity.faults.read()[row] ==
              (full_track.size() <= 80 ? 0 : track_fault::too_many_points));
    }
}

TEST_CASE("retries regenerate invalid tracks and preserve valid ones", "[device]") {
    const Tracks single_attempt = make_tracks(device(), 24, {.relax = {.iters = 16}, .attempts = 1});
    const Tracks retried = make_tracks(device(), 24, {.relax = {.iters = 16}, .attempts = 12});
    CHECK(compute_yield(single_attempt) < 0.9);
    CHECK(compute_yield(retried) == 1);
    const std::vector<vec2> padded = retried.outer.read();
    for (std::size_t row = 0; row < 24; ++row) {
        const bool was_valid = single_attempt.valid.read()[row] != 0;
        CHECK((read_rows(single_attempt.center)[row] == read_rows(retried.center)[row]) == was_valid);
        CHECK((retried.attempts.read()[row] == 1) == was_valid);
        const auto bead_count = std::ranges::count_if(std::span(padded).subspan(row * 384, 384),
                                                      [](vec2 p) { return !std::isnan(p.x); });
        CHECK(bead_count == retried.rows.counts().read()[row]);
    }
}

TEST_CASE("a track depends only on its seed", "[device]") {
    const TrackSettings settings{.relax = {.iters = 20}};
    const Tracks expected = make_tracks(Device::cpu({.threads = 1}), 19, settings, 5);
    for (const Device& variant : get_device_variants()) {
        for (const bool fuse : {true, false}) {
            const Tracks tracks = make_tracks(variant, 19, settings, 5, 384, fuse);
            CHECK(have_same_bits(tracks.outer, expected.outer));
            CHECK(have_same_bits(tracks.arclen, expected.arclen));
            CHECK(have_same_bits(tracks.faults, expected.faults));
        }
    }
    CHECK((read_rows(make_tracks(device(), 1, settings, 12).center)[0] == read_rows(expected.center)[7]));
}

} // namespace
} // namespace weft::test
