// Times the primitives on two threads: weft_primitives DIRECTORY. Reads int32 keys from DIRECTORY/keys.raw,
// writes each result to that directory, and prints the times in milliseconds as JSON.

#include "tools/benchmarks/timing.hpp"

#include <weft/kernels/primitives.hpp>

#include <format>
#include <fstream>
#include <numeric>
#include <print>

using namespace weft;

int main(int argc, char** argv) { // NOLINT(bugprone-exception-escape)
    const std::filesystem::path directory = argc > 1 ? argv[1] : ".";
    std::vector<int> host_keys(std::filesystem::file_size(directory / "keys.raw") / sizeof(int));
    std::ifstream(directory / "keys.raw", std::ios::binary)
        .read(reinterpret_cast<char*>(host_keys.data()), std::ssize(host_keys) * 4);
    std::vector<int> host_values(host_keys.size());
    std::ranges::iota(host_values, 0);

    const Device device = Device::cpu({.threads = 2});
    const DeviceArray<int> keys(device, host_keys);
    const DeviceArray<int> values(device, host_values);
    const DeviceArray<float> floats(device, std::vector<float>(host_keys.begin(), host_keys.end()));
    const DeviceArray<int> sums(device, keys.size());
    const DeviceArray<float> float_sums(device, keys.size());
    const DeviceArray<float> total(device, 1);
    const RadixSort sort(keys, values);
    const char* separator = "{";
    const auto time_primitive = [&](const char* name, const auto& result, const std::function<void()>& body) {
        const Graph graph = device.capture(body);
        const double microseconds = benchmarks::measure_median_microseconds(
            1, [&] { graph.replay(); }, [&] { keys.write(host_keys), values.write(host_values); });
        const auto contents = result.read();
        std::ofstream(directory / std::format("{}.raw", name), std::ios::binary)
            .write(reinterpret_cast<const char*>(contents.data()), std::ssize(contents) * 4);
        std::print("{}\"{}\": {}", std::exchange(separator, ", "), name, microseconds / 1000);
    };
    time_primitive("sum of float32", total, [&] { array_sum(floats, total); });
    time_primitive("scan of int32", sums, [&] { array_scan(keys, sums); });
    time_primitive("scan of float32", float_sums, [&] { array_scan(floats, float_sums); });
    time_primitive("sort of int32 pairs", values, [&] { sort(keys, values); });
    std::println("}}");
}
