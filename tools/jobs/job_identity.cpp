#include "tools/jobs/job_identity.hpp"

#include <algorithm>
#include <format>

namespace weft::jobs {
namespace {

/// Returns the value at the JSON pointer `pointer` in `report`, or null if there is none.
Json get_report_field(const Json& report, const char* pointer) {
    return report.value(Json::json_pointer(pointer), Json());
}

/// Compares serialized values, because serializing a report replaces the bytes of a path that are not UTF-8.
bool has_same_field(const Json& report, const Json& identity, const char* pointer) {
    const auto serialize_field = [&](const Json& object) {
        return get_report_field(object, pointer).dump(-1, ' ', false, Json::error_handler_t::replace);
    };
    return serialize_field(report) == serialize_field(identity);
}

/// Describes the job that wrote `report` if it is not the job `identity`. Ignores their shards.
std::optional<std::string> describe_other_job(const Json& report, const Json& identity,
                                              std::span<const std::string> stale_file_names) {
    if (has_same_field(report, identity, "/config")) {
        return {};
    }
    if (!report.empty() && !has_same_field(report, identity, "/config/job")) {
        return std::format("\"job\": {}", get_report_field(report, "/config/job").dump());
    }
    if (report.contains("script")) {
        const Json& script = report["script"];
        if (!has_same_field(report, identity, "/script")) {
            return script.is_null() ? "a script passed as text" : "the script " + script.dump();
        }
        if (!script.is_null()) {
            return {};
        }
        if (!has_same_field(report, identity, "/config/source")) {
            return std::format("\"source\": {}", get_report_field(report, "/config/source").dump());
        }
    }
    // No script path is known, so only the saved arrays and pictures can distinguish the jobs.
    const auto stale_output = std::ranges::find_if(stale_file_names, [](const std::string& name) {
        return name.ends_with(".npy") || name.ends_with(".png");
    });
    if (stale_output != stale_file_names.end()) {
        return std::format("it wrote {}, which this job does not write", *stale_output);
    }
    return {};
}

std::string describe_shard(const Json& shard) {
    return shard.is_null() ? "an unsharded run"
                           : std::format("shard {}/{}", shard.at(0).dump(), shard.at(1).dump());
}

} // namespace

Json make_job_identity(const Script& script, const RunOptions& options) {
    Json identity;
    if (options.shard.count > 1) {
        identity["shard"] = {options.shard.index, options.shard.count};
    }
    // A relative path stays the same if the script and its results are moved together.
    identity["script"] =
        options.script.empty() || options.out.empty()
            ? Json()
            : Json(std::filesystem::proximate(options.script, std::filesystem::absolute(options.out)));
    identity["config"] = script.resolved();
    identity["config"].erase(overwrite_key);
    return identity;
}

void require_replaceable(const Json& identity, const PreviousResults& previous, bool overwrite,
                         const std::filesystem::path& directory) {
    const Json report =
        previous.completion_text.empty() ? Json::object() : Json::parse(previous.completion_text);
    const std::optional<std::string> other_job =
        describe_other_job(report, identity, previous.stale_file_names);
    const bool is_other_shard = !report.empty() && !has_same_field(report, identity, "/shard");
    const std::string previous_shard = describe_shard(get_report_field(report, "/shard"));
    if (!other_job && is_other_shard && has_same_field(report, identity, "/shard/1")) {
        throw UserError(std::format("{} has the results of {}, which {} would replace; give each shard its "
                                    "own directory with --out, or omit --out",
                                    directory.string(), previous_shard, describe_shard(identity["shard"])));
    }
    if ((other_job || is_other_shard) && !overwrite) {
        throw UserError(std::format(
            R"({} has the results of {}; choose another directory, or replace them with --overwrite or "overwrite": true)",
            directory.string(), other_job ? std::format("another job ({})", *other_job) : previous_shard));
    }
}

} // namespace weft::jobs
