#include "tools/formats/meshes.hpp"
#include "tools/formats/numbered_mesh.hpp"

#include <algorithm>
#include <cmath>
#include <format>
#include <utility>

namespace weft::formats {
namespace {

struct ElementType {
    int code;
    int node_count;
};

// Gmsh's element types of orders 1 to 5, complete and incomplete. A binary file does not store the node count
// of an element, so the ignored types must be listed too.
constexpr ElementType tet_types[] = {{4, 4},   {11, 10},  {29, 20}, {30, 35},
                                     {31, 56}, {137, 16}, {32, 22}, {33, 28}};
constexpr ElementType ignored_types[] = {
    {15, 1},                                                                                // Points
    {1, 2},  {8, 3},  {26, 4},  {27, 5},  {28, 6},                                          // Lines
    {2, 3},  {9, 6},  {21, 10}, {23, 15}, {25, 21}, {20, 9}, {22, 12}, {24, 15},            // Triangles
    {3, 4},  {10, 9}, {36, 16}, {37, 25}, {38, 36}, {16, 8}, {39, 12}, {40, 16}, {41, 20}}; // Quadrangles

/// Returns the node count of element type `code`, or 0 if it is not in `types`.
int get_node_count(std::int64_t code, std::span<const ElementType> types) {
    const auto found = std::ranges::find(types, code, &ElementType::code);
    return found != types.end() ? found->node_count : 0;
}

class GmshReader {
public:
    explicit GmshReader(const std::filesystem::path& path) : file_(path) {}

    elastic::Body read() && {
        while (file_.advance_line()) {
            const std::string_view section_header = file_.read_token();
            if (!section_header.starts_with('$') ||
                (version_ == 0 && section_header != "$MeshFormat" && section_header != "$Comments")) {
                file_.throw_unexpected_token(version_ == 0 ? "Gmsh's $MeshFormat" : "a section",
                                             section_header);
            }
            read_section(section_header.substr(1));
        }
        if (!mesh_.has_tets()) {
            file_.throw_file_error(
                "has no tetrahedra; mesh the volume with gmsh -3, and if there are physical groups, "
                "put the volume in one");
        }
        if (version_ == 2) { // Version 2 repeats an element for each physical group that contains it.
            mesh_.remove_duplicate_tets();
        }
        return std::move(mesh_).build_body();
    }

private:
    void read_section(std::string_view name) {
        const std::string end_marker = std::format("$End{}", name);
        if (name == "MeshFormat") {
            read_format();
        } else if (name == "Nodes" || name == "ParametricNodes") {
            if (std::exchange(has_nodes_, true)) {
                file_.throw_error(std::format("duplicate ${} section; save one mesh in each file", name));
            }
            version_ == 2 ? read_node_list(name != "Nodes")
                          : read_blocks("nodes", &GmshReader::read_node_block);
            mesh_.end_nodes(file_);
        } else if (name == "Elements") {
            version_ == 2 ? read_element_list() : read_blocks("elements", &GmshReader::read_element_block);
        } else {
            return file_.skip_to_line(end_marker);
        }
        file_.require_line(end_marker);
        if (const std::string_view found = file_.read_token(); found != end_marker) {
            file_.throw_unexpected_token(end_marker, found);
        }
    }

    void read_format() {
        file_.require_line("the version");
        const double version = file_.read_real("the version");
        if (version != 4.1 && (version < 2 || version > 2.2)) {
            file_.throw_error(std::format(
                "unsupported MSH format version {}; save it with -format msh41 or msh22", version));
        }
        version_ = static_cast<int>(version);
        is_binary_ = file_.read_integer("0 for ASCII or 1 for binary") != 0;
        has_64_bit_sizes_ = file_.read_integer("the size of a number") == 8 && version_ == 4;
        start_data();
        if (is_binary_ && read_int32("the byte order") != 1) {
            file_.throw_error("the byte order of the file differs from the host's; save the mesh as ASCII");
        }
    }

    // The following functions read both the ASCII and the binary encoding.

    void start_data() {
        if (is_binary_) {
            file_.start_binary();
        }
    }

    void start_record(std::string_view description) {
        if (!is_binary_) {
            file_.require_line(description);
        }
    }

    std::int64_t read_int32(std::string_view description) {
        return is_binary_ ? file_.read_binary<std::int32_t>(description) : file_.read_integer(description);
    }

    /// Reads a count, or a node or element number. These have 64 bits if `has_64_bit_sizes_` is set.
    std::int64_t read_size(std::string_view description) {
        return is_binary_ && has_64_bit_sizes_ ? file_.read_binary<std::int64_t>(description)
                                               : read_int32(description);
    }

    vec3d read_point() {
        const vec3d position =
            is_binary_ ? file_.read_binary<vec3d>("a node's position") : file_.read_point();
        if (!std::isfinite(position.x) || !std::isfinite(position.y) || !std::isfinite(position.z)) {
            file_.throw_error(
                std::format("node position ({}, {}, {}) is not finite", position.x, position.y, position.z));
        }
        return position;
    }

    void skip_parameters(std::int64_t count) {
        if (is_binary_) {
            file_.read_bytes(std::clamp<std::int64_t>(count, 0, 3) * sizeof(double), "a node's parameters");
        }
    }

    void read_element_nodes(std::int64_t type) {
        const int tet_node_count = get_node_count(type, tet_types);
        node_numbers_.resize(tet_node_count > 0 ? tet_node_count : get_node_count(type, ignored_types));
        if (node_numbers_.empty()) {
            file_.throw_error(
                std::format("unsupported Gmsh element type {}: volume elements must be tetrahedra "
                            "of order 5 or less, not hexahedra, prisms or pyramids",
                            type));
        }
        for (std::int64_t& node : node_numbers_) {
            node = read_size("a node's number");
        }
        if (tet_node_count > 0) {
            mesh_.add_tet(node_numbers_, file_);
        }
    }

    // In version 2, each section is a flat list whose length is ASCII even in a binary file.

    int read_list_length(std::string_view item_name) {
        file_.require_line("a count");
        const int count = file_.check_count(file_.read_integer("a count"), item_name);
        start_data();
        return count;
    }

    void read_node_list(bool is_parametric) {
        for (int remaining_count = read_list_length("nodes"); remaining_count > 0; --remaining_count) {
            start_record("a node");
            const std::int64_t number = read_size("a node's number");
            mesh_.add_node(number, read_point());
            if (is_parametric) {
                const std::int64_t dimension = read_int32("a dimension");
                read_int32("an entity's number");
                skip_parameters(dimension < 3 ? dimension : 0);
            }
        }
    }

    /// ASCII files store the type and tag count for each element; binary files store them once for a group of
    /// elements.
    void read_element_list() {
        for (int remaining_count = read_list_length("elements"); remaining_count > 0;) {
            if (!is_binary_) {
                file_.require_line("an element");
                read_size("an element's number");
            }
            const std::int64_t type = read_int32("an element's type");
            const std::int64_t group_size = is_binary_ ? read_int32("a count") : 1;
            if (group_size < 1 || group_size > remaining_count) {
                file_.throw_error(std::format("a group of {} elements is declared, but only {} remain",
                                              group_size, remaining_count));
            }
            const std::int64_t tag_count = file_.check_count(read_int32("a count of tags"), "tags");
            for (int k = 0; k < group_size; ++k, --remaining_count) {
                for (std::int64_t skip_count = is_binary_ ? 1 + tag_count : tag_count; skip_count > 0;
                     --skip_count) {
                    read_int32("a tag");
                }
                read_element_nodes(type);
            }
        }
    }

    // In version 4, each section has one block for each model entity.

    struct Block {
        std::int64_t dimension;
        std::int64_t kind; ///< The type of its elements, or whether its nodes have parameters.
        int count;
    };

    void read_blocks(std::string_view item_name, void (GmshReader::*read_block)(const Block&)) {
        start_data();
        start_record("a count of blocks");
        const int block_count = file_.check_count(read_size("a count of blocks"), "blocks");
        const int declared_count = file_.check_count(read_size("a count"), item_name);
        read_size("the lowest number");
        read_size("the highest number");
        std::int64_t actual_count = 0;
        for (int k = 0; k < block_count; ++k) {
            start_record("a block");
            const std::int64_t dimension = read_int32("a dimension");
            read_int32("an entity's number");
            const Block block{dimension, read_int32("a block's kind"),
                              file_.check_count(read_size("a count"), item_name)};
            (this->*read_block)(block);
            actual_count += block.count;
        }
        if (actual_count != declared_count) {
            file_.throw_error(std::format("the blocks contain {} {}, but {} were declared", actual_count,
                                          item_name, declared_count));
        }
    }

    void read_node_block(const Block& block) {
        node_numbers_.clear();
        while (std::ssize(node_numbers_) < block.count) {
            start_record("a node's number");
            node_numbers_.push_back(read_size("a node's number"));
        }
        for (const std::int64_t number : node_numbers_) {
            start_record("a node's position");
            mesh_.add_node(number, read_point());
            skip_parameters(block.kind != 0 ? block.dimension : 0);
        }
    }

    void read_element_block(const Block& block) {
        for (int k = 0; k < block.count; ++k) {
            start_record("an element");
            read_size("an element's number");
            read_element_nodes(block.kind);
        }
    }

    Scanner file_;
    NumberedMesh mesh_;
    std::vector<std::int64_t> node_numbers_; ///< The node numbers of the current block or element.
    int version_ = 0;
    bool is_binary_ = false;
    bool has_64_bit_sizes_ = false;
    bool has_nodes_ = false;
};

} // namespace

elastic::Body read_gmsh(const std::filesystem::path& path) {
    return GmshReader(path).read();
}

} // namespace weft::formats
