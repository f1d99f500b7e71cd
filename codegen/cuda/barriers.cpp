#include "codegen/cuda/stages.hpp"

#include <algorithm>
#include <utility>

namespace weft::codegen::cuda {
namespace {

/// The accesses since the last barrier.
using PendingAccesses = std::vector<Access>;

bool may_race(const Access& a, const Access& b) {
    const bool overlap = a.address.kind == b.address.kind &&
                         a.address.value < b.address.value + b.byte_count &&
                         b.address.value < a.address.value + a.byte_count;
    const bool same_thread =
        a.threads == b.threads &&
        (a.threads == Access::Threads::First ||
         (a.threads == Access::Threads::Owner && a.address == b.address && a.layout == b.layout));
    return overlap && (a.writes || b.writes) && !same_thread;
}

void add_accesses(PendingAccesses& pending, const std::vector<Access>& accesses) {
    for (const Access& access : accesses) {
        if (!std::ranges::contains(pending, access)) {
            pending.push_back(access);
        }
    }
}

/// Inserts the barriers that `stages` require, and returns the accesses that may be pending after them.
PendingAccesses propagate_accesses(std::vector<Stage>& stages, PendingAccesses pending) {
    for (Stage& stage : stages) {
        stage.follows_barrier |=
            std::ranges::find_first_of(stage.accesses, pending, may_race) != stage.accesses.end();
        if (stage.follows_barrier) {
            pending.clear();
        }
        add_accesses(pending, stage.accesses);
        if (stage.kind == Stage::Kind::Guard) {
            add_accesses(pending, propagate_accesses(stage.body, pending));
        } else if (stage.kind == Stage::Kind::Loop) {
            // Analyze the first iteration, then the back edge. A new barrier can only shrink the set that is
            // pending at the end of the body, so this reaches a fixed point.
            pending = propagate_accesses(stage.body, std::move(pending));
            propagate_accesses(stage.body, pending);
        }
    }
    return pending;
}

/// Returns whether `second` can share the index loop of `first`. A kernel that contains a loop is not merged:
/// the gain is small, and each combination duplicates its code.
bool can_merge(const Stage& first, const Stage& second) {
    if (first.kind != Stage::Kind::Calls || second.kind != Stage::Kind::Calls || second.follows_barrier ||
        first.operand != second.operand) {
        return false;
    }
    constexpr std::size_t max_calls = 8;
    const LoweredKernel& kernel = *second.calls.front().kernel;
    const Variant& first_variant = first.calls.front().kernel->variant;
    bool has_loop = false;
    ir::for_each_instr(kernel.function.body, [&](const ir::Instr& instr) {
        has_loop |= instr.op == ir::Op::Loop && ir::can_repeat(instr.blocks[0]);
    });
    return !has_loop && first.calls.size() < max_calls && first_variant.kind == kernel.variant.kind &&
           first_variant.lanes_per_thread == kernel.variant.lanes_per_thread;
}

} // namespace

void insert_barriers(std::vector<Stage>& stages) {
    propagate_accesses(stages, {});
}

void merge_stages(std::vector<Stage>& stages) {
    for (Stage& stage : std::exchange(stages, {})) {
        merge_stages(stage.body);
        if (!stages.empty() && can_merge(stages.back(), stage)) {
            stages.back().calls.append_range(stage.calls);
            stages.back().accesses.append_range(stage.accesses);
        } else {
            stages.push_back(std::move(stage));
        }
    }
}

} // namespace weft::codegen::cuda
