#pragma once

#include "tools/jobs/graph_job.hpp"

/// Code shared by the `tracks` and `gates` jobs.
namespace weft::jobs {

/// The script keys that select the environments: "input", "num_envs" and "seed".
struct BatchKeys {
    explicit BatchKeys(Script& script);

    /// Resolves "num_envs" to `count`, the number of environments in `source`. Throws `UserError` if the
    /// script sets a different value.
    void resolve_env_count(Script& script, std::int64_t count, const std::string& source) const;

    std::vector<std::filesystem::path> input;
    std::optional<int> num_envs;
    int seed = 0;
};

/// The shard's rows of a NaN-padded `.npy` file of shape [E, N, 2].
struct PointInput {
    /// Unless the file is float32 or float16, each row is translated by `choose_origin` with `min_size`.
    PointInput(Script& script, const BatchKeys& keys, const Device& device, Shard shard, double min_size = 0);

    /// Appends `origins` to `outputs` as "origin", if the input was translated.
    std::vector<NamedArray> append_origins(std::vector<NamedArray> outputs) const;

    int first_env = 0;
    std::optional<RowArray<vec2>> points;
    /// The offset subtracted from each row. Absent if no row of any shard was translated.
    std::optional<DeviceArray<vec2d>> origins;
    /// The first row, if any, that has a non-finite point before its padding.
    std::optional<int> first_non_finite_row;
};

/// A job over the environments of one shard. Generated environments are processed in chunks to bound memory
/// use.
class CourseJob : public GraphJob {
public:
    struct Batch {
        /// A batch of input courses, which are all in memory and form one chunk.
        Batch(int first, std::int64_t count) : first_env(first), chunks{count, count} {}
        /// A batch of generated courses, each with `bytes_per_env` bytes of results.
        Batch(Script& script, const BatchKeys& keys, Shard shard, std::int64_t bytes_per_env);

        int first_env = 0;
        int seed = 0;
        Chunks chunks;
    };

    std::optional<Chunks> chunks() const override { return batch_.chunks; }
    void begin_chunk(std::int64_t first) override;
    std::vector<OutputImage> get_images() const override {
        return {{"preview.svg", [this] { return render_preview(); }}};
    }
    virtual std::string render_preview() const = 0;

    /// Returns the yields and the number of courses with each fault reason.
    Json get_metrics() const override;
    /// Returns text such as "4096 tracks, 4095 valid".
    std::string format_summary(const Json& metrics) const override;

protected:
    CourseJob(const Batch& batch, std::string course_name, std::span<const FaultReason> reasons)
        : batch_(batch), course_name_(std::move(course_name)), reasons_(reasons),
          fault_counts_(reasons.size()) {}

    int get_shard_offset() const { return batch_.first_env; }
    /// The first environment index and the first seed of the current chunk.
    const Parameter<int>& first_env() const { return first_env_; }
    const Parameter<int>& first_seed() const { return first_seed_; }

    void count_faults(const DeviceArray<int>& faults, const DeviceArray<int>& attempts, std::int64_t count);

private:
    Batch batch_;
    std::string course_name_;
    std::span<const FaultReason> reasons_;
    Parameter<int> first_env_;
    Parameter<int> first_seed_;
    std::int64_t valid_count_ = 0;
    std::int64_t first_attempt_valid_count_ = 0;
    std::vector<std::int64_t> fault_counts_;
};

} // namespace weft::jobs
