#pragma once

#include <weft/dsl/arrays.hpp>
#include <weft/dsl/control.hpp>
#include <weft/dsl/functions.hpp>

#include <limits>

#pragma GCC visibility push(default)

/// Reductions and scans over a row, for kernels launched over `each_row`. They combine elements in index
/// order, so their results are independent of the vector width and the device.
namespace weft {

template <class T, class Combine>
Var<std::remove_const_t<T>> row_reduce(const Row<T>& values, Var<std::remove_const_t<T>> total,
                                       Combine combine) {
    for (const Int i : range(values.size())) {
        total = combine(total, values[i]);
    }
    return total;
}

namespace detail {

/// Returns the identity element of `min` if `IsMin` is true, otherwise that of `max`.
template <class T, bool IsMin>
Var<T> make_min_max_identity() {
    using Limits = std::numeric_limits<ComponentOf<T>>;
    if constexpr (Limits::has_infinity) {
        return Var<T>(IsMin ? Limits::infinity() : -Limits::infinity());
    } else {
        return Var<T>(IsMin ? Limits::max() : Limits::lowest());
    }
}

} // namespace detail

template <class T>
auto row_sum(const Row<T>& values) {
    return row_reduce(values, {}, [](const auto& a, const auto& b) { return a + b; });
}

/// For an empty row, returns infinity or the maximum integer.
template <class T>
auto row_min(const Row<T>& values) {
    return row_reduce(values, detail::make_min_max_identity<std::remove_const_t<T>, true>(),
                      [](const auto& a, const auto& b) { return min(a, b); });
}

template <class T>
auto row_max(const Row<T>& values) {
    return row_reduce(values, detail::make_min_max_identity<std::remove_const_t<T>, false>(),
                      [](const auto& a, const auto& b) { return max(a, b); });
}

inline Bool row_any(const Row<const bool>& flags) {
    return row_reduce(flags, false, [](const Bool& a, const Bool& b) { return a | b; });
}

/// Sets `sums[i]` to the sum of the values before index `i`, and returns the total. `values` and `sums` may
/// alias.
template <class T>
Var<T> row_exclusive_scan(const std::type_identity_t<Row<const T>>& values, const Row<T>& sums) {
    Var<T> total;
    for (const Int i : range(values.size())) {
        const Var<T> value = values[i];
        sums[i] = total;
        total += value;
    }
    return total;
}

/// Like `row_exclusive_scan`, except that `sums[i]` includes `values[i]`.
template <class T>
Var<T> row_inclusive_scan(const std::type_identity_t<Row<const T>>& values, const Row<T>& sums) {
    Var<T> total;
    for (const Int i : range(values.size())) {
        total += values[i];
        sums[i] = total;
    }
    return total;
}

} // namespace weft

#pragma GCC visibility pop
