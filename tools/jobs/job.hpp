#pragma once

#include "tools/jobs/results.hpp"
#include "tools/jobs/script.hpp"

#include <weft/weft.hpp>

namespace weft::jobs {

/// The script key that permits replacing another job's results. It is not part of the report's "config".
inline constexpr const char* overwrite_key = "overwrite";

/// Shard `index`, zero-based, of `count` contiguous shards of a job's environments.
struct Shard {
    int index = 0;
    int count = 1;

    std::int64_t get_offset(std::int64_t env_count) const { return env_count * index / count; }
    std::int64_t get_size(std::int64_t env_count) const {
        return (env_count * (index + 1) / count) - get_offset(env_count);
    }
};

struct ScriptOptions {
    std::filesystem::path script;
    std::vector<std::string> overrides;
    std::string device;
    int threads = 0;
    Shard shard;
    GraphOptions graph;
};

struct RunOptions : ScriptOptions {
    std::filesystem::path out;
    int repeat = 1;
    /// Called with a description of the job's current activity.
    std::function<void(const std::string&)> progress = [](const std::string& /*activity*/) {};
    /// Called with the cause before waiting for another run to release `out`. If it is empty, the run throws
    /// `OutputError` instead of waiting.
    std::function<void(const std::string&)> on_busy;
};

/// The measurements of one run, for report.json and the terminal summary.
struct JobReport {
    GraphStatistics statistics;
    double replay_ms = 0;
    KernelTimes kernel_times; ///< Summed over all replays.
    Json metrics;
    std::string summary;           ///< One line.
    std::string convergence_error; ///< Empty if every step converged.
};

/// The interface of a job, constructed from its script. Expensive work is deferred to `run` and `show`.
class Job {
public:
    virtual ~Job() = default;

    /// Reserves the output file names and checks the required space in `results` before any expensive work.
    virtual JobReport run(const Device& device, const RunOptions& options, ResultSink& results) = 0;
    virtual std::string show(const Device& device, const ShowOptions& options) = 0;
};

/// Each factory reads the remaining keys of `script` and the input files.
std::unique_ptr<Job> make_tracks_job(Script& script, const Device& device, Shard shard);
std::unique_ptr<Job> make_gates_job(Script& script, const Device& device, Shard shard);
std::unique_ptr<Job> make_kernels_job(Script& script, const Device& device, Shard shard);
/// `script` must outlive the returned job.
std::unique_ptr<Job> make_elastic_job(Script& script, const Device& device, Shard shard);

} // namespace weft::jobs
