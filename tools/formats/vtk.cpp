#include "tools/formats/vtk.hpp"

#include "tools/formats/vectors.hpp"

#include <weft/dsl/join_text.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <format>

namespace weft::formats {
namespace {

constexpr int vtk_triangle_type = 5;
constexpr int vtk_tetra_type = 10;

/// Appends `value` in big-endian byte order, which the legacy VTK format requires.
template <class T>
void append_big_endian(std::string& file, T value) {
    auto bytes = std::bit_cast<std::array<char, sizeof(T)>>(value);
    if constexpr (std::endian::native == std::endian::little) {
        std::ranges::reverse(bytes);
    }
    file.append(bytes.data(), bytes.size());
}

/// Returns `tet` ordered to have a positive volume at `rest_positions`, as ParaView expects.
vec4i orient_tet(vec4i tet, std::span<const vec3d> rest_positions) {
    if (dot(compute_area_normal(rest_positions[tet.x], rest_positions[tet.y], rest_positions[tet.z]),
            rest_positions[tet.w] - rest_positions[tet.x]) < 0) {
        std::swap(tet.z, tet.w);
    }
    return tet;
}

} // namespace

VtkFrameEncoder::VtkFrameEncoder(std::span<const elastic::Body> bodies) {
    std::string connectivity;
    std::string cell_types;
    std::string body_indices;
    int body_index = 0;
    int first_vertex = 0;
    const auto add_cell = [&]<int N>(const vec<int, N>& cell, int cell_type) {
        append_big_endian(connectivity, N);
        for (int k = 0; k < N; ++k) {
            append_big_endian(connectivity, first_vertex + cell[k]);
        }
        append_big_endian(cell_types, cell_type);
        append_big_endian(body_indices, body_index);
    };
    for (const elastic::Body& body : bodies) {
        for (const vec4i& tet : body.tets) {
            add_cell(orient_tet(tet, body.vertices), vtk_tetra_type);
        }
        for (const vec3i& triangle : body.triangles) {
            add_cell(triangle, vtk_triangle_type);
        }
        ++body_index;
        first_vertex += static_cast<int>(body.vertices.size());
    }
    cells_ = std::format("\nCELLS {0} {1}\n{2}\nCELL_TYPES {0}\n{3}\n"
                         "CELL_DATA {0}\nSCALARS body int 1\nLOOKUP_TABLE default\n{4}\n",
                         cell_types.size() / sizeof(int), connectivity.size() / sizeof(int), connectivity,
                         cell_types, body_indices);
}

std::string VtkFrameEncoder::encode(std::span<const vec3d> positions) const {
    std::string file =
        std::format("# vtk DataFile Version 3.0\nWeft\nBINARY\nDATASET UNSTRUCTURED_GRID\nPOINTS {} double\n",
                    positions.size());
    file.reserve(file.size() + positions.size_bytes() + cells_.size());
    for (const vec3d& position : positions) {
        for (const double coordinate : {position.x, position.y, position.z}) {
            append_big_endian(file, coordinate);
        }
    }
    return file += cells_;
}

double VtkFrameEncoder::get_max_file_bytes(std::span<const elastic::Body> bodies) {
    constexpr std::size_t max_header_size = 256;
    constexpr std::size_t cell_overhead_bytes = 3 * sizeof(int); // Vertex count, cell type, body index.
    std::size_t bytes = max_header_size;
    for (const elastic::Body& body : bodies) {
        bytes += body.vertices.size() * sizeof(vec3d) +
                 body.tets.size() * (sizeof(vec4i) + cell_overhead_bytes) +
                 body.triangles.size() * (sizeof(vec3i) + cell_overhead_bytes);
    }
    return static_cast<double>(bytes);
}

std::string encode_vtk_series(std::span<const VtkSeriesEntry> files) {
    std::vector<std::string> entries;
    for (const auto& [name, time] : files) {
        entries.push_back(std::format(R"(    {{"name": "{}", "time": {:.15g}}})", name, time));
    }
    return std::format("{{\n  \"file-series-version\": \"1.0\",\n  \"files\": [\n{}\n  ]\n}}\n",
                       join_text(entries, ",\n"));
}

} // namespace weft::formats
