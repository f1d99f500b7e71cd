#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

#include <thread>

namespace weft::test {
namespace {

using Ints = std::vector<int>;

const Kernel increment{"increment(a)", [](Array<int> a) { a[tid()] += 1; }};

TEST_CASE("arrays are initialized to their fill value, and can be written, copied and filled", "[device]") {
    const DeviceArray<vec3> a(device(), 1000, {1, 2, 3});
    const DeviceArray<vec3> b(device(), 1000);
    CHECK(a.read() == std::vector<vec3>(1000, {1, 2, 3}));
    CHECK(b.read(999, 1)[0] == vec3{});
    copy(a, b);
    fill(a, {4, 5, 6});
    CHECK(a.read() == std::vector<vec3>(1000, {4, 5, 6}));
    CHECK(b.read() == std::vector<vec3>(1000, {1, 2, 3}));

    const DeviceArray<int, 2> grid(device(), {2, 2}, Ints{1, 2, 3, 4});
    CHECK(grid.read(1, 2) == Ints{2, 3});
    grid.write(Ints{5, 6, 7, 8});
    CHECK(grid.read() == Ints{5, 6, 7, 8});
}

TEST_CASE("operations on empty arrays and empty launches are no-ops", "[device]") {
    const DeviceArray<int> empty(device(), 0);
    const RowArray<int> no_rows(Rows(device(), 0, 8));
    const RowArray<int> zero_capacity(Rows(device(), 8, 0));
    device()
        .capture([&] {
        launch(increment, 0, empty);
        fill(empty, 1);
        copy(empty, DeviceArray<int>(device(), 0));
        fill(no_rows, 1);
        fill(zero_capacity, 1);
    }).replay();
    CHECK(empty.read().empty());
    CHECK(no_rows.read().empty());
    CHECK(zero_capacity.read().empty());
}

TEST_CASE("an invalid array shape or type throws an error that names the array") {
    const DeviceArray<int> a(device(), 4);
    CHECK_FAILS(UserError, "array i32[4] has 4 elements, but the host buffer has 3", a.write(Ints{1, 2, 3}));
    CHECK_FAILS(UserError, "cannot read 2 elements from index 3 of array i32[4]", a.read(3, 2));
    CHECK_FAILS(UserError, "cannot copy array i32[4] to array i32[5]",
                copy(a, DeviceArray<int>(device(), 5)));
    CHECK_FAILS(UserError, "cannot fill array i32[4] with a value of type f32", fill(a, Constant(1.0F)));
    CHECK_FAILS(UserError, "cannot create array i32[-1]", DeviceArray<int>(device(), -1));
    CHECK_FAILS(UserError, "the rank of an array must be from 1 to 4, not 5",
                AnyArray(device(), Shape(5, 1), Constant(0)));
    CHECK_FAILS(OutOfMemory, "the maximum array size is 2147483647 elements",
                DeviceArray<bool, 2>(device(), {1 << 16, 1 << 15}).read());
    CHECK_FAILS(OutOfMemory, "would need 4.0 TiB",
                fill(DeviceArray<int, 2>(device(), {1 << 20, 1 << 20}), 0));
}

TEST_CASE("launch validates its domain and arguments against the kernel") {
    const DeviceArray<int> a(device(), 4);
    const Rows rows(device(), 4, 8);
    CHECK_FAILS(UserError, "cannot launch kernel \"increment\": tid() has rank 1, but the launch has rank 2",
                launch(increment, {2, 2}, a));
    CHECK_FAILS(UserError, "the thread count must be from 0 to 2147483647, not 65536 x 65536",
                launch(increment, {1 << 16, 1 << 16}, a));
    CHECK_FAILS(UserError, "the thread count must be from 0 to 2147483647, not -1", launch(increment, -1, a));
    CHECK_FAILS(UserError, "it calls tid()", launch(increment, each_row(rows), a));
    CHECK_FAILS(UserError, "a is the counts array of a Rows", launch(increment, 4, rows.counts()));
    CHECK_FAILS(UserError, "expected 1 arguments, got 0", launch_any(increment, 4, {}));
    CHECK_FAILS(UserError, "a must be an array, not a value", launch_any(increment, 4, {Constant(1)}));
    CHECK_FAILS(UserError, "a must be an array of i32 with rank 1, not f32[4]",
                launch_any(increment, 4, {DeviceArray<float>(device(), 4)}));

    const Kernel copy_scaled{"copy_scaled(from, to, scale)", [](Array<const int> from, Array<int> to,
                                                                Int scale) { to[0] = from[0] * scale; }};
    CHECK_FAILS(UserError, "scale must be i32, not f64", launch_any(copy_scaled, 1, {a, a, Constant(1.0)}));
    CHECK_FAILS(UserError, "to was allocated on a different Device",
                launch(copy_scaled, 1, a, DeviceArray<int>(Device::cpu(), 1), 1));
}

TEST_CASE("an unknown device or instruction set throws UserError that names it") {
    CHECK_FAILS(UserError, "invalid device name \"gpu\"; expected cpu, cuda or cuda:N", Device::open("gpu"));
    CHECK_FAILS(UserError, "invalid device name \"cuda:x\"", Device::open("cuda:x"));
    CHECK_FAILS(UserError, "instruction_set \"mmx\" is not supported by this processor; expected one of",
                Device::cpu({.instruction_set = "mmx"}));
    CHECK(Device::cpu({.threads = 1}).threads() == 1);
}

TEST_CASE("host threads can trace, compile, capture and launch concurrently", "[device]") {
    std::vector<Ints> results(4);
    {
        std::vector<std::jthread> threads;
        threads.reserve(results.size());
        for (int t = 0; t < 4; ++t) {
            threads.emplace_back([&, t] {
                const Kernel add{"add", [t](Array<int> a) { a[tid()] += t; }};
                const DeviceArray<int> a(device(), 9000);
                const Graph graph =
                    device().capture([&] { launch(add, 9000, a), launch(increment, 9000, a); });
                for (int iteration = 0; iteration < 10; ++iteration) {
                    graph.replay();
                    launch(increment, 9000, a);
                }
                results[t] = a.read();
            });
        }
    }
    for (int t = 0; t < 4; ++t) {
        CHECK(results[t] == Ints(9000, 10 * (t + 2)));
    }
}

TEST_CASE("a stream executes in order, and events synchronize streams", "[device]") {
    const DeviceArray<int> a(device(), 100);
    const HostBuffer in(a);
    const HostBuffer out(a);
    const Graph increment_twice =
        device().capture([&] { launch(increment, 100, a), launch(increment, 100, a); });
    std::ranges::fill(in.as<int>(), 40);

    const Stream producer(device());
    const Stream consumer(device());
    const Event start = producer.record();
    producer.copy(in, a);
    producer.replay(increment_twice);
    const Event produced = producer.record();
    consumer.wait(produced);
    consumer.copy(a, out);
    consumer.synchronize();
    CHECK(std::ranges::count(out.as<int>(), 42) == 100);
    CHECK(produced.done());
    CHECK(produced.milliseconds_since(start) >= 0);

    // Replays of one graph never overlap, even with no event between them.
    producer.copy(in, a);
    producer.replay(increment_twice);
    consumer.replay(increment_twice);
    consumer.copy(a, out);
    consumer.record().synchronize();
    CHECK(std::ranges::count(out.as<int>(), 44) == 100);

    CHECK_FAILS(UserError, "the graph belongs to a different Device",
                Stream(Device::cpu()).replay(increment_twice));
    CHECK_FAILS(UserError, "the host buffer has 100", consumer.copy(in, DeviceArray<int>(device(), 7)));
}

} // namespace
} // namespace weft::test
