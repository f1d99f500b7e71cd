#pragma once

#include <weft/runtime/array.hpp>

#include <filesystem>

#pragma GCC visibility push(default)

/// Graph serialization. A saved graph contains its kernels' IR, its arrays and their contents, and its
/// parameters. It loads on any device and needs no kernel source.
namespace weft {

/// The arrays and parameters that a loaded graph exposes by name.
struct GraphNames {
    std::map<std::string, AnyArray> arrays;
    std::map<std::string, AnyParameter> parameters;
};

class LoadedGraph : public Graph {
public:
    LoadedGraph(Graph graph, GraphNames names) : Graph(std::move(graph)), names_(std::move(names)) {}

    const GraphNames& names() const { return names_; }
    const AnyArray& array(const std::string& name) const;
    const AnyParameter& parameter(const std::string& name) const;

private:
    GraphNames names_;
};

struct LoadOptions {
    /// Replacements for the saved arrays with these names. Neither a replacement nor the array that it
    /// replaces may be a view or a row array.
    std::map<std::string, AnyArray> arrays;
    GraphOptions graph;
};

/// Synchronizes the device and serializes `graph`. An existing `file` is replaced atomically.
std::vector<std::byte> save_graph(const Graph& graph, const GraphNames& names = {});
void save_graph(const std::filesystem::path& file, const Graph& graph, const GraphNames& names = {});

/// Validates `saved`, and throws `UserError` if it is corrupt or has a newer format version.
LoadedGraph load_graph(const Device& device, std::span<const std::byte> saved,
                       const LoadOptions& options = {});
LoadedGraph load_graph(const Device& device, const std::filesystem::path& file,
                       const LoadOptions& options = {});

} // namespace weft

#pragma GCC visibility pop
