#pragma once

#include <weft/dsl/var.hpp>

#include <array>

#pragma GCC visibility push(default)

/// Kernel-side array types. An array of `const T` is read-only.
namespace weft {

namespace detail {

using Index = Located<int>;

/// The result type of a subscript expression. It is assignable only if `T` is not const.
template <class T>
using SubscriptResult =
    std::conditional_t<std::is_const_v<T>, const Var<std::remove_const_t<T>>, Var<std::remove_const_t<T>>>;

template <class T, int Rank>
class Indexable {
public:
    explicit Indexable(const dynamic::ArrayRef& array) : array_(array) {}

    template <std::convertible_to<Index>... Rest>
        requires(sizeof...(Rest) + 1 == Rank)
    SubscriptResult<T> operator[](const Index& first, const Rest&... rest) const {
        return (*this)(first, rest...);
    }

    template <std::convertible_to<Index>... Rest>
        requires(sizeof...(Rest) + 1 == Rank)
    SubscriptResult<T> operator()(const Index& first, const Rest&... rest) const {
        return load_element({first.value, Index(rest).value...}, first.location);
    }

    Int extent(int dimension) const { return Int(array_.extent(dimension)); }
    const dynamic::ArrayRef& ref() const { return array_; }

protected:
    SubscriptResult<T> load_element(const std::vector<dynamic::Value>& indices, Location location) const {
        return SubscriptResult<T>(dynamic::ElementRef(array_, indices, location));
    }

private:
    dynamic::ArrayRef array_;
};

} // namespace detail

/// An array of 1 to 4 dimensions: `a[i]`, and `a[i, j]` or `a(i, j)`.
template <class T, int Rank = 1>
class Array : public detail::Indexable<T, Rank> {
    static_assert(Rank >= 1 && Rank <= max_rank, "an array has 1 to 4 dimensions");

public:
    using detail::Indexable<T, Rank>::Indexable;

    operator Array<const T, Rank>() const
        requires(!std::is_const_v<T>)
    {
        return Array<const T, Rank>(this->ref());
    }

    Int size() const
        requires(Rank == 1)
    {
        return this->extent(0);
    }
};

/// The current thread's row of a row array. With `Rank` 2 it has a fixed number of layers: `slots(layer, i)`.
template <class T, int Rank = 1>
class Row : public detail::Indexable<T, Rank> {
    static_assert(Rank == 1 || Rank == 2, "a row has 1 or 2 dimensions");

public:
    using detail::Indexable<T, Rank>::Indexable;

    operator Row<const T, Rank>() const
        requires(!std::is_const_v<T>)
    {
        return Row<const T, Rank>(this->ref());
    }

    /// The row's element count. Indices greater than or equal to it are out of bounds.
    Int size() const { return this->extent(Rank - 1); }
    Int capacity() const { return Int(this->ref().capacity()); }

    /// Returns the element at index `i` modulo `size()`.
    detail::SubscriptResult<T> cyclic(const detail::Index& i) const
        requires(Rank == 1)
    {
        return this->load_element({dynamic::wrap(i.value, size().value())}, i.location);
    }

    /// Sets the element count of this row in every array that shares the same `Rows`. Requires a launch over
    /// `each_row`.
    void resize(const detail::Index& count) const
        requires(!std::is_const_v<T>)
    {
        this->ref().resize(count.value, count.location);
    }
};

/// The current row's entry in an array with one entry per row: `*length`.
template <class T>
class PerRow : public detail::Indexable<T, 0> {
public:
    using detail::Indexable<T, 0>::Indexable;

    detail::SubscriptResult<T> operator*() const { return this->load_element({}, {}); }
};

/// A thread-private, zero-initialized array. Its length is a trace-time constant.
template <HostType T>
class Local : public Array<T> {
public:
    explicit Local(int length, Location location = Location::here())
        : Array<T>(dynamic::ArrayRef::create_local(type_descriptor<T>, {length}, location)) {}

    // Not copyable, because a copy would alias the elements. Pass it as an `Array<T>`, which has reference
    // semantics.
    Local(const Local&) = delete;
    Local& operator=(const Local&) = delete;
    ~Local() = default;
};

/// Returns the index of the first element of `sorted` that is not less than `value`, or the last index if
/// there is none.
template <class T>
Int lower_bound(const Array<T>& sorted, const Var<std::remove_const_t<T>>& value,
                Location location = Location::here()) {
    const auto load_element = [&](const dynamic::Value& i) {
        return dynamic::ElementRef(sorted.ref(), {i}, location).load();
    };
    return Int(dynamic::lower_bound(load_element, 0, sorted.size().value(), value.value()));
}

/// The thread's index in a one-dimensional launch.
inline Int tid(Location location = Location::here()) {
    return Int(dynamic::get_thread_index(0, 1, location));
}

/// The thread's indices in a multidimensional launch: `auto [i, j] = tid<2>();`
template <int Rank>
    requires(Rank >= 2 && Rank <= max_rank)
std::array<Int, Rank> tid(Location location = Location::here()) {
    std::array<Int, Rank> indices;
    for (int d = 0; d < Rank; ++d) {
        indices[d] = Int(dynamic::get_thread_index(d, Rank, location));
    }
    return indices;
}

/// The thread's row index in a launch over `each_row` or `each_element`.
inline Int row() {
    return Int(dynamic::get_row_index());
}

/// The thread's element index within its row in a launch over `each_element`.
inline Int element() {
    return Int(dynamic::get_element_index());
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types
/// Atomics take an array element, as in `atomic_add(total[0], x)`, and return its previous value. On a
/// vector, each component is updated by a separate atomic operation.
#define WEFT_ATOMIC(name, op, condition)                                                                     \
    template <class T>                                                                                       \
        requires(HostScalar<ComponentOf<T>> && !std::same_as<ComponentOf<T>, bool> && condition)             \
    Var<T> name(Var<T>&& target, const std::type_identity_t<Var<T>>& value) {                                \
        return Var<T>(target.variable().get_store_target().atomic(ir::Op::op, {value.value()}));             \
    }
WEFT_ATOMIC(atomic_add, AtomicAdd, true)
WEFT_ATOMIC(atomic_min, AtomicMin, true)
WEFT_ATOMIC(atomic_max, AtomicMax, true)
WEFT_ATOMIC(atomic_exchange, AtomicExchange, true)
WEFT_ATOMIC(atomic_and, AtomicAnd, std::integral<ComponentOf<T>>)
WEFT_ATOMIC(atomic_or, AtomicOr, std::integral<ComponentOf<T>>)
WEFT_ATOMIC(atomic_xor, AtomicXor, std::integral<ComponentOf<T>>)
#undef WEFT_ATOMIC
// NOLINTEND(bugprone-macro-parentheses)

template <class T>
Var<T> atomic_sub(Var<T>&& target, const std::type_identity_t<Var<T>>& value) {
    return atomic_add(std::move(target), Var<T>(-value.value()));
}

/// Stores `value` if the element is bitwise equal to `expected`. Returns the previous value.
template <HostScalar T>
    requires(!std::same_as<T, bool>)
Var<T> atomic_cas(Var<T>&& target, const std::type_identity_t<Var<T>>& expected,
                  const std::type_identity_t<Var<T>>& value) {
    return Var<T>(
        target.variable().get_store_target().atomic(ir::Op::AtomicCas, {expected.value(), value.value()}));
}

} // namespace weft

#pragma GCC visibility pop
