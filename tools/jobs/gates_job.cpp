#include "tools/jobs/courses.hpp"
#include "tools/jobs/previews.hpp"

namespace weft::jobs {
namespace {

/// Runs the full gate pipeline, from seeds or from input anchors.
class GatesJob final : public CourseJob {
public:
    GatesJob(const Device& device, const Batch& batch, const GateSettings& settings,
             std::optional<PointInput> input)
        : CourseJob(batch, "gate sequence", gate_fault::reasons), settings_(settings),
          input_(std::move(input)), gates_(device, batch.chunks.size, settings) {}

    void record() override {
        if (input_) {
            return finish_gates(*input_->points, settings_, gates_, get_shard_offset());
        }
        generate_gates(consecutive_seeds(gates_.rows, first_seed()), settings_, gates_, first_env());
    }

    void end_chunk(std::int64_t count) override { count_faults(gates_.faults, gates_.attempts, count); }

    std::vector<NamedArray> get_output_arrays() const override {
        const Gates& g = gates_;
        const std::vector<NamedArray> outputs{
            {"position", g.position}, {"tangent", g.tangent},     {"normal", g.normal}, {"left", g.left},
            {"right", g.right},       {"count", g.rows.counts()}, {"valid", g.valid},   {"faults", g.faults}};
        return input_ ? input_->append_origins(outputs) : outputs;
    }

    std::string render_preview() const override {
        return draw_gates(gates_, settings_, input_ ? input_->points : std::nullopt, get_shard_offset());
    }

private:
    GateSettings settings_;
    std::optional<PointInput> input_;
    Gates gates_;
};

} // namespace

std::unique_ptr<Job> make_gates_job(Script& script, const Device& device, Shard shard) {
    const BatchKeys keys(script);
    GateSettings settings;
    settings.visit(script);
    script.reject_unknown_keys();
    if (keys.input.empty()) {
        constexpr std::int64_t bytes_per_gate = 5 * sizeof(vec2);
        return std::make_unique<GatesJob>(
            device, CourseJob::Batch(script, keys, shard, bytes_per_gate * settings.max_gates), settings,
            std::nullopt);
    }
    // Coincident gates are valid input, and their bounding box says nothing about the size of the course.
    const PointInput input(script, keys, device, shard, settings.shape.scale);
    return std::make_unique<GatesJob>(device, CourseJob::Batch(input.first_env, input.points->rows().size()),
                                      settings, input);
}

} // namespace weft::jobs
