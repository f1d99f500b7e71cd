#include "runtime/gradient/backward_pass.hpp"
#include "runtime/gradient/snapshots.hpp"
#include "runtime/graph/array_map.hpp"
#include "runtime/graph/compiled_graph.hpp"
#include "runtime/graph/resets.hpp"

#include <algorithm>
#include <format>
#include <ranges>

namespace weft {

namespace runtime {

struct TapeState {
    /// The forward or backward pass. It is compiled the first time that it runs outside a capture.
    struct Pass {
        Operations operations;
        std::once_flag compile_once;
        std::optional<Graph> graph;
    };

    explicit TapeState(Device tape_device) : device(std::move(tape_device)) {}

    void run(Pass& pass) const {
        const auto submit_operations = [&] {
            std::ranges::for_each(pass.operations,
                                  [&](const Operation& operation) { submit(device.context(), operation); });
        };
        if (device.context()->recording() != nullptr) {
            return submit_operations();
        }
        std::call_once(pass.compile_once, [&] { pass.graph = device.capture(submit_operations); });
        pass.graph->replay();
    }

    Device device;
    Pass forward;
    Pass backward;
    std::atomic<bool> is_forward_submitted = false; ///< True after `Tape::forward` has run or been recorded.
    std::map<StoragePtr, StoragePtr> gradients;     ///< Keyed by input.
    std::map<StoragePtr, AnyArray> seeds;
};

} // namespace runtime

namespace {

using namespace runtime;

/// Returns a value of `type` with 1 in every floating-point component and 0 in the others.
Constant make_ones(Type type) {
    std::vector<std::byte> bytes(type.size());
    for (int k = 0; k < type.component_count; ++k) {
        with_host_scalar(type.get_component_layout(k).scalar, [&]<class T>(T /*zero*/) {
            const T one(is_float(type.get_component_layout(k).scalar) ? 1 : 0);
            std::memcpy(&bytes[type.get_component_layout(k).offset], &one, sizeof(T));
        });
    }
    return {type, bytes.data()};
}

void check_arrays(const Device& device, const std::vector<AnyArray>& arrays, const char* role_name) {
    for (const AnyArray& array : arrays) {
        const Constant one = make_ones(array.type());
        if (std::ranges::count(std::span(one.bytes(), one.type().size()), std::byte{0}) ==
            one.type().size()) {
            throw UserError(std::format(
                "array {} cannot be {} of a tape: its element type has no floating-point component",
                describe(array), role_name));
        }
        if (array.device() != device) {
            throw UserError(std::format(
                R"(array {}, {} of the tape, was allocated on a different Device ("{}") from the tape ("{}"))",
                describe(array), role_name, array.device().name(), device.name()));
        }
    }
}

std::vector<StoragePtr> collect_arrays(const Operations& operations, const std::vector<AnyArray>& inputs,
                                       const std::vector<AnyArray>& outputs) {
    std::vector<StoragePtr> arrays(std::from_range, inputs | std::views::transform(&AnyArray::base));
    arrays.append_range(outputs | std::views::transform(&AnyArray::base));
    for (const Operation& operation : operations) {
        arrays.append_range(collect_uses(operation) | std::views::transform(&ArrayUse::array));
    }
    return arrays;
}

/// Returns the elements of `arrays`, and their counts, that can change between the two passes. A row array in
/// `local_arrays` can change if its rows can be resized.
std::set<StoragePtr> find_external_arrays(const std::vector<StoragePtr>& arrays,
                                          const std::set<StoragePtr>& local_arrays) {
    std::set<StoragePtr> external_arrays;
    for (const StoragePtr& array : arrays) {
        if (array->counts && !local_arrays.contains(array->counts)) {
            external_arrays.insert({array, array->counts});
        } else if (!local_arrays.contains(array)) {
            external_arrays.insert(array);
        }
    }
    return external_arrays;
}

/// Applies the view of `array`, if any, to `storage`, which has the layout of `array.base()`.
AnyArray apply_same_view(const AnyArray& array, const StoragePtr& storage) {
    return array.view() ? AnyArray(storage).with_view(*array.view()) : AnyArray(storage);
}

} // namespace

Tape::Tape(const Device& device, const std::function<void()>& body, const std::vector<AnyArray>& inputs,
           const std::vector<AnyArray>& outputs, const TapeOptions& options)
    : state_(std::make_shared<TapeState>(device)) {
    const DefaultFloatMode mode;
    check_arrays(device, inputs, "an input");
    check_arrays(device, outputs, "an output");
    Recording recording = insert_resets(device.context()->record(body), ResetForm::WholeArray);
    // Arrays created in `body` are reset by explicit fills instead of becoming graph-local, because they must
    // stay alive for the backward pass.
    Operations operations;
    std::ranges::transform(recording.created, std::back_inserter(operations),
                           [](const StoragePtr& array) { return Fill{array, array->fill, true}; });
    operations.append_range(recording.operations | std::views::as_rvalue);
    const std::vector<StoragePtr> arrays = collect_arrays(operations, inputs, outputs);
    // Each array has a separate gradient array, so contributions through an alias would be lost.
    reject_overlapping_arrays(arrays, "differentiate");

    BackwardPassBuilder builder(operations, inputs, outputs, options);
    for (const AnyArray& input : inputs) {
        state_->gradients[input.base()] = builder.get_gradient(input.base());
    }
    const auto copy_seeds = [&] {
        for (const AnyArray& output : outputs) {
            const StoragePtr seed =
                std::make_shared<Storage>(device.context(), output.shape(), make_ones(output.type()));
            seed->counts = output.view() ? nullptr : output.base()->counts;
            if (!state_->seeds.emplace(output.base(), AnyArray(seed)).second) {
                throw UserError(std::format("two outputs of the tape share the base array {}; pass the base "
                                            "array as one output and set its seed",
                                            describe(*output.base())));
            }
            copy(AnyArray(seed), apply_same_view(output, builder.get_gradient(output.base())));
        }
    };
    Operations seed_copies = device.context()->record(copy_seeds).operations;
    Operations prologue;
    for (const auto& [array, gradient] : builder.gradients()) {
        prologue.emplace_back(Fill{gradient, gradient->fill, true});
    }
    prologue.append_range(seed_copies | std::views::as_rvalue);
    ForwardPassBuilder::Passes passes = std::move(builder).take();
    passes.backward.insert_range(passes.backward.begin(), prologue | std::views::as_rvalue);
    add_snapshots(passes, find_external_arrays(arrays, find_local_arrays(recording)), device.context());
    state_->forward.operations = std::move(passes.forward);
    state_->backward.operations = std::move(passes.backward);
}

void Tape::forward() const {
    state_->run(state_->forward);
    state_->is_forward_submitted = true;
}

void Tape::backward() const {
    if (!state_->is_forward_submitted && state_->device.context()->recording() == nullptr) {
        throw UserError(
            "Tape::backward was called before Tape::forward; constructing a tape does not run it");
    }
    state_->run(state_->backward);
}

AnyArray Tape::find_gradient(const AnyArray& input) const {
    if (!state_->gradients.contains(input.base())) {
        throw UserError(std::format("array {} is not an input of the tape", describe(input)));
    }
    return apply_same_view(input, state_->gradients.at(input.base()));
}

AnyArray Tape::find_seed(const AnyArray& output) const {
    if (!state_->seeds.contains(output.base())) {
        throw UserError(std::format("array {} is not an output of the tape", describe(output)));
    }
    return state_->seeds.at(output.base());
}

} // namespace weft
