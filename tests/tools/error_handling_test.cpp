// Tests of the driver with concurrent processes, a corrupt cache and signals.

#include "tests/support/driver.hpp"
#include "tools/jobs/output_directory.hpp"

#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <format>
#include <thread>

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

/// Runs `weft run job.json` on the CPU as a background process, with its kernel cache in `working_directory`.
class BackgroundRun {
public:
    BackgroundRun(const TemporaryDirectory& working_directory, const std::string& options) {
        std::string command =
            std::format("cd '{}' && WEFT_CACHE_DIR=cache exec '{}' run job.json --device cpu {} >/dev/null",
                        (working_directory / "").string(),
                        (fs::read_symlink("/proc/self/exe").parent_path() / "weft").string(), options);
        std::string shell = "sh";
        std::string flag = "-c";
        const std::array<char*, 4> arguments{shell.data(), flag.data(), command.data(), nullptr};
        posix_spawnattr_t attributes;
        sigset_t all_signals;
        sigfillset(&all_signals);
        posix_spawnattr_init(&attributes);
        posix_spawnattr_setsigdefault(&attributes, &all_signals);
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
        REQUIRE(posix_spawnp(&pid_, "sh", nullptr, &attributes, arguments.data(), environ) == 0);
    }

    /// Sends `signal` unless it is 0, waits for the process to exit, and returns the `waitpid` status.
    int signal_and_wait(int signal = 0) const {
        int status = 0;
        ::kill(pid_, signal);
        ::waitpid(pid_, &status, 0);
        return status;
    }

private:
    pid_t pid_ = 0;
};

template <class Condition>
void wait_until(const Condition& condition) {
    for (int attempt = 0; attempt < 200'000 && !condition(); ++attempt) {
        std::this_thread::sleep_for(200us);
    }
}

std::map<std::string, std::string> remove_report(std::map<std::string, std::string> files) {
    files.erase("report.json");
    return files;
}

TEST_CASE_METHOD(Driver, "eight processes race on an empty cache, and then on a corrupt one") {
    REQUIRE(run(R"({"job": "gates", "num_envs": 16})").status == 0);
    const auto expected = remove_report(read_results());
    for (int iteration = 0; iteration < 2; ++iteration) {
        std::vector<BackgroundRun> processes;
        processes.reserve(8);
        for (int k = 0; k < 8; ++k) {
            processes.emplace_back(work_directory,
                                   std::format("--out race{}", k % 4)); // Two per output directory.
        }
        std::ranges::for_each(processes,
                              [](const BackgroundRun& process) { CHECK(process.signal_and_wait() == 0); });
        for (int k = 0; k < 4; ++k) {
            CHECK((remove_report(read_results(std::format("race{}", k))) == expected));
        }
        for (const fs::path& entry : fs::directory_iterator(work_directory / "cache/kernels")) {
            CHECK(entry.extension() == ".kernel");
            fs::resize_file(entry, fs::file_size(entry) / 2);
        }
    }
}

TEST_CASE_METHOD(Driver, "a run that is killed while writing preserves the previous results") {
    REQUIRE(run(R"({"job": "tracks", "num_envs": 4})").status == 0);
    const auto previous_results = read_results();
    const BackgroundRun process(work_directory, "--set num_envs=100000");
    wait_until([&] { return fs::exists(work_directory / "out/job/.weft-staging/center.npy"); });
    CHECK(WTERMSIG(process.signal_and_wait(SIGKILL)) == SIGKILL);
    CHECK((read_results() == previous_results));
    CHECK(run_cli("run job.json --set seed=1").status == 0);
    CHECK_FALSE(fs::exists(work_directory / "out/job/.weft-staging"));
}

TEST_CASE_METHOD(Driver, "a run reports that its output directory is busy, and continues when it is free") {
    work_directory.write("job.json", R"({"job": "gates"})");
    const fs::path log_path = work_directory.write("out/job/log.txt", "");
    std::optional<jobs::OutputDirectory> first_run(std::in_place, work_directory / "out/job",
                                                   jobs::OutputDirectory::Options());
    const BackgroundRun process(work_directory, "2>out/job/log.txt");
    wait_until([&] { return read_file(log_path).ends_with('\n'); });
    CHECK(read_file(log_path) == "weft: out/job is in use by another run; waiting for it to finish\n");
    CHECK_FALSE(read_results().contains("report.json"));
    first_run.reset();
    CHECK(process.signal_and_wait() == 0);
    CHECK(read_results().contains("report.json"));
}

TEST_CASE_METHOD(Driver, "SIGINT terminates a kernel with an infinite loop") {
    work_directory.write("spin.py",
                         "import warp as wp\n@wp.kernel\ndef spin(x: wp.array[int]):\n    while x[0] == "
                         "0:\n        x[1] += 1\n");
    work_directory.write(
        "job.json",
        R"({"job": "kernels", "source": "spin.py", "arrays": {"x": {"dtype": "int32", "shape": [2]}},
                                 "steps": [{"launch": "spin", "dim": [1000], "args": ["x"]}]})");
    const BackgroundRun process(work_directory, "");
    wait_until([&] {
        return fs::exists(work_directory / "cache/kernels") &&
               !fs::is_empty(work_directory / "cache/kernels");
    });
    std::this_thread::sleep_for(100ms);
    CHECK(WTERMSIG(process.signal_and_wait(SIGINT)) == SIGINT);
}

} // namespace
} // namespace weft::test
