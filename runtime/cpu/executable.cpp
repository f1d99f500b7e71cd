#include "runtime/cpu/executable.hpp"

#include "runtime/cpu/dispatch.hpp"
#include "runtime/cpu/variant.hpp"

#include <algorithm>
#include <set>

namespace weft::runtime::cpu {
namespace {

/// A copy or fill. Calls `body(first, count)` on subranges of the array in parallel.
template <class Body>
class BulkDispatch final : public Dispatch {
public:
    BulkDispatch(DeviceState& device, const Storage& array, Body body)
        : device_(device), size_(array.size()), grain_size_((1 << 20) / array.type().size()),
          body_(std::move(body)) {}

    bool run() override {
        device_.workers().parallel_for(
            size_, grain_size_,
            [&](int /*worker*/, std::int64_t begin, std::int64_t end) { body_(begin, end - begin); });
        return true;
    }

private:
    DeviceState& device_;
    std::int64_t size_;
    std::int64_t grain_size_;
    Body body_;
};

template <class Body>
std::unique_ptr<Dispatch> make_bulk_dispatch(DeviceState& device, const Storage& array, Body body) {
    return std::make_unique<BulkDispatch<Body>>(device, array, std::move(body));
}

/// Runs a list of dispatches `iteration_count` times, or until `condition` (if not null) is zero.
class DispatchSequence final : public Dispatch {
public:
    DispatchSequence(DeviceState& device, const Operations& operations, int iteration_count,
                     Storage* condition)
        : iteration_count_(iteration_count) {
        if (condition != nullptr) {
            condition_ = {condition->address(), static_cast<std::size_t>(condition->type().size())};
        }
        const auto is_fused = [](const Operation& operation) {
            return std::holds_alternative<Launch>(operation) &&
                   std::get<Launch>(operation).is_fused_with_previous;
        };
        for (auto next = operations.begin(); next != operations.end();) {
            const auto end = std::find_if_not(next + 1, operations.end(), is_fused);
            dispatches_.push_back(std::visit(Overloaded{[&](const Launch& /*first*/) {
                return make_grid_dispatch(device, {next, end});
            }, [&](const auto& operation) { return make_dispatch(device, operation); }},
                                             *next));
            next = end;
        }
    }

    void collect_calls(std::vector<KernelCall*>& calls) override {
        for (const std::unique_ptr<Dispatch>& dispatch : dispatches_) {
            dispatch->collect_calls(calls);
        }
    }

    bool run() override {
        bool succeeded = true;
        for (int iteration = 0; succeeded && iteration < iteration_count_ && is_condition_true();
             ++iteration) {
            succeeded = std::ranges::all_of(dispatches_, &Dispatch::run);
        }
        return succeeded;
    }

private:
    bool is_condition_true() const {
        return condition_.empty() ||
               std::ranges::any_of(condition_, [](std::byte b) { return b != std::byte{0}; });
    }

    static std::unique_ptr<Dispatch> make_dispatch(DeviceState& device, const FusionGroup& group) {
        return make_row_dispatch(device, group);
    }

    static std::unique_ptr<Dispatch> make_dispatch(DeviceState& device, const Repeat& repeat) {
        return std::make_unique<DispatchSequence>(device, repeat.body, repeat.iteration_count,
                                                  repeat.condition.get());
    }

    static std::unique_ptr<Dispatch> make_dispatch(DeviceState& device, const Copy& copy) {
        return make_bulk_dispatch(device, *copy.to,
                                  [from = copy.from->address(), to = copy.to->address(),
                                   size = copy.to->type().size()](std::int64_t first, std::int64_t count) {
            std::memcpy(to + (first * size), from + (first * size), count * size);
        });
    }

    static std::unique_ptr<Dispatch> make_dispatch(DeviceState& device, const Fill& fill) {
        return make_bulk_dispatch(
            device, *fill.to,
            [to = fill.to->address(), value = fill.value](std::int64_t first, std::int64_t count) {
            fill_elements(to + (first * value.type().size()), count, value);
        });
    }

    int iteration_count_;
    std::span<const std::byte> condition_;
    std::vector<std::unique_ptr<Dispatch>> dispatches_;
};

class CpuExecutable final : public Executable {
public:
    CpuExecutable(DeviceState& device, const Schedule& schedule)
        : device_(device), dispatches_(device, schedule.operations, 1, nullptr) {
        dispatches_.collect_calls(calls_);
        for (KernelCall* call : calls_) {
            has_atomics_ |= call->launch().kernel->usage.atomic_count > 0;
            if (call->launch().has_parameters()) {
                parameterized_calls_.push_back(call);
            }
        }
    }

    void run(Queue& /*queue*/) override {
        const auto lock = device_.lock_atomics(has_atomics_);
        std::ranges::for_each(parameterized_calls_, &KernelCall::refresh_parameters);
        dispatches_.run();
    }

    bool start_timing() override {
        std::ranges::for_each(calls_, [&](KernelCall* call) { call->start_timing(device_.thread_count()); });
        return true;
    }

    void add_times(KernelTimes& times) const override {
        std::ranges::for_each(calls_, [&](const KernelCall* call) { call->add_time(times); });
    }

private:
    DeviceState& device_;
    DispatchSequence dispatches_;
    std::vector<KernelCall*> calls_;
    std::vector<KernelCall*> parameterized_calls_;
    bool has_atomics_ = false;
};

void compile_in_parallel(DeviceState& device, const Schedule& schedule) {
    std::vector<const Launch*> launches = collect_launches(schedule.operations);
    std::set<std::pair<const ir::Function*, codegen::Variant>> seen;
    std::erase_if(launches, [&](const Launch* launch) {
        return !seen.emplace(launch->kernel.get(),
                             choose_variant(*launch, device.target(), device.thread_count()))
                    .second;
    });
    device.workers().parallel_for(std::ssize(launches), 1,
                                  [&](int /*worker*/, std::int64_t begin, std::int64_t end) {
        std::for_each(launches.begin() + begin, launches.begin() + end,
                      [&](const Launch* launch) { device.compile(*launch); });
    });
}

} // namespace

std::unique_ptr<Executable> make_executable(DeviceState& device, const Schedule& schedule) {
    compile_in_parallel(device, schedule);
    return std::make_unique<CpuExecutable>(device, schedule);
}

} // namespace weft::runtime::cpu
