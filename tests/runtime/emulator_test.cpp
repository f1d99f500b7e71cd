// Tests that require the CUDA emulator: they check the runtime's driver calls, and that the emulator detects
// injected faults.

#include "tests/cuda_emulator/controls.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

#include <weft/kernels/tracks.hpp>

#include <dlfcn.h>

#include <format>
#include <utility>

namespace weft::test {
namespace {

using Ints = std::vector<int>;

template <class Result>
Result call_driver_function(const char* function) {
    void* library = ::dlopen(get_environment_variable("WEFT_CUDA_DRIVER").c_str(), RTLD_NOW);
    REQUIRE(library != nullptr);
    return reinterpret_cast<Result (*)()>(::dlsym(library, function))();
}

cuda_emulator::Controls& get_controls() {
    return *call_driver_function<cuda_emulator::Controls*>("emulator_get_controls");
}

/// Overrides a field of `Controls` until the end of the scope.
template <class T>
class FaultInjection {
public:
    FaultInjection(T& control, T value) : control_(control), saved_value_(std::exchange(control, value)) {}
    ~FaultInjection() { control_ = saved_value_; }
    FaultInjection(const FaultInjection&) = delete;
    FaultInjection& operator=(const FaultInjection&) = delete;

private:
    T& control_;
    T saved_value_;
};

const Kernel add{"add",
                 [](Array<const int> from, Int amount, Array<int> to) { to[tid()] = from[tid()] + amount; }};

TEST_CASE("the default solve is one kernel launch", "[emulator]") {
    const RowArray<vec2> beads(Rows(device(), 2, 384));
    for (const bool fuse : {true, false}) {
        const Graph graph =
            device().capture([&] { xpbd_solve_inplace(beads, {}, RelaxScratch(beads.rows(), {})); }, {fuse});
        const std::int64_t before = get_controls().kernel_launch_count;
        graph.replay();
        device().synchronize();
        CHECK((fuse ? get_controls().kernel_launch_count - before == 1
                    : get_controls().kernel_launch_count - before >= 119));
    }
}

/// `run` replays a graph whose last kernel has `barrier_count` barriers, and returns its result.
void check_each_barrier_is_needed(int barrier_count, const std::function<Ints()>& run) {
    const Ints expected = run();
    CHECK(get_controls().last_kernel_barrier_count == barrier_count);
    for (int barrier = 1; barrier <= barrier_count; ++barrier) {
        const FaultInjection skip(get_controls().skipped_barrier, barrier);
        CHECK((run() != expected));
    }
    CHECK((run() == expected));
}

TEST_CASE("skipping any barrier of a fused row kernel changes the result", "[emulator]") {
    const Kernel shift{"shift", [](Row<const int> x, Row<int> out) {
        out[element()] += x.cyclic(element() + 1) + element();
    }};
    const Rows rows(device(), 2, 100);
    const RowArray<int> result(rows);
    const Graph graph = device().capture([&] {
        const RowArray<int> a(rows, 1);
        const RowArray<int> b(rows, 2);
        launch(shift, each_element(rows), a, b);
        launch(shift, each_element(rows), b, a);
        launch(shift, each_element(rows), a, result);
    });
    check_each_barrier_is_needed(3, [&] { return fill(result, 0), graph.replay(), result.read(); });
}

TEST_CASE("skipping any barrier of a persistent kernel changes the result", "[emulator]") {
    const Kernel shift{"shift", [](Array<const int> x, Array<int> out) {
        out[tid()] += x[wrap(tid() + 700, x.size())] + tid();
    }};
    for (const int size : {900, 3000}) { // One block, and a cluster.
        const DeviceArray<int> result(device(), size);
        const Graph graph = device().capture([&] {
            const DeviceArray<int> a(device(), size, 1);
            const DeviceArray<int> b(device(), size, 2);
            device().repeat(2, [&] { launch(shift, size, a, b), launch(shift, size, b, a); });
            copy(a, result);
        });
        check_each_barrier_is_needed(4, [&] { return graph.replay(), result.read(); });
    }
}

TEST_CASE("a kernel with one predecessor has a programmatic edge, on sm_90 only", "[emulator]") {
    for (const auto& [name, edge_count] : {std::pair{"cuda:0", 2}, std::pair{"cuda:1", 0}}) {
        const Device gpu = Device::open(name, {.gpu_schedule = "merge_chains=0"});
        const DeviceArray<int> a(gpu, 1);
        const DeviceArray<int> b(gpu, 1);
        const std::int64_t before = get_controls().programmatic_edge_count;
        // The last launch depends on the first only transitively.
        gpu.capture([&] {
            launch(add, 1, a, 1, a), launch(add, 1, a, 2, b), launch(add, 1, b, 4, a);
        }).replay();
        CHECK(get_controls().programmatic_edge_count - before == edge_count);
        CHECK(a.read() == Ints{7});
    }
}

TEST_CASE("graph edges match the data hazards, and dropping one changes the result", "[emulator]") {
    std::vector<DeviceArray<int>> a;
    a.reserve(4);
    for (int k = 0; k < 4; ++k) {
        a.emplace_back(device(), 1);
    }
    const auto check_all_replays = [&] {
        const Graph graph = device().capture([&] {
            launch(add, 1, a[0], 1, a[1]);
            launch(add, 1, a[0], 2, a[2]); // Independent of the first launch.
            copy(a[1], a[3]);              // Reads the output of the first launch.
            fill(a[0], 9);                 // Overwrites the input of both launches.
            launch(add, 1, a[0], 0, a[3]); // Reads the fill, and overwrites the copy.
        }, {.fuse = false});
        bool is_correct = true;
        for (int replay = 0; replay < 60; ++replay) {
            std::ranges::for_each(a, [](const DeviceArray<int>& array) { fill(array, 0); });
            graph.replay();
            is_correct = is_correct && a[1].read()[0] == 1 && a[2].read()[0] == 2 && a[3].read()[0] == 9;
        }
        return is_correct;
    };
    CHECK(check_all_replays());
    CHECK(get_controls().last_graph_node_count == 5);
    CHECK(get_controls().last_graph_edge_count == 5);
    // Edge 1 leads to a copy whose result is overwritten, so dropping it has no observable effect.
    for (int edge = 2; edge <= 5; ++edge) {
        const FaultInjection drop(get_controls().dropped_edge, edge);
        CHECK_FALSE(check_all_replays());
    }
}

TEST_CASE("replays with changed parameters neither instantiate nor allocate", "[emulator]") {
    const DeviceArray<int> a(device(), 1);
    const Parameter<int> amount;
    const Graph graph = device().capture([&] { launch(add, 1, a, amount, a), launch(add, 1, a, amount, a); },
                                         {.fuse = false});
    const cuda_emulator::Controls before = get_controls();
    for (int value = 1; value <= 4; ++value) {
        amount.set(value);
        graph.replay();
    }
    CHECK(a.read()[0] == 20);
    CHECK(get_controls().instantiation_count == before.instantiation_count);
    CHECK(get_controls().device_allocation_count == before.device_allocation_count);
}

TEST_CASE("GPUs are selected by ordinal, and leak no driver objects", "[emulator]") {
    const std::int64_t initial_object_count = get_controls().live_object_count;
    for (const char* name : {"cuda:0", "cuda:1"}) {
        const Device gpu = Device::open(name);
        const Tracks tracks(Rows(gpu, 1, 384));
        const Stream stream(gpu);
        stream.replay(gpu.capture([&] { generate_tracks(consecutive_seeds(tracks.rows, 0), {}, tracks); }));
        CHECK(call_driver_function<std::size_t>("emulator_get_context_depth") == 0);
        CHECK(tracks.valid.read()[0] == 1);
    }
    CHECK(get_controls().live_object_count == initial_object_count);
    CHECK_FAILS(UserError, "device cuda:2 does not exist: the driver reports 2 GPUs", Device::open("cuda:2"));
    CHECK(Device::open().name() == "cuda:0");
}

TEST_CASE("running out of GPU memory is an error that leaves the device usable", "[emulator]") {
    {
        const FaultInjection memory_limit(get_controls().memory_limit, std::int64_t{1} << 20);
        CHECK_FAILS(OutOfMemory, "the GPU is out of memory: it cannot allocate 4.0 MiB",
                    DeviceArray<int>(device(), 1 << 20).read());
        CHECK_FAILS(OutOfMemory, "the arrays would need 64.0 MiB on cuda:0",
                    fill(DeviceArray<int>(device(), 1 << 24), 1));
    }
    CHECK(DeviceArray<int>(device(), 1 << 20, 7).read(0, 1)[0] == 7);
}

TEST_CASE("an architecture that NVRTC does not support runs the PTX of an earlier one", "[emulator]") {
    const TemporaryDirectory directory;
    const CommandResult result =
        run_weft(std::format("run '{}' --out '{}'",
                             directory.write("gates.json", R"({"job": "gates", "num_envs": 2})").string(),
                             (directory / "out").string()),
                 "WEFT_EMULATOR_ARCHITECTURE=95");
    CHECK_THAT(result.output, has_substring("ms on cuda:0"));
}

TEST_CASE("each cause of an unavailable GPU has a distinct error message", "[emulator]") {
    const TemporaryDirectory directory;
    const std::string run = "run '" + directory.write("one.json", R"({"job": "tracks"})").string() +
                            "' --out '" + (directory / "out").string() + "'";
    for (const auto& [variable, message] :
         {std::pair{"WEFT_CUDA_DRIVER=/nowhere/libcuda.so",
                    "no NVIDIA driver was found (/nowhere/libcuda.so"},
          std::pair{"WEFT_NVRTC=/nowhere/libnvrtc.so", "NVRTC was not found"},
          std::pair{"WEFT_EMULATOR_DRIVER_VERSION=11080",
                    "the NVIDIA driver is too old: it supports CUDA 11.8"},
          std::pair{"WEFT_EMULATOR_DRIVER_VERSION=12040", "the NVIDIA driver is too old for NVRTC 13"},
          std::pair{"WEFT_EMULATOR_GPUS=0",
                    "the NVIDIA driver failed to initialize: CUDA_ERROR_NO_DEVICE"}}) {
        CHECK_THAT(run_weft("devices", variable).output,
                   has_substring("unavailable: ") && has_substring(message));
        const CommandResult explicit_run = run_weft(run + " --device cuda", variable);
        CHECK(explicit_run.status == 2);
        CHECK_THAT(explicit_run.output, has_substring(message));
        const std::string fallback = run_weft(run, variable).output;
        CHECK_THAT(fallback, has_substring("ms on cpu"));
        const bool is_present =
            !std::string_view(variable).contains("libcuda") && !std::string_view(variable).contains("GPUS");
        CHECK(fallback.contains(std::format("no usable GPU, falling back to the CPU: {}", message)) ==
              is_present);
    }
}

} // namespace
} // namespace weft::test
