#include "tools/jobs/courses.hpp"

#include "tools/formats/npy.hpp"
#include "tools/formats/svg.hpp"
#include "tools/formats/text.hpp"
#include "tools/jobs/origins.hpp"

#include <weft/dsl/integers.hpp>
#include <weft/dsl/join_text.hpp>

#include <algorithm>
#include <cmath>
#include <format>

namespace weft::jobs {
namespace {

constexpr int max_int = std::numeric_limits<int>::max();

bool is_padding(vec2 point) {
    return std::isnan(point.x) && std::isnan(point.y);
}

/// Replaces the rows of `points` that are far from (0, 0) with their translation, computed from the full
/// precision of `file`. Returns the origin of each row, or an empty vector if none is translated.
std::vector<vec2d> recenter_rows(const formats::NpyFile& file, double min_size, std::span<vec2> points) {
    if (file.scalar() == Scalar::F32 || file.scalar() == Scalar::F16) {
        return {};
    }
    const std::vector<std::byte> bytes = file.read(Scalar::F64);
    const std::int64_t capacity = file.shape()[1];
    std::vector<vec2d> origins;
    for (std::int64_t row = 0; row < file.shape()[0]; ++row) {
        const std::span<const vec2d> row_points(
            reinterpret_cast<const vec2d*>(bytes.data()) + (row * capacity), capacity);
        if (const vec2d origin = choose_origin(row_points, min_size); origin != vec2d{}) {
            origins.resize(file.shape()[0]);
            origins[row] = origin;
            narrow_points(row_points, origin, points.subspan(row * capacity));
        }
    }
    return origins;
}

} // namespace

BatchKeys::BatchKeys(Script& script) : input(script.read_paths("input")) {
    script.visit_integer("num_envs", num_envs, {1, max_int});
    // Both signed and unsigned 32-bit seeds are accepted, because seed arithmetic wraps modulo 2^32.
    double seed_value = 0;
    script.visit_real("seed", seed_value, {-max_int - 1.0, std::numeric_limits<std::uint32_t>::max()});
    script.require(seed_value == std::trunc(seed_value),
                   std::format("\"seed\" must be a whole number, not {:.15g}", seed_value));
    script.set_resolved("seed", static_cast<std::int64_t>(seed_value));
    seed = static_cast<int>(static_cast<std::int64_t>(seed_value));
}

void BatchKeys::resolve_env_count(Script& script, std::int64_t count, const std::string& source) const {
    script.require(
        !num_envs || *num_envs == count,
        std::format("\"num_envs\" is {}, but {} has {} environments", num_envs.value_or(0), source, count));
    script.set_resolved("num_envs", count);
}

PointInput::PointInput(Script& script, const BatchKeys& keys, const Device& device, Shard shard,
                       double min_size) {
    const std::filesystem::path& path = keys.input.front();
    script.require(
        keys.input.size() == 1 && formats::get_lowercase_extension(path) == ".npy",
        std::format(
            "\"input\" must be one .npy file, or for tracks any number of .csv, .tsv or .txt files, not {}",
            format_json_excerpt(keys.input)));
    const formats::NpyFile file(path);
    const Shape& shape = file.shape();
    if (shape.size() != 3 || shape[2] != 2 || file.size() == 0) {
        throw UserError(std::format(
            "{} has shape [{}], but the input must have shape [environments, points, 2], and not be empty",
            path.string(), join_text(shape, ", ")));
    }
    keys.resolve_env_count(script, shape[0], path.string());

    std::vector<std::byte> bytes = file.read(Scalar::F32);
    const std::span<vec2> all_points(reinterpret_cast<vec2*>(bytes.data()), file.size() / 2);
    const std::vector<vec2d> all_origins = recenter_rows(file, min_size, all_points);
    const std::int64_t capacity = shape[1];
    const std::span<const vec2> shard_points =
        all_points.subspan(shard.get_offset(shape[0]) * capacity, shard.get_size(shape[0]) * capacity);
    first_env = static_cast<int>(shard.get_offset(shape[0]));

    // Only trailing NaN points are padding. An interior NaN point is kept, and invalidates only its own row.
    std::vector<int> point_counts(shard.get_size(shape[0]));
    for (std::size_t row = 0; row < point_counts.size(); ++row) {
        const std::span row_points = shard_points.subspan(row * capacity, capacity);
        point_counts[row] = static_cast<int>(
            row_points.rend() - std::ranges::find_if_not(row_points.rbegin(), row_points.rend(), is_padding));
        if (!first_non_finite_row &&
            !std::ranges::all_of(row_points.first(point_counts[row]), formats::is_finite)) {
            first_non_finite_row = first_env + static_cast<int>(row);
        }
    }
    points.emplace(Rows(device, point_counts, capacity), vec2{NAN, NAN});
    points->write(shard_points);
    if (!all_origins.empty()) {
        origins.emplace(device, std::ssize(point_counts))
            .write(std::span(all_origins).subspan(first_env, point_counts.size()));
    }
}

std::vector<NamedArray> PointInput::append_origins(std::vector<NamedArray> outputs) const {
    if (origins) {
        outputs.push_back({"origin", *origins});
    }
    return outputs;
}

CourseJob::Batch::Batch(Script& script, const BatchKeys& keys, Shard shard, std::int64_t bytes_per_env)
    : seed(keys.seed) {
    constexpr std::int64_t max_chunk_bytes = std::int64_t{128} << 20;
    const int count = keys.num_envs.value_or(1);
    script.set_resolved("num_envs", count);
    first_env = static_cast<int>(shard.get_offset(count));
    // Equal chunk sizes minimize the unused rows that the last chunk computes.
    const std::int64_t total_size = shard.get_size(count);
    const std::int64_t chunk_count = 1 + (total_size / (1 + (max_chunk_bytes / bytes_per_env)));
    chunks = {total_size, ceil_div(total_size, chunk_count)};
}

void CourseJob::begin_chunk(std::int64_t first) {
    first_env_.set(static_cast<int>(batch_.first_env + first));
    first_seed_.set(static_cast<int>(batch_.first_env + first + batch_.seed));
}

void CourseJob::count_faults(const DeviceArray<int>& faults, const DeviceArray<int>& attempts,
                             std::int64_t count) {
    const std::vector<int> attempt_counts = attempts.read(0, count);
    for (std::size_t row = 0; const int fault_bits : faults.read(0, count)) {
        valid_count_ += fault_bits == 0 ? 1 : 0;
        first_attempt_valid_count_ += attempt_counts[row++] == 1 && fault_bits == 0 ? 1 : 0;
        for (std::size_t k = 0; k < reasons_.size(); ++k) {
            fault_counts_[k] += (fault_bits & reasons_[k].bit) != 0 ? 1 : 0;
        }
    }
}

Json CourseJob::get_metrics() const {
    const auto compute_fraction = [&](std::int64_t count) {
        return static_cast<double>(count) / static_cast<double>(batch_.chunks.total);
    };
    Json metrics{{"environments", batch_.chunks.total},
                 {"valid", valid_count_},
                 {"yield", compute_fraction(valid_count_)},
                 {"first_attempt_yield", compute_fraction(first_attempt_valid_count_)}};
    for (std::size_t k = 0; k < reasons_.size(); ++k) {
        metrics["faults"][std::string(reasons_[k].name)] = fault_counts_[k];
    }
    return metrics;
}

std::string CourseJob::format_summary(const Json& /*figures*/) const {
    std::vector<std::string> reasons;
    for (std::size_t k = 0; k < reasons_.size(); ++k) {
        if (fault_counts_[k] != 0) {
            reasons.push_back(std::format("{} {}", fault_counts_[k], reasons_[k].name));
        }
    }
    return std::format("{} {}{}, {} valid{}", batch_.chunks.total, course_name_,
                       batch_.chunks.total == 1 ? "" : "s", valid_count_,
                       reasons.empty() ? "" : std::format(" ({})", join_text(reasons, ", ")));
}

} // namespace weft::jobs
