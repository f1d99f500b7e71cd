#include "runtime/cuda/private_arrays.hpp"

#include "runtime/graph/builtin_kernels.hpp"

#include <weft/dsl/integers.hpp>

#include <algorithm>
#include <ranges>
#include <utility>

namespace weft::runtime::cuda {
namespace {

using codegen::cuda::Operand;

/// A closed interval of launch indices in program order.
struct Interval {
    std::size_t first = 0;
    std::size_t last = 0;

    bool overlaps(const Interval& other) const { return first <= other.last && other.first <= last; }
    auto get_indices() const { return std::views::iota(first, last + 1); }
};

struct LiveArray {
    StoragePtr array;
    Interval range;
    bool needs_fill = false;
    double accesses_per_byte = 0;
    std::int64_t offset = 0;

    /// The maximum access size is 16 bytes.
    std::int64_t get_alignment() const { return std::min(array->type().size() & -array->type().size(), 16); }
    /// 8-bit and 16-bit atomics access whole words.
    std::int64_t get_size() const { return round_up(array->row_bytes(), 4); }
};

/// Returns the indices of the arguments of `launch` that refer to `array`.
auto find_arguments(const Launch& launch, const StoragePtr& array) {
    return std::views::iota(0UZ, launch.arguments.size()) |
           std::views::filter([&](std::size_t index) { return launch.arguments[index].array == array; });
}

bool reads_array(const Launch& launch, const StoragePtr& array) {
    return launch.mask == array || launch.counts == array ||
           std::ranges::contains(launch.arguments, array, &Argument::counts) ||
           std::ranges::any_of(find_arguments(launch, array),
                               [&](std::size_t index) { return launch.kernel->usage.arrays[index].is_read; });
}

/// False if `launch` only queries the extent of `array`, or resizes it.
bool is_accessed(const Launch& launch, const StoragePtr& array) {
    return reads_array(launch, array) ||
           std::ranges::any_of(find_arguments(launch, array), [&](std::size_t index) {
        return launch.kernel->usage.arrays[index].access_count > 0;
    });
}

/// Whether `launch` stores every in-bounds element of each active row of `array`, and reads none. It is false
/// for a per-row array, which is therefore always filled: the fill is cheap, and after a fault a stale entry
/// could be the bound of a very long loop.
bool fully_defines(const Launch& launch, const StoragePtr& array) {
    return array->counts && array->counts == launch.counts && array->shape.size() == 2 &&
           !reads_array(launch, array) &&
           std::ranges::any_of(find_arguments(launch, array), [&](std::size_t index) {
        const ir::ArrayUsage& usage = launch.kernel->usage.arrays[index];
        return usage.is_always_stored && usage.is_indexed_by_element;
    });
}

class Liveness {
public:
    explicit Liveness(const FusionGroup& group) { number_launches(group.stages, {}); }

    std::size_t get_launch_count() const { return launches_.size(); }

    LiveArray analyze(const StoragePtr& array) const {
        LiveArray live{array};
        if (!uses_.contains(array.get())) {
            return live;
        }
        const std::vector<std::size_t>& uses = uses_.at(array.get());
        if (const std::optional<Interval> range = find_defined_range(array, uses)) {
            live.range = *range;
        } else {
            live.range = {get_enclosing_loop(uses.front(), 0).first, get_enclosing_loop(uses.back(), 0).last};
            live.needs_fill = true;
        }
        for (const std::size_t use : uses) {
            const Launch& launch = *launches_[use].launch;
            double accesses = 1;
            for (const std::size_t index : find_arguments(launch, array)) {
                accesses += launch.kernel->usage.arrays[index].access_count;
            }
            live.accesses_per_byte +=
                accesses * launches_[use].frequency / static_cast<double>(live.get_size() + 1);
        }
        return live;
    }

    /// Whether launches in `range` may access a row of `array` beyond its count at the start of the range. A
    /// backward pass binds an array to counts saved from earlier.
    bool may_grow(const StoragePtr& array, const Interval& range) const {
        const auto has_other_counts = [&](const Argument& argument) {
            return argument.array == array && argument.counts != array->counts;
        };
        return is_written(array->counts, range) ||
               std::ranges::any_of(range.get_indices(), [&](std::size_t index) {
            return std::ranges::any_of(launches_[index].launch->arguments, has_other_counts);
        });
    }

private:
    bool is_written(const StoragePtr& array, const Interval& range) const {
        const auto found = writes_.find(array.get());
        return found != writes_.end() && std::ranges::any_of(found->second, [&](std::size_t index) {
            return range.overlaps({index, index});
        });
    }

    struct Position {
        const Launch* launch = nullptr;
        std::vector<Interval> loops; ///< The enclosing loops, outermost first.
        double frequency = 1;
    };

    void number_launches(const Operations& operations, const Position& outer) {
        for (const Operation& operation : operations) {
            Position position = outer;
            const std::size_t index = launches_.size();
            if (const auto* repeat = std::get_if<Repeat>(&operation)) {
                position.loops.push_back({index, index + collect_launches(repeat->body).size() - 1});
                position.frequency *= repeat->iteration_count;
                number_launches(repeat->body, position);
                continue;
            }
            position.launch = &std::get<Launch>(operation);
            launches_.push_back(position);
            for (const ArrayUse& use : collect_uses(operation)) {
                if (is_accessed(*position.launch, use.array)) {
                    uses_[use.array.get()].push_back(index);
                }
                if (use.writes) {
                    writes_[use.array.get()].push_back(index);
                }
            }
        }
    }

    /// Returns the loop at nesting `depth` around launch `index`, or only that launch if there is no such
    /// loop.
    Interval get_enclosing_loop(std::size_t index, std::size_t depth) const {
        const std::vector<Interval>& loops = launches_[index].loops;
        return depth < loops.size() ? loops[depth] : Interval{index, index};
    }

    /// Returns the live range of `array` if its first use defines everything that later uses can read, in the
    /// same loop iteration.
    std::optional<Interval> find_defined_range(const StoragePtr& array,
                                               const std::vector<std::size_t>& uses) const {
        const Position& definition = launches_[uses.front()];
        const StoragePtr& mask = definition.launch->mask;
        const Interval range{uses.front(), get_enclosing_loop(uses.back(), definition.loops.size()).last};
        const bool dominates = definition.loops.empty() || uses.back() <= definition.loops.back().last;
        const bool covers_reads = !mask || std::ranges::all_of(uses, [&](std::size_t use) {
            return launches_[use].launch->mask == mask || !reads_array(*launches_[use].launch, array);
        });
        const bool is_defined = dominates && covers_reads && fully_defines(*definition.launch, array) &&
                                !is_written(mask, range) && !may_grow(array, range);
        return is_defined ? std::optional(range) : std::nullopt;
    }

    std::vector<Position> launches_;
    std::map<const Storage*, std::vector<std::size_t>> uses_;
    std::map<const Storage*, std::vector<std::size_t>> writes_;
};

/// Removes and returns the arrays with the most accesses per byte, as many as can be live at once in
/// `max_bytes`.
std::vector<LiveArray> extract_hottest_arrays(std::vector<LiveArray>& arrays, std::int64_t max_bytes,
                                              std::size_t launch_count) {
    std::ranges::stable_sort(arrays, std::greater(), &LiveArray::accesses_per_byte);
    std::vector<std::int64_t> live_bytes(launch_count);
    std::vector<LiveArray> hottest;
    for (LiveArray& live : std::exchange(arrays, {})) {
        const auto indices = live.range.get_indices();
        const bool fits = std::ranges::all_of(
            indices, [&](std::size_t index) { return live_bytes[index] + live.get_size() <= max_bytes; });
        std::ranges::for_each(indices,
                              [&](std::size_t index) { live_bytes[index] += fits ? live.get_size() : 0; });
        (fits ? hottest : arrays).push_back(std::move(live));
    }
    return hottest;
}

/// First-fit allocation from offset `begin`, largest array first. Returns the arrays that do not fit below
/// `end`.
std::vector<LiveArray> assign_offsets(std::vector<LiveArray>& arrays, std::int64_t begin, std::int64_t end) {
    std::ranges::stable_sort(arrays, std::greater(), &LiveArray::get_size);
    std::vector<LiveArray> rejected;
    for (LiveArray& live : std::exchange(arrays, {})) {
        live.offset = round_up(begin, live.get_alignment());
        for (const LiveArray& allocated : arrays) {
            if (allocated.range.overlaps(live.range) && allocated.offset < live.offset + live.get_size()) {
                live.offset = std::max(
                    live.offset, round_up(allocated.offset + allocated.get_size(), live.get_alignment()));
            }
        }
        if (live.offset + live.get_size() > end) {
            rejected.push_back(std::move(live));
        } else {
            arrays.insert(std::ranges::upper_bound(arrays, live.offset, {}, &LiveArray::offset), live);
        }
    }
    return rejected;
}

/// Records the addresses of `arrays` in `layout`, and returns the maximum end offset.
std::int64_t record_addresses(const std::vector<LiveArray>& arrays, Operand::Kind kind,
                              PrivateLayout& layout) {
    std::int64_t end = 0;
    for (const LiveArray& live : arrays) {
        layout.addresses[live.array.get()] = {kind, static_cast<std::uint64_t>(live.offset)};
        end = std::max(end, live.offset + live.get_size());
    }
    return end;
}

/// `counts` bounds the elements to fill, and is null for a per-row array.
Launch make_fill(const StoragePtr& array, const StoragePtr& counts) {
    return {.kernel = get_fill_kernel(array->type(), static_cast<int>(array->shape.size()) - 1).ir(),
            .kind = counts ? Domain::Kind::EachElement : Domain::Kind::EachRow,
            .dimensions = {array->shape.front(), array->shape.back()},
            .counts = counts,
            .arguments = {{.array = array, .counts = counts}, {.value = array->fill}},
            .implicit = true};
}

Operations insert_fills(const Operations& stages, std::vector<LiveArray> arrays, const Liveness& liveness) {
    // Counts precede the arrays that they bound.
    std::ranges::stable_sort(arrays, {}, [](const LiveArray& live) { return live.array->counts != nullptr; });
    std::multimap<std::size_t, Launch> fills;
    for (const LiveArray& live : arrays | std::views::filter(&LiveArray::needs_fill)) {
        const StoragePtr& counts = live.array->counts;
        const bool may_grow = counts && liveness.may_grow(live.array, live.range);
        fills.emplace(live.range.first,
                      make_fill(live.array, may_grow ? counts->row_registry->full_counts() : counts));
    }
    Operations filled;
    for (std::size_t index = 0; const Operation& stage : stages) {
        const auto [first, last] = fills.equal_range(index);
        filled.append_range(std::ranges::subrange(first, last) | std::views::values);
        filled.push_back(stage);
        const auto* repeat = std::get_if<Repeat>(&stage);
        index += repeat != nullptr ? collect_launches(repeat->body).size() : 1;
    }
    return filled;
}

} // namespace

PrivateLayout allocate_private_arrays(const FusionGroup& group, std::int64_t max_shared_bytes) {
    const Liveness liveness(group);
    std::vector<LiveArray> arrays(std::from_range,
                                  group.private_arrays | std::views::transform([&](const StoragePtr& array) {
        return liveness.analyze(array);
    }));
    PrivateLayout layout{.stages = insert_fills(group.stages, arrays, liveness)};

    constexpr std::int64_t reserved_bytes = round_up(codegen::cuda::row_queue_shared_bytes, 16);
    std::vector<LiveArray> shared_arrays =
        extract_hottest_arrays(arrays, max_shared_bytes - reserved_bytes, liveness.get_launch_count());
    arrays.append_range(assign_offsets(shared_arrays, reserved_bytes, max_shared_bytes));
    assign_offsets(arrays, 0, INT64_MAX);
    layout.shared_bytes =
        std::max(record_addresses(shared_arrays, Operand::Kind::Shared, layout), reserved_bytes);
    constexpr std::int64_t cache_line_bytes = 128;
    layout.scratch_bytes =
        round_up(record_addresses(arrays, Operand::Kind::Scratch, layout), cache_line_bytes);
    return layout;
}

} // namespace weft::runtime::cuda
