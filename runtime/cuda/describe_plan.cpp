#include "runtime/cuda/describe_plan.hpp"

#include "codegen/cuda/nvrtc.hpp"

#include <weft/dsl/integers.hpp>
#include <weft/dsl/join_text.hpp>
#include <weft/runtime/memory.hpp>

#include <algorithm>
#include <format>
#include <ranges>
#include <set>

namespace weft::runtime::cuda {
namespace {

using codegen::cuda::Call;
using codegen::cuda::FusedKernel;
using codegen::cuda::Stage;

/// The body of a conditional repeat is counted once.
double count_dispatches(const Operations& operations) {
    double count = 0;
    for (const Operation& operation : operations) {
        const auto* repeat = std::get_if<Repeat>(&operation);
        count += repeat == nullptr
                     ? 1
                     : count_dispatches(repeat->body) * (repeat->condition ? 1 : repeat->iteration_count);
    }
    return count;
}

std::string describe_lanes(const codegen::LoweredKernel& kernel) {
    const codegen::LoopCounts& loops = kernel.loop_counts;
    return kernel.variant.lanes_per_thread == 1
               ? ""
               : std::format(" [{} of {} loops across {} lanes]", loops.distributed,
                             loops.distributed + loops.serial, kernel.variant.lanes_per_thread);
}

class DispatchWriter {
public:
    explicit DispatchWriter(Planner& planner) : planner_(planner) {}

    std::string write(const Operations& operations) && {
        const double count = count_dispatches(operations);
        text_ = std::format("\n{:.0f} dispatch{} on sm_{}\n", count, count == 1 ? "" : "es",
                            planner_.limits().architecture);
        write_operations(operations);
        return std::move(text_);
    }

private:
    void write_operations(const Operations& operations) {
        for (const Operation& operation : operations) {
            std::visit(Overloaded{[&](const Repeat& repeat) { write_operations(repeat.body); },
                                  [&](const Launch& launch) { write_plan(planner_.plan_kernel(launch)); },
                                  [&](const FusionGroup& group) { write_plan(planner_.plan_kernel(group)); },
                                  [](const auto& /*other*/) {}},
                       operation);
        }
    }

    void write_plan(const KernelPlan& plan) {
        const FusedKernel& fused = plan.fused;
        if (fused.stages.empty()) {
            const codegen::LoweredKernel& kernel = *plan.bindings.front().kernel;
            const std::string line = std::format("{}: {} blocks of {} threads{}\n", kernel.function.name,
                                                 plan.block_count, plan.block_size, describe_lanes(kernel));
            text_ += written_lines_.insert(line).second ? line : "";
            return;
        }
        if (fused.scope == FusedKernel::Scope::Row) {
            text_ += std::format(
                "fused rows: {} threads, {} of shared memory and {} of scratch memory for each row\n",
                plan.block_size, format_bytes(static_cast<double>(fused.shared_bytes)),
                format_bytes(static_cast<double>(fused.scratch_bytes)));
        } else {
            text_ += std::format("persistent kernel: {} block{} of {} threads\n", plan.block_count,
                                 plan.block_count == 1 ? "" : "s", plan.block_size);
        }
        write_resources(plan);
        std::set<std::string> serial_kernels;
        for (const Binding& binding : plan.bindings) {
            const codegen::LoweredKernel& kernel = *binding.kernel;
            if (binding.launch->kind == Domain::Kind::EachRow && binding.launch->kernel->usage.has_loops &&
                (kernel.variant.lanes_per_thread == 1 || kernel.loop_counts.serial > 0)) {
                serial_kernels.insert(kernel.function.name);
            }
        }
        if (fused.scope == FusedKernel::Scope::Row) {
            text_ += std::format("  kernels with a serial loop: {}\n",
                                 serial_kernels.empty() ? "none" : join_text(serial_kernels, ", "));
        }
        write_stages(fused.stages, 1);
    }

    void write_resources(const KernelPlan& plan) {
        const codegen::cuda::Nvrtc* nvrtc = codegen::cuda::Nvrtc::try_load();
        if (nvrtc == nullptr) {
            return;
        }
        const Limits& limits = planner_.limits();
        const auto [register_count, spilled_bytes] =
            nvrtc->measure_resources(*plan.source, limits.architecture);
        text_ += std::format("  {} registers, {} bytes spilled", register_count, spilled_bytes);
        if (plan.fused.scope == FusedKernel::Scope::Row) {
            // Registers are allocated in multiples of 8, and shared memory in multiples of 128 bytes.
            const std::int64_t by_registers =
                registers_per_multiprocessor / (round_up(std::max(register_count, 1), 8) * plan.block_size);
            const std::int64_t by_shared_memory =
                limits.get_multiprocessor_shared_bytes() /
                round_up(plan.fused.shared_bytes + limits.get_reserved_shared_bytes(), 128);
            text_ += std::format(", up to {} resident rows per multiprocessor",
                                 std::min(by_registers, by_shared_memory));
        }
        text_ += '\n';
    }

    void write_stages(const std::vector<Stage>& stages, std::size_t depth) {
        for (const Stage& stage : stages) {
            const auto calls = stage.calls | std::views::transform([](const Call& call) {
                return call.kernel->function.name + describe_lanes(*call.kernel);
            });
            text_ += std::format("{:{}}{}{}\n", "", 2 * depth, stage.follows_barrier ? "barrier; " : "",
                                 stage.kind == Stage::Kind::Loop
                                     ? std::format("repeat {} times", stage.operand.value)
                                 : stage.kind == Stage::Kind::Guard ? "if the row is active"
                                                                    : join_text(calls, " + "));
            write_stages(stage.body, depth + 1);
        }
    }

    Planner& planner_;
    std::string text_;
    std::set<std::string> written_lines_;
};

} // namespace

std::string describe_dispatches(const Operations& operations, Planner& planner) {
    return DispatchWriter(planner).write(operations);
}

} // namespace weft::runtime::cuda
