#include "runtime/graph/schedule.hpp"

#include "runtime/graph/access_index.hpp"
#include "runtime/graph/builtin_kernels.hpp"
#include "runtime/graph/footprint.hpp"
#include "runtime/graph/persistent_groups.hpp"

#include <algorithm>
#include <map>
#include <ranges>

namespace weft::runtime {
namespace {

using Scope = Storage::Scope;

/// Returns true if an operation could read an element of the row array `array` that a resize has erased,
/// either as padding or after the row grows again.
bool is_padding_observable(const StoragePtr& array, const AccessIndex& index) {
    using Access = AccessIndex::Access;
    const std::span accesses = index.get_accesses(array);
    if (std::ranges::none_of(accesses, &Access::reads) || std::ranges::none_of(accesses, &Access::writes)) {
        return false;
    }
    const std::optional<AccessIndex::Range> defined_range =
        std::ranges::all_of(accesses, &Access::is_row_local)
            ? index.find_defined_range(array, accesses.front())
            : std::nullopt;
    return index.is_written(array->counts,
                            defined_range.value_or(index.get_reachable_range(accesses.front().position)));
}

/// Returns the row arrays of `local_arrays` whose padding must be restored after each resize.
std::set<StoragePtr> find_padded_local_arrays(const Operations& operations,
                                              std::set<StoragePtr> local_arrays) {
    std::erase_if(local_arrays, [](const StoragePtr& array) { return !array->counts; });
    if (!local_arrays.empty()) {
        const AccessIndex index(operations);
        std::erase_if(local_arrays,
                      [&](const StoragePtr& array) { return !is_padding_observable(array, index); });
    }
    return local_arrays;
}

Operations insert_padding_launches(Operations operations, const std::set<StoragePtr>& padded_local_arrays) {
    Operations padded;
    for (Operation& operation : operations) {
        if (auto* repeat = std::get_if<Repeat>(&operation)) {
            repeat->body = insert_padding_launches(std::move(repeat->body), padded_local_arrays);
        }
        padded.push_back(operation);
        if (const auto* launch = std::get_if<Launch>(&operation)) {
            for (const StoragePtr& counts : collect_resized_counts(*launch)) {
                // A kernel that writes the mask may deactivate a row that it resized, so all rows are padded
                // in that case.
                const StoragePtr mask = writes_array(*launch, launch->mask) ? nullptr : launch->mask;
                for (const StoragePtr& array : counts->row_registry->collect_live_arrays()) {
                    if (array->scope == Scope::Visible || padded_local_arrays.contains(array)) {
                        padded.emplace_back(make_padding_launch(array, mask));
                    }
                }
            }
        }
    }
    return padded;
}

Operations form_fusion_groups(Operations operations, bool fuse);

/// Wraps a row launch, or a repeat whose body is a single fusion group, in a `FusionGroup`. Other operations
/// keep their type.
Operation wrap_in_fusion_group(Operation operation, bool fuse) {
    if (auto* repeat = std::get_if<Repeat>(&operation)) {
        repeat->body = form_fusion_groups(std::move(repeat->body), fuse);
        auto* group = repeat->body.size() == 1 ? std::get_if<FusionGroup>(repeat->body.data()) : nullptr;
        const Footprint footprint(operation);
        if (fuse && group != nullptr && !repeat->condition && !footprint.conflicts_with(footprint)) {
            return FusionGroup{group->row_count, {Repeat{repeat->iteration_count, std::move(group->stages)}}};
        }
    }
    const auto* launch = std::get_if<Launch>(&operation);
    if (launch != nullptr && launch->kind != Domain::Kind::Grid) {
        return FusionGroup{launch->row_count(), {std::move(operation)}};
    }
    return operation;
}

Operations form_fusion_groups(Operations operations, bool fuse) {
    Operations dispatches;
    std::optional<Footprint> group_footprint;
    for (Operation& operation : operations) {
        Operation dispatch = wrap_in_fusion_group(std::move(operation), fuse);
        auto* group = std::get_if<FusionGroup>(&dispatch);
        auto* previous = dispatches.empty() ? nullptr : std::get_if<FusionGroup>(&dispatches.back());
        const Footprint footprint(dispatch);
        if (fuse && group != nullptr && previous != nullptr && previous->row_count == group->row_count &&
            !group_footprint->conflicts_with(footprint)) {
            previous->stages.append_range(group->stages | std::views::as_rvalue);
            group_footprint->merge(footprint);
        } else {
            dispatches.push_back(std::move(dispatch));
            group_footprint = footprint;
        }
    }
    return dispatches;
}

/// Splits each group that fails `is_fusion_profitable` into one group per launch.
Operations split_unprofitable_groups(Operations dispatches,
                                     const std::function<bool(const FusionGroup&)>& is_fusion_profitable) {
    Operations split;
    for (Operation& dispatch : dispatches) {
        if (auto* repeat = std::get_if<Repeat>(&dispatch)) {
            repeat->body = split_unprofitable_groups(std::move(repeat->body), is_fusion_profitable);
        }
        if (auto* group = std::get_if<FusionGroup>(&dispatch);
            group != nullptr && !is_fusion_profitable(*group)) {
            split.append_range(form_fusion_groups(std::move(group->stages), false) | std::views::as_rvalue);
        } else {
            split.push_back(std::move(dispatch));
        }
    }
    return split;
}

/// Maps each array to the only dispatch that uses it, or to null if several dispatches use it or one accesses
/// it across rows.
std::map<StoragePtr, const Operation*> find_sole_users(const Operations& dispatches) {
    std::map<StoragePtr, const Operation*> users;
    for (const Operation& dispatch : dispatches) {
        for (const ArrayUse& use : collect_uses(dispatch)) {
            const Operation*& user = users.try_emplace(use.array, &dispatch).first->second;
            user = user == &dispatch && use.is_row_local ? user : nullptr;
        }
    }
    return users;
}

/// Makes arrays in `created` private to a fusion group where possible, and prepends fills that reset the
/// others. A group inside a repeat has no private arrays, because their contents must persist between
/// iterations.
Operations assign_private_arrays(Operations dispatches, const std::vector<StoragePtr>& created,
                                 const std::function<bool(const FusionGroup&)>& is_fusion_profitable) {
    const std::map<StoragePtr, const Operation*> users = find_sole_users(dispatches);
    std::map<const Operation*, std::vector<StoragePtr>> candidates;
    for (const StoragePtr& array : created) {
        if (array->scope == Scope::Graph && users.contains(array)) {
            candidates[users.at(array)].push_back(array);
        }
    }
    for (Operation& dispatch : dispatches) {
        if (auto* group = std::get_if<FusionGroup>(&dispatch)) {
            group->private_arrays = candidates[&dispatch];
        }
    }
    dispatches = split_unprofitable_groups(std::move(dispatches), is_fusion_profitable);
    for (const Operation& dispatch : dispatches) {
        if (const auto* group = std::get_if<FusionGroup>(&dispatch)) {
            std::ranges::for_each(group->private_arrays,
                                  [](const StoragePtr& array) { array->scope = Scope::Private; });
        }
    }

    Operations resets;
    for (const StoragePtr& array : created) {
        if (array->scope != Scope::Private && users.contains(array)) {
            resets.emplace_back(Fill{array, array->fill, true});
        }
    }
    dispatches.insert_range(dispatches.begin(), resets);
    return dispatches;
}

void fuse_grid_launches(Operations& dispatches) {
    const Launch* previous = nullptr;
    std::optional<Footprint> group_footprint;
    for (Operation& dispatch : dispatches) {
        if (auto* repeat = std::get_if<Repeat>(&dispatch)) {
            fuse_grid_launches(repeat->body);
        }
        auto* launch = std::get_if<Launch>(&dispatch);
        if (launch == nullptr || launch->kernel->usage.has_print || launch->kernel->usage.atomic_count > 0) {
            previous = nullptr;
            continue;
        }
        const Footprint footprint(dispatch);
        launch->is_fused_with_previous = previous != nullptr && group_footprint &&
                                         previous->dimensions == launch->dimensions &&
                                         !group_footprint->conflicts_with(footprint);
        if (launch->is_fused_with_previous) {
            group_footprint->merge(footprint);
        } else {
            group_footprint = footprint;
        }
        previous = launch;
    }
}

/// Counts the dispatches in `operations`, excluding implicit ones and saturating on overflow. The body of a
/// conditional repeat counts once.
std::int64_t count_dispatches(const Operations& operations) {
    static constexpr std::int64_t max_count = INT64_MAX / 2;
    std::int64_t total = 0;
    for (const Operation& operation : operations) {
        total += std::visit(Overloaded{[](const Repeat& repeat) {
            const std::int64_t iteration_count = repeat.condition ? 1 : repeat.iteration_count;
            return iteration_count * std::min(count_dispatches(repeat.body), max_count / iteration_count);
        }, [](const FusionGroup& group) { return std::min<std::int64_t>(count_dispatches(group.stages), 1); },
                                       [](const Copy& /*copy*/) { return std::int64_t{1}; },
                                       [](const Fill& fill) { return std::int64_t{fill.implicit ? 0 : 1}; },
                                       [](const Launch& launch) {
            return std::int64_t{launch.implicit || launch.is_fused_with_previous ? 0 : 1};
        }},
                            operation);
        total = std::min(total, max_count);
    }
    return total;
}

} // namespace

Schedule make_schedule(Recording recording, const GraphOptions& options, const FusionPolicy& policy) {
    const std::set<StoragePtr> local_arrays = find_local_arrays(recording);
    std::ranges::for_each(local_arrays, [](const StoragePtr& array) { array->scope = Scope::Graph; });
    const std::set<StoragePtr> padded_local_arrays =
        find_padded_local_arrays(recording.operations, local_arrays);
    Schedule schedule{.launch_count = count_dispatches(recording.operations)};
    Operations dispatches = form_fusion_groups(
        insert_padding_launches(std::move(recording.operations), padded_local_arrays), options.fuse);
    schedule.operations =
        assign_private_arrays(std::move(dispatches), recording.created, [&](const FusionGroup& group) {
        return options.fuse && policy.is_fusion_profitable(group);
    });
    if (options.fuse && !options.profile) {
        schedule.operations = merge_chains(std::move(schedule.operations), policy.chain_merging);
        if (policy.is_persistent_candidate) {
            schedule.operations =
                form_persistent_groups(std::move(schedule.operations), policy.is_persistent_candidate);
        }
    }
    if (options.fuse && policy.fuses_grid_launches) {
        fuse_grid_launches(schedule.operations);
    }
    schedule.dispatch_count = count_dispatches(schedule.operations);
    return schedule;
}

} // namespace weft::runtime
