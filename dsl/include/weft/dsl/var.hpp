#pragma once

#include <weft/dsl/builtins.hpp>

#include <utility>

#pragma GCC visibility push(default)

namespace weft {

/// A traced variable of type `T` with value semantics: a copy is a new variable, and assignment overwrites
/// the value.
///
/// An array subscript loads immediately and returns a temporary `Var` that records the source element.
/// Assigning to such a temporary stores to the array, so `a[i] = x` and `a[i].y += 1` need no proxy type.
template <class T>
class Var;

namespace detail {

/// A C++ arithmetic type that is a valid literal for `T`: `2` is valid for a float, but `0.5` is invalid for
/// an integer.
template <class Number, class T>
concept LiteralOf =
    HostScalar<T> && std::is_arithmetic_v<Number> && std::same_as<Number, bool> == std::same_as<T, bool> &&
    (!std::integral<T> || std::integral<Number>);

template <class>
inline constexpr bool dependent_false = false;

template <class A>
struct OperandTraits {
    static constexpr bool is_traced = false;
    using Host = A;
};

template <class T>
struct OperandTraits<Var<T>> {
    static constexpr bool is_traced = true;
    using Host = T;
};

template <class A>
concept Traced = OperandTraits<std::remove_cvref_t<A>>::is_traced;

template <class A>
using HostOf = typename OperandTraits<std::remove_cvref_t<A>>::Host;

/// A valid operand of an operation on `T`: a traced or host value of `T` or of its component type.
template <class A, class T>
concept OperandOf =
    std::same_as<HostOf<A>, T> || std::same_as<HostOf<A>, ComponentOf<T>> || LiteralOf<A, ComponentOf<T>>;

template <class T, OperandOf<T> A>
dynamic::Value to_dynamic(const A& operand) {
    if constexpr (Traced<A>) {
        return operand.value();
    } else if constexpr (std::is_arithmetic_v<A>) {
        return dynamic::Value(Constant(static_cast<ComponentOf<T>>(operand)));
    } else {
        return dynamic::Value(Constant(operand));
    }
}

/// An operand with its call site, for operators, which cannot have default arguments.
template <class T>
struct Located {
    dynamic::Value value;
    Location location;

    template <OperandOf<T> A>
    Located(const A& operand, Location call_site = Location::here())
        : value(to_dynamic<T>(operand)), location(call_site) {}
};

/// Defines `/` and `%` for `Var<T>`. They record their source location because integer division by zero is a
/// fault.
template <class T>
struct DivisionOperators {
    friend Var<T> operator/(const Located<T>& a, const Located<T>& b) {
        return Var<T>(dynamic::apply(ir::Op::Div, {a.value, b.value}, b.location));
    }
    friend Var<T> operator%(const Located<T>& a, const Located<T>& b) {
        return Var<T>(dynamic::apply(ir::Op::Rem, {a.value, b.value}, b.location));
    }
};

/// Iterates over the components of a value to initialize the scalar variables of a `Var`.
class ComponentCursor {
public:
    explicit ComponentCursor(dynamic::Value value) : value_(std::move(value)) {}
    explicit ComponentCursor(const dynamic::ElementRef& element)
        : value_(element.load()), source_element_(&element) {}

    dynamic::Variable declare_next(Scalar type) {
        const dynamic::Variable variable((value_.is_literal() ? value_ : value_[component_index_]).as(type));
        if (source_element_ != nullptr) {
            variable.set_load_origin(*source_element_, value_, component_index_);
        }
        ++component_index_;
        return variable;
    }

private:
    dynamic::Value value_;
    const dynamic::ElementRef* source_element_ = nullptr;
    int component_index_ = 0;
};

/// The traced counterparts of the members of `T`, with the same names. `for_each_member` visits them in
/// order.
template <class T>
struct Members;

template <class Element, int N>
struct IndexedMembers : vec<Var<Element>, N> {
    using Storage = vec<Var<Element>, N>;

    explicit IndexedMembers(ComponentCursor& cursor)
        : IndexedMembers(cursor, std::make_integer_sequence<int, N>()) {}

    /// Preserves the value category of `self`, so that `a[i][k] = x` stores to the array.
    template <class Self>
    auto&& operator[](this Self&& self, int k) {
        dynamic::check_component(N, k);
        return std::forward_like<Self>(self.Storage::operator[](k));
    }

    template <class Visit>
    void for_each_member(const Visit& visit) const {
        for (int k = 0; k < N; ++k) {
            visit((*this)[k]);
        }
    }

private:
    template <int... K>
    IndexedMembers(ComponentCursor& cursor, std::integer_sequence<int, K...> /*indices*/)
        : vec<Var<Element>, N>{(static_cast<void>(K), Var<Element>(cursor))...} {}
};

template <class T, int N>
struct Members<vec<T, N>> : IndexedMembers<T, N> {
    using IndexedMembers<T, N>::IndexedMembers;
};

template <class T>
struct Members<quaternion<T>> : IndexedMembers<T, 4> {
    using IndexedMembers<T, 4>::IndexedMembers;
};

template <class T, int Rows, int Columns>
struct Members<mat<T, Rows, Columns>> : IndexedMembers<vec<T, Columns>, Rows> {
    using IndexedMembers<vec<T, Columns>, Rows>::IndexedMembers;
};

template <class T>
struct Members<transformation<T>> {
    explicit Members(ComponentCursor& cursor) : p(cursor), q(cursor) {}

    template <class Visit>
    void for_each_member(const Visit& visit) const {
        visit(p);
        visit(q);
    }

    Var<vec<T, 3>> p;
    Var<quaternion<T>> q;
};

/// Traced values and literals whose concatenated components form a `T`.
template <class T, class... Arguments>
concept ConcatenatesTo =
    sizeof...(Arguments) > 1 && HostScalar<ComponentOf<T>> &&
    ((LiteralOf<Arguments, ComponentOf<T>> || std::same_as<ComponentOf<HostOf<Arguments>>, ComponentOf<T>>) &&
     ...) &&
    (type_descriptor<std::conditional_t<std::is_arithmetic_v<Arguments>, int, HostOf<Arguments>>>.component_count +
     ...) == type_descriptor<T>.component_count;

} // namespace detail

template <HostScalar T>
class Var<T> : detail::DivisionOperators<T> {
public:
    Var(Location location = Location::here())
        : variable_(dynamic::Value(Constant(T{}), location), location) {}

    template <detail::LiteralOf<T> Number>
    Var(Number literal, Location location = Location::here())
        : variable_(dynamic::Value(Constant(static_cast<T>(literal)), location), location) {}

    Var(const Var& other, Location location = Location::here()) : variable_(other.value(), location) {}

    template <HostScalar From>
    explicit Var(const Var<From>& other) : Var(dynamic::convert(other.value(), type_descriptor<T>.scalar)) {}

    template <std::same_as<dynamic::Value> Dynamic>
    explicit Var(const Dynamic& value) : variable_(value.as(type_descriptor<T>.scalar)) {}

    explicit Var(const dynamic::ElementRef& element) : Var(element.load()) {
        variable_.set_load_origin(element, value(), 0);
    }
    explicit Var(detail::ComponentCursor& cursor)
        : variable_(cursor.declare_next(type_descriptor<T>.scalar)) {}

    ~Var() = default;

    // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): self-assignment is a no-op
    Var& operator=(const Var& other) & {
        variable_.set(other.value());
        return *this;
    }

    // NOLINTNEXTLINE(misc-unconventional-assign-operator): an element store cannot be chained
    void operator=(const Var& other) && { variable_.get_store_target().store(other.value()); }

    template <class Never = void>
    explicit operator bool() const {
        static_assert(detail::dependent_false<Never>,
                      "a traced value is not known until the kernel runs: write WEFT_IF "
                      "for if, WEFT_WHILE for while, and select for ?:");
        return false;
    }

    dynamic::Value value() const { return variable_.get(); }
    const dynamic::Variable& variable() const { return variable_; }

private:
    dynamic::Variable variable_;
};

/// A vector, matrix, quaternion, transformation or struct, zero-initialized by default.
template <class T>
class Var : public detail::Members<T>, detail::DivisionOperators<T> {
    static_assert(HostType<T>, "this type cannot be traced; declare a struct with WEFT_STRUCT");
    using Component = ComponentOf<T>;

public:
    Var() : Var(dynamic::Value(Constant(type_descriptor<T>))) {}
    Var(const T& literal) : Var(dynamic::Value(Constant(literal))) {}
    Var(const Var& other) = default;

    /// Concatenates scalars or aggregates: `Vec4(v, 1)`, the rows of a matrix, `Transform(p, q)`.
    template <class... Arguments>
        requires detail::ConcatenatesTo<T, Arguments...>
    Var(const Arguments&... arguments)
        : Var(dynamic::join({detail::to_dynamic<
              std::conditional_t<std::is_arithmetic_v<Arguments>, Component, detail::HostOf<Arguments>>>(
              arguments)...})) {}

    /// Broadcasts `scalar` to every component.
    template <detail::OperandOf<Component> Operand>
        requires HostScalar<Component>
    explicit Var(const Operand& scalar) : Var(detail::to_dynamic<Component>(scalar)) {}

    template <class From>
        requires(!std::same_as<From, T> && type_descriptor<T>.kind != TypeKind::Struct &&
                 type_descriptor<From>.with_scalar(type_descriptor<T>.scalar) == type_descriptor<T>)
    explicit Var(const Var<From>& other) : Var(dynamic::convert(other.value(), type_descriptor<T>.scalar)) {}

    template <std::same_as<dynamic::Value> Dynamic>
    explicit Var(const Dynamic& value) : Var(detail::ComponentCursor(value)) {}

    explicit Var(const dynamic::ElementRef& element) : Var(detail::ComponentCursor(element)) {}
    explicit Var(detail::ComponentCursor& cursor) : detail::Members<T>(cursor) {}

    ~Var() = default;
    Var& operator=(const Var& other) & = default;

    // NOLINTNEXTLINE(misc-unconventional-assign-operator): as for scalars
    void operator=(const Var& other) && { variable().get_store_target().store(other.value()); }

    dynamic::Value value() const {
        ir::Values ids;
        this->for_each_member([&](const auto& member) { member.value().append_to(ids); });
        return {type_descriptor<T>, std::move(ids)};
    }

    /// The variable of the first component, whose load origin is that of the whole value.
    const dynamic::Variable& variable() const {
        const dynamic::Variable* first = nullptr;
        this->for_each_member(
            [&](const auto& member) { first = first != nullptr ? first : &member.variable(); });
        return *first;
    }

private:
    explicit Var(detail::ComponentCursor&& cursor) : Var(cursor) {}
};

using Bool = Var<bool>;
using Int8 = Var<std::int8_t>;
using UInt8 = Var<std::uint8_t>;
using Int16 = Var<std::int16_t>;
using UInt16 = Var<std::uint16_t>;
using Int = Var<std::int32_t>;
using UInt = Var<std::uint32_t>;
using Int64 = Var<std::int64_t>;
using UInt64 = Var<std::uint64_t>;
using Half = Var<half>;
using Float = Var<float>;
using Double = Var<double>;
using Vec2 = Var<vec2>;
using Vec3 = Var<vec3>;
using Vec4 = Var<vec4>;
using Vec2d = Var<vec2d>;
using Vec3d = Var<vec3d>;
using Vec4d = Var<vec4d>;
using Vec2i = Var<vec2i>;
using Vec3i = Var<vec3i>;
using Vec4i = Var<vec4i>;
using Mat22 = Var<mat22>;
using Mat33 = Var<mat33>;
using Mat44 = Var<mat44>;
using Mat22d = Var<mat22d>;
using Mat33d = Var<mat33d>;
using Mat44d = Var<mat44d>;
using Quat = Var<quat>;
using Quatd = Var<quatd>;
using Transform = Var<transformf>;
using Transformd = Var<transformd>;
using SpatialVector = Var<spatial_vector>;
using SpatialMatrix = Var<spatial_matrix>;

} // namespace weft

#pragma GCC visibility pop
