#include "runtime/graph/chains.hpp"

#include "codegen/merge_kernels.hpp"
#include "runtime/graph/footprint.hpp"

#include <algorithm>
#include <format>
#include <ranges>
#include <utility>

namespace weft::runtime {
namespace {

using codegen::ChainStep;

/// A longer chain is split, which bounds the time to compile it and its register pressure.
constexpr int max_chain_instructions = 1500;

bool can_merge(const Launch& launch) {
    const ir::TracedFunction& kernel = *launch.kernel;
    // Contended atomics need an `AtomicStrategy`, which the CPU back end chooses for a whole launch.
    const auto is_contended = [&](std::size_t index) {
        return kernel.usage.arrays[index].has_atomics && !has_disjoint_accesses(launch, index);
    };
    return launch.kind == Domain::Kind::Grid && kernel.tid_rank == std::ssize(launch.dimensions) &&
           !kernel.usage.has_print && kernel.symbols.size() == launch.arguments.size() &&
           !has_overlapping_arrays(launch) &&
           std::ranges::none_of(std::views::iota(0UZ, launch.arguments.size()), is_contended);
}

/// The properties that determine whether an operation can extend a chain.
struct ChainSummary {
    Shape dimensions;
    Footprint footprint;
    int instruction_count = 0;

    bool try_extend(const ChainSummary& next) {
        if (dimensions != next.dimensions ||
            instruction_count + next.instruction_count > max_chain_instructions ||
            footprint.conflicts_with(next.footprint)) {
            return false;
        }
        footprint.merge(next.footprint);
        instruction_count += next.instruction_count;
        return true;
    }
};

/// Returns `std::nullopt` unless `operation` is a valid chain by itself.
std::optional<ChainSummary> summarize_chain(const Operation& operation) {
    if (const auto* launch = std::get_if<Launch>(&operation); launch != nullptr && can_merge(*launch)) {
        return ChainSummary{launch->dimensions, Footprint(operation),
                            launch->kernel->usage.instruction_count};
    }
    const auto* repeat = std::get_if<Repeat>(&operation);
    if (repeat == nullptr || repeat->condition || repeat->body.empty()) {
        return {};
    }
    std::optional<ChainSummary> chain = summarize_chain(repeat->body.front());
    for (const Operation& inner : repeat->body | std::views::drop(1)) {
        const std::optional<ChainSummary> next = chain ? summarize_chain(inner) : std::nullopt;
        if (!next || !chain->try_extend(*next)) {
            return {};
        }
    }
    return chain && !chain->footprint.conflicts_with(chain->footprint) ? chain : std::nullopt;
}

bool is_repeat(const Operation& operation) {
    return std::holds_alternative<Repeat>(operation);
}

/// A CPU runs a shorter repeat on one thread within microseconds. Merging it would produce a kernel with a
/// loop, which incurs the latency of waking the workers.
bool is_long_repeat(const Operation& operation) {
    constexpr std::int64_t min_thread_iterations = 100'000;
    const auto* repeat = std::get_if<Repeat>(&operation);
    return repeat != nullptr &&
           repeat->iteration_count * collect_launches(repeat->body).front()->thread_count() >=
               min_thread_iterations;
}

/// Returns the written arrays whose elements are promoted to registers. Promotion adds a load and a store to
/// every thread, so a conditionally stored array is promoted only if `chain` contains a repeat.
std::vector<StoragePtr> choose_promoted_arrays(const Operations& chain) {
    struct Candidate {
        bool is_profitable = false;
        bool is_legal = true;
    };
    const bool has_repeat = std::ranges::any_of(chain, is_repeat);
    std::vector<StoragePtr> arrays;
    std::map<StoragePtr, Candidate> candidates;
    for (const Launch* launch : collect_launches(chain)) {
        for (const auto [index, argument] : std::views::enumerate(launch->arguments)) {
            if (!argument.array) {
                continue;
            }
            const auto [entry, inserted] = candidates.try_emplace(argument.array);
            if (inserted) {
                arrays.push_back(argument.array);
            }
            const ir::ArrayUsage& usage = launch->kernel->usage.arrays[index];
            entry->second.is_profitable |=
                launch->kernel->symbols[index].writable && (has_repeat || usage.is_always_stored);
            entry->second.is_legal &=
                has_disjoint_accesses(*launch, index) &&
                std::ranges::equal(launch->dimensions, argument.shape(), std::less_equal());
        }
    }
    std::erase_if(arrays, [&](const StoragePtr& array) {
        return !candidates[array].is_profitable || !candidates[array].is_legal;
    });
    return arrays;
}

/// Converts `chain` to steps, and appends their arguments for the merged kernel to `arguments`.
std::vector<ChainStep> make_steps(const Operations& chain, const std::vector<StoragePtr>& promoted,
                                  std::vector<Argument>& arguments) {
    std::vector<ChainStep> steps;
    for (const Operation& operation : chain) {
        if (const auto* repeat = std::get_if<Repeat>(&operation)) {
            arguments.push_back({.value = Constant(repeat->iteration_count)});
            steps.push_back({.body = make_steps(repeat->body, promoted, arguments)});
            continue;
        }
        const auto& launch = std::get<Launch>(operation);
        ChainStep& step = steps.emplace_back(ChainStep{.kernel = launch.kernel.get()});
        for (const Argument& argument : launch.arguments) {
            const auto found = std::ranges::find(promoted, argument.array);
            step.promoted_indices.push_back(
                found != promoted.end() ? static_cast<int>(found - promoted.begin()) : -1);
            if (found == promoted.end()) {
                arguments.push_back(argument);
            }
        }
    }
    return steps;
}

class ChainMerger {
public:
    explicit ChainMerger(ChainMerging merging) : merging_(merging) {}

    Operations merge(Operations operations) {
        Operations merged;
        Operations chain;
        std::optional<ChainSummary> summary;
        for (Operation& operation : operations) {
            std::optional<ChainSummary> next = summarize_chain(operation);
            if (!summary || !next || !summary->try_extend(*next)) {
                flush_chain(std::exchange(chain, {}), merged);
                summary = std::move(next);
            }
            if (auto* repeat = std::get_if<Repeat>(&operation); repeat != nullptr && !summary) {
                repeat->body = merge(std::move(repeat->body));
            }
            (summary ? chain : merged).push_back(std::move(operation));
        }
        flush_chain(std::move(chain), merged);
        return merged;
    }

private:
    void flush_chain(Operations chain, Operations& merged) {
        if (merging_ == ChainMerging::All ? chain.size() > 1 || std::ranges::any_of(chain, is_repeat)
                                          : std::ranges::any_of(chain, is_long_repeat)) {
            merged.emplace_back(make_launch(chain));
        } else {
            merged.append_range(chain | std::views::as_rvalue);
        }
    }

    Launch make_launch(const Operations& chain) {
        Launch launch{.dimensions = collect_launches(chain).front()->dimensions};
        const auto rank = static_cast<int>(launch.dimensions.size());
        const std::vector<StoragePtr> promoted = choose_promoted_arrays(chain);
        std::vector<ir::Symbol> symbols;
        for (const StoragePtr& array : promoted) {
            symbols.push_back({std::format("promoted{}", symbols.size()), ir::SymbolKind::Array,
                               array->type(), rank, true});
            launch.arguments.push_back({.array = array});
        }
        std::vector<ChainStep> steps = make_steps(chain, promoted, launch.arguments);
        auto found = std::ranges::find(kernels_, steps, &MergedKernel::steps);
        if (found == kernels_.end()) {
            auto kernel = std::make_shared<const ir::TracedFunction>(
                codegen::merge_kernels(steps, std::move(symbols), rank));
            found = kernels_.insert(found, {std::move(steps), std::move(kernel), chain});
        }
        launch.kernel = found->kernel;
        return launch;
    }

    struct MergedKernel {
        std::vector<ChainStep> steps;
        std::shared_ptr<const ir::TracedFunction> kernel;
        Operations chain; ///< Keeps the kernels that `steps` point to alive.
    };

    ChainMerging merging_;
    /// Cached, because a host loop records the same chain many times.
    std::vector<MergedKernel> kernels_;
};

} // namespace

Operations merge_chains(Operations operations, ChainMerging merging) {
    return merging == ChainMerging::None ? std::move(operations)
                                         : ChainMerger(merging).merge(std::move(operations));
}

} // namespace weft::runtime
