#pragma once

#include "codegen/cpu/jit.hpp"
#include "codegen/cpu/target.hpp"
#include "runtime/core/kernel_table.hpp"
#include "runtime/core/log.hpp"
#include "runtime/core/operations.hpp"
#include "runtime/core/worker_pool.hpp"

namespace weft::runtime::cpu {

struct CompiledKernel {
    codegen::LoweredKernel lowered;
    codegen::cpu::LoadedCode code;
};

/// The state that all graphs of a CPU device share: the worker pool, the compiled kernels and the pending
/// fault.
class DeviceState {
public:
    DeviceState(codegen::cpu::Target target, const DeviceOptions& options);

    const codegen::cpu::Target& target() const { return target_; }
    int thread_count() const { return workers_.count(); }
    WorkerPool& workers() { return workers_; }
    const codegen::cpu::Printer& printer() const { return printer_; }

    std::shared_ptr<const CompiledKernel> compile(const Launch& launch);

    /// Atomic operations are often compiled to non-atomic updates, so work that contains any holds this lock
    /// to exclude work submitted by other host threads.
    std::unique_lock<std::mutex> lock_atomics(bool has_atomics) {
        return has_atomics ? std::unique_lock(atomics_mutex_) : std::unique_lock<std::mutex>();
    }

    /// Stores `message` unless a fault is already pending.
    void report_fault(std::string message);
    std::optional<std::string> take_fault();

private:
    struct LogPrinter : codegen::cpu::Printer {
        const Log& log;

        static void print_to_log(const Printer* self, const char* format, ...);
    };

    codegen::cpu::Target target_;
    WorkerPool workers_;
    Log log_;
    LogPrinter printer_{{LogPrinter::print_to_log}, log_};
    KernelTable<CompiledKernel> kernels_;
    std::mutex atomics_mutex_;
    std::mutex fault_mutex_;
    std::optional<std::string> fault_;
};

/// Returns the target selected by `options.instruction_set` or `WEFT_CPU`.
codegen::cpu::Target choose_target(const DeviceOptions& options);

/// Allocates `bytes` aligned for any SIMD vector, with a guard region of `guard_region_bytes` bytes on each
/// side.
std::shared_ptr<std::byte> allocate_aligned(std::size_t bytes);

void fill_elements(std::byte* to, std::size_t count, const Constant& value);

} // namespace weft::runtime::cpu
