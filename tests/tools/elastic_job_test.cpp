#include "tests/support/driver.hpp"
#include "tools/formats/vectors.hpp"

#include <weft.h>

#include <format>

namespace weft::test {
namespace {

constexpr const char* cube_keys = R"("box": {"size": [1, 1, 1], "cells": [1, 1, 1]}, "young": 1e5)";

/// The default `keys` select the "newton" solver, which compiles fastest.
std::string make_script(const std::string& body,
                        const std::string& keys = R"("steps": 2, "solver": "newton")") {
    return std::format(R"({{"job": "elastic", {}, "bodies": [{{{}}}]}})", keys, body);
}

std::string make_cube_script(const std::string& keys) {
    return make_script(std::format("{}, {}", cube_keys, keys));
}

bool is_near(vec3d a, vec3d b) {
    return formats::length(formats::operator-(a, b)) < 1e-12;
}

struct ElasticDriver : Driver {
    template <HostType T>
    void write_array(const std::string& name, const std::vector<T>& values) const {
        work_directory.write(
            name, formats::encode_npy_header(type_descriptor<T>, {std::ssize(values)}) +
                      std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)));
    }

    void write_tet() const {
        write_array<vec3>("rest.npy", {{0, 0, 0}, {1, 0, 0}, {0, 1, 0}, {0, 0, 1}});
        write_array<vec<std::int64_t, 4>>("tets.npy", {{0, 1, 2, 3}});
    }

    std::string run_successfully(const std::string& script, const std::string& options = "") const {
        const CommandResult outcome = run(script, options);
        INFO(outcome.output);
        REQUIRE(outcome.status == 0);
        return outcome.output;
    }

    std::vector<std::string> list_output_files() const {
        std::vector<std::string> names;
        for (const auto& [name, contents] : read_results()) {
            names.push_back(name);
        }
        return names;
    }
};

TEST_CASE_METHOD(ElasticDriver, "an elastic job saves every frame, and its resolved config reproduces them") {
    const std::string script =
        make_script(std::format(R"({}, "velocity": [1, 0, 0])", cube_keys),
                    R"("steps": 3, "time_step": 0.1, "gravity": [0, 0, -2], "vtk_every": 2)");
    CHECK_THAT(run_successfully(script, "--repeat 2 --profile"), has_substring("3 steps of 8 vertices"));
    CHECK(list_output_files() == std::vector<std::string>{"frame_0000.vtk", "frame_0002.vtk",
                                                          "frame_0003.vtk", "frames.vtk.series",
                                                          "positions.npy", "preview.png", "report.json"});
    CHECK(Json::parse(read_results()["frames.vtk.series"])["files"][2] ==
          Json{{"name", "frame_0003.vtk"}, {"time", 0.3}});
    CHECK(read_results()["preview.png"].starts_with("\x89PNG"));

    const formats::NpyFile file(work_directory / "out/job/positions.npy");
    CHECK((file.shape() == Shape{4, 8, 3} && file.scalar() == Scalar::F64));
    const std::vector<vec3d> positions = file.read_values<vec3d>();
    CHECK(positions[0] == vec3d{});
    CHECK(positions[24].x == Approx(0.3));
    CHECK(positions[24].z == Approx(-2 * 0.01 * (1 + 2 + 3)));

    const Json first_report = read_report();
    for (const char* key : {"iterations", "rest_solves", "converged", "cg_steps", "contacts", "step_ms"}) {
        CHECK(first_report[key].size() == 3);
    }
    CHECK((first_report["tets"] == 6 && first_report["clustered"] == false && first_report["setup_ms"] > 0));
    CHECK((first_report["passes"] > 0 && !first_report["kernel_ms"].empty()));
    CHECK(first_report["config"]["bodies"][0]["poisson"] == 0.4);

    run_successfully(first_report["config"].dump(), "--set vtk_every=0");
    CHECK(list_output_files() == std::vector<std::string>{"positions.npy", "preview.png", "report.json"});
    CHECK(read_array<vec3d>("positions") == positions);
    CHECK(read_report()["config"]["bodies"] == first_report["config"]["bodies"]);
}

TEST_CASE_METHOD(ElasticDriver, "bodies are read from files or shapes, and transformed in a fixed order") {
    write_tet();
    write_array<vec3d>("start.npy", {{0, 0, 0}, {1.5, 0, 0}, {0, 1, 0}, {0, 0, 1}});
    write_array<int>("pins.npy", {1});
    work_directory.write("flag.obj", "v 0 9 0\nv 1 9 0\nv 1 9 1\nv 0 9 1\nf 1 2 3 4\n");
    run_successfully(R"({"job": "elastic", "steps": 1, "solver": "newton", "bodies": [
        {"vertices": "rest.npy", "tets": "tets.npy", "start": "start.npy", "pinned": "pins.npy", "young": 1e5},
        {"box": {"size": [1, 1, 1], "cells": [1, 1, 1]}, "young": 1e5, "translate": [10, 0, 0], "scale": 2,
         "rotate": {"axis": [0, 0, 1], "degrees": 90}, "twist": {"axis": [1, 0, 0], "degrees": 180},
         "pinned": {"min": [7, -1, -1], "max": [11, 0, 3]}, "self_contact": false},
        {"mesh": "flag.obj", "young": 1e5, "thickness": 0.01},
        {"sheet": {"size": [1, 1], "cells": [1, 1]}, "young": 1e5, "translate": [0, 7, 0]},
        {"ball": {"radius": 1, "cells": 2}, "young": 1e5, "translate": [-5, 0, 0], "name": "ball"}],
        "obstacles": [{"plane": {"point": [0, -3, 0]}}, {"sphere": {"center": [0, -3, 0], "radius": 1}}]})");
    const std::vector<vec3d> x = read_array<vec3d>("positions");
    const int vertex_count = read_report()["vertices"];
    REQUIRE(vertex_count == 4 + 8 + 4 + 4 + 27);
    CHECK(read_report()["triangles"] == 4);
    CHECK((x[1] == vec3d{1.5, 0, 0} && x[vertex_count + 1] == x[1]));
    CHECK((is_near(x[4], {10, 0, 0}) && x[vertex_count + 4] == x[4]));
    CHECK((is_near(x[8], {8, 2, 2}) && x[vertex_count + 8] != x[8]));
}

TEST_CASE_METHOD(ElasticDriver, "a step that does not converge fails the run after the results are saved") {
    const std::string script = make_cube_script(R"("twist": {"axis": [1, 0, 0], "degrees": 60})");
    const CommandResult outcome = run(script, "--set max_iterations=1 --set tolerance=1e-12");
    CHECK(outcome.status == 1);
    CHECK_THAT(outcome.output, has_substring("step 1 did not converge in 1 iteration"));
    CHECK(read_report()["converged"] == Json{false, false});

    weft_device* c_device = nullptr;
    weft_result* result = nullptr;
    weft_array* positions = nullptr;
    REQUIRE(weft_device_open(device().name().c_str(), nullptr, &c_device) == WEFT_OK);
    REQUIRE(weft_job_run(c_device, read_report()["config"].dump().c_str(), nullptr, nullptr, &result) ==
            WEFT_NOT_CONVERGED);
    CHECK_THAT(weft_last_error(), has_substring("step 1 did not converge"));
    REQUIRE(weft_result_array(result, "positions", &positions) == WEFT_OK);
    std::vector<vec3d> in_memory_positions(3 * 8);
    CHECK(weft_array_read(positions, in_memory_positions.data(),
                          in_memory_positions.size() * sizeof(vec3d)) == WEFT_OK);
    CHECK(in_memory_positions == read_array<vec3d>("positions"));
    weft_release(positions);
    weft_release(result);
    weft_release(c_device);
}

TEST_CASE_METHOD(ElasticDriver, "an error in an elastic script is reported with its key path") {
    check_rejected(make_script(R"("ball": {"radius": 1, "cells": 2})"),
                   R"(job.json: bodies[0]: the key "young" is missing)");
    check_rejected(make_script(R"("bal": {}, "young": 1)"),
                   R"(bodies[0]: unknown key "bal"; did you mean "ball"?)");
    check_rejected(make_script(R"("young": 1)"), "bodies[0]: a body needs exactly one of");
    check_rejected(make_cube_script(R"("mesh": "a.msh")"), "bodies[0]: a body needs exactly one of");
    check_rejected(make_cube_script(R"("thickness": 1)"), R"(unknown key "thickness")");
    check_rejected(make_cube_script(R"("translate": 1)"),
                   R"("translate" must be a list of 3 numbers, not 1)");
    check_rejected(make_cube_script(R"("rotate": {"axis": [0, 0, 0], "degrees": 1})"),
                   R"(bodies[0].rotate: "axis" must not be zero)");
    check_rejected(
        make_cube_script(R"("pinned": {"min": [0, 0, 0], "max": [0, 1, 1]}, "translate": [1, 0, 0])"),
        R"(the box of "pinned" contains no vertex)");
    check_rejected(make_script(R"("sheet": {"size": [1, 1], "cells": [1, 1.5]}, "young": 1)"),
                   R"(bodies[0].sheet: "cells" must be a whole number, not 1.5)");
    check_rejected(make_script(cube_keys, R"("obstacles": [{}])"),
                   R"(obstacles[0]: an obstacle needs exactly one of)");
    check_rejected(R"({"job": "elastic"})", R"("bodies" must list at least one body)");
    check_rejected(make_script(cube_keys), "no environments for --shard", "--shard 1/2");
}

TEST_CASE_METHOD(ElasticDriver, "the input files of a body are validated") {
    write_tet();
    write_array<vec4i>("wrong.npy", {{0, 1, 2, 4}});
    work_directory.write("mask.npy", formats::encode_npy_header(Scalar::Bool, {1}) + '\1');
    check_rejected(make_script(R"("vertices": "rest.npy", "young": 1)"),
                   R"("vertices" must be used with exactly one of "tets" and)");
    check_rejected(make_script(R"("vertices": "rest.npy", "triangles": "tets.npy", "young": 1)"),
                   R"(tets.npy has shape [1, 4], but "triangles" needs [N, 3])");
    check_rejected(make_cube_script(R"("start": "rest.npy")"),
                   "rest.npy has 4 positions, but the body has 8 vertices");
    check_rejected(make_cube_script(R"("pinned": "mask.npy")"),
                   R"(mask.npy has dtype bool, but "pinned" needs indices)");
    check_rejected(make_script(R"("mesh": "none.msh", "young": 1)"), "bodies[0]: cannot read none.msh");
    check_rejected(make_script(R"("vertices": "rest.npy", "tets": "wrong.npy", "young": 1, "name": "wedge")"),
                   "job.json: wedge");
}

TEST_CASE_METHOD(ElasticDriver, "an elastic job that is too large is rejected before setup") {
    check_rejected(make_script(cube_keys, R"("steps": 1e12)"), R"("steps" must be from 0 to)");
    check_rejected(make_script(R"("ball": {"radius": 1, "cells": 100000}, "young": 1)"),
                   R"("cells" would give)");
    check_rejected(
        make_script(R"("sheet": {"size": [1, 1], "cells": [500, 500]}, "young": 1)", R"("steps": 1000000)"),
        "the results would need");

    std::filesystem::create_directories(work_directory / "out/job");
    work_directory.write("out/job/frame_0002.vtk", "user data");
    check_rejected(make_script(cube_keys), "frame_0002.vtk already exists and was not written by Weft");
}

TEST_CASE_METHOD(ElasticDriver, "show prints the schedule of one elastic step") {
    work_directory.write("job.json", make_script(cube_keys, R"("steps": 1)"));
    const CommandResult outcome = run_cli("show job.json --device cpu");
    CHECK(outcome.status == 0);
    CHECK_THAT(outcome.output, has_substring("dispatch"));
}

} // namespace
} // namespace weft::test
