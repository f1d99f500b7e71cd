#pragma once

#include <weft/dsl/operators.hpp>

#pragma GCC visibility push(default)

/// Statically typed wrappers of the built-in functions. Scalar functions apply componentwise to vectors.
namespace weft {

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types
/// Forwards `name` to its dynamic definition. `T` is the operands' common type.
#define WEFT_BUILTIN(name, arity, Requirement, Result)                                                       \
    template <class... Operands, class T = detail::CommonType<Operands...>>                                  \
        requires(sizeof...(Operands) == arity && detail::Requirement<Operands...>)                           \
    Var<Result> name(const Operands&... operands) {                                                          \
        return Var<Result>(dynamic::name(detail::to_dynamic<T>(operands)...));                               \
    }

WEFT_BUILTIN(abs, 1, NumericOperands, T)
WEFT_BUILTIN(sign, 1, NumericOperands, T)
WEFT_BUILTIN(step, 1, NumericOperands, T)
WEFT_BUILTIN(nonzero, 1, NumericOperands, T)
WEFT_BUILTIN(min, 2, NumericOperands, T)
WEFT_BUILTIN(max, 2, NumericOperands, T)
WEFT_BUILTIN(clamp, 3, NumericOperands, T)
WEFT_BUILTIN(floordiv, 2, NumericOperands, T)

WEFT_BUILTIN(floor, 1, FloatOperands, T)
WEFT_BUILTIN(ceil, 1, FloatOperands, T)
WEFT_BUILTIN(trunc, 1, FloatOperands, T)
WEFT_BUILTIN(round, 1, FloatOperands, T)
WEFT_BUILTIN(rint, 1, FloatOperands, T)
WEFT_BUILTIN(frac, 1, FloatOperands, T)
WEFT_BUILTIN(copysign, 2, FloatOperands, T)
WEFT_BUILTIN(rounded, 1, FloatOperands, T)
WEFT_BUILTIN(fma, 3, FloatOperands, T)
WEFT_BUILTIN(lerp, 3, FloatOperands, T)
WEFT_BUILTIN(smoothstep, 3, FloatOperands, T)
WEFT_BUILTIN(isnan, 1, FloatOperands, bool)
WEFT_BUILTIN(isinf, 1, FloatOperands, bool)
WEFT_BUILTIN(isfinite, 1, FloatOperands, bool)

WEFT_BUILTIN(sqrt, 1, FloatOperands, T)
WEFT_BUILTIN(cbrt, 1, FloatOperands, T)
WEFT_BUILTIN(exp, 1, FloatOperands, T)
WEFT_BUILTIN(log, 1, FloatOperands, T)
WEFT_BUILTIN(log2, 1, FloatOperands, T)
WEFT_BUILTIN(log10, 1, FloatOperands, T)
WEFT_BUILTIN(pow, 2, FloatOperands, T)
WEFT_BUILTIN(sin, 1, FloatOperands, T)
WEFT_BUILTIN(cos, 1, FloatOperands, T)
WEFT_BUILTIN(tan, 1, FloatOperands, T)
WEFT_BUILTIN(asin, 1, FloatOperands, T)
WEFT_BUILTIN(acos, 1, FloatOperands, T)
WEFT_BUILTIN(atan, 1, FloatOperands, T)
WEFT_BUILTIN(atan2, 2, FloatOperands, T)
WEFT_BUILTIN(sinh, 1, FloatOperands, T)
WEFT_BUILTIN(cosh, 1, FloatOperands, T)
WEFT_BUILTIN(tanh, 1, FloatOperands, T)
WEFT_BUILTIN(degrees, 1, FloatOperands, T)
WEFT_BUILTIN(radians, 1, FloatOperands, T)
WEFT_BUILTIN(erf, 1, FloatOperands, T)
WEFT_BUILTIN(erfc, 1, FloatOperands, T)
WEFT_BUILTIN(erfinv, 1, FloatOperands, T)
WEFT_BUILTIN(erfcinv, 1, FloatOperands, T)

WEFT_BUILTIN(dot, 2, NumericOperands, ComponentOf<T>)
WEFT_BUILTIN(length_sq, 1, NumericOperands, ComponentOf<T>)
WEFT_BUILTIN(length, 1, FloatOperands, ComponentOf<T>)
WEFT_BUILTIN(normalize, 1, FloatOperands, T)
WEFT_BUILTIN(min, 1, NumericOperands, ComponentOf<T>)
WEFT_BUILTIN(max, 1, NumericOperands, ComponentOf<T>)
WEFT_BUILTIN(argmin, 1, NumericOperands, std::uint32_t)
WEFT_BUILTIN(argmax, 1, NumericOperands, std::uint32_t)
WEFT_BUILTIN(cw_mul, 2, NumericOperands, T)
WEFT_BUILTIN(norm_l1, 1, NumericOperands, ComponentOf<T>)
WEFT_BUILTIN(norm_huber, 2, FloatOperands, ComponentOf<T>)
WEFT_BUILTIN(norm_pseudo_huber, 2, FloatOperands, ComponentOf<T>)
WEFT_BUILTIN(smooth_normalize, 2, FloatOperands, T)
#undef WEFT_BUILTIN
// NOLINTEND(bugprone-macro-parentheses)

/// The signed area of the parallelogram spanned by `a` and `b`; positive if `b` is counterclockwise from `a`.
template <class T>
Var<T> cross(const Var<vec<T, 2>>& a, const Var<vec<T, 2>>& b) {
    return Var<T>(dynamic::cross(a.value(), b.value()));
}

template <class T>
Var<vec<T, 3>> cross(const Var<vec<T, 3>>& a, const Var<vec<T, 3>>& b) {
    return Var<vec<T, 3>>(dynamic::cross(a.value(), b.value()));
}

/// Evaluates both `a` and `b`. Use `WEFT_IF` or `&&` to guard an array access.
template <class A, class B, class T = detail::CommonType<A, B>>
    requires detail::OperandOf<A, T> && detail::OperandOf<B, T>
Var<T> select(const Bool& condition, const A& a, const B& b) {
    const dynamic::Value if_true = detail::to_dynamic<T>(a);
    return Var<T>(dynamic::select(condition.value(), if_true, detail::to_dynamic<T>(b)));
}

template <HostScalar To, HostScalar From>
    requires(sizeof(To) == sizeof(From))
Var<To> bit_cast(const Var<From>& x, Location location = Location::here()) {
    return Var<To>(dynamic::bitcast(x.value(), type_descriptor<To>.scalar, location));
}

/// Returns the non-negative remainder of `index` modulo `period`.
inline Int wrap(const Int& index, const Int& period) {
    return Int(dynamic::wrap(index.value(), period.value()));
}

/// Returns component `index` of `v`. An out-of-bounds `index` is a kernel fault.
template <class T, int N>
Var<T> component(const Var<vec<T, N>>& v, const detail::Located<int>& index) {
    dynamic::check_index(index.value, N, "a vector", index.location);
    return Var<T>(dynamic::select_component(v.value(), index.value));
}

/// Faults if `condition` is false. The fault report appends `message` to the kernel's name, as in "received a
/// negative mass".
inline void require(const Bool& condition, std::string_view message, Location location = Location::here()) {
    dynamic::require(condition.value(), message, location);
}

/// Makes the results of all atomic operations in the kernel being traced, and in its adjoint, independent of
/// the order of threads. It may be called anywhere in the kernel.
void use_deterministic_atomics(Location location = Location::here());

/// Prints at run time, like C's `printf`. Throws `TraceError` if `format` does not match `values`.
template <HostScalar... T>
void print(std::string_view format, const Var<T>&... values) {
    dynamic::print(format, {values.value()...});
}

} // namespace weft

#pragma GCC visibility pop
