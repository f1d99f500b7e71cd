#include "runtime/graph/deterministic_atomics.hpp"

#include "runtime/graph/atomic_plan.hpp"

#include <algorithm>
#include <map>
#include <ranges>

namespace weft::runtime {
namespace {

using namespace codegen::deterministic;

/// A kernel's analysis and its transformations.
class KernelTransforms {
public:
    explicit KernelTransforms(const ir::Function& kernel) : usage(kernel) {}

    const TransformedKernels& get_or_transform(const ir::Function& kernel, const AtomicPlan& plan) {
        const std::scoped_lock lock(mutex_);
        const auto found = by_plan_.find(plan);
        return found != by_plan_.end() ? found->second
                                       : by_plan_[plan] = transform_kernel(kernel, usage, plan);
    }

    const AtomicUsage usage;

private:
    std::mutex mutex_;
    std::map<AtomicPlan, TransformedKernels> by_plan_;
};

/// The result lives as long as `kernel`. Back ends cache compiled code by the address of a kernel, so
/// repeated launches must reuse the transformed kernels.
KernelTransforms& get_kernel_transforms(const std::shared_ptr<const ir::TracedFunction>& kernel) {
    static std::mutex mutex;
    static std::map<std::weak_ptr<const ir::TracedFunction>, KernelTransforms, std::owner_less<>> by_kernel;
    const std::scoped_lock lock(mutex);
    const auto [entry, inserted] = by_kernel.try_emplace(kernel, *kernel);
    if (inserted) {
        std::erase_if(by_kernel, [](const auto& pair) { return pair.first.expired(); });
    }
    return entry->second;
}

class AtomicExpander {
public:
    Operations expand_operations(Operations operations) {
        Operations expanded;
        for (Operation& operation : operations) {
            if (auto* repeat = std::get_if<Repeat>(&operation)) {
                repeat->body = expand_operations(std::move(repeat->body));
            }
            if (auto* launch = std::get_if<Launch>(&operation);
                launch != nullptr && has_deterministic_atomics(*launch)) {
                expand_launch(std::move(*launch), expanded);
            } else {
                expanded.push_back(std::move(operation));
            }
        }
        return expanded;
    }

private:
    void expand_launch(Launch launch, Operations& expanded) {
        KernelTransforms& transforms = get_kernel_transforms(launch.kernel);
        const AtomicPlan plan = plan_atomics(launch, transforms.usage);
        const TransformedKernels& kernels = transforms.get_or_transform(*launch.kernel, plan);
        for (int d = 0; d < plan.launch_rank; ++d) {
            launch.arguments.push_back({.value = Constant(static_cast<int>(launch.dimensions[d]))});
        }
        Operations sum_launches;
        for (const auto& [sum, kernel] : std::views::zip(plan.sums, kernels.sums)) {
            const Argument target = launch.arguments[transforms.usage.sum_targets[sum.target_index].symbol];
            Launch sum_launch{.kernel = kernel.function,
                              .dimensions = target.shape(),
                              .arguments = {{.array = target.array, .view = target.view}}};
            for (const ScratchArray& description : kernel.scratch_arrays) {
                const StoragePtr scratch = acquire_scratch_array(description, launch, target);
                if (description.scaling != ScratchArray::Scaling::PerThread) {
                    expanded.emplace_back(Fill{scratch, scratch->fill, true});
                }
                launch.arguments.push_back({.array = scratch});
                sum_launch.arguments.push_back({.array = scratch});
            }
            if (sum_launch.thread_count() > 0) {
                sum_launches.emplace_back(std::move(sum_launch));
            }
        }
        launch.kernel = kernels.main;
        if (plan.is_serial) {
            launch.dimensions = {1};
        }
        expanded.emplace_back(std::move(launch));
        expanded.append_range(sum_launches | std::views::as_rvalue);
    }

    /// Returns an array for `description` that is not yet an argument of `launch`.
    StoragePtr acquire_scratch_array(const ScratchArray& description, const Launch& launch,
                                     const Argument& target) {
        const std::int64_t scale =
            description.scaling == ScratchArray::Scaling::PerElement  ? count_elements(target)
            : description.scaling == ScratchArray::Scaling::PerThread ? launch.thread_count()
                                                                      : 1;
        const Shape shape{scale * description.multiplier};
        const auto found = std::ranges::find_if(scratch_arrays_, [&](const StoragePtr& array) {
            return array->type() == description.type && array->shape == shape &&
                   !std::ranges::contains(launch.arguments, array, &Argument::array);
        });
        return found != scratch_arrays_.end()
                   ? *found
                   : scratch_arrays_.emplace_back(
                         std::make_shared<Storage>(target.array->context, shape, Constant(description.type)));
    }

    std::vector<StoragePtr> scratch_arrays_;
};

} // namespace

bool has_deterministic_atomics(const Launch& launch) {
    return launch.kernel->has_deterministic_atomics && launch.kernel->usage.atomic_count > 0 &&
           launch.thread_count() > 0;
}

Operations expand_deterministic_atomics(Operations operations) {
    return AtomicExpander().expand_operations(std::move(operations));
}

} // namespace weft::runtime
