#pragma once

#include "runtime/gradient/activity.hpp"
#include "runtime/gradient/forward_pass.hpp"

#include <weft/runtime/tape.hpp>

namespace weft::runtime {

/// Builds the forward and backward passes of a recording.
class BackwardPassBuilder {
public:
    BackwardPassBuilder(const Operations& operations, const std::vector<AnyArray>& inputs,
                        const std::vector<AnyArray>& outputs, const TapeOptions& options);

    /// Returns the gradient array of `array`. The backward pass transforms it from the adjoint of the final
    /// value of `array` to the adjoint of its initial value.
    const StoragePtr& get_gradient(const StoragePtr& array);
    const std::map<StoragePtr, StoragePtr>& gradients() const { return gradients_; }

    ForwardPassBuilder::Passes take() && { return std::move(passes_); }

private:
    struct GeneratedKernel {
        std::shared_ptr<const ir::TracedFunction> kernel;
        std::vector<codegen::gradient::ParameterRole> argument_roles;
    };

    ForwardPassBuilder::Passes differentiate_operations(const Operations& operations,
                                                        ForwardPassBuilder* outer,
                                                        double max_iteration_count);
    Operations differentiate_repeat(const Repeat& repeat, ForwardPassBuilder& forward_builder);
    Operations differentiate_launch(const Launch& launch, ForwardPassBuilder& forward_builder);
    const std::vector<GeneratedKernel>& get_generated_kernels(const Launch& launch);
    void append_generated_launch(const GeneratedKernel& generated_kernel, const Launch& original,
                                 const StoragePtr& log_entry_counts, ForwardPassBuilder& forward_builder,
                                 Operations& prologue, Operations& launches);
    std::vector<StoragePtr> collect_resized_active_arrays(const Operation& operation) const;
    Operations differentiate_resize(const Operation& operation, ForwardPassBuilder& forward_builder);
    void track_active_rows(const Operation& operation);

    ActivityAnalysis activity_;
    TapeOptions options_;
    std::map<std::pair<const ir::TracedFunction*, codegen::gradient::LaunchProperties>,
             std::vector<GeneratedKernel>>
        generated_kernels_;
    std::map<StoragePtr, StoragePtr> gradients_;
    std::map<StoragePtr, StoragePtr> scratch_;
    std::map<codegen::gradient::ParameterRole::Kind, StoragePtr> log_arrays_;
    std::map<Shape, StoragePtr> log_entry_counts_;
    std::set<StoragePtr> active_row_counts_; ///< The counts of the active row arrays seen so far.
    ForwardPassBuilder::Passes prologues_;
    ForwardPassBuilder::Passes passes_;
};

} // namespace weft::runtime
