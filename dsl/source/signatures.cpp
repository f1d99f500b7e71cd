#include "dsl/source/signatures.hpp"

namespace weft::source {
namespace {

using namespace dynamic;
using ir::Op;
using Body = Signature::Body;
using Values = Signature::Values;
using Input = const Value&;

Values to_result_list(const Value& value) {
    return {value};
}

template <std::size_t N>
Values to_result_list(const std::array<Value, N>& values) {
    return {values.begin(), values.end()};
}

/// Returns `location` for a parameter of type `Location`, and `arguments[index]` for any other.
template <class Parameter>
Parameter get_argument(Values& arguments, std::size_t index, Location location) {
    if constexpr (std::same_as<Parameter, Location>) {
        return location;
    } else {
        return arguments[index];
    }
}

template <class Result, class... Parameters>
Body wrap_function(Result (*function)(Parameters...)) {
    return [function](Values& arguments, Location location) {
        return [&]<std::size_t... K>(std::index_sequence<K...> /*indices*/) {
            return to_result_list(function(get_argument<Parameters>(arguments, K, location)...));
        }(std::index_sequence_for<Parameters...>());
    };
}

/// Wraps the C++ overload whose parameter types are `Parameters`.
template <class... Parameters>
Body wrap_overload(std::type_identity_t<Value (*)(Parameters...)> function) {
    return wrap_function(function);
}

Body wrap_opcode(Op op) {
    return [op](Values& arguments, Location location) {
        return Values{dynamic::apply(op, arguments, location)};
    };
}

/// Wraps `function` so that its results are assigned to the arguments after the first.
template <std::size_t N>
Body wrap_with_output_parameters(std::array<Value, N> (*function)(Input)) {
    return [function](Values& arguments, Location /*location*/) {
        std::ranges::copy(function(arguments[0]), arguments.begin() + 1);
        return Values();
    };
}

Values call_periodic_noise(Values& arguments, Location location) {
    return {pnoise(arguments[0], arguments[1], join({arguments.begin() + 2, arguments.end()}), location)};
}

Values set_translation(Values& arguments, Location /*location*/) {
    arguments[0] = make_transform(arguments[1], transform_get_rotation(arguments[0]));
    return {};
}

Values set_rotation(Values& arguments, Location /*location*/) {
    arguments[0] = make_transform(transform_get_translation(arguments[0]), arguments[1]);
    return {};
}

Value apply_unary_plus(Input x) {
    return x;
}

Value apply_logical_not(Input x) {
    return ~convert(x, Scalar::Bool);
}

Value select_by_condition(Input condition, Input if_true, Input if_false) {
    return select(convert(condition, Scalar::Bool), if_true, if_false);
}

} // namespace

const std::vector<Signature>& get_signatures() {
    static const std::vector<Signature> table{
        {"add(a: value, b: same)", wrap_opcode(Op::Add)},
        {"sub(a: value, b: same)", wrap_opcode(Op::Sub)},
        {"mul(a: scalar, b: value)", wrap_function(multiply)},
        {"mul(a: value, b: scalar)", wrap_function(multiply)},
        {"mul(a: mat, b: mat|vec)", wrap_function(multiply)},
        {"mul(a: vec, b: mat)", wrap_function(multiply)},
        {"mul(a: quat|transform, b: same)", wrap_function(multiply)},
        {"div(a: value, b: scalar)", wrap_opcode(Op::Div)},
        {"div(a: scalar, b: value)", wrap_opcode(Op::Div)},
        {"div_approx(a: value, b: scalar)", wrap_opcode(Op::Div)},
        {"floordiv(a: scalar, b: same)", wrap_function(floordiv)},
        {"mod(a: scalar|vec, b: same)", wrap_opcode(Op::Rem)},
        {"bit_and(a: value|bool, b: same)", wrap_opcode(Op::And)},
        {"bit_or(a: value|bool, b: same)", wrap_opcode(Op::Or)},
        {"bit_xor(a: value|bool, b: same)", wrap_opcode(Op::Xor)},
        {"lshift(a: value, b: same)", wrap_opcode(Op::Shl)},
        {"rshift(a: value, b: same)", wrap_opcode(Op::Shr)},
        {"invert(a: value)", wrap_opcode(Op::Not)},
        {"pos(x: value)", wrap_function(apply_unary_plus)},
        {"neg(x: value)", wrap_opcode(Op::Neg)},
        {"unot(a: scalar|bool)", wrap_function(apply_logical_not)},
        {"where(cond: bool|int8|uint8|int16|uint16|int32|uint32|int64|uint64, value_if_true: any, "
         "value_if_false: same)",
         wrap_function(select_by_condition)},

        {"min(a: scalar|vec, b: same)", wrap_opcode(Op::Min)},
        {"max(a: scalar|vec, b: same)", wrap_opcode(Op::Max)},
        {"min(a: vec)", wrap_overload<Input>(min)},
        {"max(a: vec)", wrap_overload<Input>(max)},
        {"clamp(x: scalar, low: same, high: same)", wrap_function(clamp)},
        {"abs(x: scalar|vec)", wrap_opcode(Op::Abs)},
        {"sign(x: scalar|vec)", wrap_function(sign)},
        {"copysign(x: scalar, y: same)", wrap_function(dynamic::copysign)},
        {"step(x: scalar)", wrap_function(step)},
        {"nonzero(x: scalar)", wrap_function(nonzero)},
        {"lerp(a: value, b: same, t: scalar)", wrap_function(dynamic::lerp)},
        {"smoothstep(a: scalar, b: same, x: same)", wrap_function(smoothstep)},
        {"round(x: scalar)", wrap_function(dynamic::round)},
        {"rint(x: scalar)", wrap_opcode(Op::Rint)},
        {"trunc(x: scalar)", wrap_opcode(Op::Trunc)},
        {"floor(x: scalar)", wrap_opcode(Op::Floor)},
        {"ceil(x: scalar)", wrap_opcode(Op::Ceil)},
        {"frac(x: scalar)", wrap_function(frac)},
        {"isfinite(a: value)", wrap_function(dynamic::isfinite)},
        {"isnan(a: value)", wrap_function(dynamic::isnan)},
        {"isinf(a: value)", wrap_function(dynamic::isinf)},
        {"sqrt(x: scalar)", wrap_opcode(Op::Sqrt)},
        {"cbrt(x: scalar)", wrap_opcode(Op::Cbrt)},
        {"exp(x: scalar)", wrap_opcode(Op::Exp)},
        {"log(x: scalar)", wrap_opcode(Op::Log)},
        {"log2(x: scalar)", wrap_opcode(Op::Log2)},
        {"log10(x: scalar)", wrap_opcode(Op::Log10)},
        {"pow(x: scalar, y: same)", wrap_opcode(Op::Pow)},
        {"sin(x: scalar)", wrap_opcode(Op::Sin)},
        {"cos(x: scalar)", wrap_opcode(Op::Cos)},
        {"tan(x: scalar)", wrap_opcode(Op::Tan)},
        {"asin(x: scalar)", wrap_opcode(Op::Asin)},
        {"acos(x: scalar)", wrap_opcode(Op::Acos)},
        {"atan(x: scalar)", wrap_opcode(Op::Atan)},
        {"atan2(y: scalar, x: same)", wrap_opcode(Op::Atan2)},
        {"sinh(x: scalar)", wrap_opcode(Op::Sinh)},
        {"cosh(x: scalar)", wrap_opcode(Op::Cosh)},
        {"tanh(x: scalar)", wrap_opcode(Op::Tanh)},
        {"degrees(x: scalar)", wrap_function(degrees)},
        {"radians(x: scalar)", wrap_function(radians)},
        {"erf(x: scalar)", wrap_function(dynamic::erf)},
        {"erfc(x: scalar)", wrap_function(dynamic::erfc)},
        {"erfinv(x: scalar)", wrap_function(erfinv)},
        {"erfcinv(x: scalar)", wrap_function(erfcinv)},

        {"dot(a: vec|quat, b: same)", wrap_function(dot)},
        {"ddot(a: mat, b: same)", wrap_function(dot)},
        {"cross(a: vec3, b: same)", wrap_function(cross)},
        {"outer(a: vec, b: vec)", wrap_function(outer)},
        {"length(a: vec|quat)", wrap_function(length)},
        {"length_sq(a: vec|quat)", wrap_function(length_sq)},
        {"normalize(a: vec|quat)", wrap_function(normalize)},
        {"argmin(a: vec)", wrap_function(argmin)},
        {"argmax(a: vec)", wrap_function(argmax)},
        {"cw_mul(a: vec|mat, b: same)", wrap_function(cw_mul)},
        {"cw_div(a: vec|mat, b: same)", wrap_opcode(Op::Div)},
        {"norm_l1(v: vec)", wrap_function(norm_l1)},
        {"norm_l2(v: vec)", wrap_function(length)},
        {"norm_huber(v: vec, delta: scalar = 1.0)", wrap_function(norm_huber)},
        {"norm_pseudo_huber(v: vec, delta: scalar = 1.0)", wrap_function(norm_pseudo_huber)},
        {"smooth_normalize(v: vec, delta: scalar = 1.0)", wrap_function(smooth_normalize)},
        {"skew(vec: vec3)", wrap_function(skew)},
        {"diag(vec: vec)", wrap_function(diag)},
        {"get_diag(mat: mat)", wrap_function(get_diag)},
        {"transpose(a: mat)", wrap_function(transpose)},
        {"trace(a: mat)", wrap_function(trace)},
        {"determinant(a: mat22|mat33|mat44)", wrap_function(determinant)},
        {"inverse(a: mat22|mat33|mat44)", wrap_function(inverse)},
        {"inverse_approx(a: mat22|mat33|mat44)", wrap_function(inverse)},
        {"svd2(A: mat22)", wrap_function(svd2)},
        {"svd2(A: mat22, U: &mat22, sigma: &vec2, V: &mat22)", wrap_with_output_parameters(svd2)},
        {"svd3(A: mat33)", wrap_function(svd3)},
        {"svd3(A: mat33, U: &mat33, sigma: &vec3, V: &mat33)", wrap_with_output_parameters(svd3)},
        {"qr3(A: mat33)", wrap_function(qr3)},
        {"qr3(A: mat33, Q: &mat33, R: &mat33)", wrap_with_output_parameters(qr3)},
        {"eig3(A: mat33)", wrap_function(eig3)},
        {"eig3(A: mat33, Q: &mat33, d: &vec3)", wrap_with_output_parameters(eig3)},

        {"quat_inverse(quat: quat)", wrap_function(quat_inverse)},
        {"quat_rotate(quat: quat, vec: vec3)", wrap_function(quat_rotate)},
        {"quat_rotate_inv(quat: quat, vec: vec3)", wrap_function(quat_rotate_inv)},
        {"quat_from_axis_angle(axis: vec3, angle: scalar)", wrap_function(quat_from_axis_angle)},
        {"quat_to_axis_angle(quat: quat)", wrap_function(quat_to_axis_angle)},
        {"quat_to_axis_angle(quat: quat, axis: &vec3, angle: &scalar)",
         wrap_with_output_parameters(quat_to_axis_angle)},
        {"quat_from_matrix(mat: mat33|mat44)", wrap_function(quat_from_matrix)},
        {"quat_to_matrix(quat: quat)", wrap_function(quat_to_matrix)},
        {"quat_rpy(roll: scalar, pitch: same, yaw: same)", wrap_function(quat_rpy)},
        {"quat_to_rpy(q: quat)", wrap_function(quat_to_rpy)},
        {"quat_from_euler(e: vec3, i: int32, j: int32, k: int32)", wrap_function(quat_from_euler)},
        {"quat_between_vectors(a: vec3, b: same)", wrap_function(quat_between_vectors)},
        {"quat_slerp(a: quat, b: same, t: scalar)", wrap_function(quat_slerp)},
        {"quat_twist(axis: vec3, q: quat)", wrap_function(quat_twist)},
        {"quat_twist_angle(axis: vec3, q: quat)", wrap_function(quat_twist_angle)},
        {"quat_twist_angle_signed(axis: vec3, q: quat)", wrap_function(quat_twist_angle_signed)},
        {"transform_get_translation(xform: transform)", wrap_function(transform_get_translation)},
        {"transform_get_rotation(xform: transform)", wrap_function(transform_get_rotation)},
        {"transform_set_translation(xform: &transform, p: vec3)", set_translation},
        {"transform_set_rotation(xform: &transform, q: quat)", set_rotation},
        {"transform_multiply(a: transform, b: same)", wrap_function(transform_multiply)},
        {"transform_inverse(xform: transform)", wrap_function(transform_inverse)},
        {"transform_point(xform: transform, point: vec3)", wrap_function(transform_point)},
        {"transform_point(mat: mat44, point: vec3)", wrap_function(transform_point)},
        {"transform_vector(xform: transform, vec: vec3)", wrap_function(transform_vector)},
        {"transform_vector(mat: mat44, vec: vec3)", wrap_function(transform_vector)},
        {"transform_from_matrix(mat: mat44)", wrap_function(transform_from_matrix)},
        {"transform_to_matrix(xform: transform)", wrap_function(transform_to_matrix)},
        {"transform_compose(position: vec3, rotation: quat, scale: vec3)", wrap_function(transform_compose)},
        {"transform_decompose(m: mat44)", wrap_function(transform_decompose)},
        {"transform_twist(t: transform, x: vec6)", wrap_function(transform_twist)},
        {"transform_wrench(t: transform, x: vec6)", wrap_function(transform_wrench)},
        {"spatial_dot(a: vec6, b: same)", wrap_function(dot)},
        {"spatial_cross(a: vec6, b: same)", wrap_function(spatial_cross)},
        {"spatial_cross_dual(a: vec6, b: same)", wrap_function(spatial_cross_dual)},
        {"spatial_top(svec: vec6)", wrap_function(spatial_top)},
        {"spatial_bottom(svec: vec6)", wrap_function(spatial_bottom)},
        {"spatial_adjoint(r: mat33, s: same)", wrap_function(spatial_adjoint)},
        {"velocity_at_point(qd: vec6, r: vec3)", wrap_function(velocity_at_point)},

        {"rand_init(seed: int32)", wrap_overload<Input>(rand_init)},
        {"rand_init(seed: int32, offset: int32)", wrap_overload<Input, Input>(rand_init)},
        {"randi(state: &uint32)", wrap_overload<Value&>(randi)},
        {"randi(state: &uint32, low: int32, high: int32)",
         wrap_overload<Value&, Input, Input, Location>(randi)},
        {"randu(state: &uint32)", wrap_overload<Value&>(randu)},
        {"randu(state: &uint32, low: uint32, high: uint32)",
         wrap_overload<Value&, Input, Input, Location>(randu)},
        {"randf(state: &uint32)", wrap_overload<Value&>(randf)},
        {"randf(state: &uint32, low: float32, high: float32)", wrap_overload<Value&, Input, Input>(randf)},
        {"randn(state: &uint32)", wrap_function(randn)},
        {"poisson(state: &uint32, lam: float32)", wrap_function(poisson)},
        {"sample_triangle(state: &uint32)", wrap_function(sample_triangle)},
        {"sample_unit_ring(state: &uint32)", wrap_function(sample_unit_ring)},
        {"sample_unit_disk(state: &uint32)", wrap_function(sample_unit_disk)},
        {"sample_unit_square(state: &uint32)", wrap_function(sample_unit_square)},
        {"sample_unit_cube(state: &uint32)", wrap_function(sample_unit_cube)},
        {"sample_unit_sphere(state: &uint32)", wrap_function(sample_unit_sphere)},
        {"sample_unit_sphere_surface(state: &uint32)", wrap_function(sample_unit_sphere_surface)},
        {"sample_unit_hemisphere(state: &uint32)", wrap_function(sample_unit_hemisphere)},
        {"sample_unit_hemisphere_surface(state: &uint32)", wrap_function(sample_unit_hemisphere_surface)},
        {"noise(state: uint32, x: float32)", wrap_function(noise)},
        {"noise(state: uint32, xy: vec2f)", wrap_function(noise)},
        {"noise(state: uint32, xyz: vec3f)", wrap_function(noise)},
        {"noise(state: uint32, xyzt: vec4f)", wrap_function(noise)},
        {"pnoise(state: uint32, x: float32, px: int32)", call_periodic_noise},
        {"pnoise(state: uint32, xy: vec2f, px: int32, py: int32)", call_periodic_noise},
        {"pnoise(state: uint32, xyz: vec3f, px: int32, py: int32, pz: int32)", call_periodic_noise},
        {"pnoise(state: uint32, xyzt: vec4f, px: int32, py: int32, pz: int32, pt: int32)",
         call_periodic_noise},
        {"curlnoise(state: uint32, xy: vec2f, octaves: uint32 = 1, lacunarity: float32 = 2.0, gain: float32 "
         "= 0.5)",
         wrap_function(curlnoise)},
        {"curlnoise(state: uint32, xyz: vec3f, octaves: uint32 = 1, lacunarity: float32 = 2.0, gain: float32 "
         "= 0.5)",
         wrap_function(curlnoise)},
        {"curlnoise(state: uint32, xyzt: vec4f, octaves: uint32 = 1, lacunarity: float32 = 2.0, gain: "
         "float32 = 0.5)",
         wrap_function(curlnoise)},
    };
    return table;
}

} // namespace weft::source
