#include "runtime/graph/access_index.hpp"

#include "runtime/graph/builtin_kernels.hpp"

#include <algorithm>
#include <ranges>

namespace weft::runtime {
namespace {

/// Returns `Access::overwrites_all` for argument `index` of `launch`.
bool overwrites_argument(const Launch& launch, std::size_t index) {
    const Argument& argument = launch.arguments[index];
    const ir::Symbol& parameter = launch.kernel->symbols[index];
    const ir::ArrayUsage& usage = launch.kernel->usage.arrays[index];
    switch (parameter.kind) {
        case ir::SymbolKind::PerRow: return usage.is_always_stored && launch.kind == Domain::Kind::EachRow;
        case ir::SymbolKind::Row:
            // `usage` cannot prove that a loop stores every layer, as the loop of the fill kernel does.
            return argument.counts == launch.counts && usage.is_indexed_by_element &&
                   (parameter.rank == 1
                        ? usage.is_always_stored
                        : launch.kernel == get_fill_kernel(argument.array->type(), parameter.rank).ir());
        default:
            return usage.is_always_stored && has_disjoint_accesses(launch, index) &&
                   launch.dimensions == argument.array->shape;
    }
}

} // namespace

void AccessIndex::add_operations(const Operations& operations, int loop) {
    for (const Operation& operation : operations) {
        const auto position = static_cast<int>(nodes_.size());
        nodes_.push_back({loop});
        if (const auto* launch = std::get_if<Launch>(&operation)) {
            add_launch(*launch, position);
        } else if (const auto* repeat = std::get_if<Repeat>(&operation)) {
            if (repeat->condition) {
                accesses_[repeat->condition.get()].push_back({.position = position, .reads = true});
            }
            add_operations(repeat->body, position);
        } else {
            for (const ArrayUse& use : collect_uses(operation)) {
                accesses_[use.array.get()].push_back(
                    {position, nullptr, !use.writes, use.writes, use.writes});
            }
        }
        nodes_[position].end = static_cast<int>(nodes_.size());
    }
}

void AccessIndex::add_launch(const Launch& launch, int position) {
    // All accesses of one launch to one array are merged.
    const auto add_access = [&](const StoragePtr& array, const Access& access) {
        if (!array) {
            return;
        }
        std::vector<Access>& accesses = accesses_[array.get()];
        if (accesses.empty() || accesses.back().position != position) {
            accesses.push_back({.position = position, .launch = &launch, .is_row_local = true});
        }
        Access& merged = accesses.back();
        merged.reads |= access.reads;
        merged.writes |= access.writes;
        merged.overwrites_all |= access.overwrites_all;
        merged.is_row_local &= access.is_row_local;
    };
    add_access(launch.counts, {.reads = true, .is_row_local = true});
    add_access(launch.mask, {.reads = true, .is_row_local = true});
    for (std::size_t index = 0; index < launch.arguments.size(); ++index) {
        const Argument& argument = launch.arguments[index];
        const ir::ArrayUsage& usage = launch.kernel->usage.arrays[index];
        add_access(argument.counts, {.reads = true, .writes = usage.is_resized, .is_row_local = true});
        if (argument.array && usage.access_count > 0) {
            add_access(argument.array, {.reads = usage.is_read,
                                        .writes = launch.kernel->symbols[index].writable,
                                        .overwrites_all = overwrites_argument(launch, index),
                                        .is_row_local = is_argument_row_local(launch, index)});
        }
    }
}

std::span<const AccessIndex::Access> AccessIndex::get_accesses(const StoragePtr& array) const {
    const auto found = accesses_.entries().find(array.get());
    return found != accesses_.entries().end() ? std::span(found->second) : std::span<const Access>();
}

bool AccessIndex::is_written(const StoragePtr& array, Range range) const {
    const auto is_write_in_range = [&](const Access& access) {
        return access.writes && range.begin <= access.position && access.position < range.end;
    };
    bool has_write = false;
    accesses_.for_each_overlapping(array.get(),
                                   [&](const Storage* /*alias*/, const std::vector<Access>& accesses) {
        has_write |= std::ranges::any_of(accesses, is_write_in_range);
    });
    return has_write;
}

AccessIndex::Range AccessIndex::get_reachable_range(int position) const {
    while (nodes_[position].loop != top_level) {
        position = nodes_[position].loop;
    }
    return {position, static_cast<int>(nodes_.size())};
}

std::optional<AccessIndex::Range> AccessIndex::find_live_range(const StoragePtr& array, int position) const {
    int last = get_accesses(array).back().position;
    while (last != top_level && nodes_[last].loop != nodes_[position].loop) {
        last = nodes_[last].loop;
    }
    return last != top_level ? std::optional(Range{position, nodes_[last].end}) : std::nullopt;
}

StoragePtr AccessIndex::find_common_mask(const StoragePtr& array, int position) const {
    const auto get_mask = [](const Access& read) { return read.is_row_local ? read.launch->mask : nullptr; };
    auto masks = get_accesses(array) | std::views::filter(&Access::reads) | std::views::transform(get_mask);
    const StoragePtr mask = masks.empty() ? nullptr : masks.front();
    const std::optional<Range> range = find_live_range(array, position);
    const bool is_invariant = mask && range && !is_written(mask, *range);
    return is_invariant && std::ranges::all_of(masks, [&](const StoragePtr& other) { return other == mask; })
               ? mask
               : nullptr;
}

std::optional<AccessIndex::Range> AccessIndex::find_defined_range(const StoragePtr& array,
                                                                  const Access& definition) const {
    const StoragePtr mask = definition.launch != nullptr ? definition.launch->mask : nullptr;
    const bool is_defined = definition.overwrites_all && !definition.reads &&
                            (!mask || mask == find_common_mask(array, definition.position));
    return is_defined ? find_live_range(array, definition.position) : std::nullopt;
}

} // namespace weft::runtime
