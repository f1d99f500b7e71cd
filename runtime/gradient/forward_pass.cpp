#include "runtime/gradient/forward_pass.hpp"

#include "runtime/graph/builtin_kernels.hpp"

#include <weft/dsl.hpp>

#include <algorithm>
#include <format>
#include <ranges>

namespace weft::runtime {
namespace {

template <class Word>
const Kernel save_kernel{"save_checkpoint(words, checkpoints, iteration)",
                         [](Array<const Word> words, Array<Word, 2> checkpoints, Array<const int> iteration) {
    checkpoints(iteration[0], tid()) = words[tid()];
}};

template <class Word>
const Kernel restore_kernel{
    "restore_checkpoint(words, checkpoints, iteration)",
    [](Array<Word> words, Array<const Word, 2> checkpoints, Array<const int> iteration) {
    words[tid()] = checkpoints(iteration[0], tid());
}};

const Kernel increment_kernel{"increment_counter(counter, step)",
                              [](Array<int> counter, Int step) { counter[0] += step; }};

Launch make_checkpoint_launch(bool is_save, const StoragePtr& array, const StoragePtr& checkpoints,
                              const StoragePtr& iteration) {
    const auto select_kernel = [&]<class Word>(Word /*zero*/) {
        return is_save ? save_kernel<Word>.ir() : restore_kernel<Word>.ir();
    };
    const int word_bytes = checkpoints->type().size();
    const Shape word_shape{checkpoints->shape[1]};
    return {
        .kernel = word_bytes == 1   ? select_kernel(std::uint8_t{})
                  : word_bytes == 2 ? select_kernel(std::uint16_t{})
                  : word_bytes == 4 ? select_kernel(std::uint32_t{})
                                    : select_kernel(std::uint64_t{}),
        .dimensions = word_shape,
        .arguments = {{.array = array,
                       .view = std::make_shared<View>(View{checkpoints->type(), word_shape, {word_bytes}})},
                      {.array = checkpoints},
                      {.array = iteration}}};
}

bool is_strided_external(const Storage& array) {
    return array.wrapped && !array.wrapped->elements.is_packed();
}

/// Returns the arrays that `operation` writes. Resizing rows also writes the padding of every row array that
/// shares the counts.
std::vector<StoragePtr> collect_written_arrays(const Operation& operation) {
    std::vector<StoragePtr> written;
    for (const ArrayUse& use : collect_uses(operation)) {
        if (use.writes) {
            written.push_back(use.array);
            written.append_range(use.array->row_registry ? use.array->row_registry->collect_live_arrays()
                                                         : std::vector<StoragePtr>());
        }
    }
    return written;
}

} // namespace

StoragePtr make_array_like(const Storage& array, const Constant& fill) {
    auto result = std::make_shared<Storage>(array.context, array.shape, fill);
    result->counts = array.counts;
    return result;
}

StoragePtr make_zeros_like(const Storage& array) {
    return make_array_like(array, Constant(array.type()));
}

Operation make_copy(const StoragePtr& from, const StoragePtr& to) {
    if (!is_strided_external(*from)) {
        return Copy{from, to};
    }
    const auto view = std::make_shared<View>(from->wrapped->elements);
    return Launch{
        .kernel = get_copy_kernel(view->type, static_cast<int>(view->shape.size()), Domain::Kind::Grid).ir(),
        .dimensions = view->shape,
        .arguments = {{.array = to, .view = view}, {.array = from, .view = view}}};
}

Launch make_counter_increment(const StoragePtr& counter, int step) {
    return {.kernel = increment_kernel.ir(Domain::Kind::Grid, true),
            .dimensions = {1},
            .arguments = {{.array = counter}, {.value = Constant(step)}}};
}

StoragePtr make_counter(const std::shared_ptr<Context>& context, Scalar type) {
    return std::make_shared<Storage>(context, Shape{1}, Constant(Type(type)));
}

ForwardPassBuilder::ForwardPassBuilder(const Operations& operations, ForwardPassBuilder* outer,
                                       double max_iteration_count)
    : outer_(outer), max_iteration_count_(max_iteration_count) {
    for (const Operation& operation : operations) {
        for (const StoragePtr& array : writes_.emplace_back(collect_written_arrays(operation))) {
            last_writes_[array] = writes_.size() - 1;
        }
    }
}

StoragePtr ForwardPassBuilder::get_or_create_checkpoint(const StoragePtr& array) {
    const auto last = last_writes_.find(array);
    if (outer_ != nullptr && last == last_writes_.end()) {
        return outer_->get_or_create_checkpoint(array);
    }
    if (outer_ == nullptr && (last == last_writes_.end() || last->second < position_)) {
        return array;
    }
    StoragePtr& copy = valid_checkpoints_[array];
    return copy = copy ? copy : create_checkpoint(array);
}

StoragePtr ForwardPassBuilder::create_checkpoint(const StoragePtr& array) {
    StoragePtr copy = make_array_like(*array, array->fill);
    if (outer_ == nullptr || is_strided_external(*array)) {
        add(make_copy(array, copy));
    }
    if (outer_ == nullptr) {
        return copy;
    }
    const int word_bytes = array->type().alignment();
    const std::int64_t word_count = array->size() * array->type().size() / word_bytes;
    if (max_iteration_count_ * static_cast<double>(word_count) >= max_elements) {
        throw OutOfMemory(std::format("checkpointing array {} for {:.0f} loop iterations exceeds the maximum "
                                      "of {} words; reduce the iteration limit of each enclosing loop",
                                      describe(*array), max_iteration_count_, max_elements - 1));
    }
    const auto checkpoints = std::make_shared<Storage>(
        array->context, Shape{static_cast<std::int64_t>(max_iteration_count_), word_count},
        Constant(Type(get_unsigned_type(word_bytes))));
    if (!forward_iteration_) {
        forward_iteration_ = make_counter(array->context);
        backward_iteration_ = make_counter(array->context);
    }
    add(make_checkpoint_launch(true, is_strided_external(*array) ? copy : array, checkpoints,
                               forward_iteration_));
    restores_.emplace_back(make_checkpoint_launch(false, copy, checkpoints, backward_iteration_));
    return copy;
}

void ForwardPassBuilder::advance(Operation operation) {
    add(std::move(operation));
    for (const StoragePtr& array : writes_[position_++]) {
        valid_checkpoints_.erase(array);
    }
}

ForwardPassBuilder::Passes ForwardPassBuilder::finish(Operations backward, Passes& prologues) && {
    if (forward_iteration_) {
        prologues.forward.emplace_back(Fill{forward_iteration_, Constant(0)});
        add(make_counter_increment(forward_iteration_, 1));
        prologues.backward.emplace_back(Copy{forward_iteration_, backward_iteration_});
        restores_.insert(restores_.begin(), make_counter_increment(backward_iteration_, -1));
    }
    restores_.append_range(backward | std::views::as_rvalue);
    return {std::move(forward_), std::move(restores_)};
}

} // namespace weft::runtime
