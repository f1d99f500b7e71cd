#include "tools/jobs/graph_job.hpp"

#include "tools/jobs/timing.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace weft::jobs {
namespace {

std::vector<std::string> collect_file_names(const GraphJob& job) {
    std::vector<std::string> names;
    for (const NamedArray& output : job.get_output_arrays()) {
        names.push_back(output.name + ".npy");
    }
    names.append_range(job.get_images() | std::views::transform(&OutputImage::file_name));
    return names;
}

double measure_replay_ms(const GraphJob& job, const Graph& graph, const Device& device,
                         const RunOptions& options, const std::string& activity) {
    std::vector<std::pair<AnyArray, AnyArray>> input_backups;
    for (const AnyArray& input :
         options.repeat > 1 ? job.get_overwritten_inputs() : std::vector<AnyArray>()) {
        copy(
            input,
            input_backups.emplace_back(AnyArray(device, input.shape(), Constant(input.type())), input).first);
    }
    std::vector<double> replay_times;
    for (int replay_number = 1; replay_number <= options.repeat; ++replay_number) {
        for (const auto& [backup, input] : input_backups) {
            copy(backup, input);
        }
        if (replay_number > 1) {
            job.on_inputs_restored();
        }
        device.synchronize();
        options.progress(append_replay_number(activity, replay_number, options.repeat));
        const Stopwatch stopwatch(replay_times.emplace_back());
        graph.replay();
        device.synchronize();
    }
    return compute_median(std::move(replay_times));
}

/// Returns the shape of the output file of `array`, which contains all chunks.
Shape get_output_shape(const GraphJob& job, const AnyArray& array) {
    Shape shape = array.shape();
    shape[0] = job.chunks().value_or(Chunks{shape[0]}).total;
    return shape;
}

double compute_output_bytes(const GraphJob& job) {
    double bytes = 0;
    for (const NamedArray& output : job.get_output_arrays()) {
        const Shape shape = get_output_shape(job, output.array);
        bytes += std::accumulate(shape.begin(), shape.end(), static_cast<double>(output.array.type().size()),
                                 std::multiplies());
    }
    return bytes;
}

/// Replays `graph` for each chunk and appends the output arrays to `results`. Returns the sum of the median
/// replay times in milliseconds.
double run_chunks(GraphJob& job, const Graph& graph, const Device& device, const RunOptions& options,
                  ResultSink& results) {
    const std::optional<Chunks> chunks = job.chunks();
    const auto [total_size, chunk_size] = chunks.value_or(Chunks());
    double replay_ms = 0;
    std::int64_t first = 0;
    do {
        const std::int64_t count = std::min(chunk_size, total_size - first);
        const bool is_single_chunk = chunk_size == total_size;
        job.begin_chunk(first);
        replay_ms += measure_replay_ms(job, graph, device, options,
                                       is_single_chunk ? "running" : format_progress_bar(first, total_size));
        job.end_chunk(count);
        for (const auto& [name, array] : job.get_output_arrays()) {
            if (is_single_chunk) {
                options.progress("writing " + name);
            }
            results.append(name, get_output_shape(job, array), array,
                           is_single_chunk ? array.size() : array.size() / chunk_size * count);
        }
        if (first == 0 && !options.out.empty()) {
            for (const OutputImage& image : job.get_images()) {
                results.write_text(image.file_name, image.render());
            }
        }
        first += chunk_size;
    } while (first < total_size);
    return replay_ms;
}

} // namespace

JobReport GraphJob::run(const Device& device, const RunOptions& options, ResultSink& results) {
    results.reserve_file_names(collect_file_names(*this));
    options.progress("compiling");
    const Graph graph = device.capture([&] { record(); }, options.graph);
    const auto [total_size, chunk_size] = chunks().value_or(Chunks());
    const double bytes = compute_output_bytes(*this);
    results.require_storage(
        {.disk_bytes = bytes, .concatenation_bytes = chunk_size == total_size ? 0 : bytes});

    JobReport report{graph.statistics()};
    report.statistics.compile_ms += get_tracing_ms();
    report.replay_ms = run_chunks(*this, graph, device, options, results);
    report.kernel_times = graph.kernel_times();
    report.metrics = get_metrics();
    report.summary = format_summary(report.metrics);
    return report;
}

std::string GraphJob::show(const Device& device, const ShowOptions& options) {
    return device.show([&] { record(); }, options);
}

} // namespace weft::jobs
