#pragma once

#include "runtime/core/operations.hpp"

#include <map>

namespace weft::runtime {

/// Creates an array with the layout of `array`, so that any view of `array` also applies to it.
StoragePtr make_array_like(const Storage& array, const Constant& fill);
StoragePtr make_zeros_like(const Storage& array);
/// Returns a copy between two arrays with the same layout. For strided external memory it copies only the
/// elements, not the bytes between them.
Operation make_copy(const StoragePtr& from, const StoragePtr& to);
/// Returns a launch that adds `step` to `counter`, an array of one int.
Launch make_counter_increment(const StoragePtr& counter, int step);
StoragePtr make_counter(const std::shared_ptr<Context>& context, Scalar type = Scalar::I32);

/// Builds the forward pass of a recording or loop body, inserting checkpoints of the arrays that later
/// operations overwrite. In a loop, each iteration has separate checkpoints.
class ForwardPassBuilder {
public:
    /// `outer` is the builder of the enclosing scope, or null at the top level. `max_iteration_count` is the
    /// product of the iteration limits of all enclosing loops.
    ForwardPassBuilder(const Operations& operations, ForwardPassBuilder* outer, double max_iteration_count);

    double max_iteration_count() const { return max_iteration_count_; }

    /// Returns the array from which the backward pass can read the value that `array` has before the next
    /// operation: `array` itself or a checkpoint.
    StoragePtr get_or_create_checkpoint(const StoragePtr& array);
    /// Always creates a checkpoint of `array`. Also works for arrays that `operations` does not use.
    StoragePtr create_checkpoint(const StoragePtr& array);

    /// `advance` appends the next recorded operation; `add` appends an operation that the tape generates.
    void advance(Operation operation);
    void add(Operation operation) { forward_.push_back(std::move(operation)); }

    struct Passes {
        Operations forward;
        Operations backward;
    };

    /// Returns both passes of one iteration. Operations that must run once, before the first iteration, are
    /// appended to `prologues`.
    Passes finish(Operations backward, Passes& prologues) &&;

private:
    ForwardPassBuilder* outer_;
    double max_iteration_count_;
    std::vector<std::vector<StoragePtr>> writes_; ///< Indexed by operation.
    std::map<StoragePtr, std::size_t> last_writes_;
    std::size_t position_ = 0;
    std::map<StoragePtr, StoragePtr>
        valid_checkpoints_; ///< Checkpoints of arrays that have not been written since.
    StoragePtr forward_iteration_;
    StoragePtr backward_iteration_;
    Operations forward_;
    Operations restores_;
};

} // namespace weft::runtime
