#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

namespace weft::test {
namespace {

using Ints = std::vector<int>;

const Kernel number{"number(x)", [](Row<int> x) { x[element()] = 10 * row() + element(); }};
const Kernel rotate{"rotate(x, out)",
                    [](Row<const int> x, Row<int> out) { out[element()] = x.cyclic(element() + 1) + 1; }};
const Kernel set_count{"set_count(x, count)", [](Row<int> x, Int count) { x.resize(count + row()); }};

TEST_CASE("launches visit only the elements within each count", "[device]") {
    const RowArray<int> x(Rows(device(), Ints{2, 0, 3}, 3), -1);
    launch(number, each_element(x), x);
    CHECK(x.read() == Ints{0, 1, -1, -1, -1, -1, 20, 21, 22});
    x.write(Ints(9, 5));
    CHECK(x.read() == Ints{5, 5, -1, -1, -1, -1, 5, 5, 5});
}

TEST_CASE("changing the counts restores the padding of every array on those Rows", "[device]") {
    const Rows rows(device(), 2, 3);
    const RowArray<int> x(rows, -1);
    const RowArray<int, 2> unused_by_graph(rows, 2, -2);
    const Graph graph = device().capture([&] { launch(set_count, each_row(rows), x, 1); });
    const RowArray<int> created_after_capture(rows, -3);
    fill(x, 1), fill(unused_by_graph, 2), fill(created_after_capture, 3);

    graph.replay();
    CHECK(rows.counts().read() == Ints{1, 2});
    CHECK(x.read() == Ints{1, -1, -1, 1, 1, -1});
    CHECK(unused_by_graph.read() == Ints{2, -2, -2, 2, -2, -2, 2, 2, -2, 2, 2, -2});
    CHECK(created_after_capture.read() == Ints{3, -3, -3, 3, 3, -3});
    rows.set_counts(Ints{3, 1});
    CHECK(x.read() == Ints{1, -1, -1, 1, -1, -1});
}

TEST_CASE("a resize erases the elements of an array that is local to a graph", "[device]") {
    const RowArray<int> regrown(Rows(device(), 2, 3));
    const DeviceArray<int, 2> shrunk(device(), {2, 3});
    const Kernel read_prefix{"read_prefix", [](Row<const int> x, Row<int> out) {
        out[element()] = x[min(element(), x.size() - 1)];
    }};
    for (const bool fuse : {true, false}) {
        const Graph graph = device().capture([&] {
            for (const bool grows : {false, true}) {
                const RowArray<int> x(Rows(device(), 2, 3), -1);
                fill(x, 7);
                launch(set_count, each_row(x), x, 1);
                if (grows) {
                    launch(set_count, each_row(x), x, 2);
                    launch(read_prefix, each_element(regrown), x, regrown);
                } else {
                    copy(x, shrunk);
                }
            }
        }, {fuse});
        graph.replay();
        CHECK(shrunk.read() == Ints{7, -1, -1, 7, 7, -1});
        CHECK(regrown.read() == Ints{7, -1, -1, 7, 7, -1});
    }
}

TEST_CASE("a graph that shrinks and regrows rows erases the elements of a newer array", "[device]") {
    const RowArray<int> x(Rows(device(), 2, 3));
    const Graph graph = device().capture([&] {
        const RowArray<int> scratch(x.rows(), 5);
        launch(number, each_element(x), scratch);
        launch(set_count, each_row(x), x, 0);
        launch(set_count, each_row(x), x, 2);
        copy(scratch, x);
    });
    const RowArray<int> created_after_capture(x.rows(), -1);
    fill(created_after_capture, 7);
    graph.replay();
    CHECK(created_after_capture.read() == Ints{-1, -1, -1, 7, -1, -1});
    CHECK(x.read() == Ints{5, 5, 0, 10, 5, 5});
}

TEST_CASE("launches skip every element of a masked row", "[device]") {
    const Kernel shrink_and_deactivate{"shrink_and_deactivate", [](Row<int> x, PerRow<bool> active) {
        x.resize(x.size() - 1);
        *active = x.size() > row();
    }};
    for (const bool fuse : {true, false}) {
        const RowArray<int> x(Rows(device(), 3, 3), -1);
        const DeviceArray<bool> active(device(), std::vector<std::uint8_t>{1, 0, 1});
        fill(x, 7);
        device()
            .capture(
                [&] {
            launch(number, each_element(x, active), x);
            device().repeat(2, [&] { launch(shrink_and_deactivate, each_row(x, active), x, active); });
        }, {fuse})
            .replay();
        CHECK(x.read() == Ints{0, -1, -1, 7, 7, 7, 20, 21, -1});
    }
}

TEST_CASE("reductions and scans run in index order", "[device]") {
    const Kernel reduce_and_scan{"reduce_and_scan",
                                 [](Row<const float> x, Row<const bool> flags, Row<float> exclusive_sums,
                                    Row<float> inclusive_sums, PerRow<vec4> out) {
        *out = Vec4(row_sum(x), row_min(x), row_max(x), Float(row_any(flags)));
        row_exclusive_scan(x, exclusive_sums);
        row_inclusive_scan(x, inclusive_sums);
    }};
    const Rows rows(device(), Ints{3, 0}, 3);
    const RowArray<float> x(rows);
    const RowArray<bool> flags(rows);
    const RowArray<float> exclusive_sums(rows);
    const RowArray<float> inclusive_sums(rows);
    const DeviceArray<vec4> out(device(), 2);
    x.write(std::vector<float>{1e8, -1e8, 1, 0, 0, 0});
    flags.write(std::vector<std::uint8_t>{0, 0, 1, 1, 1, 1});
    launch(reduce_and_scan, each_row(rows), x, flags, exclusive_sums, inclusive_sums, out);
    CHECK(out.read() == std::vector<vec4>{{1, -1e8, 1e8, 1}, {0, HUGE_VALF, -HUGE_VALF, 0}});
    CHECK(exclusive_sums.read(0, 3) == std::vector<float>{0, 1e8, 0});
    CHECK(inclusive_sums.read(0, 3) == std::vector<float>{1e8, 0, 1});
}

/// Runs a graph with ragged rows, early returns, private arrays of two capacities, a loop and a reduction.
std::pair<Ints, GraphStatistics> run_mixed_program(const Device& target_device, int row_count, int capacity,
                                                   bool fuse) {
    const Kernel halve{"halve", [](Row<const int> x, Row<int> halved, PerRow<int> total) {
        halved.resize((x.size() + 1) / 2);
        *total += row_sum(x);
    }};
    const Kernel gather{"gather", [](Row<const int> x, PerRow<const int> total, Row<int> halved) {
        WEFT_IF (element() % 3 == 0) {
            WEFT_RETURN();
        }
        halved[element()] += x[2 * element()] ^ *total;
    }};
    const Kernel expand{"expand", [](Row<const int> halved, Row<int> x) {
        x[element()] += halved[halved.size() - 1 - element() / 2];
    }};

    Ints counts(row_count);
    Random random(row_count);
    std::ranges::generate(counts, [&] { return random.draw_int(capacity + 1); });
    const RowArray<int> x(Rows(target_device, counts, capacity), -1);
    const Graph graph = target_device.capture([&] {
        const RowArray<int> rotated(x.rows());
        const RowArray<int> halved(Rows(target_device, row_count, (capacity + 1) / 2), 5);
        const DeviceArray<int> total(target_device, row_count, 3);
        launch(number, each_element(x), x);
        target_device.repeat(3, [&] {
            launch(rotate, each_element(x), x, rotated);
            launch(halve, each_row(x), rotated, halved, total);
            launch(gather, each_element(halved), rotated, total, halved);
            launch(rotate, each_element(x), rotated, x);
            launch(expand, each_element(x), halved, x);
        });
    }, {fuse});
    graph.replay();
    graph.replay();
    return {x.read(), graph.statistics()};
}

TEST_CASE("results do not depend on fusion, thread count, vector width or device", "[device]") {
    // The capacities are shorter than a SIMD packet, longer than a CUDA block, and too long to fuse in one
    // block.
    for (const auto& [row_count, capacity] :
         {std::pair{37, 5}, std::pair{11, 300}, std::pair{3, 3000}, std::pair{2, 70'000}}) {
        CAPTURE(row_count, capacity);
        const Ints expected =
            run_mixed_program(Device::cpu({.threads = 1}), row_count, capacity, false).first;
        for (const Device& variant : get_device_variants()) {
            const auto [fused, statistics] = run_mixed_program(variant, row_count, capacity, true);
            const auto [unfused, unfused_statistics] = run_mixed_program(variant, row_count, capacity, false);
            CHECK((fused == expected));
            CHECK((unfused == expected));
            CHECK(statistics.passes == (capacity > 3000 && variant.name() != "cpu" ? 16 : 1));
            CHECK(unfused_statistics.passes == 16);
        }
    }
}

TEST_CASE("a fusion group ends where a row could read another row's writes", "[device]") {
    const Kernel read_next_row{"read_next_row", [](Array<const int, 2> grid, Row<int> out) {
        out[element()] = grid(wrap(row() + 1, grid.extent(0)), element());
    }};
    const Rows rows(device(), 40, 1);
    const RowArray<int> a(rows);
    const RowArray<int> b(rows);
    const Graph graph = device().capture([&] {
        launch(number, each_element(rows), a);
        device().repeat(2, [&] {
            launch(read_next_row, each_element(rows), a, b);
            copy(b, a);
        });
    });
    graph.replay();
    CHECK(graph.statistics().passes == 5);
    CHECK(a.read(37, 3) == Ints{390, 0, 10});
}

TEST_CASE("private arrays allocate no memory per row") {
    const Rows rows(device(), 20'000, 100);
    const RowArray<int> x(rows);
    const std::string schedule = device().show([&] {
        const RowArray<int> scratch(rows);
        launch(number, each_element(rows), scratch);
        launch(rotate, each_element(rows), scratch, x);
    }, {});
    CHECK_THAT(
        schedule,
        has_substring(
            "2 launches in 1 dispatch\nfusion group of 20000 rows, 400 bytes of private arrays per row\n  "
            "number(x=#0) over each element\n"));
    CHECK_THAT(schedule,
               has_substring("#0 i32[20000, 100], private to its fusion group\n  #1 i32[20000, 100]\n"));
}

TEST_CASE("invalid uses of rows throw UserError with a specific message") {
    const Rows rows(device(), 2, 3);
    const RowArray<int> x(rows);
    const DeviceArray<bool> mask(device(), 2);
    CHECK_FAILS(UserError, "it calls element(), so it must run over each_element",
                launch(number, each_row(rows), x));
    CHECK_FAILS(UserError, "it calls row(), so it must run over each_row or each_element",
                launch(set_count, 2, x, 1));
    CHECK_FAILS(UserError, "it resizes a row, so it must run over each_row",
                launch(set_count, each_element(rows), x, 1));
    CHECK_FAILS(UserError, "x has 2 rows, but the launch has 5",
                launch(number, each_element(Rows(device(), 5, 3)), x));
    CHECK_FAILS(UserError, "the mask has 3 rows, but the launch has 2",
                launch(number, each_element(rows, DeviceArray<bool>(device(), 3)), x));
    CHECK_FAILS(UserError, "it writes the launch's row mask", fill(mask, false, each_element(rows, mask)));
    CHECK_FAILS(UserError, "counts[1] is 4, but must be from 0 to the row capacity 3",
                rows.set_counts(Ints{0, 4}));
    CHECK_FAILS(UserError, "is the counts array of a Rows; modify it with Rows::set_counts",
                rows.counts().write(Ints{9, 9}));
    CHECK_FAILS(UserError, "they do not share one Rows", copy(x, RowArray<int>(Rows(device(), 2, 3))));
}

} // namespace
} // namespace weft::test
