#include "runtime/gradient/backward_pass.hpp"

#include "runtime/graph/builtin_kernels.hpp"

#include <algorithm>
#include <format>
#include <ranges>

namespace weft::runtime {
namespace {

using codegen::gradient::ParameterRole;

void append_operations(Operations& to, Operations operations) {
    to.append_range(operations | std::views::as_rvalue);
}

Launch convert_to_launch(const Copy& copy) {
    return {.kernel =
                get_copy_kernel(copy.to->type(), static_cast<int>(copy.to->shape.size()), Domain::Kind::Grid)
                    .ir(),
            .dimensions = copy.to->shape,
            .arguments = {{.array = copy.to}, {.array = copy.from}}};
}

} // namespace

BackwardPassBuilder::BackwardPassBuilder(const Operations& operations, const std::vector<AnyArray>& inputs,
                                         const std::vector<AnyArray>& outputs, const TapeOptions& options)
    : activity_(operations, inputs, outputs), options_(options) {
    std::ranges::for_each(inputs,
                          [&](const AnyArray& input) { active_row_counts_.insert(input.base()->counts); });
    ForwardPassBuilder::Passes body = differentiate_operations(operations, nullptr, 1);
    passes_ = std::move(prologues_);
    append_operations(passes_.forward, std::move(body.forward));
    append_operations(passes_.backward, std::move(body.backward));
}

const StoragePtr& BackwardPassBuilder::get_gradient(const StoragePtr& array) {
    StoragePtr& gradient = gradients_[array];
    return gradient = gradient ? gradient : make_zeros_like(*array);
}

std::vector<StoragePtr> BackwardPassBuilder::collect_resized_active_arrays(const Operation& operation) const {
    std::vector<StoragePtr> arrays;
    for (const ArrayUse& use : collect_uses(operation)) {
        if (use.writes && use.array->row_registry) {
            arrays.append_range(use.array->row_registry->collect_live_arrays());
        }
    }
    std::erase_if(arrays, [&](const StoragePtr& array) { return !activity_.is_active(array); });
    return arrays;
}

/// Shrinking a row erases the elements that an earlier loop iteration wrote beyond the new count, so their
/// adjoints are zero. `forward_builder` must have advanced past `operation`.
Operations BackwardPassBuilder::differentiate_resize(const Operation& operation,
                                                     ForwardPassBuilder& forward_builder) {
    Operations operations;
    for (const StoragePtr& array : collect_resized_active_arrays(operation)) {
        Launch padding = make_padding_launch(get_gradient(array), nullptr);
        padding.arguments.back().array = forward_builder.get_or_create_checkpoint(array->counts);
        operations.emplace_back(std::move(padding));
    }
    return operations;
}

/// Records the counts of the active row arrays that `operation` writes. Resizing these rows later in the
/// recording is an error.
void BackwardPassBuilder::track_active_rows(const Operation& operation) {
    for (const ArrayUse& use : collect_uses(operation)) {
        if (use.writes && activity_.is_active(use.array) && !std::holds_alternative<Fill>(operation)) {
            active_row_counts_.insert(use.array->counts);
        }
    }
}

ForwardPassBuilder::Passes BackwardPassBuilder::differentiate_operations(const Operations& operations,
                                                                         ForwardPassBuilder* outer,
                                                                         double max_iteration_count) {
    ForwardPassBuilder forward_builder(operations, outer, max_iteration_count);
    std::vector<Operations> reversed;
    for (const Operation& operation : operations) {
        const auto* launch = std::get_if<Launch>(&operation);
        for (const StoragePtr& counts :
             launch != nullptr ? collect_resized_counts(*launch) : std::vector<StoragePtr>()) {
            if (active_row_counts_.contains(counts)) {
                const ir::SourceLine& source = launch->kernel->lines.front();
                throw TraceError(
                    {source.file.c_str(), source.line},
                    std::format("kernel \"{}\" cannot be differentiated: it resizes rows that already "
                                "contain values on the path from the inputs to the outputs",
                                launch->kernel->name));
            }
        }
        if (const auto* repeat = std::get_if<Repeat>(&operation);
            repeat != nullptr &&
            (activity_.writes_active_array(operation) || !collect_resized_active_arrays(operation).empty())) {
            reversed.push_back(differentiate_repeat(*repeat, forward_builder));
            continue;
        }
        track_active_rows(operation);
        if (const auto* fill = std::get_if<Fill>(&operation);
            fill != nullptr && activity_.is_active(fill->to)) {
            reversed.push_back({Fill{get_gradient(fill->to), Constant(fill->to->type())}});
        } else if (activity_.writes_active_array(operation)) {
            reversed.push_back(differentiate_launch(
                launch != nullptr ? *launch : convert_to_launch(std::get<Copy>(operation)), forward_builder));
        }
        forward_builder.advance(operation);
        if (outer != nullptr) {
            reversed.push_back(differentiate_resize(operation, forward_builder));
        }
    }
    Operations backward;
    std::ranges::for_each(std::views::reverse(reversed),
                          [&](Operations& step) { append_operations(backward, std::move(step)); });
    return std::move(forward_builder).finish(std::move(backward), prologues_);
}

/// For a conditional loop, the forward pass counts the iterations and the backward pass decrements that count
/// to zero.
Operations BackwardPassBuilder::differentiate_repeat(const Repeat& repeat,
                                                     ForwardPassBuilder& forward_builder) {
    auto [forward, backward] = differentiate_operations(
        repeat.body, &forward_builder, forward_builder.max_iteration_count() * repeat.iteration_count);
    if (!repeat.condition) {
        forward_builder.advance(Repeat{repeat.iteration_count, std::move(forward)});
        return backward.empty() ? Operations()
                                : Operations{Repeat{repeat.iteration_count, std::move(backward)}};
    }
    const StoragePtr completed_count = make_counter(repeat.condition->context);
    const StoragePtr remaining_count = make_zeros_like(*completed_count);
    forward.emplace_back(make_counter_increment(completed_count, 1));
    backward.emplace_back(make_counter_increment(remaining_count, -1));
    forward_builder.add(Fill{completed_count, Constant(0)});
    forward_builder.advance(Repeat{repeat.iteration_count, std::move(forward), repeat.condition});
    return {Copy{forward_builder.create_checkpoint(completed_count), remaining_count},
            Repeat{repeat.iteration_count, std::move(backward), remaining_count}};
}

/// Returns the generated kernels for `launch`: the kernel that counts log entries, if one is needed, followed
/// by the adjoint kernel.
const std::vector<BackwardPassBuilder::GeneratedKernel>&
BackwardPassBuilder::get_generated_kernels(const Launch& launch) {
    const auto [entry, inserted] =
        generated_kernels_.try_emplace({launch.kernel.get(), activity_.get_launch_properties(launch)});
    if (inserted) {
        const auto add_kernel = [&](codegen::gradient::GeneratedKernel& generated) {
            entry->second.push_back({std::make_shared<ir::TracedFunction>(std::move(generated.function)),
                                     std::move(generated.roles)});
        };
        codegen::gradient::AdjointKernels adjoint = differentiate_kernel(*launch.kernel, entry->first.second);
        if (adjoint.counting) {
            add_kernel(*adjoint.counting);
        }
        add_kernel(adjoint.reverse);
    }
    return entry->second;
}

/// Appends a launch of `generated_kernel` to `launches`, and appends to `prologue` the copies that initialize
/// the scratch arrays it overwrites.
void BackwardPassBuilder::append_generated_launch(const GeneratedKernel& generated_kernel,
                                                  const Launch& original, const StoragePtr& log_entry_counts,
                                                  ForwardPassBuilder& forward_builder, Operations& prologue,
                                                  Operations& launches) {
    const auto get_value = [&](const StoragePtr& array) {
        return array ? forward_builder.get_or_create_checkpoint(array) : nullptr;
    };
    Launch launch{generated_kernel.kernel, original.kind, original.dimensions, get_value(original.counts),
                  get_value(original.mask)};
    std::set<StoragePtr> copied;
    for (const auto& [kind, argument_index] : generated_kernel.argument_roles) {
        const bool is_accessed =
            generated_kernel.kernel->usage.arrays[launch.arguments.size()].access_count > 0;
        if (kind >= ParameterRole::Kind::LogEntryCounts) {
            launch.arguments.push_back({.array = kind == ParameterRole::Kind::LogEntryCounts
                                                     ? log_entry_counts
                                                     : log_arrays_.at(kind)});
            continue;
        }
        Argument& argument = launch.arguments.emplace_back(original.arguments[argument_index]);
        const StoragePtr array = argument.array;
        argument.counts = get_value(argument.counts);
        if (kind == ParameterRole::Kind::Gradient) {
            argument.array = get_gradient(array);
        } else if (kind == ParameterRole::Kind::Scratch) {
            argument.array = scratch_.try_emplace(array, make_array_like(*array, array->fill)).first->second;
            if (copied.insert(array).second) {
                prologue.push_back(make_copy(get_value(array), argument.array));
            }
        } else if (is_accessed) {
            argument.array = get_value(array);
        }
    }
    launches.emplace_back(std::move(launch));
}

Operations BackwardPassBuilder::differentiate_launch(const Launch& launch,
                                                     ForwardPassBuilder& forward_builder) {
    const std::vector<GeneratedKernel>& kernels = get_generated_kernels(launch);
    Operations operations;
    if (kernels.size() == 1) {
        if (kernels[0].kernel->usage.instruction_count > 0) {
            append_generated_launch(kernels[0], launch, nullptr, forward_builder, operations, operations);
        }
        return operations;
    }
    const std::shared_ptr<Context> context = collect_uses(launch).front().array->context;
    if (log_arrays_.empty()) {
        log_arrays_ = {
            {ParameterRole::Kind::Log,
             std::make_shared<Storage>(context, Shape{options_.log_entries}, Constant(std::uint64_t{0}))},
            {ParameterRole::Kind::LogAllocatedCount, make_counter(context, Scalar::I64)},
            {ParameterRole::Kind::LogOverflow, make_counter(context, Scalar::Bool)}};
    }
    const Shape thread_shape =
        launch.kind == Domain::Kind::EachRow ? Shape{launch.row_count()} : launch.dimensions;
    const StoragePtr& log_entry_counts =
        log_entry_counts_
            .try_emplace(thread_shape, std::make_shared<Storage>(context, thread_shape, Constant(0)))
            .first->second;
    const StoragePtr& has_pending_threads = log_arrays_.at(ParameterRole::Kind::LogOverflow);
    // The threads run in batches whose entries fit in the log, until no thread is pending.
    Repeat batch_loop{
        INT32_MAX,
        {Fill{log_arrays_.at(ParameterRole::Kind::LogAllocatedCount), Constant(std::int64_t{0})},
         Fill{has_pending_threads, Constant(false)}},
        has_pending_threads};
    append_generated_launch(kernels[0], launch, log_entry_counts, forward_builder, operations, operations);
    append_generated_launch(kernels[1], launch, log_entry_counts, forward_builder, operations,
                            batch_loop.body);
    append_operations(operations, {Fill{has_pending_threads, Constant(true)}, std::move(batch_loop)});
    return operations;
}

} // namespace weft::runtime
