#pragma once

#include <weft/dsl/float_mode.hpp>
#include <weft/dsl/kernel.hpp>
#include <weft/runtime/rows.hpp>

#include <variant>

#pragma GCC visibility push(default)

namespace weft {

/// Selects the rows that a launch processes: those whose element is true, or all rows if empty.
using RowMask = std::optional<DeviceArray<bool>>;

/// The index space of a launch: a thread count, up to four extents in braces, `each_row(...)` or
/// `each_element(...)`.
struct Domain {
    using Kind = ir::LaunchKind;

    Domain(std::int64_t size) : dimensions{size} {}
    Domain(std::initializer_list<std::int64_t> shape) : dimensions(shape) {}
    Domain(Shape shape) : dimensions(std::move(shape)) {}
    Domain(Kind launch_kind, const Rows& launch_rows, RowMask active)
        : kind(launch_kind), rows(launch_rows), mask(std::move(active)) {}

    /// Returns a copy bound to `launch_device`. Required for a kernel that has no array argument.
    Domain on(const Device& launch_device) const {
        Domain domain = *this;
        domain.device = launch_device;
        return domain;
    }

    Kind kind = Kind::Grid;
    Shape dimensions;
    std::optional<Rows> rows;
    RowMask mask;
    std::optional<Device> device;
};

/// One thread per row. A row whose `active` element is false is skipped and keeps its contents.
inline Domain each_row(const Rows& rows, const RowMask& active = {}) {
    return {Domain::Kind::EachRow, rows, active};
}

/// One thread per element below its row's count.
inline Domain each_element(const Rows& rows, const RowMask& active = {}) {
    return {Domain::Kind::EachElement, rows, active};
}

using AnyArgument = std::variant<Constant, AnyParameter, AnyArray>;

/// Validates `arguments` against the kernel's parameters and runs the kernel on their device, or records the
/// launch if the calling thread is capturing on that device. The next synchronization throws any
/// `KernelFault`.
void launch_any(const AnyKernel& kernel, const Domain& domain, const std::vector<AnyArgument>& arguments);

/// Compiles `kernel` for the host CPU, and for a GPU if NVRTC is available, without running it. Returns the
/// names of the compilers used.
std::vector<std::string> check_compiles(const AnyKernel& kernel);

/// Copies only the elements in `domain`: row arrays over `each_element`, or arrays with one element per row
/// over `each_row`. These overloads fuse with adjacent row launches, unlike a copy or fill of a whole array
/// that has no `Rows`.
void copy(const AnyArray& from, const AnyArray& to, const Domain& domain);
void fill(const AnyArray& array, const Constant& value, const Domain& domain);

template <HostType T>
void fill(const TypedArray<T>& array, const std::type_identity_t<T>& value, const Domain& domain) {
    fill(array, Constant(value), domain);
}

namespace detail {

/// The host values that a kernel parameter accepts.
template <class KernelParameter>
struct ArgumentFor;

template <class T>
struct ArgumentFor<Var<T>> {
    AnyArgument value;

    template <class Host>
        requires std::same_as<Host, T> || (HostScalar<T> && LiteralOf<Host, T>)
    ArgumentFor(const Host& host) {
        if constexpr (std::same_as<T, float> && !std::same_as<Host, float>) {
            value = Constant(round_to_float(host));
        } else {
            value = Constant(static_cast<T>(host));
        }
    }
    ArgumentFor(const Parameter<T>& parameter) : value(parameter) {}
};

template <class T, int Rank>
struct ArgumentFor<Array<T, Rank>> {
    AnyArgument value;

    ArgumentFor(const DeviceArray<std::remove_const_t<T>, Rank>& array) : value(array) {}

    /// All the rows of a row array, padding included.
    template <int RowRank>
        requires(std::is_const_v<T> && RowRank + 1 == Rank)
    ArgumentFor(const RowArray<std::remove_const_t<T>, RowRank>& array) : value(array) {}
};

template <class T, int Rank>
struct ArgumentFor<Row<T, Rank>> {
    AnyArgument value;

    ArgumentFor(const RowArray<std::remove_const_t<T>, Rank>& array) : value(array) {}
};

template <class T>
struct ArgumentFor<PerRow<T>> {
    AnyArgument value;

    ArgumentFor(const DeviceArray<std::remove_const_t<T>>& array) : value(array) {}
};

} // namespace detail

/// The parameter type for a function that forwards a scalar to a launch. Accepts a value or a `Parameter<T>`.
template <HostType T>
using ValueOrParameter = detail::ArgumentFor<Var<T>>;

/// `launch_any` with the argument types checked at compile time.
template <class... Parameters>
void launch(const Kernel<void(Parameters...)>& kernel, const Domain& domain,
            const std::type_identity_t<detail::ArgumentFor<Parameters>>&... arguments) {
    launch_any(kernel, domain, {arguments.value...});
}

} // namespace weft

#pragma GCC visibility pop
