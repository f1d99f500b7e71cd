#include "tools/formats/png.hpp"
#include "tools/jobs/graph_job.hpp"
#include "tools/jobs/structures.hpp"
#include "tools/jobs/timing.hpp"

#include <algorithm>
#include <format>

namespace weft::jobs {
namespace {

using Steps = std::vector<std::function<void()>>;

void submit_steps(const Steps& steps) {
    for (const std::function<void()>& step : steps) {
        step();
    }
}

/// Runs the kernels of a file of Warp source.
class KernelsJob final : public GraphJob {
public:
    KernelsJob(Script& script, const Device& device)
        : device_(device), source_((Stopwatch(tracing_ms_), script.read_source("source"))),
          arrays_(script, source_, device), structures_(script, arrays_, device) {
        const Json saved_names = script.get_list("save");
        const Json image_names = script.get_list("pictures");
        script.get_list("steps");
        const Json* gradient = script.find_value("gradient");
        bool is_deterministic = false;
        script.visit_bool("deterministic", is_deterministic);
        source_ = is_deterministic ? source_.with_deterministic_atomics() : source_;
        script.reject_unknown_keys();
        steps_ = read_steps(script, 1);
        for (const Json& name : saved_names) {
            add_output_array(script, name, arrays_.get(script, name));
        }
        for (const Json& name : image_names) {
            add_image(script, name);
        }
        if (gradient != nullptr) {
            read_gradient(script.make_nested("gradient", *gradient));
        }
    }

    void record() override {
        if (!tape_) {
            return submit_steps(steps_);
        }
        tape_->forward();
        tape_->backward();
    }

    void on_inputs_restored() const override {
        if (updates_structures_) {
            structures_.rebuild();
        }
    }
    double get_tracing_ms() const override { return tracing_ms_; }

    std::vector<AnyArray> get_overwritten_inputs() const override {
        std::vector<AnyArray> arrays;
        std::ranges::transform(written_arrays_, std::back_inserter(arrays),
                               [](const auto& entry) { return entry.second; });
        return arrays;
    }

    std::vector<NamedArray> get_output_arrays() const override { return output_arrays_; }
    std::vector<OutputImage> get_images() const override { return images_; }
    Json get_metrics() const override { return {{"kernels", kernels_.size()}}; }

    std::string format_summary(const Json& /*figures*/) const override {
        const std::size_t output_count = output_arrays_.size() + images_.size();
        return std::format("{} kernel{} run, {} array{} saved", kernels_.size(),
                           kernels_.size() == 1 ? "" : "s", output_count, output_count == 1 ? "" : "s");
    }

private:
    void read_gradient(Script entry) {
        const AnyArray& loss = arrays_.get(entry, entry.get_required("of"));
        entry.get_required("wrt");
        const Json names = entry.get_list("wrt");
        TapeOptions options;
        entry.visit_integer("log_entries", options.log_entries, {1, INT32_MAX - 1});
        entry.reject_unknown_keys();
        std::vector<AnyArray> inputs;
        std::ranges::transform(names, std::back_inserter(inputs),
                               [&](const Json& name) { return arrays_.get(entry, name); });
        {
            const Stopwatch stopwatch(tracing_ms_);
            tape_.emplace(device_, [this] { submit_steps(steps_); }, inputs, std::vector{loss}, options);
        }
        for (const Json& name : names) {
            const std::string file_stem = name.get<std::string>() + ".grad";
            entry.require(
                arrays_.find(file_stem) == nullptr,
                std::format("the gradient with respect to {} would be saved as {}, which is the name of "
                            "another array",
                            format_json_excerpt(name), format_json_excerpt(file_stem)));
            add_output_array(entry, file_stem, tape_->gradient(arrays_.get(entry, name)));
        }
    }

    static std::string validate_file_stem(Script& script, const Json& json_name) {
        std::string name = json_name;
        constexpr std::size_t max_name_length = 200;
        script.require(
            !name.empty() && name.size() <= max_name_length && !name.starts_with('.') &&
                std::ranges::none_of(name, [](unsigned char c) { return c == '/' || c < ' '; }),
            std::format("cannot save {}: the name is not a valid file name in the output directory",
                        format_json_excerpt(json_name)));
        return name;
    }

    void add_image(Script& script, const Json& json_name) {
        const AnyArray& array = arrays_.get(script, json_name);
        const auto is_valid_extent = [](std::int64_t extent) {
            return extent >= 1 && extent <= formats::max_image_size;
        };
        script.require(
            array.type() == type_descriptor<vec3> && array.shape().size() == 2 &&
                std::ranges::all_of(array.shape(), is_valid_extent),
            std::format("the picture {} must be a 2-dimensional array of vec3f, with sides of 1 to {}",
                        format_json_excerpt(json_name), formats::max_image_size));
        const std::string name = validate_file_stem(script, json_name) + ".png";
        if (!std::ranges::contains(images_, name, &OutputImage::file_name)) {
            images_.push_back({name, [pixels = DeviceArray<vec3, 2>(array)] {
                return formats::encode_png(pixels.read(), static_cast<int>(pixels.shape()[1]));
            }});
        }
    }

    void add_output_array(Script& script, const Json& json_name, const AnyArray& array) {
        const std::string name = validate_file_stem(script, json_name);
        if (!std::ranges::contains(output_arrays_, name, &NamedArray::name)) {
            output_arrays_.push_back({name, array});
        }
    }

    /// `execution_count` is the product of the "repeat" counts that enclose these steps.
    Steps read_steps(Script& parent, double execution_count) {
        Steps steps;
        for (const Json& object : parent.get_list("steps")) {
            Script step = parent.make_nested(std::format("steps[{}]", steps.size()), object);
            steps.push_back(read_step(step, execution_count));
            step.reject_unknown_keys();
        }
        return steps;
    }

    std::function<void()> read_step(Script& step, double execution_count) {
        if (step.has_key("launch")) {
            return read_launch(step);
        }
        if (step.has_key("copy")) {
            const AnyArray source_array = arrays_.get(step, step.get_required("copy"));
            const AnyArray target_array = mark_written(arrays_.get(step, step.get_required("to")));
            return [=] { step.with_error_location([&] { copy(source_array, target_array); }); };
        }
        if (step.has_key("fill")) {
            const AnyArray array = mark_written(arrays_.get(step, step.get_required("fill")));
            return [array, value = read_value(step, step.get_required("value"), array.type(), "value")] {
                fill(array, value);
            };
        }
        if (step.has_key("build") || step.has_key("refit")) {
            updates_structures_ = true;
            return structures_.read_step(step);
        }
        if (step.has_key("repeat")) {
            int repeat_count = 0;
            step.get_required("repeat");
            step.visit_integer("repeat", repeat_count, {0, INT32_MAX});
            step.require(
                execution_count * repeat_count <= 1e12,
                std::format(R"(the product of the nested "repeat" counts is {:g}; the limit is 1e12)",
                            execution_count * repeat_count));
            step.get_required("steps");
            return [this, repeat_count, body = read_steps(step, execution_count * repeat_count)] {
                device_.repeat(repeat_count, [&] { submit_steps(body); });
            };
        }
        for (const char* key :
             {"launch", "dim", "args", "copy", "to", "fill", "value", "repeat", "steps", "build", "refit"}) {
            step.find_value(key);
        }
        step.reject_unknown_keys();
        step.throw_error(
            R"(a step needs one of the keys "launch", "copy", "fill", "repeat", "build" and "refit")");
    }

    std::function<void()> read_launch(Script& step) {
        const std::string name = step.get_string("launch");
        const Domain domain = Domain(read_shape(step, step.get_required("dim"), "dim")).on(device_);
        const Json json_arguments = step.get_list("args");
        step.reject_unknown_keys();
        const AnyKernel kernel =
            step.with_error_location([&] { return get_or_trace_kernel(name, json_arguments); });
        const std::vector<AnyArgument> arguments = arrays_.read_arguments(
            step, json_arguments, kernel.parameters(), std::format("kernel \"{}\"", name));
        for (std::size_t k = 0; k < arguments.size(); ++k) {
            if (kernel.parameters()[k].writable) {
                mark_written(std::get<AnyArray>(arguments[k]));
            }
        }
        return [=] { step.with_error_location([&] { launch_any(kernel, domain, arguments); }); };
    }

    /// Returns the kernel `name`, traced on first use. A generic kernel is traced once for each list of
    /// argument types.
    AnyKernel get_or_trace_kernel(const std::string& name, const Json& json_arguments) {
        const Stopwatch stopwatch(tracing_ms_);
        std::vector<Source::ArgumentType> types;
        std::string key = name;
        for (const Json& argument :
             !kernels_.contains(name) && source_.is_generic(name) ? json_arguments : Json::array()) {
            const AnyArray* array = arrays_.find(argument);
            const Json& first = argument.is_array() && !argument.empty() ? argument[0] : argument;
            const Scalar scalar = arrays_.has_id(first)       ? Scalar::U64
                                  : first.is_boolean()        ? Scalar::Bool
                                  : first.is_number_integer() ? Scalar::I32
                                                              : Scalar::F32;
            const int length = std::clamp(static_cast<int>(argument.size()), 1, max_components);
            types.push_back(
                array != nullptr
                    ? Source::ArgumentType{array->type(), static_cast<int>(array->shape().size())}
                    : Source::ArgumentType{argument.is_array() ? Type::vector(scalar, length) : scalar});
            key += std::format(" {} {}", get_warp_type_name(types.back().type), types.back().rank);
        }
        if (!kernels_.contains(key)) {
            kernels_.emplace(key, source_.kernel(name, types));
        }
        return kernels_.at(key);
    }

    const AnyArray& mark_written(const AnyArray& array) {
        return written_arrays_.emplace(array.base().get(), array).first->second;
    }

    Device device_;
    double tracing_ms_ = 0;
    Source source_;
    NamedArrays arrays_;
    Structures structures_;
    bool updates_structures_ = false;
    std::map<std::string, AnyKernel> kernels_;
    std::map<const void*, AnyArray> written_arrays_;
    Steps steps_;
    std::optional<Tape> tape_;
    std::vector<NamedArray> output_arrays_;
    std::vector<OutputImage> images_;
};

} // namespace

std::unique_ptr<Job> make_kernels_job(Script& script, const Device& device, Shard shard) {
    script.require(shard.count == 1, R"(a "kernels" job has no environments for --shard to divide)");
    return std::make_unique<KernelsJob>(script, device);
}

} // namespace weft::jobs
