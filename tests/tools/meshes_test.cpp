#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tools/formats/meshes.hpp"
#include "tools/formats/vectors.hpp"
#include "tools/formats/vtk.hpp"

#include <format>
#include <regex>

namespace weft::test {
namespace {

using namespace formats;
using elastic::Body;

double compute_volume(const Body& body) {
    double volume = 0;
    for (const auto& [a, b, c, d] : body.tets) {
        const std::vector<vec3d>& x = body.vertices;
        volume += std::abs(dot(compute_area_normal(x.at(a), x.at(b), x.at(c)), x.at(d) - x.at(a))) / 6;
    }
    return volume;
}

/// Compares positions with a tolerance, because ASCII files store only 16 significant digits.
void check_same_mesh(const Body& body, const Body& expected) {
    CHECK((body.tets == expected.tets && body.triangles == expected.triangles));
    CHECK(std::ranges::equal(body.vertices, expected.vertices,
                             [](vec3d a, vec3d b) { return length(a - b) < 1e-14; }));
}

std::string replace_first(std::string text, const std::string& pattern, const std::string& replacement) {
    return text.replace(text.find(pattern), pattern.size(), replacement);
}

std::string add_bom_and_crlf(const std::string& text) {
    return "\xEF\xBB\xBF" + std::regex_replace(text, std::regex("\n"), "\r\n");
}

struct MeshFileFixture {
    /// Runs `command` in `directory`, and requires that it succeeds.
    void run_command(const std::string& command) const {
        const CommandResult outcome =
            run_shell(std::format("(cd '{}' && {})", (directory / "").string(), command));
        INFO(outcome.output);
        REQUIRE(outcome.status == 0);
    }

    Body load_mesh(const std::string& name) const { return read_mesh(directory / name); }
    Body load_mesh(const std::string& name, const std::string& text) const {
        return read_mesh(directory.write(name, text));
    }

    void check_read_fails(const std::string& name, const std::string& text,
                          const std::string& expected_message) const {
        CHECK_FAILS(UserError, expected_message, load_mesh(name, text));
    }

    TemporaryDirectory directory;
};

TEST_CASE_METHOD(MeshFileFixture, "every Gmsh format, encoding and element order parses to the same mesh",
                 "[gmsh]") {
    std::string script =
        R"(SetFactory("OpenCASCADE"); Box(1) = {0, 0, 0, 1, 2, 3}; Mesh.MeshSizeMin = 1.5;
        Physical Volume("a") = {1}; Physical Volume("b") = {1}; Physical Surface(7) = {1}; Physical Curve(8) = {1};
        Physical Point(9) = {1}; Mesh 2; Save "skin.msh"; Mesh 3;
    )";
    std::vector<std::string> names;
    for (const int order : {1, 2, 3, 4, 5}) {
        for (int variant = 0; variant < 16; ++variant) {
            names.push_back(std::format("{}_{}.msh", order, variant));
            script += std::format("Mesh.SecondOrderIncomplete = {}; SetOrder {}; "
                                  "Mesh.MshFileVersion = {}; Mesh.Binary = {}; "
                                  "Mesh.SaveParametric = {}; Save \"{}\";\n",
                                  variant / 8, order, variant % 2 == 0 ? 2.2 : 4.1, variant / 2 % 2,
                                  variant / 4 % 2, names.back());
        }
    }
    directory.write("box.geo", script +
                                   R"(Delete Meshes; Transfinite Curve{:} = 2; Transfinite Surface{:};
        Recombine Surface{:}; Transfinite Volume{1}; Mesh 3; Save "bricks.msh";
    )");
    run_command("gmsh box.geo -parse_and_exit -v 1");
    const Body reference = load_mesh(names.front());
    CHECK(compute_volume(reference) == Approx(6));
    for (const std::string& name : names) {
        CAPTURE(name);
        check_same_mesh(load_mesh(name), reference);
    }
    for (const char* name : {"1_0.msh", "1_1.msh"}) {
        check_same_mesh(load_mesh("windows.msh", add_bom_and_crlf(read_file(directory / name))), reference);
    }
    for (const char* name : {"1_2.msh", "1_3.msh"}) { // The newline after binary data is optional.
        check_same_mesh(
            load_mesh("packed.msh", std::regex_replace(read_file(directory / name),
                                                       std::regex("\n(\\$End(Mesh|Ent|Nodes|Elem))"), "$1")),
            reference);
    }
    CHECK_FAILS(UserError, "skin.msh has no tetrahedra; mesh the volume with gmsh -3", load_mesh("skin.msh"));
    CHECK_FAILS(UserError, "unsupported Gmsh element type 5", load_mesh("bricks.msh"));

    for (const char* name : {"1_0.msh", "1_1.msh", "1_2.msh", "1_3.msh"}) {
        const std::string contents = read_file(directory / name);
        for (std::size_t size = 0; size + 1 < contents.size(); size += 1 + contents.size() / 50) {
            check_read_fails("cut.msh", contents.substr(0, size), "cut.msh");
        }
    }
}

TEST_CASE_METHOD(MeshFileFixture, "Gmsh node numbers may be sparse, and errors report the line") {
    const std::string text = "$MeshFormat\n2.2 0 "
                             "8\n$EndMeshFormat\n$Notes\n$Nodes\n$EndNotes\n$Nodes\n5\n"
                             "90 0 0 0\n7 +1 0 0\n5000000000 0 1e0 0\n3 9 9 9\n8 0 0 1\n$EndNodes\n"
                             "$Elements\n1\n1 4 0 8 90 7 5000000000\n$EndElements\n";
    check_same_mesh(load_mesh("a.MSH", text),
                    {{{0, 0, 0}, {1, 0, 0}, {0, 1, 0}, {9, 9, 9}, {0, 0, 1}}, {{4, 0, 1, 2}}});

    const auto check_corruption = [&](const char* pattern, const char* replacement,
                                      const char* expected_message) {
        check_read_fails("a.msh", replace_first(text, pattern, replacement), expected_message);
    };
    check_corruption("0 8 90", "0 6 90", "a.msh:17: a tetrahedron uses node 6, but there is no such node");
    check_corruption("3 9 9 9", "7 9 9 9", "a.msh has two nodes with the number 7");
    check_corruption("9 9 9", "9 nan 9", R"(a.msh:12: expected a finite coordinate, not "nan")");
    check_corruption("9 9 9", "9 9", "a.msh:12: expected a finite coordinate, but the line ends");
    check_corruption("\n5\n", "\n2000000000\n", "a.msh:8: 2000000000 nodes are declared, but only");
    check_corruption("\n5\n", "\n4\n", R"(a.msh:13: expected $EndNodes, not "8")");
    check_corruption("2.2", "4", "a.msh:2: unsupported MSH format version 4; save it with -format msh41");
    check_corruption("$EndNotes", "", "a.msh:4: the section has no end marker $EndNotes");
    check_read_fails("a.msh", "(0 \"Fluent\")", "a.msh:1: expected Gmsh's $MeshFormat");
    check_read_fails("a.stl", "solid",
                     "a.stl: the extension must be .msh (Gmsh), .node or .ele (TetGen), or .obj (cloth)");
}

TEST_CASE_METHOD(MeshFileFixture, "TetGen output parses to the same mesh for each index base and order",
                 "[tetgen]") {
    // TetGen numbers its output from the first node number of its input.
    for (const int first_index : {0, 1}) {
        std::string corners = "8 3 1 1\n";
        for (int k = 0; k < 8; ++k) {
            corners += std::format("{} {} {} {} 0.5 1\n", first_index + k, k % 2, k / 2 % 2 * 2, k / 4 * 3);
        }
        directory.write(std::format("from{}.node", first_index), corners);
        run_command(std::format("tetgen -Q from{0}.node && tetgen -Qro2A from{0}.1", first_index));
    }
    const Body reference = load_mesh("from0.1.node");
    CHECK(reference.vertices.size() == 8);
    CHECK(compute_volume(reference) == Approx(6));
    for (const char* name : {"from0.1.ele", "from1.1.node", "from0.2.node", "from1.2.ele"}) {
        CAPTURE(name);
        const Body body = load_mesh(name);
        CHECK(body.vertices == reference.vertices);
        CHECK(compute_volume(body) == Approx(6));
    }
    CHECK(read_file(directory / "from1.2.ele").contains("  10  "));
}

TEST_CASE_METHOD(MeshFileFixture, "TetGen files may contain comments, and errors report the line") {
    const std::string nodes = "# corners\n4 3 0 0\n\n1 0 0 0\n2 1 0 0 # x\n3 0 1 0\n4 0 0 1";
    CHECK_FAILS(UserError, "a.ele: No such file", load_mesh("a.node", add_bom_and_crlf(nodes)));
    CHECK(load_mesh("a.ele", add_bom_and_crlf("1\n1 1 2 4 3#\n")).tets == std::vector<vec4i>{{0, 1, 3, 2}});
    check_read_fails("a.ele", "1 4 0\n1 0 1 2 3\n",
                     "a.ele:2: a tetrahedron uses node 0, but there is no such node");
    check_read_fails("a.ele", "2 4 0\n1 1 2 3 4\n", "a.ele:2: expected a tetrahedron, but the file ends");
    check_read_fails("a.ele", "1 4 0\n1 1 2 3 4\n2 1 2 3 4\n",
                     "a.ele:3: there are more tetrahedra than the 1 that");
    check_read_fails("a.ele", "1 3 0\n1 1 2 3\n", "a.ele:1: a tetrahedron has 4 or 10 nodes, not 3");
    check_read_fails("a.ele", "0 4 0\n", "a.ele has no tetrahedra");
    check_read_fails("a.node", "999999999 3 0 0\n",
                     "a.node:1: 999999999 nodes are declared, but only 7 bytes follow");
    check_read_fails("a.node", "1 2 0 0\n1 0 0\n", "a.node:1: the nodes must have 3 dimensions, not 2");
}

TEST_CASE_METHOD(MeshFileFixture, "TetGen fields may be separated by commas, but have no decimal commas") {
    directory.write("a.ele", "1,4,1\n1, 1, 2, 3, 4, 0.5\n");
    check_same_mesh(load_mesh("a.node", "4,3,0,1\n1,0,0,0,1\n2,1.5,0,0,1,\n3 0 1 0 # a, b\n4,0,0,1,0\n"),
                    {{{0, 0, 0}, {1.5, 0, 0}, {0, 1, 0}, {0, 0, 1}}, {{0, 1, 2, 3}}});
    check_read_fails("a.node", "1 3 0 0\n1 0 0 1,5\n",
                     "a.node:2: the line has 1 extra fields, but the header declares 0");
    check_read_fails("a.node", "1,3,0,1\n1,0,,0,1\n", "a.node:2: the line has 0 extra fields");
}

TEST_CASE_METHOD(MeshFileFixture, "every OBJ face syntax parses to the same triangles") {
    const std::string square = "mtllib a.mtl\no cloth\nv 0 0 0\nv 1 0 0 1\nv 1 1 "
                               "0 0.5 0.5 0.5\nv 0 1 0\nvt 0 0\nvn 0 0 1\n";
    const Body expected{{{0, 0, 0}, {1, 0, 0}, {1, 1, 0}, {0, 1, 0}}, {}, {{0, 1, 2}, {0, 2, 3}}};
    for (const std::string& text :
         {square + "f 1 2 3 4", square + "s off\nf 1/1 2/1/1 3//1\nl 1 2\nf -4 -2 -1 # top\n",
          "f 1 2 \\\n 3 4\n" + square}) {
        check_same_mesh(load_mesh("a.obj", text), expected);
        check_same_mesh(load_mesh("a.obj", add_bom_and_crlf(text)), expected);
    }
    check_read_fails("a.obj", square, "a.obj has no faces");
    check_read_fails("a.obj", square + "f 0 1 2",
                     "a.obj:9: a face uses vertex 0, but they are numbered from 1 to 4");
    check_read_fails("a.obj", square + "f -5 1 2\nv 0 0 1",
                     "a.obj:9: a face uses vertex -5, but only 4 precede it");
    check_read_fails("a.obj", square + "f 1 2", "a.obj:9: a face needs at least 3 corners, not 2");
    check_read_fails("a.obj", square + "f 1 3 2 4",
                     "a.obj:9: the face is self-intersecting or has zero area");
    check_read_fails("a.obj", "v1 0 0\n" + square,
                     R"(a.obj:1: expected "v" or "f", followed by a space, not "v1")");
    check_read_fails("a.obj", square + "surf 0 1 0 1 1 2 3 4",
                     R"(a.obj:9: "surf" statements are not supported)");
    check_read_fails("a.obj", "v 0,5 0 0", R"(a.obj:1: expected a finite coordinate, not "0,5")");
}

TEST_CASE_METHOD(MeshFileFixture, "a concave face is triangulated exactly, with no degenerate triangle") {
    for (int first_index = 0; first_index < 7; ++first_index) {
        std::string text = "v 0 0 0\nv 1 0 0\nv 2 0 0\nv 2 1 0\nv 1 1 0\nv 1 2 0\nv 0 2 0\nf";
        for (int k = 0; k < 7; ++k) {
            text += std::format(" {}", 1 + (first_index + k) % 7);
        }
        const Body body = load_mesh("ell.obj", text);
        double total_area = 0;
        for (const auto& [a, b, c] : body.triangles) {
            const double area =
                compute_area_normal(body.vertices[a], body.vertices[b], body.vertices[c]).z / 2;
            CHECK(area > 0);
            total_area += area;
        }
        CHECK(total_area == 3);
    }
}

TEST_CASE("a VTK frame has every body's cells, with tetrahedra of positive volume") {
    const std::vector<vec3d> corners{{0, 0, 0}, {1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
    const std::vector<Body> bodies{{corners, {{0, 2, 1, 3}}}, {corners, {}, {{0, 1, 3}}}};
    const auto encode_big_endian_ints = [](std::initializer_list<char> values) {
        std::string bytes;
        for (const char value : values) {
            bytes += std::string(3, '\0') + value;
        }
        return bytes;
    };
    const std::string file = VtkFrameEncoder(bodies).encode(std::vector<vec3d>(8, {2, 0, 0}));
    std::string points(8 * sizeof(vec3d), '\0');
    for (std::size_t k = 0; k < points.size(); k += sizeof(vec3d)) {
        points[k] = '\x40';
    }
    CHECK(file == "# vtk DataFile Version 3.0\nWeft\nBINARY\nDATASET "
                  "UNSTRUCTURED_GRID\nPOINTS 8 double\n" +
                      points + "\nCELLS 2 9\n" + encode_big_endian_ints({4, 0, 2, 3, 1, 3, 4, 5, 7}) +
                      "\nCELL_TYPES 2\n" + encode_big_endian_ints({10, 5}) +
                      "\nCELL_DATA 2\nSCALARS body int 1\nLOOKUP_TABLE default\n" +
                      encode_big_endian_ints({0, 1}) + "\n");
    CHECK(static_cast<double>(file.size()) <= VtkFrameEncoder::get_max_file_bytes(bodies));
}

} // namespace
} // namespace weft::test
