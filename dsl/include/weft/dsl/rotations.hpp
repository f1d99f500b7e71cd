#pragma once

#include <weft/dsl/matrices.hpp>

#include <tuple>

#pragma GCC visibility push(default)

/// Quaternions, rigid transformations and spatial vectors, with Warp's function names. `*` composes two
/// quaternions or two transformations.
namespace weft {

namespace detail::motion {

// Type aliases for the signatures below, with components of type `T`.
template <class T>
using Real = std::type_identity_t<Var<T>>;
template <class T>
using V3 = Vec<T, 3>;
template <class T>
using V6 = Vec<T, 6>;
template <class T>
using M3 = Mat<T, 3, 3>;
template <class T>
using M4 = Mat<T, 4, 4>;
template <class T>
using M6 = Mat<T, 6, 6>;
template <class T>
using Q = Var<quaternion<T>>;
template <class T>
using X = Var<transformation<T>>;

} // namespace detail::motion

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and templates
#define WEFT_PARAMETER(Kind) const detail::motion::Kind<T>&
#define WEFT_FORWARD(Result, name, parameters, ...)                                                          \
    template <std::floating_point T>                                                                         \
    detail::motion::Result<T> name parameters {                                                              \
        return detail::motion::Result<T>(dynamic::name(__VA_ARGS__));                                        \
    }
#define WEFT_UNARY(Result, name, A) WEFT_FORWARD(Result, name, (WEFT_PARAMETER(A) a), a.value())
#define WEFT_BINARY(Result, name, A, B)                                                                      \
    WEFT_FORWARD(Result, name, (WEFT_PARAMETER(A) a, WEFT_PARAMETER(B) b), a.value(), b.value())
#define WEFT_TERNARY(Result, name, A, B, C)                                                                  \
    WEFT_FORWARD(Result, name, (WEFT_PARAMETER(A) a, WEFT_PARAMETER(B) b, WEFT_PARAMETER(C) c), a.value(),   \
                 b.value(), c.value())

WEFT_UNARY(Q, quat_inverse, Q)
WEFT_BINARY(V3, quat_rotate, Q, V3)
WEFT_BINARY(V3, quat_rotate_inv, Q, V3)
WEFT_BINARY(Q, quat_from_axis_angle, V3, Real)
WEFT_UNARY(Q, quat_from_matrix, M3)
WEFT_UNARY(Q, quat_from_matrix, M4)
WEFT_UNARY(M3, quat_to_matrix, Q)
WEFT_FORWARD(Q, quat_rpy, (const Var<T>& roll, WEFT_PARAMETER(Real) pitch, WEFT_PARAMETER(Real) yaw),
             roll.value(), pitch.value(), yaw.value())
WEFT_UNARY(V3, quat_to_rpy, Q)
WEFT_FORWARD(Q, quat_from_euler, (WEFT_PARAMETER(V3) angles, const Int& i, const Int& j, const Int& k),
             angles.value(), i.value(), j.value(), k.value())
WEFT_BINARY(Q, quat_between_vectors, V3, V3)
WEFT_TERNARY(Q, quat_slerp, Q, Q, Real)
WEFT_BINARY(Q, quat_twist, V3, Q)
WEFT_BINARY(Real, quat_twist_angle, V3, Q)
WEFT_BINARY(Real, quat_twist_angle_signed, V3, Q)

WEFT_UNARY(X, transform_inverse, X)
WEFT_BINARY(V3, transform_point, X, V3)
WEFT_BINARY(V3, transform_point, M4, V3)
WEFT_BINARY(V3, transform_vector, X, V3)
WEFT_BINARY(V3, transform_vector, M4, V3)
WEFT_UNARY(X, transform_from_matrix, M4)
WEFT_UNARY(M4, transform_to_matrix, X)
WEFT_TERNARY(M4, transform_compose, V3, Q, V3)

WEFT_UNARY(V3, spatial_top, V6)
WEFT_UNARY(V3, spatial_bottom, V6)
WEFT_BINARY(V6, spatial_cross, V6, V6)
WEFT_BINARY(V6, spatial_cross_dual, V6, V6)
WEFT_BINARY(M6, spatial_adjoint, M3, M3)
WEFT_BINARY(V3, velocity_at_point, V6, V3)
WEFT_BINARY(V6, transform_twist, X, V6)
WEFT_BINARY(V6, transform_wrench, X, V6)
#undef WEFT_TERNARY
#undef WEFT_BINARY
#undef WEFT_UNARY
#undef WEFT_FORWARD
#undef WEFT_PARAMETER
// NOLINTEND(bugprone-macro-parentheses)

template <std::floating_point T = float>
Var<quaternion<T>> quat_identity() {
    return Var<quaternion<T>>(dynamic::quat_identity(type_descriptor<T>.scalar));
}

template <std::floating_point T = float>
Var<transformation<T>> transform_identity() {
    return Var<transformation<T>>(dynamic::transform_identity(type_descriptor<T>.scalar));
}

template <std::floating_point T>
std::pair<Vec<T, 3>, Var<T>> quat_to_axis_angle(const Var<quaternion<T>>& q) {
    const auto [axis, angle] = dynamic::quat_to_axis_angle(q.value());
    return {Vec<T, 3>(axis), Var<T>(angle)};
}

/// The inverse of `transform_compose`: returns the translation, rotation and scale of `m`.
template <std::floating_point T>
std::tuple<Vec<T, 3>, Var<quaternion<T>>, Vec<T, 3>> transform_decompose(const Mat<T, 4, 4>& m) {
    const auto [translation, rotation, scale] = dynamic::transform_decompose(m.value());
    return {Vec<T, 3>(translation), Var<quaternion<T>>(rotation), Vec<T, 3>(scale)};
}

} // namespace weft

#pragma GCC visibility pop
