#pragma once

#include "tools/jobs/job.hpp"

namespace weft::jobs {

/// Thrown if a simulation completed, but at least one step did not converge.
class NotConverged : public Error {
public:
    using Error::Error;
};

struct JobResult {
    std::string report;                     ///< JSON text.
    std::string summary;                    ///< A few lines for the terminal.
    std::map<std::string, AnyArray> arrays; ///< Empty if they were written to a directory.
    std::string convergence_error;          ///< Empty if every step converged.

    /// Throws `NotConverged` if `convergence_error` is set. Call it after delivering the results.
    void throw_if_not_converged() const {
        if (!convergence_error.empty()) {
            throw NotConverged(convergence_error);
        }
    }
};

/// Runs the job of `script`. Writes the results to `options.out`, or returns the arrays if that path is
/// empty.
JobResult run_script(Script& script, const Device& device, const RunOptions& options);

/// Creates the job that the key "job" selects, reading the remaining keys of `script` and the input files.
std::unique_ptr<Job> make_job(Script& script, const Device& device, Shard shard);

/// Returns the schedule or the generated code of a script, without running it.
std::string show_script(const ScriptOptions& options, ShowOptions show_options);

} // namespace weft::jobs
