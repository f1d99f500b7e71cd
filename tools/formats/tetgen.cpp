#include "tools/formats/meshes.hpp"
#include "tools/formats/numbered_mesh.hpp"

#include <format>

namespace weft::formats {
namespace {

int read_count(Scanner& file, std::string_view item_name) {
    const std::string description = std::format("the number of {}", item_name);
    file.require_line(description);
    return file.check_count(file.read_integer(description), item_name);
}

/// Returns `fallback` at the end of the line: in a TetGen header, the fields after the count are optional.
std::int64_t read_optional_integer(Scanner& file, std::int64_t fallback, std::string_view description) {
    const std::string_view token = file.read_token();
    return token.empty() ? fallback : file.parse_integer(token, description);
}

/// Skips the attributes and the boundary marker that end a line. If the line has a comma, their number must
/// match the header, because a decimal comma would split a number and shift the following fields.
void skip_attributes(Scanner& file, std::int64_t attribute_count, bool has_marker) {
    std::int64_t field_count = 0;
    while (!file.read_token().empty()) {
        ++field_count;
    }
    if (file.has_skipped_separator() && field_count - (has_marker ? 1 : 0) != attribute_count) {
        file.throw_error(
            std::format("the line has {} extra fields, but the header declares {} attributes and {} "
                        "boundary marker; a comma separates fields, and cannot be a decimal mark",
                        field_count, attribute_count, has_marker ? "a" : "no"));
    }
}

void require_end(Scanner& file, int count, std::string_view item_name) {
    if (file.advance_line()) {
        file.throw_error(
            std::format("there are more {} than the {} that the header declares", item_name, count));
    }
}

void read_nodes(Scanner file, NumberedMesh& mesh) {
    const int count = read_count(file, "nodes");
    if (const std::int64_t dimension = read_optional_integer(file, 3, "the dimension"); dimension != 3) {
        file.throw_error(std::format("the nodes must have 3 dimensions, not {}", dimension));
    }
    const std::int64_t attribute_count = read_optional_integer(file, 0, "the number of attributes");
    const bool has_markers = read_optional_integer(file, 0, "the number of boundary markers") != 0;
    for (int k = 0; k < count; ++k) {
        file.require_line("a node");
        const std::int64_t number = file.read_integer("a node's number");
        mesh.add_node(number, file.read_point());
        skip_attributes(file, attribute_count, has_markers);
    }
    require_end(file, count, "nodes");
    mesh.end_nodes(file);
}

void read_tets(Scanner file, NumberedMesh& mesh) {
    const int count = read_count(file, "tetrahedra");
    const std::int64_t nodes_per_tet = read_optional_integer(file, 4, "the number of nodes in a tetrahedron");
    if (nodes_per_tet != 4 && nodes_per_tet != 10) {
        file.throw_error(std::format("a tetrahedron has 4 or 10 nodes, not {}", nodes_per_tet));
    }
    const std::int64_t attribute_count = read_optional_integer(file, 0, "the number of attributes");
    std::vector<std::int64_t> nodes(nodes_per_tet);
    for (int k = 0; k < count; ++k) {
        file.require_line("a tetrahedron");
        file.read_integer("a tetrahedron's number");
        for (std::int64_t& node : nodes) {
            node = file.read_integer("a node's number");
        }
        skip_attributes(file, attribute_count, false);
        mesh.add_tet(nodes, file);
    }
    require_end(file, count, "tetrahedra");
    if (!mesh.has_tets()) {
        file.throw_file_error("has no tetrahedra");
    }
}

} // namespace

elastic::Body read_tetgen(const std::filesystem::path& node_file, const std::filesystem::path& element_file) {
    NumberedMesh mesh;
    read_nodes(Scanner(node_file, ","), mesh);
    read_tets(Scanner(element_file, ","), mesh);
    return std::move(mesh).build_body();
}

} // namespace weft::formats
