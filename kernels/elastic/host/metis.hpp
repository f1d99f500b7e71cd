#pragma once

#include "kernels/elastic/index_lists.hpp"

/// Deterministic graph partitioning with METIS. Graphs are adjacency lists.
namespace weft::elastic {

/// Computes a vertex separator. Returns, per vertex, 0 or 1 for the two parts, or 2 for the separator.
std::vector<int> find_separator(IndexLists graph);

/// Partitions `graph` into `part_count` parts with a small edge cut, and returns each vertex's part index.
std::vector<int> partition_graph(IndexLists graph, int part_count);

} // namespace weft::elastic
