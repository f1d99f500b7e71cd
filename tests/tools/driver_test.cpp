#include "tests/support/catch.hpp"
#include "tests/support/driver.hpp"
#include "tests/support/reference_courses.hpp"
#include "tools/formats/npy.hpp"

#include <format>
#include <map>

namespace weft::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* small_tracks_script = R"({"job": "tracks", "num_envs": 6, "seed": 3})";

TEST_CASE_METHOD(Driver, "a tracks job writes its arrays, preview and report", "[device]") {
    const CommandResult outcome =
        run("\xEF\xBB\xBF// As saved on Windows.\r\n{\"job\": \"tracks\", /* few */ \"num_envs\": 6}\r\n",
            "--repeat 2 --set relax_accel=none --set relax_iters=150");
    REQUIRE(outcome.status == 0);
    CHECK_THAT(outcome.output, has_substring("6 tracks, 6 valid") && has_substring("results are in out/job"));
    for (const char* name : {"relaxed", "center", "outer", "inner", "tangent", "normal"}) {
        CHECK(formats::NpyFile(work_directory / "out/job" / std::format("{}.npy", name)).shape() ==
              Shape{6, 384, 2});
    }
    for (const char* name : {"length", "count", "valid", "winding", "faults"}) {
        CHECK(formats::NpyFile(work_directory / "out/job" / std::format("{}.npy", name)).shape() == Shape{6});
    }
    CHECK(formats::NpyFile(work_directory / "out/job/arclen.npy").shape() == Shape{6, 384});
    CHECK_THAT(read_results()["preview.svg"], has_substring("<path class=\"road\" d=\"M") &&
                                                  has_substring("</svg>") && !has_substring("nan"));

    const Json first_report = read_report();
    CHECK(first_report["device"] == device().name());
    CHECK(first_report["yield"] == 1);
    CHECK(first_report["passes"] == 1);
    CHECK(first_report["launches"] > 600);
    CHECK(first_report["replay_ms"] > 0);
    CHECK(first_report["faults"]["too_tight"] == 0);
    CHECK(first_report["config"]["relax_accel"] == "none");
    CHECK(first_report["config"]["spacing"] == 0.06);

    // The resolved configuration is a valid script that reproduces the results.
    const std::string center = read_results()["center.npy"];
    REQUIRE(run(first_report["config"].dump(), "--no-fuse --threads 1").status == 0);
    CHECK((read_results()["center.npy"] == center));
    CHECK(read_report()["passes"] == read_report()["launches"]);
}

TEST_CASE_METHOD(Driver, "shards concatenate to the unsharded result", "[device]") {
    work_directory.write("anchors.npy", serialize_points(std::vector(5, Points(4, {1, 1})), 7));
    for (const auto& [script, name] :
         {std::pair{small_tracks_script, "center.npy"},
          std::pair{R"({"job": "gates", "input": "anchors.npy"})", "position.npy"}}) {
        for (const std::string options : {"--shard 0/2", "--shard 1/2", ""}) {
            REQUIRE(run(script, "--overwrite " + options).status == 0);
        }
        const auto read_data = [&](const std::string& output_directory) {
            return read_results(output_directory)[name].substr(128);
        };
        CHECK(
            (read_data("out/job/shard-0-of-2") + read_data("out/job/shard-1-of-2") == read_data("out/job")));
    }
    CHECK(formats::NpyFile(work_directory / "out/job/left.npy").shape() == Shape{5, 32, 2});
    CHECK_THAT(read_results()["preview.svg"], has_substring("<circle class=\"sphere\""));
}

TEST_CASE_METHOD(Driver, "a new run removes stale arrays and preserves the user's files", "[device]") {
    work_directory.write("beads.npy", serialize_points(make_lobed_polylines(3, 1), 160));
    REQUIRE(run(R"({"job": "tracks", "input": "beads.npy"})").status == 0);
    const std::string relaxed = read_results()["relaxed.npy"];
    work_directory.write("out/job/notes.npy", "user data");
    work_directory.write("out/job/outer.npy", "edited by the user");
    REQUIRE(run(R"({"job": "tracks", "input": "beads.npy", "only": "relax"})").status == 0);
    std::map<std::string, std::string> files = read_results();
    files.erase("report.json");
    CHECK((files == std::map<std::string, std::string>{{"notes.npy", "user data"},
                                                       {"outer.npy", "edited by the user"},
                                                       {"relaxed.npy", relaxed}}));
}

TEST_CASE_METHOD(Driver, "invalid input is reported with its cause and preserves the previous results") {
    const std::string beads = serialize_points(make_lobed_polylines(3, 1), 160);
    work_directory.write("beads.npy", beads);
    work_directory.write("cut.npy", beads.substr(0, 1000));
    work_directory.write("flat.npy", formats::encode_npy_header(Scalar::F32, {2, 2}) + std::string(16, '\0'));
    work_directory.write("gap.npy",
                         serialize_points({{{0, 0}, {1, 0}, {1, 1}}, {{0, 0}, {NAN, NAN}, {1, 1}}}, 4));
    REQUIRE(run(R"({"job": "tracks", "input": "beads.npy", "only": "relax"})").status == 0);
    work_directory.write("out/job/outer.npy", "user data");
    const auto previous_results = read_results();

    check_rejected(R"({"job": "tracks", "half_widht": 1})",
                   R"(job.json: unknown key "half_widht"; did you mean "half_width"?)");
    check_rejected(small_tracks_script, R"(unknown key "n_max"; did you mean "N_max"?)", "--set n_max=9");
    check_rejected(R"({"job": "tracks", "input": "cut.npy"})",
                   "cut.npy is truncated: shape [3, 160, 2] needs 3840 bytes of data, but it has 872");
    check_rejected(R"({"job": "gates", "input": "flat.npy"})",
                   "flat.npy has shape [2, 2], but the input must have shape [environments, points, 2]");
    check_rejected(R"({"job": "tracks", "input": "gap.npy", "only": "relax"})",
                   "row 1 of gap.npy has a point that is not finite");
    check_rejected(R"({"job": "tracks", "input": "beads.npy", "num_envs": 4})",
                   "\"num_envs\" is 4, but beads.npy has 3 environments");
    check_rejected(R"({"job": "tracks", "input": "none.npy"})",
                   "cannot read none.npy: No such file or directory");
    check_rejected(R"({"job": "tracks", "only": "relax"})", "needs beads as \"input\"");
    check_rejected(R"({"job": "tracks", "relax_iters": -1})",
                   "\"relax_iters\" must be from 0 to 10000, not -1");
    check_rejected(R"({"job": "tracks", "relax_iters": 2.5})",
                   "\"relax_iters\" must be a whole number, not 2.5");
    check_rejected(R"({"job": "tracks", "half_width": "wide"})",
                   R"("half_width" must be a number, not "wide")");
    check_rejected(R"({"job": "tracks", "min_num_points": 14})",
                   R"("min_num_points" is 14, which is more than "max_num_points", 13)");
    check_rejected(R"({"job": "tracks", "seed": 1, "seed": 2})", "the key \"seed\" occurs more than once");
    check_rejected("{\"job\": \"tracks\",\n\"seed\" 1}", "job.json: parse error at line 2");
    check_rejected(std::string(1000, '['), "the nesting depth exceeds the limit of 64");
    check_rejected("[]", "a script must be a JSON object");
    check_rejected("{}", "the key \"job\" is missing");
    check_rejected(small_tracks_script, "--shard takes K/N", "--shard 2/2");
    check_rejected(small_tracks_script, "--set takes KEY=VALUE", "--set seed");
    check_rejected(small_tracks_script, "--threads", "--threads 0");
    check_rejected(small_tracks_script, "job.json is not a writable directory", "--out job.json/below");
    check_rejected(small_tracks_script, "out/job/outer.npy already exists and was not written by Weft");
    check_rejected(R"({"job": "tracks", "input": "out/job/relaxed.npy", "only": "relax"})",
                   "relaxed.npy is an input, and the results would replace it");
    check_rejected(R"({"job": "tracks", "num_envs": 2000000000})", "would need 36.", "--out big");
    CHECK((read_results() == previous_results));
    CHECK_FALSE(fs::exists(work_directory / "big"));
}

TEST_CASE_METHOD(Driver, "a failed write preserves the previous results") {
    REQUIRE(run(small_tracks_script).status == 0);
    const auto previous_results = read_results();
    const CommandResult outcome =
        run_weft("run job.json --device cpu --set num_envs=100",
                 std::format("cd '{}' && trap '' XFSZ && ulimit -f 200 &&", (work_directory / "").string()));
    CHECK(outcome.status == 1);
    CHECK_THAT(outcome.output, has_substring("cannot write out/job/relaxed.npy: File too large"));
    CHECK((read_results() == previous_results));
    CHECK_FALSE(fs::exists(work_directory / "out/job/.weft-staging"));
}

TEST_CASE_METHOD(Driver, "show prints each listing, and devices and cache print their status") {
    work_directory.write("job.json", small_tracks_script);
    const auto run_show = [&](const std::string& options) {
        return run_cli("show job.json --device cpu " + options).output;
    };
    CHECK_THAT(run_show("--as schedule"), has_substring("in 1 dispatch\n") &&
                                              has_substring("repeat 4 times") &&
                                              has_substring("private to its fusion group"));
    CHECK_THAT(run_show("--as ir --kernel taubin_kernel"), has_substring("kernel taubin_kernel") &&
                                                               has_substring("wrap") &&
                                                               !has_substring("step_kernel"));
    CHECK_THAT(run_show("--as llvm --kernel taubin_kernel"), has_substring(" x float>"));
    CHECK_THAT(run_show("--as asm --kernel taubin_kernel"), has_substring("weft_kernel:"));
    CHECK_THAT(run_show("--as cuda --arch sm_90"),
               has_substring("weft_fused_rows") && has_substring("__syncthreads();"));
    CHECK_THAT(run_show("--as cuda --kernel taubin_kernel"),
               has_substring("__global__ void weft_taubin_kernel("));
    CHECK_THAT(
        run_show("--as ir --kernel taubin"),
        has_substring("no kernel \"taubin\" is launched; the launched kernels are accel_blend_kernel"));
    CHECK_THAT(run_show("--as cuda --arch 90"), has_substring("\"90\" is not a GPU architecture"));
    CHECK_FALSE(fs::exists(work_directory / "out"));

    CHECK_THAT(run_cli("devices").output, has_substring("cpu     ") && has_substring(" lanes\ncuda"));
    const std::string cache_prefix =
        std::format("cd '{}' && WEFT_CACHE_DIR=cache", (work_directory / "").string());
    REQUIRE(run_weft("run job.json --device cpu", cache_prefix).status == 0);
    CHECK_THAT(run_weft("cache", cache_prefix).output,
               has_substring("cache/kernels\n") && !has_substring("\n0 kernels"));
    CHECK_THAT(run_weft("cache --clear", cache_prefix).output, has_substring("\n0 kernels"));
}

TEST_CASE_METHOD(Driver, "every example script runs", "[long]") {
    int script_count = 0;
    for (const fs::path& path :
         fs::recursive_directory_iterator(get_environment_variable("WEFT_EXAMPLES_DIR"))) {
        if (path.extension() == ".json") {
            // The contact tests run the elastic examples to completion.
            const bool is_elastic = path.parent_path().filename() == "elastic";
            const CommandResult outcome =
                run_cli(std::format("run '{}' {}", path.string(), is_elastic ? "--set steps=2" : ""));
            CAPTURE(path, outcome.output);
            CHECK(outcome.status == 0);
            ++script_count;
        }
    }
    CHECK(script_count > 0);
}

} // namespace
} // namespace weft::test
