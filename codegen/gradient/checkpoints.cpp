#include "codegen/gradient/checkpoints.hpp"

#include <weft/dsl/builtins.hpp>

#include <algorithm>
#include <ranges>

namespace weft::codegen::gradient {
namespace {

using dynamic::Value;
using dynamic::Variable;

/// Returns the number of iterations until the next checkpoint. With s = `free_slot_count` checkpoints and
/// each iteration executed at most t times, C(s + t, t) iterations can be reversed. The fraction of them
/// before the first checkpoint is t / (s + t).
Value choose_stride(const Value& distance, const Value& free_slot_count) {
    const Value remaining = convert(distance, Scalar::F32);
    const Value slot_count = convert(free_slot_count, Scalar::F32);
    const Variable repetition_count(Value(1.0));
    const Variable reversible_count(slot_count + 1);
    dynamic::begin_loop();
    dynamic::continue_while((reversible_count.get() <= remaining) & (free_slot_count > 1));
    repetition_count.set(repetition_count.get() + 1);
    reversible_count.set(reversible_count.get() * (slot_count + repetition_count.get()) /
                         repetition_count.get());
    dynamic::end_loop();
    const Value stride =
        convert(remaining * repetition_count.get() / (slot_count + repetition_count.get()), Scalar::I32);
    return clamp(
        select(free_slot_count == 1, distance - convert(sqrt(remaining + remaining), Scalar::I32), stride), 1,
        distance);
}

} // namespace

CheckpointStack::CheckpointStack(PrimalEmitter& primal, const State& initial)
    : top_(Value::zero(Scalar::I32)), iteration_stack_(primal.add_checkpoint_array(Scalar::I32)) {
    for (const Value& value : initial) {
        stacks_.push_back(primal.add_checkpoint_array(value.scalar()));
    }
    store_checkpoint(0, initial);
}

dynamic::ElementRef CheckpointStack::get_top_element(int symbol) const {
    return {dynamic::ArrayRef(symbol), {top_.get()}, {}};
}

void CheckpointStack::store_checkpoint(const Value& iteration, const State& state) const {
    get_top_element(iteration_stack_).store(iteration);
    for (std::size_t k = 0; k < state.size(); ++k) {
        get_top_element(stacks_[k]).store(state[k]);
    }
}

CheckpointStack::State CheckpointStack::restore_state(const Value& iteration, const Advance& advance) const {
    top_.set(top_.get() - convert(get_top_element(iteration_stack_).load() > iteration, Scalar::I32));
    const Variable current_iteration(get_top_element(iteration_stack_).load());
    std::vector<Variable> variables;
    std::ranges::transform(stacks_, std::back_inserter(variables),
                           [&](int stack) { return Variable(get_top_element(stack).load()); });
    const auto read_state = [&] {
        State values;
        values.append_range(variables | std::views::transform(&Variable::get));
        return values;
    };

    dynamic::begin_loop();
    const Value start = current_iteration.get();
    dynamic::continue_while(start < iteration);
    const Value free_slot_count =
        dynamic::ArrayRef(iteration_stack_).declaration().get_element_count() - 1 - top_.get();
    current_iteration.set(start + choose_stride(iteration - start, free_slot_count));
    dynamic::for_range(start, current_iteration.get(), [&](const Value& current) {
        for (std::size_t k = 0; const Value& next : advance(read_state(), current)) {
            variables[k++].set(next);
        }
    });
    dynamic::emit_if(free_slot_count > 0, [&] {
        top_.set(top_.get() + 1);
        store_checkpoint(current_iteration.get(), read_state());
    });
    dynamic::end_loop();
    return read_state();
}

} // namespace weft::codegen::gradient
