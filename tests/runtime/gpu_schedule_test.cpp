#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

#include <weft/kernels/tracks.hpp>

#include <algorithm>
#include <ranges>
#include <regex>

namespace weft::test {
namespace {

using Ints = std::vector<int>;

std::string show_for_sm_90(const std::function<void()>& body) {
    return device().show(body, {.arch = "sm_90"});
}

/// Returns the number that the first capture group of `pattern` matches in `text`.
double find_number(const std::string& text, const char* pattern) {
    std::smatch match;
    REQUIRE(std::regex_search(text, match, std::regex(pattern)));
    return std::stod(match[1]);
}

const Kernel add{"add(from, to)", [](Array<const int> from, Array<int> to) { to[tid()] += from[tid()]; }};
const Kernel shift{"shift(from, to)",
                   [](Array<const int> from, Array<int> to) { to[tid()] = from[tid() + 1]; }};

TEST_CASE("every generator reaches 16 resident rows per multiprocessor without spills", "[nvrtc]") {
    for (const char* generator : {"bezier", "hull", "polar", "voronoi", "checkpoint"}) {
        CAPTURE(generator);
        const Tracks tracks(Rows(device(), 4096, 384));
        const std::string schedule = show_for_sm_90(
            [&] { generate_tracks(consecutive_seeds(tracks.rows, 0), {.shape = {generator}}, tracks); });
        CHECK_THAT(schedule, has_substring("\n1 dispatch on sm_90") && has_substring(" 0 bytes spilled"));
        CHECK(find_number(schedule, R"(([\d.]+) KiB of shared memory)") <= 14);
        CHECK(find_number(schedule, R"(up to (\d+) resident rows)") >= 16);
        CHECK_THAT(schedule, has_substring("arc_length_kernel [1 of 1 loops across 32 lanes]") &&
                                 has_substring("barrier; step_cached_kernel + accel_blend_kernel") &&
                                 !has_substring("barrier; accel_blend_kernel"));
    }
}

TEST_CASE("an element-wise repeat is one launch, and a small stencil one persistent kernel", "[nvrtc]") {
    const DeviceArray<int> a(device(), 5000);
    const DeviceArray<int> b(device(), 5000);
    CHECK_THAT(show_for_sm_90(
                   [&] { device().repeat(20, [&] { launch(add, 5000, a, b), launch(add, 5000, b, a); }); }),
               has_substring("\n1 dispatch on sm_90\nadd: "));
    CHECK_THAT(show_for_sm_90([&] {
        device().repeat(20, [&] { launch(shift, 4999, a, b), launch(shift, 4999, b, a); });
    }),
               has_substring("\n1 dispatch on sm_90\npersistent kernel: 8 blocks") &&
                   has_substring("barrier; shift\n    barrier; shift\n"));
    const DeviceArray<int> large(device(), 1 << 22);
    const DeviceArray<int> other(device(), 1 << 22);
    CHECK_THAT(show_for_sm_90([&] {
        device().repeat(20, [&] {
            launch(shift, large.size() - 1, large, other), launch(add, large.size(), other, large);
        });
    }),
               has_substring("\n40 dispatches on sm_90"));
}

TEST_CASE("a long element-wise repeat is one dispatch on every device", "[device]") {
    for (const Device& variant : get_device_variants()) {
        const DeviceArray<int> a(variant, 1001, 1);
        const DeviceArray<int> b(variant, 1001, 2);
        const DeviceArray<int> c(variant, 1001, 3);
        const Graph graph = variant.capture(
            [&] { variant.repeat(100, [&] { launch(add, 1000, a, b), launch(add, 1000, b, c); }); });
        graph.replay();
        CHECK(graph.statistics().passes == 1);
        CHECK(b.read(999, 2) == Ints{102, 2});
        CHECK(c.read(999, 2) == Ints{3 + 200 + 5050, 3});
    }
}

TEST_CASE("a fault in merged or persistent launches names the faulting kernel", "[device]") {
    const DeviceArray<int> a(device(), 8);
    const DeviceArray<int> b(device(), 8);
    const DeviceArray<int> c(device(), 8);
    const auto replay = [&](const std::function<void()>& body) {
        const Graph graph =
            device().capture([&] { device().repeat(device().name() == "cpu" ? 20'000 : 3, body); });
        CHECK((graph.statistics().passes == 1 || device().name() == "cpu"));
        graph.replay();
        device().synchronize();
    };
    const std::string message = "kernel \"shift\" read from[8] in thread 7, but from has 8 elements";
    CHECK_FAILS(KernelFault, message, replay([&] { launch(add, 8, a, b), launch(shift, 8, a, c); }));
    CHECK_FAILS(KernelFault, message, replay([&] { launch(add, 8, a, b), launch(shift, 8, b, a); }));
}

TEST_CASE("a distributed loop completes the earlier iterations and reports the first faulting one",
          "[device]") {
    const Device multi_lane_device = Device::open(device().name(), {.gpu_schedule = "lanes_per_thread=32"});
    const Kernel gather{"gather(x, out)", [](Array<const int> x, Array<int> out) {
        for (const Int j : range(out.size())) {
            out[j] = x[j];
        }
    }};
    const DeviceArray<int> out(multi_lane_device, 100);
    launch(gather, 1, DeviceArray<int>(multi_lane_device, 45, 1), out);
    CHECK_FAILS(KernelFault, "read x[45] in thread 0, but x has 45 elements",
                multi_lane_device.synchronize());
    CHECK(std::ranges::count(out.read(), 1) == 45);
}

TEST_CASE("atomic adds to one element include every thread of full, partial and divergent warps",
          "[device]") {
    const Kernel sum{"sum", [](Array<vec2> totals, Array<double> double_totals) {
        atomic_add(totals[0], Vec2(Float(tid()), 1));
        WEFT_IF (tid() < 70 || tid() % 3 == 0) {
            atomic_add(double_totals[1], Double(tid()));
        }
    }};
    const DeviceArray<vec2> totals(device(), 1);
    const DeviceArray<double> double_totals(device(), 2);
    launch(sum, 100, totals, double_totals);
    CHECK(totals.read()[0] == vec2{4950, 100});
    CHECK(double_totals.read() == std::vector<double>{0, 2415 + 855});
    CHECK_THAT(device().show([&] { launch(sum, 100, totals, double_totals); }, {.listing = Listing::Cuda}),
               has_substring("atomic_add_per_warp(&a"));
}

TEST_CASE("the lanes of a thread read the same value from a load that races with another thread's store",
          "[device]") {
    const Device multi_lane_device = Device::open(device().name(), {.gpu_schedule = "lanes_per_thread=8"});
    const Kernel sum_once{"sum_once", [](Array<const int> x, Array<int> visited, Array<int> sums) {
        WEFT_IF (visited[tid() / 4] == 0) {
            visited[tid() / 4] = 1;
            Int sum = 0;
            for (const Int j : range(x.size())) {
                sum += x[j];
            }
            sums[tid() / 4] = sum;
        }
    }};
    const DeviceArray<int> sums(multi_lane_device, 64);
    launch(sum_once, 256, DeviceArray<int>(multi_lane_device, 20, 3), DeviceArray<int>(multi_lane_device, 64),
           sums);
    CHECK(sums.read() == Ints(64, 60));
}

TEST_CASE("many small repeats are divided among persistent kernels of bounded size", "[device]") {
    const DeviceArray<int> a(device(), 100);
    const DeviceArray<int> b(device(), 100);
    const auto record = [&] {
        for (int frame = 0; frame < 300; ++frame) {
            device().repeat(4, [&] { launch(shift, 99, a, b), launch(add, 100, b, a); });
        }
    };
    // Identical kernels are listed once.
    const std::string source = device().show(record, {.listing = Listing::Cuda, .arch = "sm_90"});
    CHECK_THAT(source, has_substring("weft_fused_grids"));
    CHECK(source.size() < 200'000);
}

TEST_CASE("kernel arguments may exceed the GPU's parameter size limit", "[device]") {
    using Large = vec<int, 1000>;
    const Kernel sum{"sum", [](Var<Large> a, Var<Large> b, Var<Large> c, Var<Large> d, Var<Large> e,
                               Array<int> out) { out[0] = a[0] + b[1] + c[500] + d[998] + e[999]; }};
    Large value{};
    std::ranges::iota(value.components, 0);
    const DeviceArray<int> out(device(), 1);
    launch(sum, 1, value, value, value, value, value, out);
    CHECK(out.read() == Ints{2498});
}

TEST_CASE("a GPU schedule with an unknown option or an invalid value is rejected", "[emulator]") {
    const auto open = [](const char* schedule) { return Device::open("cuda", {.gpu_schedule = schedule}); };
    CHECK_FAILS(UserError, "unknown GPU schedule option \"threads\"; expected one of merge_chains, ",
                open("threads=4"));
    CHECK_FAILS(UserError, R"("row_threads" must be 0 or a power of two from 32 to 1024, not "96")",
                open("row_threads=96"));
    CHECK_FAILS(UserError, R"("persistent" must be 0 or 1, not "")", open("merge_chains=0,persistent"));
}

} // namespace
} // namespace weft::test
