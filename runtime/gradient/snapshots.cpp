#include "runtime/gradient/snapshots.hpp"

#include "runtime/graph/builtin_kernels.hpp"

#include <algorithm>
#include <ranges>

namespace weft::runtime {
namespace {

/// Returns `kernel` with each scalar parameter in `indices` replaced by an array of one element.
ir::Function convert_scalars_to_arrays(ir::Function kernel, const std::vector<int>& indices) {
    for (const int index : indices) {
        kernel.symbols[index].kind = ir::SymbolKind::Array;
        kernel.symbols[index].rank = 1;
    }
    const ir::ValueId zero = kernel.add_value(Scalar::I32);
    kernel.body.instrs.insert(kernel.body.instrs.begin(), {.op = ir::Op::Constant, .results = {zero}});
    ir::for_each_instr(kernel.body, [&](ir::Instr& instr) {
        if (instr.op == ir::Op::Argument &&
            std::ranges::contains(indices, static_cast<int>(instr.symbol()))) {
            instr.op = ir::Op::Load;
            instr.operands = {zero};
        }
    });
    return kernel;
}

/// Redirects reads to snapshots, and appends the operations that write them to the forward pass.
class SnapshotBinder {
public:
    SnapshotBinder(Operations& forward, const std::set<StoragePtr>& external_arrays,
                   std::shared_ptr<Context> context)
        : forward_(forward), external_arrays_(external_arrays), context_(std::move(context)) {}

    void bind_array(StoragePtr& array) {
        if (external_arrays_.contains(array)) {
            StoragePtr& snapshot = array_snapshots_[array];
            if (!snapshot) {
                snapshot = make_array_like(*array, array->fill);
                forward_.push_back(make_copy(array, snapshot));
            }
            array = snapshot;
        }
    }

    void bind_launch(Launch& launch) {
        bind_array(launch.counts);
        bind_array(launch.mask);
        std::vector<int> parameter_indices;
        for (auto [index, argument] : std::views::enumerate(launch.arguments)) {
            bind_array(argument.counts);
            if (argument.parameter) {
                argument = {.array = get_parameter_snapshot(argument.parameter)};
                parameter_indices.push_back(static_cast<int>(index));
            } else if (launch.kernel->usage.arrays[index].access_count > 0) {
                bind_array(argument.array);
            }
        }
        if (!parameter_indices.empty()) {
            KernelPtr& converted = converted_kernels_[{launch.kernel, parameter_indices}];
            if (!converted) {
                converted = std::make_shared<ir::TracedFunction>(
                    convert_scalars_to_arrays(*launch.kernel, parameter_indices));
            }
            launch.kernel = converted;
        }
    }

private:
    using KernelPtr = std::shared_ptr<const ir::TracedFunction>;

    /// The snapshot is in device memory, because the host does not see the replays of a captured forward
    /// pass.
    StoragePtr get_parameter_snapshot(const std::shared_ptr<ParameterCell>& parameter) {
        StoragePtr& snapshot = parameter_snapshots_[parameter];
        if (!snapshot) {
            snapshot = std::make_shared<Storage>(context_, Shape{1}, parameter->get());
            forward_.emplace_back(
                Launch{.kernel = get_fill_kernel(snapshot->type(), 1, Domain::Kind::Grid).ir(),
                       .dimensions = {1},
                       .arguments = {{.array = snapshot}, {.parameter = parameter}}});
        }
        return snapshot;
    }

    Operations& forward_;
    const std::set<StoragePtr>& external_arrays_;
    std::shared_ptr<Context> context_;
    std::map<StoragePtr, StoragePtr> array_snapshots_;
    std::map<std::shared_ptr<ParameterCell>, StoragePtr> parameter_snapshots_;
    std::map<std::pair<KernelPtr, std::vector<int>>, KernelPtr> converted_kernels_;
};

} // namespace

void add_snapshots(ForwardPassBuilder::Passes& passes, const std::set<StoragePtr>& external_arrays,
                   const std::shared_ptr<Context>& context) {
    SnapshotBinder binder(passes.forward, external_arrays, context);
    for (Operation& operation : passes.backward) {
        for_each_operation(operation, Overloaded{[&](Launch& launch) {
            binder.bind_launch(launch);
        }, [&](Copy& copy) { binder.bind_array(copy.from); }, [](auto& /*other*/) {}});
    }
}

} // namespace weft::runtime
