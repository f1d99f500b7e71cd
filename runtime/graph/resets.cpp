#include "runtime/graph/resets.hpp"

#include "runtime/graph/access_index.hpp"
#include "runtime/graph/builtin_kernels.hpp"
#include "runtime/graph/compiled_graph.hpp"

#include <algorithm>

namespace weft::runtime {
namespace {

const AnyKernel& get_resize_kernel(Type type, int rank) {
    return dynamic::get_or_create_kernel("reset_counts(rows, count)", {{type}, {rank}}, [=] {
        const dynamic::ArrayRef row(dynamic::add_parameter({{}, ir::SymbolKind::Row, type, rank, true}));
        const dynamic::ArrayRef count(dynamic::add_parameter({{}, ir::SymbolKind::PerRow, Scalar::I32}));
        row.resize(dynamic::ElementRef(count, {}, {}).load(), {});
    });
}

/// Returns a launch that resizes each row of `counts` to its element of `initial_counts`. `resize` is a
/// launch that resizes those rows; it supplies the row array that the kernel needs as an argument.
Launch make_counts_reset(const StoragePtr& counts, const StoragePtr& initial_counts, const Launch& resize,
                         const StoragePtr& mask) {
    const Argument& rows = *std::ranges::find(resize.arguments, counts, &Argument::counts);
    const Type type = rows.array->type();
    const int rank = static_cast<int>(rows.array->shape.size()) - 1;
    return {.kernel = get_resize_kernel(type, rank).ir(),
            .kind = Domain::Kind::EachRow,
            .dimensions = {rows.array->shape.front(), rows.array->shape.back()},
            .counts = counts,
            .mask = mask,
            .arguments = {rows, {.array = initial_counts}},
            .implicit = true};
}

/// Returns an operation that resets `array` to its fill value, and that can fuse with `first_access`.
Operation make_fusible_reset(const StoragePtr& array, const AccessIndex::Access& first_access,
                             const StoragePtr& mask) {
    const int rank = static_cast<int>(array->shape.size());
    Launch reset{.mask = mask,
                 .arguments = {{.array = array, .counts = array->counts}, {.value = array->fill}},
                 .implicit = true};
    if (array->counts) {
        reset.kind = Domain::Kind::EachElement;
        reset.dimensions = {array->shape.front(), array->shape.back()};
        reset.counts = array->counts;
    } else if (first_access.is_row_local && first_access.launch->kind != Domain::Kind::Grid) {
        reset.kind = Domain::Kind::EachRow;
        reset.dimensions = first_access.launch->dimensions;
        reset.counts = first_access.launch->counts;
    } else if (first_access.is_row_local && first_access.launch->dimensions == array->shape) {
        reset.dimensions = array->shape;
        reset.mask = nullptr;
    } else {
        return Fill{array, array->fill, true};
    }
    reset.kernel =
        get_fill_kernel(array->type(), reset.kind == Domain::Kind::Grid ? rank : rank - 1, reset.kind).ir();
    return reset;
}

/// Returns a new array with the current contents of `array`. The calling thread must not be capturing.
StoragePtr copy_contents(const StoragePtr& array) {
    const auto copy = std::make_shared<Storage>(array->context, array->shape, array->fill);
    submit(array->context, Copy{array, copy});
    return copy;
}

class ResetInserter {
public:
    ResetInserter(const Recording& recording, ResetForm form)
        : index_(recording.operations), local_arrays_(find_local_arrays(recording)),
          filled_arrays_(std::from_range, recording.created),
          uploaded_arrays_(std::from_range, recording.uploaded), form_(form) {}

    Operations replace_markers(const Operations& operations, bool is_in_loop) const {
        Operations replaced;
        for (const Operation& operation : operations) {
            const auto* fill = std::get_if<Fill>(&operation);
            if (const auto* repeat = std::get_if<Repeat>(&operation)) {
                if (Operations body = replace_markers(repeat->body, true); !body.empty()) {
                    replaced.emplace_back(
                        Repeat{repeat->iteration_count, std::move(body), repeat->condition});
                }
            } else if (fill == nullptr || !is_marker(*fill)) {
                replaced.push_back(operation);
            } else if ((is_in_loop || uploaded_arrays_.contains(fill->to)) && needs_reset(fill->to)) {
                replaced.push_back(make_reset(fill->to));
            }
        }
        return replaced;
    }

private:
    /// The implicit fills of a recorded tape are not markers, because they apply to older arrays.
    bool is_marker(const Fill& fill) const {
        return fill.implicit && (filled_arrays_.contains(fill.to) || uploaded_arrays_.contains(fill.to));
    }

    /// Returns the accesses to `array` that follow its marker.
    std::span<const AccessIndex::Access> get_later_accesses(const StoragePtr& array) const {
        return index_.get_accesses(array).subspan(1);
    }

    int get_marker_position(const StoragePtr& array) const {
        return index_.get_accesses(array).front().position;
    }

    bool needs_reset(const StoragePtr& array) const {
        return index_.is_written(array, {get_marker_position(array) + 1, INT32_MAX}) &&
               !(local_arrays_.contains(array) &&
                 index_.find_defined_range(array, get_later_accesses(array).front()));
    }

    Operation make_reset(const StoragePtr& array) const {
        const StoragePtr contents = uploaded_arrays_.contains(array) ? copy_contents(array) : nullptr;
        const std::span accesses = get_later_accesses(array);
        // A row that no launch reads needs no reset.
        const StoragePtr mask = local_arrays_.contains(array)
                                    ? index_.find_common_mask(array, get_marker_position(array))
                                    : nullptr;
        if (form_ == ResetForm::Fusible && array->row_registry) {
            return make_counts_reset(array, contents ? contents : array->row_registry->full_counts(),
                                     *std::ranges::find_if(accesses, &AccessIndex::Access::writes)->launch,
                                     mask);
        }
        if (contents) {
            return Copy{contents, array};
        }
        return form_ == ResetForm::Fusible && !accesses.empty()
                   ? make_fusible_reset(array, accesses.front(), mask)
                   : Fill{array, array->fill, true};
    }

    AccessIndex index_;
    std::set<StoragePtr> local_arrays_;
    std::set<StoragePtr> filled_arrays_;
    std::set<StoragePtr> uploaded_arrays_;
    ResetForm form_;
};

} // namespace

Recording insert_resets(Recording recording, ResetForm form) {
    if (!recording.created.empty() || !recording.uploaded.empty()) {
        recording.operations = ResetInserter(recording, form).replace_markers(recording.operations, false);
    }
    return recording;
}

} // namespace weft::runtime
