// Times the primitives on a GPU: weft_gpu_primitives [COUNT [--profile]]. The baseline is
// tools/benchmarks/cub_primitives.cu, which prints the same checksums.

#include "tools/benchmarks/timing.hpp"

#include <weft/kernels/primitives.hpp>

#include <print>
#include <random>
#include <ranges>

using namespace weft;

int main(int argc, char** argv) { // NOLINT(bugprone-exception-escape)
    std::vector<std::uint32_t> host_keys(argc > 1 ? std::stoul(argv[1]) : 10'000'000);
    std::ranges::generate(host_keys, std::mt19937());
    const std::vector<std::uint32_t> indices(
        std::from_range, std::views::iota(0U, static_cast<std::uint32_t>(host_keys.size())));

    const Device device = Device::open("cuda");
    const DeviceArray<std::uint32_t> original(device, host_keys);
    const DeviceArray<std::uint32_t> original_values(device, indices);
    const DeviceArray<std::uint32_t> keys(device, original.size());
    const DeviceArray<std::uint32_t> values(device, original.size());
    const DeviceArray<std::uint32_t> total(device, 1);
    const RadixSort sort(keys, values);
    const auto run_benchmark = [&](const char* name, const DeviceArray<std::uint32_t>& result,
                                   const std::function<void()>& body) {
        const Graph graph = device.capture(body);
        const double microseconds = benchmarks::measure_median_microseconds(1, [&] {
            graph.replay(), device.synchronize();
        }, [&] { copy(original, keys), copy(original_values, values), device.synchronize(); });
        const std::uint32_t checksum = std::ranges::fold_left(
            result.read(), 0U, [](std::uint32_t hash, std::uint32_t value) { return (hash * 31) + value; });
        std::println("{:8}{:10.1f} us, checksum {:08x}", name, microseconds, checksum);
        if (argc > 2) {
            const Graph profiled = device.capture(body, {.profile = true});
            profiled.replay();
            const KernelTimes first = profiled.kernel_times();
            profiled.replay();
            for (const auto& [kernel, milliseconds] : profiled.kernel_times()) {
                std::println("{:18.1f} us  {}", 1000 * (milliseconds - first.at(kernel)), kernel);
            }
        }
    };
    run_benchmark("reduce", total, [&] { array_sum(keys, total); });
    run_benchmark("scan", values, [&] { array_scan(keys, values); });
    run_benchmark("sort", values, [&] { sort(keys, values); });
}
