#include "runtime/graph/atomic_plan.hpp"

#include <algorithm>
#include <format>
#include <ranges>

namespace weft::runtime {
namespace {

using namespace codegen::deterministic;

/// Returns true if distinct subscripts of `view` may refer to the same memory, as with a zero stride.
bool has_overlapping_elements(const View& view) {
    std::vector<std::pair<std::int64_t, std::int64_t>> dimensions;
    for (const auto [stride, extent] : std::views::zip(view.strides, view.shape)) {
        if (extent > 1) {
            dimensions.emplace_back(std::abs(stride), extent);
        }
    }
    std::ranges::sort(dimensions);
    std::int64_t spanned_bytes = view.type.size();
    return std::ranges::any_of(dimensions, [&](const auto& dimension) {
        const auto [stride, extent] = dimension;
        return stride < std::exchange(spanned_bytes, spanned_bytes + (stride * (extent - 1)));
    });
}

class AtomicPlanner {
public:
    AtomicPlanner(const Launch& launch, const AtomicUsage& usage)
        : launch_(launch), usage_(usage),
          plan_{.kind = launch.kind,
                .launch_rank =
                    launch.kind == Domain::Kind::EachRow ? 1 : static_cast<int>(launch.dimensions.size()),
                .is_unshared = std::vector<bool>(launch.arguments.size())} {}

    AtomicPlan run() && {
        for (std::size_t k = 0; k < launch_.arguments.size(); ++k) {
            if (launch_.kernel->usage.arrays[k].has_atomics) {
                plan_.is_unshared[k] = is_unshared(k);
                plan_.is_serial |= !plan_.is_unshared[k] && requires_serial_execution(k);
            }
        }
        if (plan_.is_serial) {
            plan_.is_unshared.assign(launch_.arguments.size(), true);
        }
        for (std::size_t k = 0; k < usage_.sum_targets.size(); ++k) {
            if (!plan_.is_unshared[usage_.sum_targets[k].symbol]) {
                plan_.sums.push_back(plan_sum(k));
            }
        }
        return std::move(plan_);
    }

private:
    /// Returns the other accessed parameters whose arrays overlap that of `parameter`.
    std::vector<std::size_t> find_aliases(std::size_t parameter) const {
        return {std::from_range,
                std::views::iota(0UZ, launch_.arguments.size()) | std::views::filter([&](std::size_t other) {
            return other != parameter && !usage_.arrays[other].indices.empty() &&
                   launch_.arguments[other].array->overlaps(*launch_.arguments[parameter].array);
        })};
    }

    bool is_self_overlapping(std::size_t parameter) const {
        const std::shared_ptr<const View>& view = launch_.arguments[parameter].view;
        return view && has_overlapping_elements(*view);
    }

    bool is_unshared(std::size_t parameter) const {
        const Argument& argument = launch_.arguments[parameter];
        std::vector<AffineIndex> indices = usage_.arrays[parameter].indices;
        for (const std::size_t alias : find_aliases(parameter)) {
            if (launch_.arguments[alias].array != argument.array ||
                launch_.arguments[alias].view != argument.view) {
                indices.clear();
            }
            for (std::size_t d = 0; d < indices.size(); ++d) {
                indices[d].merge(usage_.arrays[alias].indices[d]);
            }
        }
        if (is_self_overlapping(parameter)) {
            indices.clear();
        }
        return std::ranges::all_of(std::views::iota(0, plan_.launch_rank), [&](int dimension) {
            const std::int64_t extent = launch_.dimensions[dimension];
            return extent == 1 || std::ranges::any_of(indices, [&](const AffineIndex& index) {
                return index.separates_threads(dimension, extent);
            });
        });
    }

    /// Returns true unless each atomically updated component of the shared array `parameter` is accessed
    /// only by one commutative atomic operation whose result is unused.
    bool requires_serial_execution(std::size_t parameter) const {
        const ArrayAccesses& array = usage_.arrays[parameter];
        std::set<ir::Op> alias_ops;
        for (const std::size_t alias : find_aliases(parameter)) {
            alias_ops.insert_range(usage_.arrays[alias].component_ops | std::views::join);
        }
        // NOLINTNEXTLINE(readability-use-anyofallof): the loop also validates the launch
        for (auto [ops, line] : std::views::zip(array.component_ops, array.atomic_lines)) {
            if (line && (ops.size() > 1 || !std::ranges::includes(ops, alias_ops) ||
                         ops.contains(ir::Op::AtomicExchange) || ops.contains(ir::Op::AtomicCas) ||
                         is_self_overlapping(parameter))) {
                require_grid_launch(parameter, *line);
                return true;
            }
        }
        return false;
    }

    void require_grid_launch(std::size_t parameter, int line) const {
        if (launch_.kind != Domain::Kind::Grid) {
            const ir::SourceLine& source = launch_.kernel->lines[line];
            throw TraceError(
                {source.file.c_str(), source.line},
                std::format(
                    "kernel \"{}\" cannot update {} deterministically in a launch over rows: an array "
                    "that threads share may be accessed by only one kind of atomic operation, which "
                    "is not an exchange or a compare-and-swap and whose result is unused",
                    launch_.kernel->name, launch_.kernel->symbols[parameter].name));
        }
    }

    /// All bins are used if initializing and summing them costs less than adding the terms. Records need a
    /// bound on the number of updates.
    SumPlan plan_sum(std::size_t target_index) const {
        constexpr double always_allowed_bin_count = 1 << 12;
        constexpr double max_bin_count = 1 << 24;
        const SumTarget& target = usage_.sum_targets[target_index];
        const double term_count = static_cast<double>(launch_.thread_count()) *
                                  launch_.kernel->usage.arrays[target.symbol].access_count;
        const double bin_count = static_cast<double>(count_elements(launch_.arguments[target.symbol])) *
                                 target.type.component_count * count_all_bins(target.type.scalar);
        const std::int64_t update_count =
            target.is_updated_in_loop ? INT64_MAX : launch_.thread_count() * target.update_count;
        const SumMethod method =
            bin_count <= std::clamp(term_count, always_allowed_bin_count, max_bin_count) ? SumMethod::AllBins
            : update_count <= max_elements && target.type.component_count < max_components
                ? SumMethod::Records
                : SumMethod::HighestBins;
        return {target_index, method, update_count > max_binned_update_count};
    }

    const Launch& launch_;
    const AtomicUsage& usage_;
    AtomicPlan plan_;
};

} // namespace

AtomicPlan plan_atomics(const Launch& launch, const AtomicUsage& usage) {
    return AtomicPlanner(launch, usage).run();
}

std::int64_t count_elements(const Argument& argument) {
    return argument.view ? argument.view->size() : argument.array->size();
}

} // namespace weft::runtime
