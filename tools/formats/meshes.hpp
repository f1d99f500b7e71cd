#pragma once

#include <weft/kernels/scene.hpp>

#include <filesystem>

/// Each reader returns a body with its vertices in file order, and its elements. On error it throws
/// `UserError` with the file, line and cause.
namespace weft::formats {

/// Selects the reader by the extension of `path`: ".msh", ".node", ".ele" or ".obj".
elastic::Body read_mesh(const std::filesystem::path& path);

/// Returns whether `read_mesh(path)` reads a triangle mesh.
bool is_cloth_file(const std::filesystem::path& path);
/// Returns the other file of a TetGen pair (".node" or ".ele"), or nothing for other formats.
std::optional<std::filesystem::path> get_companion_path(const std::filesystem::path& path);

// A higher-order tetrahedron is reduced to its four corners; its other nodes are removed.

/// Reads MSH versions 2.2 and 4.1, ASCII or binary. Points, lines and faces are ignored.
elastic::Body read_gmsh(const std::filesystem::path& path);
elastic::Body read_tetgen(const std::filesystem::path& node_file, const std::filesystem::path& element_file);

/// Reads a Wavefront OBJ file and triangulates its polygons.
elastic::Body read_obj(const std::filesystem::path& path);

} // namespace weft::formats
