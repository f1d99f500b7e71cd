#include "runtime/core/operations.hpp"

#include <algorithm>
#include <format>
#include <numeric>
#include <ranges>

namespace weft {

AnyParameter::AnyParameter(const Constant& initial)
    : cell_(std::make_shared<runtime::ParameterCell>(initial)) {}

Constant AnyParameter::get() const {
    return cell_->get();
}

void AnyParameter::set(const Constant& value) const {
    cell_->set(value);
}

namespace runtime {
namespace {

void add_uses(const Launch& launch, std::vector<ArrayUse>& uses) {
    const auto add = [&](const StoragePtr& array, bool writes, bool is_row_local) {
        if (array) {
            uses.push_back({array, writes, is_row_local});
        }
    };
    add(launch.counts, false, true);
    add(launch.mask, false, true);
    for (std::size_t k = 0; k < launch.arguments.size(); ++k) {
        add(launch.arguments[k].array, launch.kernel->symbols[k].writable, is_argument_row_local(launch, k));
        add(launch.arguments[k].counts, false, true);
    }
    for (const StoragePtr& counts : collect_resized_counts(launch)) {
        add(counts, true, true);
    }
}

} // namespace

Constant ParameterCell::get() {
    const std::scoped_lock lock(mutex_);
    return value_;
}

void ParameterCell::set(const Constant& value) {
    const std::scoped_lock lock(mutex_);
    if (!are_layout_compatible(value.type(), value_.type())) {
        throw UserError(std::format("a parameter of type {} cannot be set to a value of type {}",
                                    to_string(value_.type()), to_string(value.type())));
    }
    value_ = value;
}

std::int64_t Launch::thread_count() const {
    return kind == Domain::Kind::EachRow
               ? row_count()
               : std::accumulate(dimensions.begin(), dimensions.end(), std::int64_t{1}, std::multiplies());
}

bool Launch::has_parameters() const {
    return std::ranges::any_of(arguments,
                               [](const Argument& argument) { return argument.parameter != nullptr; });
}

std::set<StoragePtr> find_local_arrays(const Recording& recording) {
    // Before it is scheduled, a created array has memory only if the host program requested its address.
    const auto is_unreferenced = [](const StoragePtr& array) {
        return array->scope != Storage::Scope::Visible ||
               (!array->has_user_handles() && !array->has_memory());
    };
    std::set<StoragePtr> local_arrays(std::from_range,
                                      recording.created | std::views::filter(is_unreferenced));
    for (const StoragePtr& array : recording.created) {
        if (!local_arrays.contains(array)) {
            local_arrays.erase(array->counts);
        }
    }
    return local_arrays;
}

std::vector<ArrayUse> collect_uses(const Operation& operation) {
    std::vector<ArrayUse> uses;
    for_each_operation(
        operation, Overloaded{[&](const Launch& launch) { add_uses(launch, uses); }, [&](const Copy& copy) {
        uses.insert(uses.end(), {{copy.from}, {copy.to, true}});
    }, [&](const Fill& fill) { uses.push_back({fill.to, true}); }, [&](const Repeat& repeat) {
        if (repeat.condition) {
            uses.push_back({repeat.condition});
        }
    }, [](const FusionGroup& /*group*/) {}});
    return uses;
}

bool writes_array(const Launch& launch, const StoragePtr& array) {
    std::vector<ArrayUse> uses;
    add_uses(launch, uses);
    return std::ranges::any_of(
        uses, [&](const ArrayUse& use) { return use.writes && array && use.array->overlaps(*array); });
}

std::int64_t FusionGroup::private_row_bytes() const {
    std::int64_t total = 0;
    for (const StoragePtr& array : private_arrays) {
        total += get_private_row_bytes(*array);
    }
    return total;
}

bool has_disjoint_accesses(const Launch& launch, std::size_t parameter) {
    return launch.kernel->usage.arrays[parameter].accesses_only_tid_element &&
           launch.kernel->tid_rank == std::ssize(launch.dimensions) && !launch.arguments[parameter].view;
}

bool is_argument_row_local(const Launch& launch, std::size_t parameter) {
    return launch.kernel->symbols[parameter].kind != ir::SymbolKind::Array ||
           has_disjoint_accesses(launch, parameter);
}

bool has_overlapping_arrays(const Launch& launch) {
    for (std::size_t k = 0; k < launch.arguments.size(); ++k) {
        const StoragePtr& array = launch.arguments[k].array;
        if (array && launch.kernel->symbols[k].writable &&
            std::ranges::count_if(launch.arguments, [&](const Argument& other) {
            return other.array && other.array->overlaps(*array);
        }) > 1) {
            return true;
        }
    }
    return false;
}

std::vector<StoragePtr> collect_resized_counts(const Launch& launch) {
    std::vector<StoragePtr> resized;
    for (std::size_t k = 0; k < launch.arguments.size(); ++k) {
        const StoragePtr& counts = launch.arguments[k].counts;
        if (launch.kernel->usage.arrays[k].is_resized && !std::ranges::contains(resized, counts)) {
            resized.push_back(counts);
        }
    }
    return resized;
}

std::vector<const Launch*> collect_launches(const Operations& operations) {
    std::vector<const Launch*> launches;
    for (const Operation& operation : operations) {
        for_each_operation(operation, Overloaded{[&](const Launch& launch) { launches.push_back(&launch); },
                                                 [](const auto& /*other*/) {}});
    }
    return launches;
}

} // namespace runtime
} // namespace weft
