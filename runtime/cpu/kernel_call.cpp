#include "runtime/cpu/kernel_call.hpp"

#include "runtime/cpu/variant.hpp"

namespace weft::runtime::cpu {

void FirstFault::record(std::int64_t position, std::string message) {
    const std::scoped_lock lock(mutex_);
    if (precedes(position)) {
        position_ = position;
        message_ = std::move(message);
    }
}

bool FirstFault::report(DeviceState& device) {
    if (position_ == no_position) {
        return true;
    }
    device.report_fault(std::move(message_));
    return false;
}

KernelCall::KernelCall(DeviceState& device, const Launch& launch, std::span<const Placement> placements)
    : launch_(&launch), kernel_(device.compile(launch)), entry_(kernel_->code.entry()),
      printer_(&device.printer()), block_stride_(placements.size() > 1 ? kernel_->lowered.slots.size() : 0),
      line_length_(kernel_->lowered.variant.is_scalar
                       ? 1
                       : cpu::get_delinearized_line_length(launch, device.target())) {
    words_.reserve(placements.size() * kernel_->lowered.slots.size());
    for (const Placement& placement : placements) {
        pack_arguments(kernel_->lowered, launch, placement, words_);
    }
}

void KernelCall::refresh_parameters() {
    for (std::size_t block = 0; block < words_.size(); block += kernel_->lowered.slots.size()) {
        for_each_parameter_word(kernel_->lowered, *launch_,
                                [&](std::size_t slot, std::uint64_t word) { words_[block + slot] = word; });
    }
}

bool KernelCall::run_timed(int worker, const std::uint64_t* words, const codegen::cpu::Span& span,
                           codegen::FaultRecord& fault) const {
    const auto start = std::chrono::steady_clock::now();
    const bool succeeded = entry_(words, &span, &fault, printer_);
    timers_[worker].time += std::chrono::steady_clock::now() - start;
    return succeeded;
}

void KernelCall::add_time(KernelTimes& times) const {
    for (const WorkerTimer& timer : timers_) {
        times[launch_->kernel->name] += std::chrono::duration<double, std::milli>(timer.time).count();
    }
}

std::string KernelCall::describe(const codegen::cpu::Span& span, const codegen::FaultRecord& fault) const {
    codegen::FaultRecord record = fault;
    record.coordinates = span.coordinates;
    record.coordinates[codegen::lane_coordinate] = fault.coordinates[codegen::lane_coordinate];
    return describe_fault(*launch_, kernel_->lowered, record, line_length_);
}

} // namespace weft::runtime::cpu
