// Checks that specializing a kernel on launch properties changes no result and no fault message.

#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

#include <numeric>

namespace weft::test {
namespace {

std::vector<int> make_random_indices(int count, int limit) {
    Random random(count + limit);
    std::vector<int> indices(count);
    std::ranges::generate(indices, [&] { return random.draw_int(limit); });
    return indices;
}

/// The components are small integers, so sums are exact in any order.
template <class T>
std::vector<T> make_sequential_vectors(int count) {
    std::vector<T> elements(count);
    using Component = std::remove_cvref_t<decltype(T()[0])>;
    for (int k = 0; T& element : elements) {
        for (int c = 0; c < type_descriptor<T>.component_count; ++c) {
            element[c] = static_cast<Component>(k++ % 251);
        }
    }
    return elements;
}

template <class T>
void check_gathers() {
    const Kernel gather{"gather", [](Array<const T> from, Array<const int> indices, Array<T> to) {
        to[tid()] = from[indices[tid()]];
    }};
    const std::vector<T> elements = make_sequential_vectors<T>(300);
    const std::vector<int> indices = make_random_indices(101, 300);
    std::vector<T> expected;
    std::ranges::transform(indices, std::back_inserter(expected), [&](int k) { return elements[k]; });
    for (const Device& target_device : get_device_variants()) {
        const DeviceArray<T> to(target_device, 101);
        launch(gather, 101, DeviceArray<T>(target_device, elements), DeviceArray<int>(target_device, indices),
               to);
        CHECK(have_same_bits(to, DeviceArray<T>(target_device, expected)));
    }
}

TEST_CASE("gathers and stores preserve every component for each vector size", "[device]") {
    check_gathers<vec2>();
    check_gathers<vec3>();
    check_gathers<vec4>();
    check_gathers<vec<double, 3>>();
    check_gathers<vec<std::uint8_t, 3>>();
}

TEST_CASE("table lookups are correct for every table length", "[device]") {
    const Kernel gather{"gather", [](Array<const int> table, Array<const int> indices, Array<int> to) {
        to[tid()] = table[indices[tid()]];
    }};
    for (const int length : {1, 16, 31, 32, 33, 100, 256, 257}) {
        std::vector<int> table(length);
        std::ranges::iota(table, 0);
        const std::vector<int> indices = make_random_indices(500, length);
        const DeviceArray<int> to(device(), 500);
        launch(gather, 500, DeviceArray<int>(device(), table), DeviceArray<int>(device(), indices), to);
        CHECK(to.read() == indices);
    }
}

TEST_CASE("delinearized neighbor indices are correct for every stride", "[device]") {
    const Kernel sum_neighbors{"sum_neighbors(x, stride, sums)",
                               [](Array<const int> x, Int stride, Array<int> sums) {
        const Int first = tid() / stride * stride;
        const Int i = tid() % stride;
        sums[tid()] = x[first + (i + 1) % stride] + 1000 * x[first + max(i - 2, 0)];
    }};
    for (const Device& target_device : get_device_variants()) {
        for (const int stride : {1, 7, 32, 50, 256}) {
            const std::vector<int> x = make_random_indices(6 * stride, 1000);
            std::vector<int> expected;
            for (int k = 0; k < 6 * stride; ++k) {
                const int first = k / stride * stride;
                expected.push_back(x[first + ((k + 1) % stride)] + (1000 * x[std::max(k - 2, first)]));
            }
            const DeviceArray<int> sums(target_device, std::ssize(x));
            launch(sum_neighbors, std::ssize(x), DeviceArray<int>(target_device, x), stride, sums);
            CHECK(sums.read() == expected);
        }
    }
    launch(sum_neighbors, 200, DeviceArray<int>(device(), 200), 50, DeviceArray<int>(device(), 199));
    CHECK_FAILS(KernelFault, "wrote sums[199] in thread 199, but sums has 199 elements",
                device().synchronize());
}

TEST_CASE("per-thread in-place sorts of disjoint slices preserve every element", "[device]") {
    const Kernel sort{"sort(x, counts)", [](Array<int, 2> x, Array<const int> counts) {
        for (const Int i : range(counts[tid()])) {
            WEFT_IF (i == 9) {
                WEFT_RETURN();
            }
            for (const Int j : range(i + 1, counts[tid()])) {
                const Int a = x(tid(), i);
                const Int b = x(tid(), j);
                x(tid(), i) = min(a, b);
                x(tid(), j) = max(a, b);
            }
        }
    }};
    constexpr int slice_count = 150;
    constexpr int length = 12;
    const std::vector<int> counts = make_random_indices(slice_count, 11);
    const std::vector<int> unsorted = make_random_indices(slice_count * length, 1000);
    std::vector<int> expected = unsorted;
    for (std::ptrdiff_t k = 0; k < slice_count; ++k) {
        std::sort(expected.begin() + (k * length), expected.begin() + (k * length) + counts[k]);
    }
    for (const Device& target_device : get_device_variants()) {
        const DeviceArray<int, 2> x(target_device, {slice_count, length});
        x.write(unsorted);
        launch(sort, slice_count, x, DeviceArray<int>(target_device, counts));
        CHECK(x.read() == expected);
    }
    const DeviceArray<int, 2> x(device(), {1, length});
    launch(sort, 1, x, DeviceArray<int>(device(), std::vector{13}));
    CHECK_FAILS(KernelFault, "read x[_, 12] in thread 0, but dimension 1 of x has 12 elements",
                device().synchronize());
    launch(sort, 2, x, DeviceArray<int>(device(), std::vector{2, 2}));
    CHECK_FAILS(KernelFault, "read x[1, _] in thread 1, but dimension 0 of x has 1 element",
                device().synchronize());
}

TEST_CASE("atomic sums are exact under every atomic strategy", "[device]") {
    const Kernel histogram{"histogram", [](Array<const int> indices, Array<float> bins, Array<int> total) {
        atomic_add(bins[indices[tid()]], 1);
        atomic_add(total[0], indices[tid()] % 3);
    }};
    for (const auto& [thread_count, bin_count] : {std::pair{100, 10}, {200'000, 10}, {200'000, 400'000}}) {
        const std::vector<int> indices = make_random_indices(thread_count, bin_count);
        std::vector<float> expected(bin_count);
        int expected_total = 0;
        for (const int k : indices) {
            expected[k] += 2;
            expected_total += 2 * (k % 3);
        }
        const DeviceArray<int> device_indices(device(), indices);
        const DeviceArray<float> bins(device(), bin_count);
        const DeviceArray<int> total(device(), 1);
        const Graph graph =
            device().capture([&] { launch(histogram, std::ssize(indices), device_indices, bins, total); });
        graph.replay();
        graph.replay();
        CHECK((bins.read() == expected));
        CHECK(total.read()[0] == expected_total);
    }
}

TEST_CASE("a write is visible through an aliased argument", "[device]") {
    const Kernel write_then_read{"write_then_read", [](Array<int> a, Array<const int> b, Array<int> out) {
        const Int old_value = b[tid()];
        a[tid()] = old_value + 1;
        out[tid()] = b[tid()] - old_value;
    }};
    const DeviceArray<int> a(device(), 40);
    const DeviceArray<int> out(device(), 40);
    launch(write_then_read, 40, a, DeviceArray<int>(device(), 40), out);
    CHECK(out.read() == std::vector(40, 0));
    launch(write_then_read, 40, a, a, out);
    CHECK(out.read() == std::vector(40, 1));
}

struct LaunchChain {
    static constexpr int size = 50'000;

    Device cpu = Device::open("cpu");
    Kernel<void(Array<const int>, Array<int>)> increase{
        "increase(from, to)", [](Array<const int> from, Array<int> to) { to[tid()] = from[tid()] + tid(); }};
    Kernel<void(Array<const int>, Array<int>)> mirror{
        "mirror(from, to)", [](Array<const int> from, Array<int> to) { to[tid()] = from[size - 1 - tid()]; }};
    DeviceArray<int> a{cpu, size};
    DeviceArray<int> b{cpu, size};

    void record() const {
        launch(increase, size, a, b);
        launch(increase, size, b, a);
        launch(mirror, size, a, b);
        launch(increase, size, b, b);
    }
};

TEST_CASE("grid launches fuse only if each thread depends on its own elements alone") {
    const LaunchChain chain;
    const Graph graph = chain.cpu.capture([&] { chain.record(); });
    CHECK(graph.statistics().passes == 2);
    graph.replay();
    std::vector<int> expected(LaunchChain::size);
    for (int k = 0; k < LaunchChain::size; ++k) {
        expected[k] = (2 * (LaunchChain::size - 1 - k)) + k;
    }
    CHECK((chain.b.read() == expected));
}

TEST_CASE("fused grid launches report the fault of the earlier launch") {
    const LaunchChain chain;
    const Graph graph = chain.cpu.capture([&] {
        launch(chain.increase, LaunchChain::size, DeviceArray<int>(chain.cpu, LaunchChain::size - 1),
               chain.a);
        launch(chain.increase, LaunchChain::size, chain.a, DeviceArray<int>(chain.cpu, 1));
    });
    graph.replay();
    CHECK_FAILS(KernelFault, "read from[49999]", chain.cpu.synchronize());
}

TEST_CASE("the schedule listing shows fusion and the remaining gathers and checks") {
    const LaunchChain chain;
    const std::string schedule = chain.cpu.show([&] { chain.record(); }, {});
    CHECK_THAT(schedule, has_substring("fused with increase(from=#1, to=#0)"));
    CHECK_THAT(schedule, has_substring("kernel increase has no gather or check"));
    CHECK_THAT(schedule,
               has_substring("specialization_test.cpp:") && has_substring("checks from, gathers from"));
}

TEST_CASE("a profiled graph reports the time of each kernel", "[device]") {
    const Kernel count{"count", [](Array<int> x) { x[tid()] += 1; }};
    const DeviceArray<int> x(device(), 1000);
    const auto record = [&] { device().repeat(3, [&] { launch(count, 1000, x); }); };
    const Graph graph = device().capture(record, {.profile = true});
    graph.replay();
    CHECK(x.read() == std::vector(1000, 3));
    REQUIRE(graph.kernel_times().size() == 1);
    CHECK(graph.kernel_times().at("count") > 0);
    CHECK(device().capture(record).kernel_times().empty());
}

} // namespace
} // namespace weft::test
