#include "tools/jobs/circuits.hpp"
#include "tools/jobs/previews.hpp"
#include "tools/jobs/values.hpp"

#include <algorithm>
#include <cmath>
#include <format>
#include <numeric>

namespace weft::jobs {
namespace {

constexpr double max_bead_capacity = 1e6;

std::int64_t sum_counts(const DeviceArray<int>& counts, std::int64_t row_count) {
    const std::vector<int> values = counts.read(0, row_count);
    return std::accumulate(values.begin(), values.end(), std::int64_t{0});
}

std::vector<Constraint> read_constraints(Script& script, const Device& device, double half_width) {
    std::vector<Constraint> constraints;
    Json resolved = Json::array();
    for (const Json& object : script.get_list("constraints")) {
        Script entry = script.make_nested(std::format("constraints[{}]", constraints.size()), object);
        const Source source = entry.read_source("source");
        const std::string name = entry.get_string("function");
        const Json json_arguments = entry.get_list("args");
        const NamedArrays arrays(entry, source, device);
        double tolerance = 0.1 * half_width;
        entry.visit_real("tolerance", tolerance, {0, HUGE_VAL});
        entry.reject_unknown_keys();

        const AnyFunction function = entry.with_error_location([&] { return source.function(name); });
        entry.with_error_location([&] { Constraint::check_signature(function); });
        const std::span user_parameters =
            std::span(function.parameters).subspan(Constraint::bead_parameter_count);
        constraints
            .emplace_back(function, arrays.read_arguments(
                                        entry, json_arguments, user_parameters,
                                        std::format("after the bead parameters, constraint \"{}\"", name)))
            .tolerance = tolerance;
        resolved.push_back(entry.resolved());
    }
    script.set_resolved("constraints", resolved);
    return constraints;
}

/// Runs the full track pipeline, from seeds or from input points.
class TracksJob final : public CourseJob {
public:
    /// `points` are either beads, which use the rows of the tracks, or centerlines, which have their own
    /// rows.
    struct InputPoints {
        RowArray<vec2> points;
        bool are_beads = true;
    };

    TracksJob(const Batch& batch, TrackSettings settings, const Rows& rows,
              std::optional<InputPoints> input = {}, std::span<const vec2d> origins = {})
        : CourseJob(batch, "track", track_fault::reasons), settings_(std::move(settings)), tracks_(rows),
          input_(std::move(input)), origins_(rows.device(), rows.size()) {
        if (!origins.empty()) {
            origins_.write(origins);
        }
    }

    void record() override {
        if (input_) {
            return (input_->are_beads ? finish_tracks : widen_centrelines)(input_->points, settings_,
                                                                           tracks_);
        }
        generate_tracks(consecutive_seeds(tracks_.rows, first_seed()), settings_, tracks_);
    }

    void end_chunk(std::int64_t count) override {
        count_faults(tracks_.faults, tracks_.attempts, count);
        overflow_count_ += sum_counts(tracks_.cache_overflow, count);
        bead_count_ += sum_counts(tracks_.rows.counts(), count);
    }

    std::vector<NamedArray> get_output_arrays() const override {
        const Tracks& t = tracks_;
        return {{"relaxed", t.relaxed}, {"center", t.center},       {"outer", t.outer},
                {"inner", t.inner},     {"tangent", t.tangent},     {"normal", t.normal},
                {"arclen", t.arclen},   {"length", t.length},       {"valid", t.valid},
                {"winding", t.winding}, {"count", t.rows.counts()}, {"faults", t.faults},
                {"origin", origins_}};
    }

    std::string render_preview() const override {
        return draw_tracks(tracks_, input_ ? std::optional(input_->points) : std::nullopt,
                           get_shard_offset());
    }

    Json get_metrics() const override {
        Json metrics = CourseJob::get_metrics();
        metrics.update({{"cache_overflow", overflow_count_}, {"beads", bead_count_}});
        return metrics;
    }

private:
    TrackSettings settings_;
    Tracks tracks_;
    std::optional<InputPoints> input_;
    DeviceArray<vec2d> origins_;
    std::int64_t overflow_count_ = 0;
    std::int64_t bead_count_ = 0;
};

/// Runs only the setup and the relaxation, for "only": "relax".
class RelaxJob final : public GraphJob {
public:
    RelaxJob(RelaxSettings settings, const PointInput& input)
        : settings_(std::move(settings)), input_(input), relaxed_(input.points->rows(), {NAN, NAN}),
          overflow_(relaxed_.device(), relaxed_.rows().size()) {}

    void record() override {
        RelaxScratch scratch(relaxed_.rows(), settings_);
        scratch.overflow = overflow_;
        xpbd_solve(*input_.points, relaxed_, settings_, scratch);
    }

    std::vector<NamedArray> get_output_arrays() const override {
        return input_.append_origins({{"relaxed", relaxed_}});
    }

    Json get_metrics() const override {
        return {{"environments", relaxed_.rows().size()},
                {"cache_overflow", sum_counts(overflow_, overflow_.size())},
                {"beads", sum_counts(relaxed_.rows().counts(), overflow_.size())}};
    }

    std::string format_summary(const Json& metrics) const override {
        return std::format("{} tracks relaxed", metrics["environments"].get<int>());
    }

private:
    RelaxSettings settings_;
    PointInput input_;
    RowArray<vec2> relaxed_;
    DeviceArray<int> overflow_;
};

/// Unless `capacity` is set, every shard reads all input files, so that all shards compute the same `N_max`.
std::unique_ptr<Job> make_circuits_job(Script& script, const BatchKeys& keys, const TrackSettings& settings,
                                       const formats::CsvOptions& csv_options, std::optional<int> capacity,
                                       const Device& device, Shard shard) {
    const std::int64_t count = std::ssize(keys.input);
    keys.resolve_env_count(script, count, "the input");
    const Circuits shard_circuits(
        std::span(keys.input).subspan(shard.get_offset(count), shard.get_size(count)), csv_options, device);
    if (!capacity) {
        const Circuits all_circuits =
            shard.count == 1 ? shard_circuits : Circuits(keys.input, csv_options, device);
        const double required_capacity = count_required_beads(*all_circuits.centerlines, settings);
        script.require(
            required_capacity <= max_bead_capacity,
            std::format(
                R"(a circuit would need {:.0f} beads, but the limit is {:.0f}; increase "half_width" or "spacing")",
                required_capacity, max_bead_capacity));
        capacity = std::max(static_cast<int>(required_capacity), 3);
    }
    script.set_resolved("N_max", *capacity);
    return std::make_unique<TracksJob>(
        CourseJob::Batch(static_cast<int>(shard.get_offset(count)), shard.get_size(count)), settings,
        Rows(device, shard.get_size(count), *capacity),
        TracksJob::InputPoints{*shard_circuits.centerlines, false}, shard_circuits.origins);
}

} // namespace

std::unique_ptr<Job> make_tracks_job(Script& script, const Device& device, Shard shard) {
    static constexpr std::array<std::string_view, 1> stages{"relax"};
    const BatchKeys keys(script);
    const bool only_relax = script.read_choice("only", stages).has_value();
    std::optional<int> capacity;
    script.visit_integer("N_max", capacity, {3, max_bead_capacity});
    TrackSettings settings;
    settings.visit(script);
    script.set_resolved("spacing", settings.bead_spacing());
    settings.relax.constraints = read_constraints(script, device, settings.relax.half_width);
    const bool has_circuits = std::ranges::any_of(keys.input, is_circuit_file);
    const formats::CsvOptions csv_options = has_circuits ? read_csv_options(script) : formats::CsvOptions();
    script.reject_unknown_keys();

    if (std::ranges::all_of(keys.input, is_circuit_file)) {
        script.require(!only_relax, R"("only": "relax" needs beads as "input", in a .npy file)");
        if (!keys.input.empty()) {
            return make_circuits_job(script, keys, settings, csv_options, capacity, device, shard);
        }
        constexpr std::int64_t bytes_per_bead = (6 * sizeof(vec2)) + sizeof(float);
        const int bead_capacity = capacity.value_or(default_bead_capacity);
        script.set_resolved("N_max", bead_capacity);
        const CourseJob::Batch batch(script, keys, shard, bytes_per_bead * bead_capacity);
        return std::make_unique<TracksJob>(batch, settings, Rows(device, batch.chunks.size, bead_capacity));
    }

    const PointInput input(script, keys, device, shard);
    const Rows& rows = input.points->rows();
    script.require(capacity.value_or(rows.capacity()) == rows.capacity(),
                   std::format("\"N_max\" is {}, but the rows of {} have {} points", capacity.value_or(0),
                               keys.input[0].string(), rows.capacity()));
    script.set_resolved("N_max", rows.capacity());
    if (!only_relax) {
        return std::make_unique<TracksJob>(CourseJob::Batch(input.first_env, rows.size()), settings, rows,
                                           TracksJob::InputPoints{*input.points},
                                           input.origins ? input.origins->read() : std::vector<vec2d>());
    }
    // The full pipeline would mark such a row as invalid, but `RelaxJob` has no `valid` output.
    if (input.first_non_finite_row) {
        throw UserError(std::format("row {} of {} has a point that is not finite, before its padding",
                                    *input.first_non_finite_row, keys.input[0].string()));
    }
    return std::make_unique<RelaxJob>(settings.relax, input);
}

} // namespace weft::jobs
