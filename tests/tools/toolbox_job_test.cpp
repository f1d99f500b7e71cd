// Tests of the keys of the kernels job for gradients, grids, meshes and images.

#include "tests/support/driver.hpp"

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_PNG
#include <stb/stb_image.h>

#include <format>

namespace weft::test {
namespace {

using Floats = std::vector<float>;

constexpr const char* kernel_source = R"(import warp as wp
@wp.kernel
def set_triangle(x: wp.array[wp.vec3], faces: wp.array[int], height: float):
    i = wp.tid()
    x[i] = wp.vec3(float(i == 1), float(i == 2), height)
    faces[i] = i
@wp.kernel
def count_neighbors(grid: wp.uint64, x: wp.array[wp.vec3], y: wp.array[float]):
    for j in wp.hash_grid_query(grid, x[wp.tid()], 1.2):
        y[wp.tid()] += float(wp.length(x[j] - x[wp.tid()]) < 1.2)
@wp.kernel
def cast_ray(mesh: wp.uint64, y: wp.array[float], slot: int):
    y[slot] = wp.mesh_query_ray(mesh, wp.vec3(0.2, 0.2, 9.0), wp.vec3(0.0, 0.0, -1.0), 99.0).t
@wp.kernel
def square(y: wp.array[float]):
    y[wp.tid()] = y[wp.tid()] * y[wp.tid()]
)";

struct ToolboxDriver : Driver {
    ToolboxDriver() { work_directory.write("kernels.py", kernel_source); }

    static std::string make_script(const std::string& keys, int y_fill = 0) {
        return std::format(R"({{"job": "kernels", "source": "kernels.py", "save": ["y"], {}, "arrays": {{
            "x": {{"dtype": "vec3f", "shape": [3]}}, "faces": {{"dtype": "int32", "shape": [3]}},
            "bad_faces": {{"dtype": "int32", "shape": [3], "fill": 3}}, "y": {{"dtype": "float32", "shape": [3], "fill": {}}},
            "image": {{"dtype": "vec3f", "shape": [2, 5], "fill": [7, 0.2, "nan"]}}}}}})",
                           keys, y_fill);
    }

    void run_successfully(const std::string& text) const {
        const CommandResult outcome = run(text, "--repeat 2");
        INFO(outcome.output);
        REQUIRE(outcome.status == 0);
    }
};

TEST_CASE_METHOD(ToolboxDriver, "a kernels job builds hash grids, and rebuilds and refits meshes",
                 "[device]") {
    run_successfully(make_script(R"("grids": {"g": {"dims": [8, 8, 8]}}, "steps": [
        {"launch": "set_triangle", "dim": 3, "args": ["x", "faces", -4]}, {"build": "g", "points": "x", "radius": 1},
        {"launch": "count_neighbors", "dim": 3, "args": ["g", "x", "y"]}])"));
    CHECK(read_array("y") == Floats{3, 2, 2});

    run_successfully(make_script(R"("meshes": {"m": {"points": "x", "indices": "faces"}}, "steps": [
        {"launch": "cast_ray", "dim": 1, "args": ["m", "y", 0]},
        {"launch": "set_triangle", "dim": 3, "args": ["x", "faces", 1]}, {"build": "m"},
        {"launch": "cast_ray", "dim": 1, "args": ["m", "y", 1]},
        {"launch": "set_triangle", "dim": 3, "args": ["x", "faces", 5]}, {"refit": "m"},
        {"launch": "cast_ray", "dim": 1, "args": ["m", "y", 2]}])"));
    CHECK(read_array("y") == Floats{0, 8, 4});
}

TEST_CASE_METHOD(ToolboxDriver, "a kernels job saves the gradient with respect to the initial values",
                 "[device]") {
    run_successfully(make_script(R"("gradient": {"of": "y", "wrt": ["y"]},
        "steps": [{"repeat": 2, "steps": [{"launch": "square", "dim": 2, "args": ["y"]}]}])",
                                 3));
    CHECK(read_array("y") == Floats{81, 81, 3});
    CHECK(read_array("y.grad") == Floats{108, 108, 1});
}

TEST_CASE_METHOD(ToolboxDriver, "a kernels job saves arrays as PNG images") {
    run_successfully(make_script(R"("pictures": ["image", "image"])"));
    int width = 0;
    int height = 0;
    const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
        stbi_load((work_directory / "out/job/image.png").c_str(), &width, &height, nullptr, 3),
        stbi_image_free);
    REQUIRE((width == 5 && height == 2));
    CHECK(std::vector<int>(pixels.get(), pixels.get() + 3) == std::vector{255, 51, 0});
}

TEST_CASE_METHOD(ToolboxDriver,
                 "errors in structures, gradients and pictures are reported with their cause") {
    check_rejected(make_script(R"("meshes": {"m": {"points": "x", "indices": "bad_faces"}})"),
                   "triangle 0 has the index 3, but there are 3 points");
    check_rejected(make_script(R"("meshes": {"m": {"points": "y", "indices": "faces"}})"),
                   "must be a 1-dimensional array of vec3f");
    check_rejected(make_script(R"("grids": {"x": {"dims": [1, 1, 1]}})"),
                   "is already used by an array or structure");
    check_rejected(make_script(R"("grids": {"g": {"dims": [1, 1]}})"), "must be three numbers");
    check_rejected(make_script(R"("steps": [{"build": "h"}])"), "is not the name of a grid, mesh or BVH");
    check_rejected(make_script(R"("gradient": {"of": "y", "wrt": ["faces"]})"),
                   "its element type has no floating-point component");
    check_rejected(make_script(R"("pictures": ["x"])"), "must be a 2-dimensional array of vec3f");
}

} // namespace
} // namespace weft::test
