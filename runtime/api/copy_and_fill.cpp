#include "runtime/graph/builtin_kernels.hpp"
#include "runtime/graph/compiled_graph.hpp"

#include <format>

namespace weft {
namespace {

using runtime::StoragePtr;

void check_copy(const AnyArray& from, const AnyArray& to) {
    if (!are_layout_compatible(from.type(), to.type()) || from.shape() != to.shape()) {
        throw UserError(
            std::format("cannot copy array {} to array {}: the element types and shapes must match",
                        runtime::describe(from), runtime::describe(to)));
    }
    if (from.device() != to.device()) {
        throw UserError(std::format(
            R"(copy: `from` and `to` were allocated on different Devices ("{}" and "{}"); transfer the data with read() and write())",
            from.device().name(), to.device().name()));
    }
    if (to.base()->counts && to.base()->counts != from.base()->counts) {
        throw UserError(std::format("cannot copy array {} to row array {}: they do not share one Rows",
                                    runtime::describe(from), runtime::describe(to)));
    }
    to.base()->require_writable();
}

void check_fill(const AnyArray& array, const Constant& value) {
    if (!are_layout_compatible(value.type(), array.type())) {
        throw UserError(std::format("cannot fill array {} with a value of type {}", runtime::describe(array),
                                    to_string(value.type())));
    }
    array.base()->require_writable();
}

void copy_through_temporary(const AnyArray& from, const AnyArray& to) {
    const Constant zero(to.type());
    const Shape& shape = to.shape();
    const AnyArray temporary =
        !to.base()->counts
            ? AnyArray(to.device(), shape, zero)
            : Rows(to).make_array(zero, shape.size() == 3 ? std::optional(shape[1]) : std::nullopt);
    copy(from, temporary);
    copy(temporary, to);
}

/// Returns the rank of one row of `array`, or 0 if it is not a row array.
int get_row_rank(const AnyArray& array) {
    return array.storage()->counts ? static_cast<int>(array.shape().size()) - 1 : 0;
}

/// Launches `kernel` over each element of the row array `to`, without constructing a `Rows`.
void launch_on_elements(const AnyKernel& kernel, const StoragePtr& to, runtime::Argument source) {
    runtime::submit(to->context,
                    runtime::Launch{.kernel = kernel.ir(),
                                    .kind = Domain::Kind::EachElement,
                                    .dimensions = {to->shape.front(), to->shape.back()},
                                    .counts = to->counts,
                                    .arguments = {{.array = to, .counts = to->counts}, std::move(source)}});
}

} // namespace

void copy(const AnyArray& from, const AnyArray& to) {
    check_copy(from, to);
    const bool has_no_views = !from.view() && !to.view();
    if (from.base()->overlaps(*to.base()) && !(has_no_views && from.base() == to.base())) {
        return copy_through_temporary(from, to);
    }
    if (!has_no_views) {
        return launch_any(
            runtime::get_copy_kernel(to.type(), static_cast<int>(to.shape().size()), Domain::Kind::Grid),
            to.shape(), {to, from});
    }
    const StoragePtr& source = from.storage();
    const StoragePtr& target = to.storage();
    if (target->counts) {
        launch_on_elements(runtime::get_copy_kernel(to.type(), get_row_rank(to)), target,
                           {.array = source, .counts = source->counts});
    } else if (source != target) {
        runtime::submit(target->context, runtime::Copy{source, target});
    }
}

void copy(const AnyArray& from, const AnyArray& to, const Domain& domain) {
    check_copy(from, to);
    launch_any(runtime::get_copy_kernel(to.type(), get_row_rank(to)), domain, {to, from});
}

void fill(const AnyArray& array, const Constant& value) {
    check_fill(array, value);
    if (array.view()) {
        return launch_any(runtime::get_fill_kernel(array.type(), static_cast<int>(array.shape().size()),
                                                   Domain::Kind::Grid),
                          array.shape(), {array, value});
    }
    const StoragePtr& target = array.storage();
    if (target->counts) {
        launch_on_elements(runtime::get_fill_kernel(array.type(), get_row_rank(array)), target,
                           {.value = value});
    } else {
        runtime::submit(target->context, runtime::Fill{target, value});
    }
}

void fill(const AnyArray& array, const Constant& value, const Domain& domain) {
    check_fill(array, value);
    launch_any(runtime::get_fill_kernel(array.type(), get_row_rank(array)), domain, {array, value});
}

} // namespace weft
