// Prints, as JSON, the latency in microseconds of a one-thread launch: direct, as a graph node, and through
// the C API.

#include "tools/benchmarks/timing.hpp"

#include <weft/weft.hpp>

#include <weft.h>

#include <print>

namespace {

using namespace weft;
using benchmarks::measure_median_microseconds;

/// Returns the latency of `weft_launch` on wrapped host memory. The handles are not released, since the
/// process exits right afterward.
double measure_c_launch() {
    float x = 0;
    const float amount = 1;
    const std::int64_t thread_count = 1;
    const weft_memory memory{&x, 1, 0, {1}};
    weft_device* device = nullptr;
    weft_source* source = nullptr;
    weft_kernel* kernel = nullptr;
    weft_type* type = nullptr;
    weft_array* array = nullptr;
    weft_device_open("cpu", nullptr, &device);
    weft_source_from_text(
        "import warp as wp\n@wp.kernel\ndef increment(x: wp.array[float], amount: float):\n    "
        "x[wp.tid()] = x[wp.tid()] + amount\n",
        nullptr, &source);
    weft_source_kernel(source, "increment", &kernel);
    weft_type_find(nullptr, "float32", &type);
    weft_array_wrap(device, type, &memory, nullptr, nullptr, &array);
    const std::array arguments{weft_argument{array}, weft_argument{nullptr, &amount, sizeof(amount)}};
    return measure_median_microseconds(20000, [&] {
        if (weft_launch(device, kernel, 1, &thread_count, arguments.data(), arguments.size()) != WEFT_OK) {
            throw Error(weft_last_error());
        }
    });
}

} // namespace

int main() { // NOLINT(bugprone-exception-escape)
    constexpr int node_count = 1000;
    const Kernel increment{"increment", [](Array<float> x, Float amount) { x[tid()] += amount; }};
    const Device device = Device::cpu();
    const DeviceArray<float> x(device, 1);
    const auto launch_once = [&] { launch(increment, 1, x, 1); };
    const Graph graph = device.capture([&] {
        for (int node = 0; node < node_count; ++node) {
            launch_once();
        }
    });
    const double launch_time = measure_median_microseconds(20000, launch_once);
    const double node_time = measure_median_microseconds(100, [&] { graph.replay(); }) / node_count;
    std::print(R"({{"launch": {}, "node": {}, "c": {}}})", launch_time, node_time, measure_c_launch());
}
