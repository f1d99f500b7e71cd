// Tests that a run loses no results: its own, another shard's or another job's.

#include "tests/support/driver.hpp"
#include "tools/jobs/output_directory.hpp"

#include <weft.h>

namespace weft::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* gates_script = R"({"job": "gates", "num_envs": 12})";
constexpr const char* printing_source = "import warp as wp\n@wp.kernel\ndef greet():\n    print(wp.tid())\n";

/// Returns a kernels job that saves one of its arrays "a" and "b".
std::string make_saving_script(const std::string& array_name, int fill_value = 0,
                               const std::string& extra_keys = R"("source": "empty.py")") {
    return std::format(R"({{"job": "kernels", {2}, "save": ["{0}"], "arrays": {{
        "a": {{"dtype": "int32", "shape": [1], "fill": {1}}}, "b": {{"dtype": "int32", "shape": [1]}}}}}})",
                       array_name, fill_value, extra_keys);
}

struct ResultsDriver : Driver {
    ResultsDriver() { work_directory.write("empty.py", "import warp as wp\n"); }

    /// Runs `script` with `weft_job_run`. Returns its status, and its error message if it failed.
    CommandResult run_with_c_api(const std::string& script) const {
        weft_device* c_device = nullptr;
        weft_result* result = nullptr;
        REQUIRE(weft_device_open("cpu", nullptr, &c_device) == WEFT_OK);
        const weft_status status = weft_job_run(c_device, script.c_str(), (work_directory / "").c_str(),
                                                (work_directory / "out/job").c_str(), &result);
        CommandResult outcome{status, status == WEFT_OK ? "" : weft_last_error()};
        weft_release(result);
        weft_release(c_device);
        return outcome;
    }

    std::unique_ptr<jobs::OutputDirectory> open_output_directory() const {
        return std::make_unique<jobs::OutputDirectory>(
            work_directory / "out/job",
            jobs::OutputDirectory::Options{"report.json", {}, [](const jobs::PreviousResults&) {}});
    }
};

TEST_CASE_METHOD(ResultsDriver, "results: a shard never replaces another shard") {
    CHECK_THAT(run(gates_script, "--shard 2/12").output, has_substring("are in out/job/shard-02-of-12\n"));
    CHECK_THAT(run(gates_script, "--shard 10/12").output, has_substring("are in out/job/shard-10-of-12\n"));
    REQUIRE(run(gates_script).status == 0);
    CHECK(read_report("out/job/shard-02-of-12")["shard"] == Json{2, 12});

    REQUIRE(run(gates_script, "--shard 0/2 --out shared").status == 0);
    REQUIRE(run(gates_script, "--shard 0/2 --out shared --set seed=1").status == 0);
    const auto previous_results = read_results("shared");
    for (const char* options : {"--shard 1/2 --out shared", "--shard 1/2 --out shared --overwrite"}) {
        check_rejected(gates_script, "shared has the results of shard 0/2, which shard 1/2 would replace",
                       options);
    }
    check_rejected(gates_script, "shared has the results of shard 0/2; choose", "--out shared");
    check_rejected(gates_script, "shared has the results of shard 0/2; choose", "--shard 0/3 --out shared");
    check_rejected(gates_script, "out/job has the results of an unsharded run", "--shard 0/2 --out out/job");
    CHECK((read_results("shared") == previous_results));
    CHECK(run(gates_script, "--shard 0/3 --out shared --overwrite").status == 0);
}

TEST_CASE_METHOD(ResultsDriver, "results: another job replaces them only with --overwrite") {
    REQUIRE(run(make_saving_script("b")).status == 0);
    REQUIRE(run(make_saving_script("a", 1)).status == 0);
    const auto previous_results = read_results();
    CHECK_FALSE(previous_results.contains("b.npy"));

    check_rejected(gates_script, R"(out/job has the results of another job ("job": "kernels"))");
    work_directory.write("other/job.json", make_saving_script("a", 2, R"("source": "../empty.py")"));
    const CommandResult outcome = run_cli("run other/job.json");
    CHECK(outcome.status == 2);
    CHECK_THAT(outcome.output,
               has_substring(R"(another job (the script "../../job.json"))") && has_substring("--overwrite"));
    CHECK_THAT(run_with_c_api(make_saving_script("a", 2)).output, has_substring("another job (the script"));
    CHECK((read_results() == previous_results));

    work_directory.write("out/job/b.npy", "user data");
    check_rejected(make_saving_script("b"), "b.npy already exists and was not written by Weft",
                   "--overwrite");
    REQUIRE(run_cli("run other/job.json --overwrite --set 'steps=[]'").status == 0);
    CHECK(read_array<int>("a") == std::vector{2});
    CHECK_FALSE(read_report()["config"].contains("overwrite"));
}

TEST_CASE_METHOD(ResultsDriver, "results: a script that is moved with its results still replaces them") {
    work_directory.write("before/job.json", gates_script);
    REQUIRE(run_cli("run before/job.json --out before/results").status == 0);
    fs::rename(work_directory / "before", work_directory / "after");
    CHECK(run_cli("run ./after/job.json --out after/results/ --set seed=1").status == 0);
}

TEST_CASE_METHOD(ResultsDriver, "results: they are protected after their report is deleted") {
    REQUIRE(run(make_saving_script("a")).status == 0);
    fs::remove(work_directory / "out/job/report.json");
    check_rejected(gates_script, "another job (it wrote a.npy, which this job does not write)");
    CHECK(run(make_saving_script("a")).status == 0);
}

TEST_CASE_METHOD(ResultsDriver, "results: weft_job_run replaces another job's only with \"overwrite\"") {
    work_directory.write("other.py", "import warp as wp\n");
    REQUIRE(run_with_c_api(make_saving_script("a", 1)).status == WEFT_OK);
    REQUIRE(run_with_c_api(make_saving_script("a", 2)).status == WEFT_OK);
    for (const auto& [script, expected_message] : std::map<std::string, std::string>{
             {gates_script, R"(another job ("job": "kernels"))"},
             {make_saving_script("b"), "another job (it wrote a.npy"},
             {make_saving_script("a", 3, R"("source": "other.py")"), R"(another job ("source": ")"}}) {
        const CommandResult outcome = run_with_c_api(script);
        CHECK(outcome.status == WEFT_USER_ERROR);
        CHECK_THAT(outcome.output, has_substring(expected_message));
    }
    check_rejected(make_saving_script("a"), "another job (a script passed as text)");
    CHECK(read_array<int>("a") == std::vector{2});
    CHECK(run_with_c_api(R"({"job": "gates", "overwrite": true})").status == WEFT_OK);
    CHECK_FALSE(read_results().contains("a.npy"));
}

TEST_CASE_METHOD(ResultsDriver,
                 "results: a stale staging directory is removed before the free space is checked") {
    const std::string oversized_script = R"({"job": "gates", "num_envs": 2000000000, "max_gates": 4096})";
    for (const bool uses_c_api : {false, true}) {
        const fs::path stale_file = work_directory.write("out/job/.weft-staging/left.npy", "partial");
        CHECK_THAT((uses_c_api ? run_with_c_api(oversized_script) : run(oversized_script)).output,
                   has_substring("the results would need"));
        CHECK_FALSE(fs::exists(stale_file));
    }
}

TEST_CASE_METHOD(ResultsDriver,
                 "results: weft_job_run reports a busy directory, and keeps its staged files") {
    const auto first_run = open_output_directory();
    first_run->write_text("report.json", "{}");
    const CommandResult outcome = run_with_c_api(gates_script);
    CHECK(outcome.status == WEFT_OUTPUT_ERROR);
    CHECK_THAT(outcome.output, has_substring("out/job is in use by another run"));
    first_run->commit();
    CHECK(read_results()["report.json"] == "{}");
}

TEST_CASE_METHOD(ResultsDriver, "results: two runs never share a staging directory, even without a lock") {
    auto first_run = open_output_directory();
    first_run->write_text("report.json", "first");
    fs::remove_all(work_directory / "out");
    const auto second_run = open_output_directory();
    second_run->write_text("report.json", "second");
    CHECK_FAILS(OutputError, ".weft-staging was removed by another process", first_run->commit());
    first_run.reset();
    second_run->commit();
    CHECK(read_results()["report.json"] == "second");
}

TEST_CASE_METHOD(ResultsDriver, "results: every command fails if it cannot write to standard output") {
    work_directory.write("greet.py", printing_source);
    work_directory.write("job.json", R"({"job": "kernels", "source": "greet.py",
                                         "steps": [{"launch": "greet", "dim": 10000}]})");
    // The inner shell redirects standard output only, so that the error message is captured.
    const std::string prefix =
        std::format(R"(cd '{}' && sh -c '"$0" "$@" >/dev/full')", (work_directory / "").string());
    for (const char* arguments :
         {"show job.json", "show job.json --as llvm", "run job.json --device cpu", "check empty.py",
          "check greet.py", "builtins", "devices", "cache", "--help", "--version"}) {
        CAPTURE(arguments);
        const CommandResult outcome = run_weft(arguments, prefix);
        CHECK(outcome.status == 1);
        CHECK_THAT(outcome.output, has_substring("cannot write to standard output: No space left on device"));
    }
    CHECK(read_results().contains("report.json"));
}

TEST_CASE_METHOD(ResultsDriver, "results: the config of a report runs from any directory") {
    work_directory.write("data/points.npy", serialize_points(make_lobed_polylines(2, 1), 160));
    work_directory.write("data/loop.csv", "0,0\n9,0\n9,9\n0,9\n");
    work_directory.write("data/flag.obj", "v 0 0 0\nv 1 0 0\nv 0 0 1\nf 1 2 3\n");
    const std::string constraints = std::format(
        R"([{{"source": "{}", "function": "keep_out", "args": [[0.5, 0], 0.15]}}])",
        fs::proximate(get_environment_variable("WEFT_EXAMPLES_DIR") + "/constraints.py", work_directory / "")
            .string());
    for (const std::string& script : std::vector<std::string>{
             R"({"job": "gates", "input": "data/points.npy", "max_gates": 160})",
             std::format(R"({{"job": "tracks", "input": ["data/loop.csv"], "constraints": {}}})",
                         constraints),
             R"({"job": "kernels", "source": "empty.py", "save": ["x"],
                 "arrays": {"x": {"dtype": "vec2f", "file": "data/points.npy"}}})",
             R"({"job": "elastic", "steps": 0, "bodies": [{"mesh": "data/flag.obj", "young": 1e5}]})"}) {
        CAPTURE(script);
        REQUIRE(run(script, "--overwrite").status == 0);
        const Json config = read_report()["config"];
        work_directory.write("out/job/config.json", config.dump());
        // An equal config is the same job, so it needs no --overwrite.
        REQUIRE(run_cli("run out/job/config.json --out out/job").status == 0);
        CHECK(read_report()["config"] == config);
    }
}

} // namespace
} // namespace weft::test
