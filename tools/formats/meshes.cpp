#include "tools/formats/meshes.hpp"

#include "tools/formats/text.hpp"

#include <weft/dsl/error.hpp>

#include <format>

namespace weft::formats {

bool is_cloth_file(const std::filesystem::path& path) {
    return get_lowercase_extension(path) == ".obj";
}

std::optional<std::filesystem::path> get_companion_path(const std::filesystem::path& path) {
    const std::string extension = get_lowercase_extension(path);
    if (extension != ".node" && extension != ".ele") {
        return {};
    }
    return std::filesystem::path(path).replace_extension(extension == ".node" ? ".ele" : ".node");
}

elastic::Body read_mesh(const std::filesystem::path& path) {
    if (const std::optional companion = get_companion_path(path)) {
        return get_lowercase_extension(path) == ".node" ? read_tetgen(path, *companion)
                                                        : read_tetgen(*companion, path);
    }
    if (is_cloth_file(path)) {
        return read_obj(path);
    }
    if (get_lowercase_extension(path) == ".msh") {
        return read_gmsh(path);
    }
    throw UserError(std::format(
        "cannot read {}: the extension must be .msh (Gmsh), .node or .ele (TetGen), or .obj (cloth)",
        path.string()));
}

} // namespace weft::formats
