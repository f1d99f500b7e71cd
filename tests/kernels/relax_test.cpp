#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/reference_courses.hpp"

#include <numeric>

namespace weft::test {
namespace {

constexpr int capacity = 160;

TEST_CASE("the relaxation matches the float64 reference for every mode and setting", "[device]") {
    const std::vector<RelaxSettings> variations{
        {},
        {.enable = false},
        {.iters = 0},
        {.iters = 11, .smooth_passes = 0, .smooth_spacing_iters = 0},
        {.sep_every = 1},
        {.iters = 20, .sep_every = 3, .sep_cache_slots = 0},
        {.iters = 7, .sep_every = 2, .sep_cache_slots = 3},
        {.accel = "none", .smooth_passes = 2, .smooth_spacing_iters = 3},
        {.half_width = 0.12, .margin = 0.05, .sep_relax = 0.7, .spc_relax = 0.8, .bend_relax = 1.1},
        {.band = 5, .sep_cache_skin = 0.1, .cheby_rho = 0.9, .cheby_gamma = 0.7, .cheby_start = 1},
    };
    const RowArray<vec2> beads = make_row_array(device(), make_lobed_polylines(10, 1), capacity);
    const RowArray<vec2> relaxed(beads.rows());
    for (std::size_t variation = 0; variation < variations.size(); ++variation) {
        CAPTURE(variation);
        const RelaxSettings& settings = variations[variation];
        const DeviceArray<int> overflow(device(), beads.rows().size(), -1);
        device()
            .capture([&] {
            RelaxScratch scratch(beads.rows(), settings);
            scratch.overflow = overflow;
            xpbd_solve(beads, relaxed, settings, scratch);
        }).replay();

        std::vector<Points> expected;
        int expected_overflow = 0;
        for (const Points& polyline : read_rows(beads)) {
            const RelaxationResult reference = run_reference_relaxation(polyline, settings);
            expected.push_back(reference.beads);
            expected_overflow += reference.overflow_count;
        }
        // Rounding can activate a contact one sweep early, after which that track diverges slightly.
        const std::vector<double> errors = compute_row_errors(read_rows(relaxed), expected);
        CHECK(errors[5] < 3e-4 * settings.half_width);
        CHECK(errors[8] < 3e-3 * settings.half_width);
        CHECK((compute_row_errors(read_rows(beads), expected)[0] > 1e-3) == settings.enable);
        const std::vector<int> counts = overflow.read();
        CHECK(std::abs(std::accumulate(counts.begin(), counts.end(), 0) - expected_overflow) <= 1);
        CHECK((settings.sep_cache_slots != 3 || expected_overflow > 100));
    }
}

TEST_CASE("results depend on neither scratch, fusion, capture nor device, and padding stays NaN",
          "[device]") {
    const std::vector<Points> polylines = make_lobed_polylines(9, 2);
    const RowArray<vec2> expected = make_row_array(Device::cpu({.threads = 1}), polylines, capacity);
    xpbd_solve_inplace(expected, {}, RelaxScratch(expected.rows(), {}));
    CHECK(std::isnan(expected.read()[polylines[0].size()].x));

    for (const Device& variant : get_device_variants()) {
        for (const bool fuse : {true, false}) {
            const RowArray<vec2> x = make_row_array(variant, polylines, capacity);
            const RelaxScratch scratch(x.rows(), {});
            for (const RowArray<vec2>& buffer : scratch.positions) {
                fill(buffer, {NAN, HUGE_VALF});
            }
            fill(scratch.candidate_counts, 1 << 30), fill(scratch.candidates, -7),
                fill(scratch.rest_length, NAN), fill(scratch.band, -1);
            variant.capture([&] { xpbd_solve_inplace(x, {}, scratch); }, {fuse}).replay();
            CHECK(have_same_bits(x, expected));
        }
    }
}

TEST_CASE("masked and degenerate tracks do not affect other rows", "[device]") {
    std::vector<Points> polylines = make_lobed_polylines(2, 3);
    const RowArray<vec2> single_row = make_row_array(device(), {polylines[0]}, capacity);
    device().capture([&] {
        xpbd_solve_inplace(single_row, {}, RelaxScratch(single_row.rows(), {}));
    }).replay();

    polylines.insert(polylines.end(), {{}, {{1, 1}}, Points(9, {2, 2}), Points(9, {HUGE_VAL, NAN})});
    const RowArray<vec2> x = make_row_array(device(), polylines, capacity);
    const Points masked = read_rows(x)[1];
    const DeviceArray<bool> active(device(), std::vector<std::uint8_t>{1, 0, 1, 1, 1, 1});
    device().capture([&] { xpbd_solve_inplace(x, {}, RelaxScratch(x.rows(), {}), active); }).replay();
    CHECK((read_rows(x)[0] == read_rows(single_row)[0]));
    CHECK((read_rows(x)[1] == masked));
}

TEST_CASE("an out-of-range setting throws UserError that names its key") {
    const RowArray<vec2> x(Rows(device(), 1, 8));
    const RelaxScratch scratch(x.rows(), {});
    CHECK_FAILS(UserError, "\"half_width\" must be from 0.001 to 1000000000, not nan",
                xpbd_solve_inplace(x, {.half_width = NAN}, scratch));
    CHECK_FAILS(UserError, "\"relax_cheby_start\" must be from 1",
                xpbd_solve_inplace(x, {.cheby_start = 0}, scratch));
    CHECK_FAILS(UserError, "\"relax_cheby_rho\" must be above 0 and below 1",
                xpbd_solve_inplace(x, {.cheby_rho = 1}, scratch));
    CHECK_FAILS(UserError, R"("relax_accel" must be "chebyshev" or "none", not "fast")",
                xpbd_solve_inplace(x, {.accel = "fast"}, scratch));
    CHECK_FAILS(UserError, "sep_cache_slots is 4, but scratch was allocated with 16 slots",
                xpbd_solve_inplace(x, {.sep_cache_slots = 4}, scratch));
}

} // namespace
} // namespace weft::test
