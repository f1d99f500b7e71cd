// Tests of Weft embedded in a host application with its own floating-point mode, threads and CUDA stream.

#include "tests/support/catch.hpp"
#include "tests/support/host.hpp"

#include <weft/kernels/course_generator.hpp>

#include <cfenv>
#include <set>
#include <thread>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace weft::test {
namespace {

using Ints = std::vector<int>;

const Kernel add{"add", [](Int amount, Array<int> to) { to[tid()] += amount; }};

/// While in scope, enables upward rounding, floating-point traps and flushing of subnormals to zero.
class NonDefaultFloatMode {
public:
    NonDefaultFloatMode() {
        std::fegetenv(&saved_environment_);
        std::feclearexcept(FE_ALL_EXCEPT);
        std::fesetround(FE_UPWARD);
        ::feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW);
#if defined(__x86_64__)
        _mm_setcsr(_mm_getcsr() | 0x8040);
#endif
    }
    ~NonDefaultFloatMode() { std::fesetenv(&saved_environment_); }
    NonDefaultFloatMode(const NonDefaultFloatMode&) = delete;
    NonDefaultFloatMode& operator=(const NonDefaultFloatMode&) = delete;

    static std::string get_mode_bytes() {
        std::feclearexcept(FE_ALL_EXCEPT); // The flags share a register with the mode.
        femode_t mode{};
        ::fegetmode(&mode);
        return {reinterpret_cast<const char*>(&mode), sizeof(mode)};
    }

private:
    std::fenv_t saved_environment_{};
};

std::vector<std::byte> compile_and_run() {
    const Device target_device = Device::open(device().name());
    const Kernel mode_sensitive{"mode_sensitive", [](Float scale, Array<vec3> out) {
        const Float x = Float(tid()) * scale;
        out[tid()] = Vec3(x * 1e-40, 0.7 / x, sin(x));
    }};
    const AnyKernel loaded = Source::from_text("import warp as wp\nTHIRD = 1 / 3\n@wp.kernel\ndef f(a: "
                                               "wp.array[wp.vec3]):\n    a[wp.tid()] *= THIRD + 0.7\n")
                                 .kernel("f");
    const DeviceArray<vec3> out(target_device, 100'000);
    launch(mode_sensitive, out.size(), 0.7, out);
    target_device.capture([&] { launch_any(loaded, out.size(), {out}); }).replay();
    const TrackGenerator generator(target_device, 4, {.relax = {.half_width = 0.07}});
    generator.generate(1);

    std::vector<std::byte> bytes = read_bytes(out);
    bytes.append_range(read_bytes(generator.tracks().outer));
    return bytes;
}

TEST_CASE("the host's floating-point mode does not affect results, and is preserved", "[device]") {
    std::vector<std::byte> actual;
    std::array<std::string, 2> modes;
    {
        const NonDefaultFloatMode float_mode;
        modes[0] = NonDefaultFloatMode::get_mode_bytes();
        actual = compile_and_run();
        modes[1] = NonDefaultFloatMode::get_mode_bytes();
    }
    CHECK((modes[0] == modes[1]));
    CHECK(have_same_bits(Scalar::F32, actual, compile_and_run()));
}

TEST_CASE("the log callback receives kernel output, and only on the caller's thread when threads is 1") {
    const Kernel print_tid{"print_tid", [] {
        for (Int offset : range(1)) {
            print("%d\n", tid() + offset);
        }
    }};
    std::set<std::thread::id> threads;
    std::string output;
    const Device cpu = Device::cpu({.threads = 1, .log = [&](LogLevel level, std::string_view message) {
        threads.insert(std::this_thread::get_id());
        output += level == LogLevel::Output ? message : "";
        throw std::runtime_error("exception from the log callback");
    }});
    launch(print_tid, Domain(10'000).on(cpu));
    CHECK(output.starts_with("0\n1\n2\n"));
    CHECK(output.ends_with("\n9999\n"));
    CHECK(threads == std::set{std::this_thread::get_id()});
}

TEST_CASE("freeing an array on another thread does not invalidate a capture", "[device]") {
    const DeviceArray<int> total(device(), 1);
    std::optional released_array = DeviceArray<int>(device(), Ints{1, 2, 3});
    const Graph graph = device().capture([&] {
        launch(add, 1, 2, total);
        launch(add, 3, 2, *released_array);
        std::thread([&] { released_array.reset(), DeviceArray<int>(device(), 100).read(); }).join();
        launch(add, 1, 3, total);
    });
    graph.replay();
    CHECK(total.read()[0] == 5);
}

TEST_CASE("launches run on a wrapped host stream, which can be destroyed afterwards", "[device]") {
    if (device().name() == "cpu") {
        CHECK_FAILS(UserError, "Stream::wrap requires a CUDA device", Stream::wrap(device(), nullptr));
        return;
    }
    const DeviceArray<int> total(device(), 1);
    const Graph graph = device().capture([&] { launch(add, 1, 1, total); });
    {
        const CudaHost host;
        const Stream stream = Stream::wrap(device(), host.stream());
        CudaHost::call("cuMemsetD8Async", 3020, total.memory().data, std::uint8_t{5}, std::size_t{1},
                       host.stream());
        stream.replay(graph);
        stream.run([&] { launch(add, 1, 10, total); });
        CHECK(stream.handle() == host.stream());
    }
    graph.replay();
    CHECK(total.read()[0] == 17);
}

TEST_CASE("a host stream capture records replays, and the host's graph retains them", "[cuda]") {
    const CudaHost host;
    const Stream stream = Stream::wrap(device(), host.stream());
    const RowArray<int> result(Rows(device(), 2, 3));
    const DeviceArray<int> total(device(), 1);
    std::optional released_array = DeviceArray<int>(device(), Ints{1});
    std::weak_ptr<runtime::CompiledGraph> retained_graph;

    CudaHost::call("cuStreamBeginCapture", 10010, host.stream(), 0);
    {
        const Kernel step{"step", [](Int amount, Row<int> x) { x[element()] = 2 * x[element()] + amount; }};
        const Parameter<int> amount(1);
        const Graph graph = device().capture([&] {
            device().repeat(2, [&] { launch(step, each_element(result), amount, result); });
            device().repeat(3000, [&] { launch(add, 1, amount, total); });
        });
        retained_graph = graph.compiled();
        stream.replay(graph);
        amount.set(2);
        stream.replay(graph);
        std::thread([&] { released_array.reset(); }).join();
        CHECK_FAILS(UserError, "cannot synchronize during a CUDA stream capture", stream.synchronize());
    }
    void* graph = nullptr;
    void* instance = nullptr;
    CudaHost::call("cuStreamEndCapture", 10000, host.stream(), &graph);
    CudaHost::call("cuGraphInstantiateWithFlags", 11040, &instance, graph, 0ULL);
    CudaHost::call("cuGraphDestroy", 10000, graph);
    CHECK(total.read()[0] == 0);

    CudaHost::call("cuGraphLaunch", 10000, instance, host.stream());
    stream.synchronize();
    CHECK(result.read() == Ints(6, 18));
    CHECK(total.read()[0] == 9000);
    CudaHost::call("cuGraphExecDestroy", 10000, instance);
    // The CUDA driver releases user objects asynchronously on an internal thread, so poll for up to 2 s.
    for (int poll_count = 0; poll_count < 200 && (device().synchronize(), !retained_graph.expired());
         ++poll_count) {
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    CHECK(retained_graph.expired());
}

} // namespace
} // namespace weft::test
