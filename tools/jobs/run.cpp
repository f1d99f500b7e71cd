#include "tools/jobs/run.hpp"

#include "tools/jobs/job_identity.hpp"
#include "tools/jobs/output_directory.hpp"

#include <format>

namespace weft::jobs {
namespace {

constexpr const char* report_file_name = "report.json";

/// Formats `times` as a table, with the slowest kernel first.
std::string format_kernel_times(const KernelTimes& times) {
    std::multimap<double, std::string, std::greater<>> names_by_time;
    double total_ms = 0;
    for (const auto& [name, time] : times) {
        names_by_time.emplace(time, name);
        total_ms += time;
    }
    std::string table;
    for (const auto& [time, name] : names_by_time) {
        table +=
            std::format("{:10.3f} ms {:5.1f}%  {}\n", time, total_ms > 0 ? 100 * time / total_ms : 0, name);
    }
    return table;
}

JobResult run_job(Job& job, const Json& identity, const Device& device, const RunOptions& options,
                  ResultSink& results) {
    auto [statistics, replay_ms, times, metrics, summary, convergence_error] =
        job.run(device, options, results);
    Json report{
        {"device", device.name()}, {"threads", device.threads()},     {"compile_ms", statistics.compile_ms},
        {"replay_ms", replay_ms},  {"launches", statistics.launches}, {"passes", statistics.passes}};
    report.update(metrics);
    for (auto& [name, time] : times) {
        report["kernel_ms"][name] = time /= options.repeat;
    }
    report.update(identity);

    const std::string thread_text = device.threads() > 0 ? std::format(" with {} thread{}", device.threads(),
                                                                       device.threads() == 1 ? "" : "s")
                                                         : "";
    return {report.dump(2, ' ', false, Json::error_handler_t::replace) + '\n',
            std::format("{}\n{:.2f} ms on {}{}; {} launches in {} dispatch{}, compiled in {:.0f} ms\n{}",
                        summary, replay_ms, device.name(), thread_text, statistics.launches,
                        statistics.passes, statistics.passes == 1 ? "" : "es", statistics.compile_ms,
                        format_kernel_times(times)),
            {},
            convergence_error};
}

} // namespace

std::unique_ptr<Job> make_job(Script& script, const Device& device, Shard shard) {
    static constexpr std::array<std::string_view, 4> kinds{"tracks", "gates", "kernels", "elastic"};
    script.reject_null("job");
    const std::optional<std::string> kind = script.read_choice("job", kinds);
    script.require(kind.has_value(),
                   R"(the key "job" is missing; it must be "tracks", "gates", "kernels" or "elastic")");
    bool overwrite = false;
    script.visit_bool(overwrite_key, overwrite);
    return (kind == "tracks"    ? make_tracks_job
            : kind == "gates"   ? make_gates_job
            : kind == "kernels" ? make_kernels_job
                                : make_elastic_job)(script, device, shard);
}

JobResult run_script(Script& script, const Device& device, const RunOptions& options) {
    const std::unique_ptr<Job> job = make_job(script, device, options.shard);
    const Json identity = make_job_identity(script, options);
    if (options.out.empty()) {
        InMemoryResults results(device);
        JobResult result = run_job(*job, identity, device, options, results);
        result.arrays = std::move(results).take_arrays();
        return result;
    }
    const auto check_previous_results = [&](const PreviousResults& previous) {
        require_replaceable(identity, previous, script.resolved()[overwrite_key], options.out);
    };
    OutputDirectory results(options.out,
                            {report_file_name, script.inputs(), check_previous_results, options.on_busy});
    JobResult result = run_job(*job, identity, device, options, results);
    options.progress("finishing");
    results.write_text(report_file_name, result.report);
    results.commit();
    result.summary += std::format("results are in {}\n", options.out.string());
    return result;
}

std::string show_script(const ScriptOptions& options, ShowOptions show_options) {
    Script script(options.script, options.overrides);
    const Device device =
        Device::open(options.device.empty() && !show_options.arch.empty() ? "cpu" : options.device);
    const std::unique_ptr<Job> job = make_job(script, device, options.shard);
    show_options.graph = options.graph;
    return job->show(device, show_options);
}

} // namespace weft::jobs
