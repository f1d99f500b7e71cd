#pragma once

#include "tools/jobs/job.hpp"
#include "tools/jobs/output_directory.hpp"

namespace weft::jobs {

/// Returns the fields of report.json that identify the job: "shard", "script" and "config".
Json make_job_identity(const Script& script, const RunOptions& options);

/// Throws `UserError` unless the job `identity` may replace `previous`, the results in `directory`. A job
/// may replace its own results, and another job's only if `overwrite` is true. A shard may never replace
/// another shard of the same job.
void require_replaceable(const Json& identity, const PreviousResults& previous, bool overwrite,
                         const std::filesystem::path& directory);

} // namespace weft::jobs
