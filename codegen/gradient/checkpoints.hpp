#pragma once

#include "codegen/gradient/primal_emitter.hpp"

namespace weft::codegen::gradient {

/// Provides the states of a loop in reverse iteration order, using a fixed-size stack. It stores every
/// iteration's state if the stack is large enough. Otherwise it follows Griewank's binomial checkpointing
/// schedule, so the cost of each iteration grows logarithmically with the iteration count.
class CheckpointStack {
public:
    using State = std::vector<dynamic::Value>;
    /// Traces one iteration from its initial `state`, and returns the next state.
    using Advance = std::function<State(const State& state, const dynamic::Value& iteration)>;

    CheckpointStack(PrimalEmitter& primal, const State& initial);

    /// Returns the state at the start of `iteration`, which must decrease by one at each execution.
    State restore_state(const dynamic::Value& iteration, const Advance& advance) const;

private:
    dynamic::ElementRef get_top_element(int symbol) const;
    void store_checkpoint(const dynamic::Value& iteration, const State& state) const;

    dynamic::Variable top_;
    int iteration_stack_;
    std::vector<int> stacks_;
};

} // namespace weft::codegen::gradient
