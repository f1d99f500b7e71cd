// A reduce-then-scan prefix sum. Each thread loads `scan_group_size` consecutive values as one vector and
// sums them. The sums are scanned recursively, and each thread then scans its group starting from its prefix.

#include "kernels/primitives/support.hpp"

#include <utility>

namespace weft {
namespace {

using namespace primitives;

constexpr int scan_group_size = 8;
/// One thread scans an array of at most this many values.
constexpr int max_serial_scan_size = 256;

AnyKernel get_group_sums_kernel(Scalar scalar) {
    return dynamic::get_or_create_kernel("scan_totals(groups, totals)", {{scalar}}, [=] {
        const ArrayParameter groups(Type::vector(scalar, scan_group_size), false);
        const ArrayParameter totals(scalar, true);
        const Value i = dynamic::get_thread_index(0, 1);
        totals.at({i}).store(fold_components(ir::Op::Add, groups[i]));
    });
}

AnyKernel get_group_scan_kernel(Scalar scalar, bool inclusive) {
    const Type type = Type::vector(scalar, scan_group_size);
    return dynamic::get_or_create_kernel(inclusive ? "scan_inclusive(groups, starts, sums)"
                                                   : "scan_exclusive(groups, starts, sums)",
                                         {{scalar}}, [=] {
        const ArrayParameter groups(type, false);
        const ArrayParameter starts(scalar, false);
        const ArrayParameter sums(type, true);
        const Value i = dynamic::get_thread_index(0, 1);
        const Value values = groups[i];
        Value total = starts[i];
        sums.at({i}).store(dynamic::tabulate(type, [&](int k) {
            const Value prefix = std::exchange(total, total + values[k]);
            return inclusive ? total : prefix;
        }));
    });
}

/// Returns the kernel that serially scans the elements from `first` on, starting from the last element of
/// `starts` if `first` > 0. With `in_place` it has no `values` parameter, which proves to the compiler that
/// each iteration reads only the element that it writes.
AnyKernel get_tail_scan_kernel(Scalar scalar, bool in_place) {
    return dynamic::get_or_create_kernel(in_place ? "scan_tail_in_place(sums, starts, first, inclusive)"
                                                  : "scan_tail(sums, values, starts, first, inclusive)",
                                         {{scalar}}, [=] {
        const ArrayParameter sums(scalar, true);
        const ArrayParameter values = in_place ? sums : ArrayParameter(scalar, false);
        const ArrayParameter starts(scalar, false);
        const Value first = add_value_parameter(Scalar::I32);
        const Value inclusive = add_value_parameter(Scalar::Bool);
        const dynamic::Variable total(Value::zero(scalar));
        dynamic::emit_if(first > 0, [&] { total.set(starts[starts.size() - 1]); });
        dynamic::for_range(first, values.size(), [&](const Value& i) {
            const Value prefix = total.get();
            total.set(prefix + values[i]);
            sums.at({i}).store(select(inclusive, total.get(), prefix));
        });
    });
}

bool is_same_view(const AnyArray& a, const AnyArray& b) {
    return a.base() == b.base() && a.view() == b.view();
}

void scan_contiguous(const AnyArray& values, const AnyArray& sums, bool inclusive) {
    const Scalar scalar = values.type().scalar;
    const std::int64_t group_count =
        values.size() > max_serial_scan_size ? values.size() / scan_group_size : 0;
    const AnyArray starts(values.device(), {group_count + 1}, Constant(values.type()));
    if (group_count > 0) {
        const auto view_as_groups = [&](const AnyArray& array) {
            return array.slice(0, 0, group_count * scan_group_size)
                .reshaped({group_count}, Type::vector(scalar, scan_group_size));
        };
        launch_any(get_group_sums_kernel(scalar), group_count, {view_as_groups(values), starts});
        scan_contiguous(starts, starts, false);
        launch_any(get_group_scan_kernel(scalar, inclusive), group_count,
                   {view_as_groups(values), starts, view_as_groups(sums)});
    }
    const bool in_place = is_same_view(values, sums);
    std::vector<AnyArgument> arguments{
        sums, values, starts, Constant(static_cast<int>(group_count * scan_group_size)), Constant(inclusive)};
    if (in_place) {
        arguments.erase(arguments.begin());
    }
    launch_any(get_tail_scan_kernel(scalar, in_place), 1, arguments);
}

const Kernel convert_flags_kernel{
    "compact_convert_flags(flags, counts)",
    [](Array<const bool> flags, Array<int> counts) { counts[tid()] = Int(flags[tid()]); }};

AnyKernel get_compact_kernel(Type type) {
    return dynamic::get_or_create_kernel("compact(values, flags, output_indices, packed)", {{type}}, [=] {
        const ArrayParameter values(type, false);
        const ArrayParameter flags(Scalar::Bool, false);
        const ArrayParameter output_indices(Scalar::I32, false);
        const ArrayParameter packed(type, true);
        const Value i = dynamic::get_thread_index(0, 1);
        dynamic::emit_if(flags[i], [&] { packed.at({output_indices[i]}).store(values[i]); });
    });
}

} // namespace

void array_scan(const AnyArray& values, const AnyArray& sums, bool inclusive) {
    check_arguments(is_numeric_rank_1(values) && values.type().is_scalar() &&
                        is_rank_1(sums, values.size()) && sums.type() == values.type(),
                    "array_scan", "values and sums to be scalar arrays of rank 1 with the same type and size",
                    {values, sums});
    if (values.is_contiguous() && sums.is_contiguous() &&
        (is_same_view(values, sums) || !values.overlaps(sums))) {
        return scan_contiguous(values, sums, inclusive);
    }
    const AnyArray temporary(values.device(), values.shape(), Constant(values.type()));
    copy(values, temporary);
    scan_contiguous(temporary, temporary, inclusive);
    copy(temporary, sums);
}

void compact(const AnyArray& values, const DeviceArray<bool>& flags, const AnyArray& packed,
             const DeviceArray<int>& count) {
    check_arguments(
        is_rank_1(values, flags.size()) && is_rank_1(packed) &&
            are_layout_compatible(packed.type(), values.type()) && is_rank_1(count, 1),
        "compact",
        "values and packed to be arrays of rank 1 with the same type, flags to have the size of values, "
        "and count to be one int",
        {values, flags, packed, count});
    const std::int64_t size = values.size();
    AnyArray source = values;
    if (values.overlaps(packed)) {
        source = AnyArray(values.device(), {size}, Constant(values.type()));
        copy(values, source);
    }
    const DeviceArray<int> output_indices(values.device(), size + 1);
    launch(convert_flags_kernel, size, flags, output_indices);
    scan_contiguous(output_indices, output_indices, false);
    launch_any(get_compact_kernel(values.type()), size, {source, flags, output_indices, packed});
    copy(output_indices.slice(0, size, size + 1), count);
}

} // namespace weft
