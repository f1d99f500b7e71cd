// The CUB baseline for weft_gpu_primitives. It also captures each primitive as a graph, and times the launch
// and the stream synchronization.
//   nvcc -O3 -arch=native -I ROOT cub_primitives.cu && ./a.out [COUNT]

#include "tools/benchmarks/timing.hpp"

#include <cub/cub.cuh>
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/sequence.h>

#include <cstdio>
#include <numeric>
#include <random>

int main(int argc, char** argv) {
    const int count = argc > 1 ? std::atoi(argv[1]) : 10'000'000;
    thrust::host_vector<unsigned> host_keys(count);
    std::generate(host_keys.begin(), host_keys.end(), std::mt19937());
    const thrust::device_vector<unsigned> original = host_keys;
    thrust::device_vector<unsigned> keys(count), values(count), sorted_keys(count), output(count);
    cudaStream_t stream;
    cudaStreamCreate(&stream);

    const auto run_benchmark = [&](const char* name, int output_count, const auto& call) {
        std::size_t bytes = 0;
        call(nullptr, bytes);
        thrust::device_vector<char> workspace(bytes);
        cudaGraph_t graph;
        cudaGraphExec_t instance;
        cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
        call(workspace.data().get(), bytes);
        cudaStreamEndCapture(stream, &graph);
        cudaGraphInstantiate(&instance, graph);
        const double microseconds = weft::benchmarks::measure_median_microseconds(1, [&] {
            cudaGraphLaunch(instance, stream), cudaStreamSynchronize(stream);
        }, [&] { keys = original, thrust::sequence(values.begin(), values.end()), cudaDeviceSynchronize(); });
        const thrust::host_vector<unsigned> result(output.begin(), output.begin() + output_count);
        std::printf("%-8s%10.1f us, checksum %08x\n", name, microseconds,
                    std::accumulate(result.begin(), result.end(), 0U,
                                    [](unsigned hash, unsigned value) { return hash * 31 + value; }));
    };
    const unsigned* const input = keys.data().get();
    run_benchmark("reduce", 1, [&](void* workspace, std::size_t& bytes) {
        cub::DeviceReduce::Sum(workspace, bytes, input, output.data().get(), count, stream);
    });
    run_benchmark("scan", count, [&](void* workspace, std::size_t& bytes) {
        cub::DeviceScan::InclusiveSum(workspace, bytes, input, output.data().get(), count, stream);
    });
    run_benchmark("sort", count, [&](void* workspace, std::size_t& bytes) {
        cub::DeviceRadixSort::SortPairs(workspace, bytes, input, sorted_keys.data().get(),
                                        values.data().get(), output.data().get(), count, 0, 32, stream);
    });
    return cudaGetLastError() == cudaSuccess ? 0 : 1;
}
