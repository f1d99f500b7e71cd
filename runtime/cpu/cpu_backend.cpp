#include "runtime/cpu/cpu_backend.hpp"

#include "runtime/cpu/dispatch.hpp"
#include "runtime/cpu/executable.hpp"
#include "runtime/graph/schedule.hpp"

#include <weft/runtime/memory.hpp>

#include <algorithm>
#include <chrono>
#include <format>

namespace weft::runtime {
namespace {

class CpuEvent final : public BackendEvent {
public:
    bool is_complete() override { return true; }
    void wait() override {}

    double milliseconds_since(BackendEvent& earlier) override {
        return std::chrono::duration<double, std::milli>(time_ - dynamic_cast<CpuEvent&>(earlier).time_)
            .count();
    }

private:
    std::chrono::steady_clock::time_point time_ = std::chrono::steady_clock::now();
};

/// Executes every command synchronously. Only the reporting of faults is deferred to `synchronize`.
class CpuQueue final : public Queue {
public:
    explicit CpuQueue(cpu::DeviceState& device) : device_(device) {}

    void upload(std::byte* to, std::span<const std::byte> from) override { std::ranges::copy(from, to); }
    void download(std::span<std::byte> to, const std::byte* from) override {
        std::copy_n(from, to.size(), to.data());
    }

    std::shared_ptr<BackendEvent> record_event() override { return std::make_shared<CpuEvent>(); }
    void wait_for_event(BackendEvent& /*event*/) override {}
    void wait_for_queue(Queue& /*earlier*/) override {}

    void synchronize() override {
        if (const std::optional<std::string> message = device_.take_fault()) {
            throw KernelFault(*message);
        }
    }

private:
    cpu::DeviceState& device_;
};

class CpuBackend final : public Backend {
public:
    CpuBackend(const codegen::cpu::Target& target, const DeviceOptions& options)
        : device_(target, options), queue_(std::make_shared<CpuQueue>(device_)) {}

    std::string name() const override { return "cpu"; }
    int thread_count() const override { return device_.thread_count(); }
    std::string instruction_set() const override { return device_.target().name; }

    std::int64_t get_available_memory() override { return get_available_host_memory(); }

    std::shared_ptr<std::byte> allocate(std::size_t count, const Constant& fill) override {
        std::shared_ptr<std::byte> memory = cpu::allocate_aligned(count * fill.type().size());
        cpu::fill_elements(memory.get(), count, fill);
        return memory;
    }

    std::shared_ptr<std::byte> allocate_staging(std::size_t bytes) override {
        return cpu::allocate_aligned(bytes);
    }

    std::shared_ptr<std::byte> import_memory(std::shared_ptr<std::byte> memory,
                                             std::size_t /*bytes*/) override {
        return memory;
    }

    const std::shared_ptr<Queue>& default_queue() override { return queue_; }
    std::shared_ptr<Queue> make_queue() override { return queue_; }
    std::shared_ptr<Queue> wrap_queue(void* /*handle*/) override {
        throw UserError("Stream::wrap requires a CUDA device, but the device is \"cpu\"");
    }
    void wait_until_idle() override {}

    bool try_launch(const Launch& launch) override {
        cpu::run_grid_once(device_, launch);
        return true;
    }

    FusionPolicy get_fusion_policy() const override {
        // A larger row is evicted from the cache before its next stage runs.
        constexpr std::int64_t max_private_row_bytes = 16 << 20;
        // Fused grid launches already reuse cached data, so merging their kernels only saves the loop
        // overhead of a repeat.
        return {.is_fusion_profitable = [](const FusionGroup& group) {
            return group.private_row_bytes() <= max_private_row_bytes;
        }, .chain_merging = ChainMerging::LongRepeats, .fuses_grid_launches = true};
    }

    std::unique_ptr<Executable> lower(const Schedule& schedule) override {
        return cpu::make_executable(device_, schedule);
    }

private:
    cpu::DeviceState device_;
    std::shared_ptr<Queue> queue_;
};

} // namespace

std::unique_ptr<Backend> make_cpu_backend(const codegen::cpu::Target& target, const DeviceOptions& options) {
    return std::make_unique<CpuBackend>(target, options);
}

DeviceInfo describe_cpu() {
    const cpu::DeviceState device(cpu::choose_target({}), {});
    const codegen::cpu::Target& target = device.target();
    return {"cpu", true,
            std::format("{}, {} threads, {} with {} lanes", target.processor, device.thread_count(),
                        target.name, target.lane_count)};
}

} // namespace weft::runtime
