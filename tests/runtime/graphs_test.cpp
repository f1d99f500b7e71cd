#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

#include <weft/kernels/tracks.hpp>

#include <thread>

namespace weft::test {
namespace {

using Ints = std::vector<int>;

const Kernel add{"add(from, amount, to)",
                 [](Array<const int> from, Int amount, Array<int> to) { to[tid()] += from[tid()] + amount; }};
const Kernel add_to_rows{"add_to_rows(x, amounts)",
                         [](Row<int> x, Vec2i amounts) { x[element()] += amounts.x * amounts.y; }};

TEST_CASE("capture executes no operation, and each replay executes all of them", "[device]") {
    const DeviceArray<int> ones(device(), 3, 1);
    const DeviceArray<int> total(device(), 3);
    const Graph graph = device().capture([&] {
        launch(add, 3, ones, 0, total);
        device().repeat(4, [&] { device().repeat(2, [&] { launch(add, 3, ones, 9, total); }); });
        device().repeat(0, [&] { fill(total, 0); });
    });
    CHECK(total.read() == Ints(3, 0));
    graph.replay();
    graph.replay();
    CHECK(total.read() == Ints(3, 162));
    CHECK(graph.statistics().launches == 9);
}

TEST_CASE("a repeat with a large count is not unrolled", "[device]") {
    const DeviceArray<int> a(device(), 1);
    const DeviceArray<int> zero(device(), 1);
    const Parameter<int> amount(1);
    const Graph graph = device().capture([&] {
        fill(a, 0);
        device().repeat(3000, [&] { launch(add, 1, zero, amount, a), launch(add, 1, zero, 1, a); });
        launch(add, 1, a, 0, a);
    });
    amount.set(2);
    graph.replay();
    CHECK(a.read()[0] == 18'000);
}

TEST_CASE("parameters change between replays", "[device]") {
    const DeviceArray<int> zero(device(), 2);
    const DeviceArray<int> grid_totals(device(), 2);
    const RowArray<int> rows(Rows(device(), 2, 1));
    const Parameter<int> amount(1);
    const Parameter<vec2i> amounts({1, 1});
    const Graph graph = device().capture([&] {
        launch(add, 2, zero, amount, grid_totals);
        launch(add_to_rows, each_element(rows), rows, amounts);
        launch(add_to_rows, each_element(rows), rows, vec2i{10, 10});
    });
    graph.replay();
    amount.set(20);
    amounts.set({2, 3});
    graph.replay();
    amount.set(300);
    graph.replay();
    CHECK(grid_totals.read() == Ints(2, 321));
    CHECK(rows.read() == Ints(2, 313));
    CHECK_FAILS(UserError, "a parameter of type i32 cannot be set to a value of type f32",
                amount.AnyParameter::set(Constant(1.0F)));
}

TEST_CASE("arrays created in a capture are reset to their fill value at each replay", "[device]") {
    const DeviceArray<int> out(device(), 2);
    std::optional<DeviceArray<int>> retained;
    const Graph graph = device().capture([&] {
        const DeviceArray<int> table(device(), Ints{1, 2});
        const DeviceArray<int> temporary(device(), 2, 10);
        retained.emplace(device(), 2, 100);
        launch(add, 2, table, 0, temporary);
        launch(add, 2, temporary, 0, *retained);
        copy(*retained, out);
    });
    graph.replay();
    graph.replay();
    CHECK(out.read() == Ints{111, 112});
    CHECK(retained.value().read() == Ints{111, 112});
}

TEST_CASE("an array created in a loop body is new in each iteration", "[device]") {
    const DeviceArray<int> total(device(), 2);
    std::optional<DeviceArray<int>> retained;
    const Graph graph = device().capture([&] {
        device().repeat(3, [&] {
            const DeviceArray<int> filled(device(), 2, 10);
            const DeviceArray<int> uploaded(device(), Ints{1, 2});
            retained.emplace(device(), 2, 100);
            launch(add, 2, uploaded, 0, filled);
            launch(add, 2, filled, 0, uploaded);
            launch(add, 2, uploaded, 0, *retained);
            launch(add, 2, *retained, 0, total);
        });
    });
    graph.replay();
    graph.replay();
    CHECK(total.read() == Ints{6 * 112, 6 * 114});
    CHECK(retained.value().read() == Ints{112, 114});
    CHECK(graph.statistics().launches == 3 * 5); // The copy that resets `uploaded` counts as a launch.
}

TEST_CASE("a loop resets neither unread rows nor arrays that it overwrites") {
    const Kernel define{"define(y)", [](Row<int> y) { y[element()] = 1; }};
    const Kernel accumulate{"accumulate(x, y)",
                            [](Row<const int> x, Row<int> y) { y[element()] += x[element()]; }};
    const Kernel grow{"grow(x)", [](Row<int> x) { x.resize(x.size() + 1); }};
    const RowArray<int> out(Rows(device(), 2, 8));
    const RowArray<int, 2> layered_out(out.rows(), 2);
    const DeviceArray<bool> mask(device(), 2);
    const std::string schedule = device().show([&] {
        device().repeat(2, [&] {
            launch(grow, each_row(out), out);
            const RowArray<int> overwritten(out.rows());
            const RowArray<int, 2> layers(out.rows(), 2);
            const RowArray<int> accumulated(out.rows());
            launch(define, each_element(out, mask), overwritten);
            launch(accumulate, each_element(out, mask), overwritten, accumulated);
            launch(accumulate, each_element(out, mask), accumulated, out);
            fill(layers, 1, each_element(out, mask));
            copy(layers, layered_out, each_element(out, mask));
        });
    }, {});
    CHECK_THAT(schedule, has_substring("    grow(x=#0) over each row\n"
                                       "    restore_padding(rows=#0, count=#1) over each element\n"
                                       "    restore_padding(rows=#2, count=#1) over each element\n"
                                       "    fill(to=#3) over each element where #4\n"
                                       "    define(y=#5) over each element where #4\n"));
}

TEST_CASE("a graph owns its kernels, arrays and device", "[device]") {
    std::optional<DeviceArray<int>> out;
    const Graph graph = [&] {
        const Device local_device = Device::open(device().name());
        const DeviceArray<int> in(local_device, 1, 6);
        const Kernel times_seven{"times_seven", [](Array<const int> a, Array<int> b) { b[0] = a[0] * 7; }};
        out.emplace(local_device, 1);
        return local_device.capture([&] { launch(times_seven, 1, in, *out); });
    }();
    graph.replay();
    CHECK(out.value().read()[0] == 42);
}

TEST_CASE("host reads, writes, synchronization, replays and nested captures are rejected during a capture") {
    const DeviceArray<int> a(device(), 1);
    const Graph empty = device().capture([] {});
    CHECK_FAILS(UserError, "cannot read an array from the host during a capture",
                device().capture([&] { a.read(); }));
    CHECK_FAILS(UserError, "cannot write an array from the host during a capture",
                device().capture([&] { a.write(Ints{1}); }));
    CHECK_FAILS(UserError, "cannot synchronize during a capture",
                device().capture([&] { device().synchronize(); }));
    CHECK_FAILS(UserError, "cannot replay a graph during a capture",
                device().capture([&] { empty.replay(); }));
    CHECK_FAILS(UserError, "cannot start another capture during a capture",
                device().capture([&] { device().capture([] {}); }));
    // An exception ends the capture, so later operations execute immediately.
    fill(a, 3);
    CHECK(a.read()[0] == 3);
}

TEST_CASE("a capture records only the operations of the calling thread", "[device]") {
    const DeviceArray<int> a(device(), 1);
    Ints read_values;
    const Graph graph = device().capture([&] {
        fill(a, 1);
        const std::jthread other_thread([&] {
            const DeviceArray<int> thread_array(device(), 1);
            fill(thread_array, 2);
            read_values = thread_array.read();
        });
    });
    CHECK(read_values == Ints{2});
    CHECK(graph.statistics().launches == 1);
}

TEST_CASE("replay allocates no memory") {
    const Tracks tracks(Rows(device(), 64, 384));
    const DeviceArray<int> a(device(), 1 << 20);
    const DeviceArray<int> b(device(), 1 << 20);
    const Parameter<int> amount;
    for (const bool fuse : {true, false}) {
        const Graph graph = device().capture([&] {
            generate_tracks(consecutive_seeds(tracks.rows, 0), {}, tracks);
            device().repeat(2, [&] { fill(a, 1), launch(add, a.size(), a, amount, b), copy(b, a); });
        }, {fuse});
        graph.replay(); // The thread pool starts here.
        const std::int64_t initial_allocation_count = get_allocation_count();
        for (int iteration = 0; iteration < 3; ++iteration) {
            amount.set(iteration);
            graph.replay();
            device().synchronize();
        }
        const std::int64_t final_allocation_count = get_allocation_count();
        CHECK(final_allocation_count == initial_allocation_count);
    }
}

} // namespace
} // namespace weft::test
