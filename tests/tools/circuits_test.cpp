#include "tests/support/driver.hpp"

#include <format>
#include <numbers>

namespace weft::test {
namespace {

/// Returns the CSV text of a loop centered at (x, y): an ellipse if `y_frequency` is 1, a figure of eight if
/// it is 2.
std::string make_loop_csv(double x, double y, int y_frequency = 1) {
    std::string text = "x,y\n";
    for (int k = 0; k <= 200; ++k) {
        const double angle = 2 * std::numbers::pi * (k % 200) / 200;
        text += std::format("{:.4f},{:.4f}\n", x + (300 * std::cos(angle)),
                            y + (200 * std::sin(y_frequency * angle)));
    }
    return text;
}

TEST_CASE_METHOD(Driver, "circuit keys apply to .csv, .tsv and .txt files") {
    work_directory.write("a.TSV", make_loop_csv(0, 0));
    work_directory.write("b.txt", make_loop_csv(0, 0));
    const std::string script = R"({"job": "tracks", "half_width": 15, "input": ["a.TSV", "b.txt"]})";
    REQUIRE(run(script, "--set header=true --set decimal_mark=.").status == 0);
    CHECK(read_array<int>("winding") == std::vector{1, 1});
    REQUIRE(run(script, R"(--set 'columns=["y", 0]')").status == 0);
    CHECK(read_array<int>("winding") == std::vector{-1, -1});
    check_rejected(script, R"("columns" must be a list of two names or zero-based indices, not [0,-1])",
                   "--set columns=[0,-1]");
    check_rejected(R"({"job": "tracks", "header": true})", R"(unknown key "header")");
}

/// Returns a float64 .npy file of shape [2, 65, 2]: a circle about (0, 0) and one about `center`, each
/// followed by one point of padding.
std::string make_circles_npy(vec2d center) {
    std::vector<vec2d> points;
    for (const vec2d offset : {vec2d{}, center}) {
        for (int k = 0; k < 64; ++k) {
            const double angle = 2 * std::numbers::pi * k / 64;
            points.push_back({offset.x + (std::round(1024 * std::cos(angle)) / 1024),
                              offset.y + (std::round(1024 * std::sin(angle)) / 1024)});
        }
        points.push_back({NAN, NAN});
    }
    return formats::encode_npy_header(Scalar::F64, {2, 65, 2}) +
           std::string(reinterpret_cast<const char*>(points.data()), points.size() * sizeof(vec2d));
}

TEST_CASE_METHOD(Driver, "float64 map coordinates are translated before they are narrowed", "[device]") {
    const auto [script, output_name] = GENERATE(table<std::string, std::string>(
        {{R"({"job": "tracks", "input": "a.npy"})", "center"},
         {R"({"job": "tracks", "input": "a.npy", "only": "relax"})", "relaxed"},
         {R"({"job": "gates", "input": "a.npy", "max_gates": 64})", "position"}}));
    work_directory.write("a.npy", make_circles_npy({310'000, 6'200'000}));
    REQUIRE(run(script).status == 0);
    CHECK(read_array<double>("origin") == std::vector<double>{0, 0, 310'000, 6'200'000});
    const std::vector<float> output = read_array(output_name);
    CHECK(
        std::ranges::equal(std::span(output).first(128), std::span(output).subspan(output.size() / 2, 128)));

    REQUIRE(run(script, "--shard 0/2 --out first").status == 0);
    CHECK(read_array<double>("origin", "first") == std::vector<double>{0, 0});
    REQUIRE(run(script, "--shard 1/2 --out second").status == 0);
    CHECK(read_array<double>("origin", "second") == std::vector<double>{310'000, 6'200'000});

    work_directory.write("a.npy", make_circles_npy({1e300, 0}));
    check_rejected(script, "a.npy has 1e+300 at index 130, which is not representable as f32");
}

TEST_CASE_METHOD(Driver, "circuits far from the origin keep their precision, and are validated separately",
                 "[device]") {
    work_directory.write("near.csv", make_loop_csv(0, 0));
    work_directory.write("grid.csv", make_loop_csv(520'000, 5'050'000));
    work_directory.write("eight.csv", make_loop_csv(0, 0, 2));
    work_directory.write("two.csv", "0,0\n100,0\n");
    work_directory.write("dot.csv", "5,5\n5,5\n5,5\n5,5\n");
    const std::string script =
        R"({"job": "tracks", "half_width": 15, "input": ["near.csv", "grid.csv", "eight.csv", "two.csv", "dot.csv"]})";
    REQUIRE(run(script).status == 0);
    const std::vector<int> faults = read_array<int>("faults");
    const std::vector<int> counts = read_array<int>("count");
    CHECK(faults == std::vector{0, 0, faults[2] | track_fault::turning | track_fault::borders_cross,
                                track_fault::too_few_points, track_fault::too_few_points});
    CHECK(read_array<double>("origin") == std::vector<double>{0, 0, 520'000, 5'050'000, 0, 0, 0, 0, 5, 5});
    CHECK(read_report()["config"]["N_max"] == std::ranges::max(counts));
    const std::vector<float> center = read_array<float>("center");
    for (int k = 0; k < 2 * counts[0]; ++k) {
        REQUIRE(std::abs(center[k] - center[k + (center.size() / 5)]) < 1e-3);
    }
    CHECK_THAT(read_results()["preview.svg"], has_substring("2 as given") && has_substring("2 turning"));

    REQUIRE(run(script, "--shard 0/3 --out first").status == 0);
    CHECK(read_array<float>("center", "first").size() == center.size() / 5);
    check_rejected(script, "beads, but the limit is 1000000", "--set half_width=0.001");
    check_rejected(R"({"job": "tracks", "input": ["near.csv", "beads.npy"]})", "must be one .npy file");
    check_rejected(R"({"job": "tracks", "input": []})", "\"input\" must list at least one file");
    check_rejected(R"({"job": "tracks", "input": "none.csv"})",
                   "cannot read none.csv: No such file or directory");
}

TEST_CASE_METHOD(Driver, "real circuits with half_width 15 are valid only after relaxation", "[reference]") {
    Json script{{"job", "tracks"}, {"half_width", 15}};
    for (const char* name : {"Monza", "Norisring", "Silverstone", "Spa", "Zandvoort"}) {
        script["input"].push_back(std::filesystem::absolute(get_environment_variable("WEFT_REFERENCE_DIR")) /
                                  "circuits" / (std::string(name) + ".csv"));
    }
    CHECK_THAT(run(script.dump(), "--set relax_enable=false").output, has_substring("5 tracks, 0 valid"));
    CHECK_THAT(run(script.dump()).output, has_substring("5 tracks, 5 valid"));
}

TEST_CASE_METHOD(Driver, "the output of a multi-chunk job matches that of its shards") {
    // This row capacity limits a chunk to a few dozen environments.
    const std::string script =
        R"({"job": "gates", "num_envs": 53, "max_gates": 65536, "generator": "polar"})";
    REQUIRE(run(script).status == 0);
    CHECK(read_report()["valid"] == 53);
    const std::string unsharded = read_results()["left.npy"].substr(128);
    REQUIRE(run(script, "--shard 0/3 --out first").status == 0);
    CHECK(unsharded.starts_with(read_results("first")["left.npy"].substr(128)));
    REQUIRE(run(script, "--shard 2/3 --out last").status == 0);
    CHECK(unsharded.ends_with(read_results("last")["left.npy"].substr(128)));
}

} // namespace
} // namespace weft::test
