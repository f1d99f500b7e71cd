#pragma once

#include <weft/dsl/var.hpp>

#pragma GCC visibility push(default)

namespace weft {

namespace detail {

template <class A>
concept Aggregate = HostType<HostOf<A>> && !HostScalar<HostOf<A>>;

/// Selects the result type of an operation. Precedence: non-scalar operand, then traced scalar, then literal.
template <class A, class... Rest>
struct TypePromotion {
    using Host = HostOf<A>;
};

template <class A, class B, class... Rest>
struct TypePromotion<A, B, Rest...>
    : TypePromotion<std::conditional_t<Aggregate<A> || (Traced<A> && !Aggregate<B>), A, B>, Rest...> {};

template <class... Operands>
using CommonType = typename TypePromotion<Operands...>::Host;

/// Operands that have a common type, at least one of them traced. Traced values have no implicit conversions.
template <class... Operands>
concept CompatibleOperands = (Traced<Operands> || ...) && HostType<CommonType<Operands...>> &&
                             (OperandOf<Operands, CommonType<Operands...>> && ...);

template <class... Operands>
concept NumericOperands =
    CompatibleOperands<Operands...> && HostScalar<ComponentOf<CommonType<Operands...>>> &&
    !std::same_as<ComponentOf<CommonType<Operands...>>, bool>;

template <class... Operands>
concept FloatOperands =
    CompatibleOperands<Operands...> && std::floating_point<ComponentOf<CommonType<Operands...>>>;

template <class... Operands>
concept BitwiseOperands =
    CompatibleOperands<Operands...> && std::integral<ComponentOf<CommonType<Operands...>>>;

template <class... Operands>
concept IntegerOperands = BitwiseOperands<Operands...> && NumericOperands<Operands...>;

template <class... Operands>
concept OrderedOperands = NumericOperands<Operands...> && HostScalar<CommonType<Operands...>>;

/// The deduced type of a forwarding reference to a writable array element, or to one of its components.
template <class A>
concept WritableElement = std::same_as<A, Var<HostOf<A>>>;

/// Traces `element op= operand`, where `element` has `type`. The update is atomic unless the indices prove
/// that no other thread updates the same element.
void update_element(const dynamic::Variable& element, Type type, ir::Op op, const dynamic::Value& operand,
                    Location location = {});

/// The left operand of `&&` (`EvaluateRightIf` is true) or `||`. C++ evaluates it before the right operand,
/// so its constructor opens the branch in which the right operand is traced, and the operator closes that
/// branch.
template <bool EvaluateRightIf>
class ShortCircuit {
public:
    ShortCircuit(const Bool& left, Location location = Location::here()) : result_(left.value()) {
        dynamic::begin_if(EvaluateRightIf ? left.value() : ~left.value(), location);
    }

    Bool end_branch(const Bool& right) const {
        result_.set(right.value());
        dynamic::begin_else();
        dynamic::end_if();
        return Bool(result_.get());
    }

private:
    dynamic::Variable result_;
};

} // namespace detail

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are operator tokens
#define WEFT_DEFINE(op, Requirement, function, opcode)                                                       \
    template <class A, class B>                                                                              \
        requires detail::Requirement<A, B>                                                                   \
    Var<detail::CommonType<A, B>> operator op(const A& a, const B& b) {                                      \
        using T = detail::CommonType<A, B>;                                                                  \
        const dynamic::Value left = detail::to_dynamic<T>(a);                                                \
        return Var<T>(dynamic::function(left, detail::to_dynamic<T>(b)));                                    \
    }                                                                                                        \
    template <detail::Traced A, detail::OperandOf<detail::HostOf<A>> B>                                      \
    void operator op## = (A && a, const B& b) {                                                              \
        using T = detail::HostOf<A>;                                                                         \
        if constexpr (detail::WritableElement<A> && detail::Requirement<A, B>) {                             \
            detail::update_element(a.variable(), type_descriptor<T>, ir::Op::opcode,                         \
                                   detail::to_dynamic<T>(b));                                                \
        } else {                                                                                             \
            std::forward<A>(a) = a op b;                                                                     \
        }                                                                                                    \
    }
WEFT_DEFINE(+, NumericOperands, operator+, Add)
WEFT_DEFINE(-, NumericOperands, operator-, Sub)
WEFT_DEFINE(*, NumericOperands, multiply, Mul)
WEFT_DEFINE(&, BitwiseOperands, operator&, And)
WEFT_DEFINE(|, BitwiseOperands, operator|, Or)
WEFT_DEFINE(^, BitwiseOperands, operator^, Xor)
WEFT_DEFINE(<<, IntegerOperands, operator<<, Shl)
WEFT_DEFINE(>>, IntegerOperands, operator>>, Shr)
#undef WEFT_DEFINE

#define WEFT_DEFINE(op, Requirement, combine)                                                                \
    template <class A, class B>                                                                              \
        requires detail::Requirement<A, B>                                                                   \
    Bool operator op(const A& a, const B& b) {                                                               \
        using T = detail::CommonType<A, B>;                                                                  \
        const dynamic::Value left = detail::to_dynamic<T>(a);                                                \
        return Bool(dynamic::fold_components(ir::Op::combine, left op detail::to_dynamic<T>(b)));            \
    }
WEFT_DEFINE(==, CompatibleOperands, And)
WEFT_DEFINE(!=, CompatibleOperands, Or)
WEFT_DEFINE(<, OrderedOperands, And)
WEFT_DEFINE(<=, OrderedOperands, And)
WEFT_DEFINE(>, OrderedOperands, And)
WEFT_DEFINE(>=, OrderedOperands, And)
#undef WEFT_DEFINE
// NOLINTEND(bugprone-macro-parentheses)

template <detail::Traced A>
void operator/=(A&& a, const detail::Located<detail::HostOf<A>>& b) {
    if constexpr (detail::WritableElement<A>) {
        detail::update_element(a.variable(), type_descriptor<detail::HostOf<A>>, ir::Op::Div, b.value,
                               b.location);
    } else {
        std::forward<A>(a) = a / b;
    }
}

template <detail::Traced A>
void operator%=(A&& a, const detail::Located<detail::HostOf<A>>& b) {
    if constexpr (detail::WritableElement<A>) {
        detail::update_element(a.variable(), type_descriptor<detail::HostOf<A>>, ir::Op::Rem, b.value,
                               b.location);
    } else {
        std::forward<A>(a) = a % b;
    }
}

template <detail::Traced A>
    requires detail::IntegerOperands<A>
void operator++(A&& a) {
    std::forward<A>(a) += 1;
}

template <detail::Traced A>
    requires detail::IntegerOperands<A>
void operator--(A&& a) {
    std::forward<A>(a) -= 1;
}

template <class T>
    requires detail::NumericOperands<Var<T>>
Var<T> operator-(const Var<T>& a) {
    return Var<T>(-a.value());
}

template <class T>
    requires detail::IntegerOperands<Var<T>>
Var<T> operator~(const Var<T>& a) {
    return Var<T>(~a.value());
}

inline Bool operator!(const Bool& a) {
    return Bool(~a.value());
}

/// These short-circuit as in C++, so `i < n && a[i] > 0` cannot fault.
inline Bool operator&&(const detail::ShortCircuit<true>& left, const Bool& right) {
    return left.end_branch(right);
}
inline Bool operator||(const detail::ShortCircuit<false>& left, const Bool& right) {
    return left.end_branch(right);
}

template <std::same_as<bool> Flag>
Bool operator&&(const Bool& left, Flag right) {
    return left & right;
}

template <std::same_as<bool> Flag>
Bool operator||(const Bool& left, Flag right) {
    return left | right;
}

// These overloads are rejected: the right operand would already have been traced without a guarding branch.
template <std::same_as<bool> Flag>
Bool operator&&(Flag /*left*/, const Bool& right) {
    static_assert(detail::dependent_false<Flag>,
                  "a host bool cannot guard a traced value: write Bool(flag) && ...");
    return right;
}

template <std::same_as<bool> Flag>
Bool operator||(Flag /*left*/, const Bool& right) {
    static_assert(detail::dependent_false<Flag>,
                  "a host bool cannot guard a traced value: write Bool(flag) || ...");
    return right;
}

} // namespace weft

#pragma GCC visibility pop
