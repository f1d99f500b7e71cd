#include "runtime/api/show.hpp"
#include "runtime/core/context.hpp"
#include "runtime/cpu/cpu_backend.hpp"
#include "runtime/cpu/device_state.hpp"
#include "runtime/cuda/cuda_backend.hpp"
#include "runtime/graph/compiled_graph.hpp"
#include "runtime/graph/count_snapshots.hpp"
#include "runtime/graph/resets.hpp"

#include <weft/runtime/device.hpp>

#include <charconv>
#include <format>
#include <utility>

namespace weft {
namespace {

Device make_device(std::unique_ptr<runtime::Backend> backend) {
    return Device(std::make_shared<runtime::Context>(std::move(backend)));
}

std::optional<int> parse_cuda_ordinal(std::string_view name) {
    constexpr std::string_view prefix = "cuda:";
    if (!name.starts_with(prefix)) {
        return name == "cuda" ? std::optional(0) : std::nullopt;
    }
    int ordinal = 0;
    const auto [parsed_end, error] = std::from_chars(name.begin() + prefix.size(), name.end(), ordinal);
    return error == std::errc() && parsed_end == name.end() && ordinal >= 0 ? std::optional(ordinal)
                                                                            : std::nullopt;
}

runtime::Recording record_graph(runtime::Context& context, const std::function<void()>& body) {
    runtime::Recording recording = insert_resets(context.record(body), runtime::ResetForm::Fusible);
    propagate_count_snapshots(recording.operations);
    return recording;
}

} // namespace

Device Device::cpu(const DeviceOptions& options) {
    const DefaultFloatMode mode;
    return make_device(runtime::make_cpu_backend(runtime::cpu::choose_target(options), options));
}

Device Device::open(std::string_view name, const DeviceOptions& options) {
    const DefaultFloatMode mode;
    if (name.empty()) {
        for (const DeviceInfo& gpu : runtime::list_cuda_devices()) {
            if (gpu.usable) {
                return open(gpu.name, options);
            }
        }
        if (const std::optional<std::string> cause = runtime::diagnose_gpu(); cause && options.log) {
            options.log(LogLevel::Warning, "no usable GPU, falling back to the CPU: " + *cause);
        }
    }
    if (name.empty() || name == "cpu") {
        return cpu(options);
    }
    if (const std::optional<int> ordinal = parse_cuda_ordinal(name)) {
        return make_device(runtime::make_cuda_backend(*ordinal, options));
    }
    throw UserError(std::format("invalid device name \"{}\"; expected cpu, cuda or cuda:N", name));
}

std::vector<DeviceInfo> Device::list() {
    std::vector<DeviceInfo> devices = runtime::list_cuda_devices();
    devices.insert(devices.begin(), runtime::describe_cpu());
    return devices;
}

std::string Device::name() const {
    return context_->backend().name();
}

int Device::threads() const {
    return context_->backend().thread_count();
}

void Device::require_memory(double bytes, std::string_view purpose) const {
    context_->require_memory(bytes, purpose);
}

Graph Device::capture(const std::function<void()>& body, const GraphOptions& options) const {
    const DefaultFloatMode mode;
    const auto start = runtime::Clock::now();
    runtime::Recording recording = record_graph(*context_, body);
    const auto compiled = std::make_shared<runtime::CompiledGraph>(context_, recording, options, start);
    compiled->recording = std::move(recording);
    return Graph(compiled);
}

std::string Device::show(const std::function<void()>& body, const ShowOptions& options) const {
    const DefaultFloatMode mode;
    return runtime::show(record_graph(*context_, body), context_->backend(), options);
}

void Device::synchronize() const {
    context_->require_not_capturing("synchronize");
    context_->backend().wait_until_idle();
    context_->backend().default_queue()->synchronize();
}

} // namespace weft
