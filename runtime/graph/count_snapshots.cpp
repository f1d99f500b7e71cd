#include "runtime/graph/count_snapshots.hpp"

#include <algorithm>

namespace weft::runtime {
namespace {

/// Rebinds the launches of `operations` from `snapshot.to` to `snapshot.from`, up to the first operation that
/// writes either array.
void rebind_counts(std::span<Operation> operations, const Copy& snapshot) {
    const auto writes_counts = [&](const ArrayUse& use) {
        return use.writes && (use.array == snapshot.from || use.array == snapshot.to);
    };
    const auto rebind = [&](StoragePtr& counts) { counts = counts == snapshot.to ? snapshot.from : counts; };
    for (Operation& operation : operations) {
        if (std::ranges::any_of(collect_uses(operation), writes_counts)) {
            return;
        }
        for_each_operation(operation, Overloaded{[&](Launch& launch) {
            rebind(launch.counts);
            std::ranges::for_each(launch.arguments, rebind, &Argument::counts);
        }, [](auto& /*other*/) {}});
    }
}

} // namespace

void propagate_count_snapshots(Operations& operations) {
    for (auto next = operations.begin(); next != operations.end(); ++next) {
        if (auto* repeat = std::get_if<Repeat>(&*next)) {
            propagate_count_snapshots(repeat->body);
        } else if (const auto* copy = std::get_if<Copy>(&*next);
                   copy != nullptr && copy->from->row_registry) {
            rebind_counts({next + 1, operations.end()}, *copy);
        }
    }
}

} // namespace weft::runtime
