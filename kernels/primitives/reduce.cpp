// The reduction tree depends only on the element count. At each level, a block of `reduce_block_size` threads
// reduces `reduce_row_count` rows of that many elements, so that reads are coalesced.

#include "kernels/primitives/support.hpp"

#include <weft/dsl/integers.hpp>

#include <limits>

namespace weft {
namespace {

using namespace primitives;
using ir::Op;

constexpr int reduce_block_size = 64;
constexpr int reduce_row_count = 32;
constexpr int reduce_tile_size = reduce_block_size * reduce_row_count;

/// Returns the identity element of `op`.
Value make_identity(Op op, Type type) {
    Constant extreme;
    with_host_scalar(type.scalar, [&]<class T>(T /*zero*/) {
        if constexpr (std::integral<T>) {
            extreme =
                Constant(op == Op::Min ? std::numeric_limits<T>::max() : std::numeric_limits<T>::lowest());
        } else {
            extreme = Constant(T((op == Op::Min ? 1 : -1) * std::numeric_limits<double>::infinity()));
        }
    });
    return op == Op::Add ? Value::zero(type)
                         : dynamic::tabulate(type, [&](int /*k*/) { return Value(extreme); });
}

/// Returns the kernel for one level of the tree. With `is_dot` it reduces the dot products of two arrays.
AnyKernel get_reduce_level_kernel(Op op, Type type, bool is_dot) {
    return dynamic::get_or_create_kernel("reduce_" + std::string(is_dot ? "dot" : ir::get_op_info(op).name) +
                                             "(values, others, partial)",
                                         {{type}}, [=] {
        const Type result = is_dot ? type.scalar : type;
        const ArrayParameter values(type, false);
        const ArrayParameter others(type, false);
        const ArrayParameter partial(result, true, 2);
        const Value tile = dynamic::get_thread_index(0, 2);
        const Value lane = dynamic::get_thread_index(1, 2);
        const Value valid_count = min(values.size() - tile * reduce_tile_size, reduce_tile_size);
        const dynamic::Variable total(make_identity(op, result));
        dynamic::for_range(0, (valid_count + reduce_block_size - 1) / reduce_block_size,
                           [&](const Value& row) {
            dynamic::emit_if(row * reduce_block_size + lane < valid_count, [&] {
                const Value i = tile * reduce_tile_size + row * reduce_block_size + lane;
                total.set(dynamic::apply(op, {total.get(), is_dot ? dot(values[i], others[i]) : values[i]}));
            });
        });
        partial.at({tile, lane}).store(total.get());
    });
}

AnyKernel get_final_reduce_kernel(Op op, Type type) {
    return dynamic::get_or_create_kernel(
        "reduce_" + std::string(ir::get_op_info(op).name) + "_last(partial, result)", {{type}}, [=] {
        const ArrayParameter partial(type, false);
        const ArrayParameter result(type, true);
        const dynamic::Variable total(make_identity(op, type));
        dynamic::for_range(0, partial.size(),
                           [&](const Value& i) { total.set(dynamic::apply(op, {total.get(), partial[i]})); });
        result.at({0}).store(total.get());
    });
}

void reduce_array(Op op, AnyArray values, std::optional<AnyArray> others, const AnyArray& result) {
    while (values.size() > reduce_block_size || others) {
        const Shape launch_shape{ceil_div(values.size(), reduce_tile_size), reduce_block_size};
        const AnyArray partial(values.device(), launch_shape, Constant(result.type()));
        launch_any(get_reduce_level_kernel(op, values.type(), others.has_value()), launch_shape,
                   {values, others.value_or(values), partial});
        values = partial.reshaped({partial.size()});
        others.reset();
    }
    launch_any(get_final_reduce_kernel(op, result.type()), 1, {values, result});
}

void check_and_reduce(Op op, const char* function, const AnyArray& values, const AnyArray& result) {
    check_arguments(is_numeric_rank_1(values) && is_rank_1(result, 1) && result.type() == values.type(),
                    function,
                    "values to be a numeric array of rank 1, and result to be one element of the same type",
                    {values, result});
    reduce_array(op, values, {}, result);
}

} // namespace

void array_sum(const AnyArray& values, const AnyArray& result) {
    check_and_reduce(Op::Add, "array_sum", values, result);
}

void array_min(const AnyArray& values, const AnyArray& result) {
    check_and_reduce(Op::Min, "array_min", values, result);
}

void array_max(const AnyArray& values, const AnyArray& result) {
    check_and_reduce(Op::Max, "array_max", values, result);
}

void array_dot(const AnyArray& a, const AnyArray& b, const AnyArray& result) {
    check_arguments(
        is_numeric_rank_1(a) && is_rank_1(b, a.size()) && b.type() == a.type() && is_rank_1(result, 1) &&
            result.type() == a.type().scalar,
        "array_dot",
        "a and b to be numeric arrays of rank 1 with the same type and size, and result to be one scalar",
        {a, b, result});
    reduce_array(Op::Add, a, b, result);
}

} // namespace weft
