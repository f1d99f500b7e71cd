// Graph-level control flow: `Device::repeat`, `Device::repeat_while` and `Device::when`.

#include "runtime/core/context.hpp"

#include <weft/dsl.hpp>

#include <format>

namespace weft {
namespace {

void check_condition(const char* function_name, const Device& device, const AnyArray& condition) {
    if (condition.size() != 1 || (condition.type() != Scalar::Bool && condition.type() != Scalar::I32)) {
        throw UserError(std::format("{}: condition must be an array of one bool or i32, not {}",
                                    function_name, runtime::describe(condition)));
    }
    if (condition.view()) {
        throw UserError(std::format("{}: condition {} is a view; copy it to a new array", function_name,
                                    runtime::describe(condition)));
    }
    if (condition.device() != device) {
        throw UserError(std::format("{}: condition was allocated on a different Device (\"{}\") from the one "
                                    "that evaluates it (\"{}\")",
                                    function_name, condition.device().name(), device.name()));
    }
}

bool read_condition(const AnyArray& condition) {
    int value = 0;
    condition.read_bytes(std::as_writable_bytes(std::span(&value, 1)).first(condition.type().size()));
    return value != 0;
}

void run_or_record_loop(runtime::Context& context, int iteration_count, const AnyArray* condition,
                        const std::function<void()>& body) {
    if (iteration_count < 0) {
        throw UserError(
            std::format("the iteration count of a repeat must not be negative, got {}", iteration_count));
    }
    runtime::Recording* recording = context.recording();
    if (recording == nullptr) {
        for (int iteration = 0;
             iteration < iteration_count && (condition == nullptr || read_condition(*condition));
             ++iteration) {
            body();
        }
    } else if (iteration_count > 0) {
        runtime::Operations& operations = recording->operations;
        const auto body_start = std::ssize(operations);
        body();
        runtime::Repeat loop{
            iteration_count,
            {std::move_iterator(operations.begin() + body_start), std::move_iterator(operations.end())},
            condition != nullptr ? condition->storage() : nullptr};
        operations.erase(operations.begin() + body_start, operations.end());
        if (!loop.body.empty()) {
            operations.emplace_back(std::move(loop));
        }
    }
}

template <class T>
const Kernel negate_kernel{"negate(condition, negated)", [](Array<const T> condition, Array<bool> negated) {
    negated[tid()] = condition[0] == T{};
}};

} // namespace

void Device::repeat(int times, const std::function<void()>& body) const {
    run_or_record_loop(*context_, times, nullptr, body);
}

void Device::repeat_while(const AnyArray& condition, const std::function<void()>& body,
                          int most_rounds) const {
    check_condition("repeat_while", *this, condition);
    run_or_record_loop(*context_, most_rounds, &condition, body);
}

void Device::when(const AnyArray& condition, const std::function<void()>& then,
                  const std::function<void()>& otherwise) const {
    check_condition("when", *this, condition);
    if (!otherwise) {
        return repeat_while(condition, then, 1);
    }
    // Evaluate the negation first, because `then` may modify `condition`.
    const DeviceArray<bool> negated(*this, 1);
    const AnyArray flat_condition = condition.reshaped({1});
    launch_any(condition.type() == Scalar::Bool ? AnyKernel(negate_kernel<bool>)
                                                : AnyKernel(negate_kernel<int>),
               1, {flat_condition, negated});
    repeat_while(condition, then, 1);
    repeat_while(negated, otherwise, 1);
}

} // namespace weft
