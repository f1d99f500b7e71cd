#include "kernels/elastic/host/metis.hpp"

#include <metis.h>

#include <cstdlib>
#include <format>
#include <mutex>

namespace weft::elastic {
namespace {

static_assert(std::same_as<idx_t, int>, "Weft needs a METIS with 32-bit indices");

/// METIS seeds and calls the C library's `rand`. Calls are therefore serialized and use a private generator
/// state, which preserves the application's random sequence.
template <class Call>
void call_metis(const Call& call) {
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    alignas(int) std::array<char, 128> state{};
    char* const previous_state = ::initstate(1, state.data(), state.size());
    const int status = call();
    ::setstate(previous_state);
    if (status == METIS_ERROR_MEMORY) {
        throw std::bad_alloc();
    }
    if (status != METIS_OK) {
        throw InternalError(std::format("METIS failed with status {}", status));
    }
}

} // namespace

std::vector<int> find_separator(IndexLists graph) {
    int vertex_count = graph.size();
    int separator_size = 0;
    std::vector<int> part_indices(vertex_count);
    call_metis([&] {
        return METIS_ComputeVertexSeparator(&vertex_count, graph.offsets.data(), graph.indices.data(),
                                            nullptr, nullptr, &separator_size, part_indices.data());
    });
    return part_indices;
}

std::vector<int> partition_graph(IndexLists graph, int part_count) {
    int vertex_count = graph.size();
    int constraint_count = 1;
    int edge_cut = 0;
    std::vector<int> part_indices(vertex_count);
    if (part_count > 1) {
        call_metis([&] {
            return METIS_PartGraphRecursive(&vertex_count, &constraint_count, graph.offsets.data(),
                                            graph.indices.data(), nullptr, nullptr, nullptr, &part_count,
                                            nullptr, nullptr, nullptr, &edge_cut, part_indices.data());
        });
    }
    return part_indices;
}

} // namespace weft::elastic
