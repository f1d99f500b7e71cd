#include "runtime/graph/persistent_groups.hpp"

#include "runtime/graph/builtin_kernels.hpp"

#include <algorithm>
#include <set>

namespace weft::runtime {
namespace {

using LaunchPredicate = std::function<bool(const Launch&)>;

/// Each persistent kernel is compiled for one group, which is not worthwhile to save only one or two
/// dispatches.
constexpr std::size_t min_stage_count = 4;

Launch make_array_launch(decltype(&get_copy_kernel) get_kernel, const StoragePtr& to, Argument source,
                         bool implicit) {
    return {.kernel = get_kernel(to->type(), static_cast<int>(to->shape.size()), Domain::Kind::Grid).ir(),
            .dimensions = to->shape,
            .arguments = {{.array = to}, std::move(source)},
            .implicit = implicit};
}

/// Converts `operation` to grid launches and unconditional repeats. Returns `std::nullopt` if it cannot be
/// converted or a launch fails `is_candidate`.
std::optional<Operation> convert_to_stage(const Operation& operation, const LaunchPredicate& is_candidate) {
    using Result = std::optional<Operation>;
    const auto accept_if_candidate = [&](const Launch& launch) {
        return is_candidate(launch) ? Result(launch) : std::nullopt;
    };
    const auto convert_repeat = [&](const Repeat& repeat) -> Result {
        Repeat converted{repeat.iteration_count};
        for (const Operation& inner : repeat.body) {
            Result stage = repeat.condition ? std::nullopt : convert_to_stage(inner, is_candidate);
            if (!stage) {
                return {};
            }
            converted.body.push_back(std::move(*stage));
        }
        return converted;
    };
    return std::visit(Overloaded{accept_if_candidate, convert_repeat,
                                 [](const FusionGroup& /*group*/) { return Result(); },
                                 [&](const Copy& copy) {
        return accept_if_candidate(make_array_launch(get_copy_kernel, copy.to, {.array = copy.from}, false));
    },
                                 [&](const Fill& fill) {
        return accept_if_candidate(
            make_array_launch(get_fill_kernel, fill.to, {.value = fill.value}, fill.implicit));
    }},
                      operation);
}

/// Estimates the instruction count of a persistent kernel. Launches of the same kernel share code, except
/// across the boundary of a repeat.
class CodeSize {
public:
    /// Compile time is superlinear in the instruction count.
    bool exceeds_limit() const { return instruction_count_ > 3000; }

    void add(const Operation& stage) {
        constexpr int stage_overhead = 40;
        if (const auto* repeat = std::get_if<Repeat>(&stage)) {
            kernels_.clear();
            std::ranges::for_each(repeat->body, [&](const Operation& inner) { add(inner); });
            kernels_.clear();
        } else if (const ir::TracedFunction* kernel = std::get<Launch>(stage).kernel.get();
                   kernels_.insert(kernel).second) {
            instruction_count_ += kernel->usage.instruction_count + stage_overhead;
        }
    }

private:
    std::set<const ir::TracedFunction*> kernels_;
    std::int64_t instruction_count_ = 0;
};

bool fits_code_size_limit(CodeSize size, const Operation& stage) {
    size.add(stage);
    return !size.exceeds_limit();
}

/// Counts the executed stages. A repeat contributes at most `min_stage_count`.
std::size_t count_stages(const Operations& stages) {
    std::size_t count = 0;
    for (const Operation& stage : stages) {
        const auto* repeat = std::get_if<Repeat>(&stage);
        count += repeat == nullptr
                     ? 1
                     : std::min(repeat->iteration_count * count_stages(repeat->body), min_stage_count);
    }
    return count;
}

} // namespace

Operations form_persistent_groups(Operations operations, const LaunchPredicate& is_candidate) {
    Operations grouped;
    Operations stages; // The converted form of the trailing operations of `grouped`.
    CodeSize size;
    const auto close_group = [&] {
        if (count_stages(stages) >= min_stage_count) {
            grouped.erase(grouped.end() - std::ssize(stages), grouped.end());
            grouped.emplace_back(FusionGroup{.stages = stages, .is_persistent = true});
        }
        stages.clear();
        size = {};
    };
    for (Operation& operation : operations) {
        if (std::optional<Operation> stage = convert_to_stage(operation, is_candidate);
            stage && fits_code_size_limit({}, *stage)) {
            if (!fits_code_size_limit(size, *stage)) {
                close_group();
            }
            size.add(*stage);
            stages.push_back(std::move(*stage));
        } else {
            close_group();
            if (auto* repeat = std::get_if<Repeat>(&operation)) {
                repeat->body = form_persistent_groups(std::move(repeat->body), is_candidate);
            }
        }
        grouped.push_back(std::move(operation));
    }
    close_group();
    return grouped;
}

} // namespace weft::runtime
