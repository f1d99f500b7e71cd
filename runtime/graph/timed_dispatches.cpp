#include "runtime/graph/timed_dispatches.hpp"

#include "runtime/core/operations.hpp"

#include <weft/dsl/join_text.hpp>

#include <deque>
#include <set>

namespace weft::runtime {
namespace {

class TimedExecutable final : public Executable {
public:
    TimedExecutable(Backend& backend, const Operations& operations, int iteration_count, Storage* condition)
        : iteration_count_(iteration_count), condition_(condition) {
        for (const Operation& operation : operations) {
            TimedDispatch& dispatch = dispatches_.emplace_back();
            if (const auto* repeat = std::get_if<Repeat>(&operation)) {
                dispatch.executable = std::make_unique<TimedExecutable>(
                    backend, repeat->body, repeat->iteration_count, repeat->condition.get());
                continue;
            }
            dispatch.schedule.operations = {operation};
            dispatch.executable = backend.lower(dispatch.schedule);
            std::set<std::string> names;
            for (const Launch* launch : collect_launches(dispatch.schedule.operations)) {
                names.insert(launch->kernel->name);
            }
            dispatch.name = join_text(names, " + ");
        }
    }

    void run(Queue& queue) override {
        for (int iteration = 0; iteration < iteration_count_ && read_condition(queue); ++iteration) {
            for (TimedDispatch& dispatch : dispatches_) {
                const std::shared_ptr<BackendEvent> start = queue.record_event();
                dispatch.executable->run(queue);
                const std::shared_ptr<BackendEvent> end = queue.record_event();
                end->wait();
                dispatch.milliseconds += end->milliseconds_since(*start);
            }
        }
    }

    void add_times(KernelTimes& times) const override {
        for (const TimedDispatch& dispatch : dispatches_) {
            if (dispatch.name.empty()) {
                dispatch.executable->add_times(times);
            } else {
                times[dispatch.name] += dispatch.milliseconds;
            }
        }
    }

private:
    struct TimedDispatch {
        Schedule schedule;
        std::unique_ptr<Executable> executable;
        std::string name; ///< Empty for a repeat, a copy or a fill.
        double milliseconds = 0;
    };

    /// Reads the loop condition. Synchronizing throws a pending fault here, because after a fault the
    /// condition may never become false.
    bool read_condition(Queue& queue) const {
        int value = condition_ == nullptr ? 1 : 0;
        if (condition_ != nullptr) {
            queue.download(std::as_writable_bytes(std::span(&value, 1)).first(condition_->type().size()),
                           condition_->address());
            queue.synchronize();
        }
        return value != 0;
    }

    int iteration_count_;
    Storage* condition_;
    std::deque<TimedDispatch> dispatches_;
};

} // namespace

std::unique_ptr<Executable> lower_with_event_timing(Backend& backend, const Schedule& schedule) {
    return std::make_unique<TimedExecutable>(backend, schedule.operations, 1, nullptr);
}

} // namespace weft::runtime
