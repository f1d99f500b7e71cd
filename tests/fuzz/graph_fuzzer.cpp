#include "runtime/api/show.hpp"
#include "runtime/graph/compiled_graph.hpp"
#include "runtime/saved/encoding.hpp"
#include "tests/fuzz/fuzzing.hpp"

#include <weft/runtime/saved_graph.hpp>

#include <algorithm>

namespace {

using namespace weft::runtime;

/// A valid graph need not terminate, so only graphs with small, bounded work are replayed.
bool has_bounded_cost(const Operation& operation) {
    if (const auto* repeat = std::get_if<Repeat>(&operation)) {
        return repeat->iteration_count <= 3 && std::ranges::all_of(repeat->body, has_bounded_cost);
    }
    const auto* launch = std::get_if<Launch>(&operation);
    return launch == nullptr || (!launch->kernel->usage.has_loops && launch->thread_count() < 10'000);
}

} // namespace

/// Recomputes the checksum of `input`, loads and replays it on the CPU, and generates its CUDA source.
void weft::fuzz::run_input(std::string_view input) {
    static const Device device =
        Device::cpu({.threads = 1, .log = [](LogLevel /*level*/, std::string_view /*message*/) {}});
    const std::span input_bytes = std::as_bytes(std::span(input));
    std::vector<std::byte> bytes(input_bytes.begin(), input_bytes.end());
    saved::update_checksum(bytes);
    const LoadedGraph graph = load_graph(device, bytes);
    const Recording& recording = graph.compiled()->recording;
    if (std::ranges::all_of(recording.operations, has_bounded_cost)) {
        try {
            graph.replay();
            device.synchronize();
        } catch (const KernelFault&) { // NOLINT(bugprone-empty-catch)
        }
    }
    show({recording.operations}, device.context()->backend(),
         {.listing = Listing::Cuda, .graph = {.fuse = false}});
}
