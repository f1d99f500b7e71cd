#pragma once

#include "runtime/cpu/device_state.hpp"
#include "runtime/graph/arguments.hpp"
#include "runtime/graph/faults.hpp"

#include <atomic>
#include <chrono>

namespace weft::runtime::cpu {

/// Keeps the fault of a dispatch that is first in launch order, so that the reported fault does not depend on
/// thread scheduling.
class FirstFault {
public:
    /// Returns true if `position` precedes every fault recorded so far.
    bool precedes(std::int64_t position) const {
        return position < position_.load(std::memory_order_relaxed);
    }

    void record(std::int64_t position, std::string message);

    /// Reports the recorded fault, if any, to `device`. Returns true if there was none.
    bool report(DeviceState& device);

private:
    static constexpr std::int64_t no_position = std::numeric_limits<std::int64_t>::max();

    std::mutex mutex_;
    std::atomic<std::int64_t> position_ = no_position;
    std::string message_;
};

/// A launch with its compiled kernel and packed argument blocks: one block per element of `placements`, which
/// has either one element or one per worker.
class KernelCall {
public:
    KernelCall(DeviceState& device, const Launch& launch, std::span<const Placement> placements);

    const Launch& launch() const { return *launch_; }
    const CompiledKernel& kernel() const { return *kernel_; }
    std::int64_t line_length() const { return line_length_; }

    void refresh_parameters();

    void start_timing(int worker_count) { timers_.resize(worker_count); }
    void add_time(KernelTimes& times) const;

    /// Runs the threads in `span`. If a check fails, records it in `first_fault` at `position` and returns
    /// false.
    bool run(int worker, const codegen::cpu::Span& span, FirstFault& first_fault,
             std::int64_t position) const {
        codegen::FaultRecord fault;
        const std::uint64_t* words = words_.data() + (worker * block_stride_);
        if (timers_.empty() ? entry_(words, &span, &fault, printer_)
                            : run_timed(worker, words, span, fault)) {
            return true;
        }
        first_fault.record(position, describe(span, fault));
        return false;
    }

private:
    struct alignas(64) WorkerTimer {
        std::chrono::steady_clock::duration time{};
    };

    bool run_timed(int worker, const std::uint64_t* words, const codegen::cpu::Span& span,
                   codegen::FaultRecord& fault) const;
    std::string describe(const codegen::cpu::Span& span, const codegen::FaultRecord& fault) const;

    const Launch* launch_;
    std::shared_ptr<const CompiledKernel> kernel_;
    codegen::cpu::Entry entry_;
    const codegen::cpu::Printer* printer_;
    std::vector<std::uint64_t> words_;
    std::size_t block_stride_;
    std::int64_t line_length_;
    mutable std::vector<WorkerTimer> timers_; ///< One per worker; empty unless timing is enabled.
};

} // namespace weft::runtime::cpu
