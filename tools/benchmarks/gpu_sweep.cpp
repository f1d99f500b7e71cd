// Times scripts on a GPU under each scheduling option, and compares each result with that of the unfused
// graph.
//   weft_gpu_sweep [--schedule OPTIONS]... SCRIPT...

#include "tools/jobs/run.hpp"

#include <weft/dsl/join_text.hpp>

#include <CLI/CLI.hpp>

#include <format>
#include <print>
#include <ranges>

using namespace weft;

namespace {

struct Measurement {
    double replay_ms = 0;
    std::map<std::string, std::vector<std::byte>> arrays;
};

Measurement measure_script(const std::filesystem::path& path, const Device& device,
                           const jobs::RunOptions& options) {
    jobs::Script script(path, options.overrides);
    const jobs::JobResult result = jobs::run_script(script, device, options);
    Measurement measurement{jobs::Json::parse(result.report)["replay_ms"]};
    for (const auto& [name, array] : result.arrays) {
        std::vector<std::byte>& bytes = measurement.arrays[name];
        bytes.resize(array.size() * array.type().size());
        array.read_bytes(bytes);
    }
    return measurement;
}

} // namespace

int main(int argc, char** argv) { // NOLINT(bugprone-exception-escape)
    std::vector<std::string> schedules{"",
                                       "merge_chains=0",
                                       "persistent=0",
                                       "elide_barriers=0",
                                       "merge_stages=0",
                                       "dependent_launch=0",
                                       "block_size=32",
                                       "block_size=256",
                                       "row_threads=32",
                                       "row_threads=128",
                                       "row_shared_bytes=65536",
                                       "lanes_per_thread=1",
                                       "cluster_size=4",
                                       "cluster_size=16"};
    std::vector<std::filesystem::path> scripts;
    jobs::RunOptions options;
    options.repeat = 21;
    CLI::App app("Times scripts on a GPU under each scheduling option. A result that differs from the "
                 "unfused one is marked with '!'.");
    app.add_option("script", scripts, "JSON scripts")->required();
    app.add_option("--schedule", schedules, "Options to time instead of the default list; repeatable")
        ->allow_extra_args(false);
    app.add_option("--device", options.device, "The GPU")->default_val("cuda");
    app.add_option("--repeat", options.repeat, "The number of replays for each median")
        ->check(CLI::PositiveNumber);
    CLI11_PARSE(app, argc, argv);

    const std::vector<Device> devices(std::from_range,
                                      schedules | std::views::transform([&](const std::string& schedule) {
        return Device::open(options.device, {.gpu_schedule = schedule});
    }));
    std::println("| ms | unfused | {} |",
                 join_text(schedules | std::views::transform([](const std::string& schedule) {
        return schedule.empty() ? "default" : schedule;
    }),
                           " | "));
    for (const std::filesystem::path& script : scripts) {
        options.graph.fuse = false;
        const Measurement unfused = measure_script(script, devices.front(), options);
        options.graph.fuse = true;
        std::print("| {} | {:.4f} |", (script.parent_path().filename() / script.stem()).string(),
                   unfused.replay_ms);
        for (const Device& device : devices) {
            const Measurement fused = measure_script(script, device, options);
            std::print(" {:.4f}{} |", fused.replay_ms, fused.arrays == unfused.arrays ? "" : "!");
        }
        std::println();
        std::fflush(stdout);
    }
}
