#pragma once

#include "tools/jobs/job.hpp"

namespace weft::jobs {

struct NamedArray {
    std::string name;
    AnyArray array;
};

struct OutputImage {
    std::string file_name;
    std::function<std::string()> render;
};

/// The division of `total` environments into chunks of `size`. The first dimension of each array of the job
/// is `size`.
struct Chunks {
    std::int64_t total = 0;
    std::int64_t size = 0;
};

/// A job that captures one graph and replays it for each chunk.
class GraphJob : public Job {
public:
    JobReport run(const Device& device, const RunOptions& options, ResultSink& results) final;
    std::string show(const Device& device, const ShowOptions& options) final;

    /// Submits the launches. Called during a capture.
    virtual void record() = 0;

    /// Returns the time spent reading and tracing source before the capture.
    virtual double get_tracing_ms() const { return 0; }
    /// Returns the input arrays that a replay overwrites. They are restored before each repeated replay.
    virtual std::vector<AnyArray> get_overwritten_inputs() const { return {}; }
    /// Called after those inputs are restored, to update the state derived from them.
    virtual void on_inputs_restored() const {}

    virtual std::optional<Chunks> chunks() const { return {}; }
    /// Called before and after the replays of each chunk; once, if the job has no chunks.
    virtual void begin_chunk(std::int64_t /*first*/) {}
    virtual void end_chunk(std::int64_t /*count*/) {}

    /// Returns the arrays to save, each as `<name>.npy`.
    virtual std::vector<NamedArray> get_output_arrays() const = 0;
    /// Returns the images to save. Each is rendered from the first chunk.
    virtual std::vector<OutputImage> get_images() const { return {}; }

    virtual Json get_metrics() const = 0;
    /// Returns a one-line summary for the terminal.
    virtual std::string format_summary(const Json& metrics) const = 0;
};

} // namespace weft::jobs
