#include "runtime/api/show.hpp"

#include "codegen/cpu/compile.hpp"
#include "codegen/cuda/body.hpp"
#include "codegen/cuda/nvrtc.hpp"
#include "codegen/lower.hpp"
#include "runtime/cpu/device_state.hpp"
#include "runtime/cpu/variant.hpp"
#include "runtime/cuda/describe_plan.hpp"
#include "runtime/graph/deterministic_atomics.hpp"
#include "runtime/graph/schedule.hpp"

#include <weft/dsl/join_text.hpp>

#include <algorithm>
#include <charconv>
#include <format>
#include <set>

namespace weft::runtime {
namespace {

int parse_architecture(std::string_view name) {
    constexpr std::string_view prefix = "sm_";
    int number = 0;
    if (!name.starts_with(prefix) ||
        std::from_chars(name.begin() + prefix.size(), name.end(), number).ptr != name.end() || number <= 0) {
        throw UserError(
            std::format("\"{}\" is not a GPU architecture; expected sm_<number>, such as sm_90", name));
    }
    return number;
}

/// Concatenates kernel listings, omitting duplicates.
class ListingWriter {
public:
    explicit ListingWriter(const ShowOptions& options) : options_(options) {}

    bool is_selected(const Launch& launch) const {
        return options_.kernel.empty() || options_.kernel == launch.kernel->name;
    }

    void add_for_cpu(const Launch& launch, const codegen::cpu::Target& target, int worker_count) {
        const codegen::Variant variant = cpu::choose_variant(launch, target, worker_count);
        if (!is_selected(launch) || !kernels_.emplace(launch.kernel.get(), variant).second) {
            return;
        }
        const codegen::LoweredKernel kernel = codegen::lower_kernel(*launch.kernel, variant);
        if (options_.listing == Listing::Schedule) {
            if (const std::string remarks =
                    describe_remarks(*launch.kernel, kernel, collect_remarks(kernel, target));
                sources_.insert(remarks).second) {
                text_ += remarks;
            }
            return;
        }
        if (options_.listing == Listing::Ir) {
            text_ += to_string(kernel) + '\n';
            return;
        }
        const bool is_assembly = options_.listing == Listing::Assembly;
        text_ += std::format(
            "{} {}\n{}\n", is_assembly ? '#' : ';', codegen::cuda::sanitize_identifier(launch.kernel->name),
            compile_kernel(kernel, target,
                           is_assembly ? codegen::cpu::Output::Assembly : codegen::cpu::Output::LlvmIr));
    }

    /// Lists the kernels of the schedule or, if `options_.kernel` is set, that kernel as a standalone launch.
    void add_for_gpu(const Operations& operations, cuda::Planner& planner) {
        if (!options_.kernel.empty()) {
            for (const Launch* launch : collect_launches(operations)) {
                if (is_selected(*launch)) {
                    add_gpu_source(*planner.plan_kernel(*launch).source, planner);
                }
            }
            return;
        }
        for (const Operation& operation : operations) {
            std::visit(Overloaded{[&](const Repeat& repeat) { add_for_gpu(repeat.body, planner); },
                                  [](const Copy& /*copy*/) {},
                                  [&](const Fill& fill) {
                add_gpu_source(*planner.plan_fill(0, 0, fill.value).source, planner);
            }, [&](const auto& launches) { add_gpu_source(*planner.plan_kernel(launches).source, planner); }},
                       operation);
        }
    }

    std::string take() && { return std::move(text_); }

private:
    void add_gpu_source(const codegen::cuda::Source& source, const cuda::Planner& planner) {
        if (sources_.insert(source.text).second) {
            text_ += options_.listing == Listing::Cuda
                         ? source.text
                         : codegen::cuda::Nvrtc::load().compile(source, planner.limits().architecture,
                                                                codegen::cuda::Output::Ptx);
            text_ += '\n';
        }
    }

    const ShowOptions& options_;
    std::set<std::pair<const ir::Function*, codegen::Variant>> kernels_;
    std::set<std::string> sources_;
    std::string text_;
};

void require_kernel(const Schedule& schedule, const std::string& kernel_name) {
    std::set<std::string> names;
    for (const Launch* launch : collect_launches(schedule.operations)) {
        names.insert(launch->kernel->name);
    }
    if (!kernel_name.empty() && !names.contains(kernel_name)) {
        throw UserError(std::format("no kernel \"{}\" is launched; the launched kernels are {}", kernel_name,
                                    join_text(names, ", ")));
    }
}

} // namespace

std::string show(Recording recording, const Backend& backend, const ShowOptions& options) {
    const bool is_gpu_listing = options.listing == Listing::Cuda || options.listing == Listing::Ptx;
    const std::optional<int> architecture =
        options.arch.empty() ? backend.architecture() : parse_architecture(options.arch);
    // The planner uses addresses only to detect overlap, so widely spaced placeholder addresses are
    // sufficient.
    cuda::Planner planner(
        cuda::Limits::from_architecture(architecture.value_or(cuda::default_architecture)),
        cuda::ScheduleOptions::parse(backend.get_gpu_schedule()),
        [](Storage& array) -> std::uint64_t { return reinterpret_cast<std::uintptr_t>(&array) << 26; });
    GraphOptions graph = options.graph;
    graph.fuse &= !is_gpu_listing || options.kernel.empty();
    graph.profile |= !options.kernel.empty(); // Prevents merging the named kernel into a chain.
    recording.operations = expand_deterministic_atomics(std::move(recording.operations));
    const Schedule schedule = make_schedule(std::move(recording), graph,
                                            is_gpu_listing || architecture ? planner.get_fusion_policy()
                                                                           : backend.get_fusion_policy());
    require_kernel(schedule, options.kernel);
    if (options.listing == Listing::Schedule && architecture) {
        return describe(schedule) + cuda::describe_dispatches(schedule.operations, planner);
    }
    ListingWriter listings(options);
    if (is_gpu_listing) {
        listings.add_for_gpu(schedule.operations, planner);
    } else {
        const codegen::cpu::Target target =
            cpu::choose_target({.instruction_set = backend.instruction_set()});
        for (const Launch* launch : collect_launches(schedule.operations)) {
            listings.add_for_cpu(*launch, target, std::max(backend.thread_count(), 1));
        }
    }
    return (options.listing == Listing::Schedule ? describe(schedule) : "") + std::move(listings).take();
}

} // namespace weft::runtime
