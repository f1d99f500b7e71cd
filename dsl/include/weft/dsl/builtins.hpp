#pragma once

#include <weft/dsl/value.hpp>

#include <array>
#include <functional>

#pragma GCC visibility push(default)

/// The built-in functions on dynamically typed values, shared by all front ends.
namespace weft::dynamic {

/// Built-ins that map to a single opcode.
// clang-format off
#define WEFT_UNARY_OPCODES(X) \
    X(abs, Abs)          X(sqrt, Sqrt)        X(floor, Floor)      X(ceil, Ceil)        X(trunc, Trunc) \
    X(rint, Rint)        X(rounded, Rounded)  X(sin, Sin)          X(cos, Cos)          X(tan, Tan) \
    X(asin, Asin)        X(acos, Acos)        X(atan, Atan)        X(sinh, Sinh)        X(cosh, Cosh) \
    X(tanh, Tanh)        X(exp, Exp)          X(log, Log)          X(log2, Log2)        X(log10, Log10) \
    X(cbrt, Cbrt)
// clang-format on
#define WEFT_BINARY_OPCODES(X) X(min, Min) X(max, Max) X(atan2, Atan2) X(pow, Pow)

#define WEFT_DEFINE(name, op)                                                                                \
    inline Value name(const Value& x) {                                                                      \
        return apply(ir::Op::op, {x});                                                                       \
    }
WEFT_UNARY_OPCODES(WEFT_DEFINE)
#undef WEFT_DEFINE

#define WEFT_DEFINE(name, op)                                                                                \
    inline Value name(const Value& a, const Value& b) {                                                      \
        return apply(ir::Op::op, {a, b});                                                                    \
    }
WEFT_BINARY_OPCODES(WEFT_DEFINE)
#undef WEFT_DEFINE

Value fma(const Value& a, const Value& b, const Value& c);
Value wrap(const Value& index, const Value& period);

Value round(const Value& x);
Value frac(const Value& x);
Value sign(const Value& x);
Value step(const Value& x);
Value nonzero(const Value& x);
Value degrees(const Value& x);
Value radians(const Value& x);
Value copysign(const Value& magnitude, const Value& sign);
Value clamp(const Value& x, const Value& low, const Value& high);
Value lerp(const Value& a, const Value& b, const Value& t);
Value smoothstep(const Value& low, const Value& high, const Value& x);
Value floordiv(const Value& a, const Value& b, Location location = {});

Value erf(const Value& x);
Value erfc(const Value& x);
Value erfinv(const Value& y);
Value erfcinv(const Value& y);

/// Compares bit patterns: 0 differs from -0, and a NaN equals itself.
Value is_bitwise_equal(const Value& a, const Value& b);

/// For a vector, these return whether the predicate is true for any component.
Value isnan(const Value& x);
Value isinf(const Value& x);
/// For a vector, returns whether every component is finite.
Value isfinite(const Value& x);

/// Left-folds the components of `vector` with `op`.
Value fold_components(ir::Op op, const Value& vector);
Value dot(const Value& a, const Value& b);
/// Returns a vector for 3D operands, and the signed parallelogram area for 2D operands.
Value cross(const Value& a, const Value& b);
Value length_sq(const Value& v);
Value length(const Value& v);
/// Maps the zero vector to zero and the zero quaternion to the identity.
Value normalize(const Value& v);
Value min(const Value& v);
Value max(const Value& v);
/// These return the u32 index of the first minimum or maximum component, ignoring NaN.
Value argmin(const Value& v);
Value argmax(const Value& v);
Value cw_mul(const Value& a, const Value& b);
Value norm_l1(const Value& v);
Value norm_huber(const Value& v, const Value& delta);
Value norm_pseudo_huber(const Value& v, const Value& delta);
Value smooth_normalize(const Value& v, const Value& delta);
/// Returns component `index` of `v`, or component 0 if the traced `index` is out of bounds.
Value select_component(const Value& v, const Value& index);

/// Binary search over the sorted index range [`begin`, `end`). Returns `end - 1` if all elements are less
/// than `value`.
Value lower_bound(const std::function<Value(const Value&)>& load_element, const Value& begin,
                  const Value& end, const Value& value);

/// The algebraic product for matrices, matrix-vector pairs, quaternions and transforms; otherwise the
/// componentwise product.
Value multiply(const Value& a, const Value& b);
Value identity(int size, Scalar scalar);
Value get_matrix_row(const Value& m, int row);
Value get_matrix_column(const Value& m, int column);
Value matrix_from_rows(const std::vector<Value>& rows);
Value matrix_from_cols(const std::vector<Value>& columns);
Value transpose(const Value& m);
Value outer(const Value& a, const Value& b);
Value skew(const Value& v);
Value diag(const Value& v);
Value get_diag(const Value& m);
Value trace(const Value& m);
/// These require a square matrix of at most 4 rows. The inverse of a singular matrix is zero.
Value determinant(const Value& m);
Value inverse(const Value& m);

/// Returns U, sigma and V with m = U diag(sigma) Vᵀ and sigma sorted by decreasing magnitude. In 3D, U and V
/// are rotations, so the last singular value has the sign of the determinant. In 2D, sigma is non-negative.
std::array<Value, 3> svd2(const Value& m);
std::array<Value, 3> svd3(const Value& m);
/// Returns a rotation Q and an upper triangular matrix R with m = Q R.
std::array<Value, 2> qr3(const Value& m);
/// Returns the eigenvectors (as columns) and the unsorted eigenvalues of the symmetric matrix `m`.
std::array<Value, 2> eig3(const Value& m);

Value quat_identity(Scalar scalar);
Value quat_multiply(const Value& a, const Value& b);
Value quat_inverse(const Value& q);
Value quat_rotate(const Value& q, const Value& v);
Value quat_rotate_inv(const Value& q, const Value& v);
Value quat_from_axis_angle(const Value& axis, const Value& angle);
std::array<Value, 2> quat_to_axis_angle(const Value& q);
Value quat_from_matrix(const Value& m);
Value quat_to_matrix(const Value& q);
Value quat_rpy(const Value& roll, const Value& pitch, const Value& yaw);
Value quat_to_rpy(const Value& q);
/// Composes extrinsic rotations about axes `i`, `j` and `k`, in that order. The angle about axis n is
/// `angles[n]`.
Value quat_from_euler(const Value& angles, const Value& i, const Value& j, const Value& k);
Value quat_between_vectors(const Value& a, const Value& b);
Value quat_slerp(const Value& a, const Value& b, const Value& t);
Value quat_twist(const Value& axis, const Value& q);
Value quat_twist_angle(const Value& axis, const Value& q);
Value quat_twist_angle_signed(const Value& axis, const Value& q);

Value make_transform(const Value& translation, const Value& rotation);
Value transform_identity(Scalar scalar);
Value transform_get_translation(const Value& t);
Value transform_get_rotation(const Value& t);
Value transform_multiply(const Value& a, const Value& b);
Value transform_inverse(const Value& t);
/// In these two functions `t` is a transform or a 4x4 matrix.
Value transform_point(const Value& t, const Value& point);
Value transform_vector(const Value& t, const Value& v);
Value transform_from_matrix(const Value& m);
Value transform_to_matrix(const Value& t);
Value transform_compose(const Value& translation, const Value& rotation, const Value& scale);
std::array<Value, 3> transform_decompose(const Value& m);

/// A spatial vector has six components: three angular (top), then three linear (bottom).
Value spatial_top(const Value& v);
Value spatial_bottom(const Value& v);
Value spatial_cross(const Value& a, const Value& b);
Value spatial_cross_dual(const Value& a, const Value& b);
Value spatial_adjoint(const Value& rotation, const Value& shear);
Value velocity_at_point(const Value& twist, const Value& point);
Value transform_twist(const Value& t, const Value& twist);
Value transform_wrench(const Value& t, const Value& wrench);

/// Warp-compatible random number generation. `state` is a u32 that each sample advances.
Value rand_init(const Value& seed);
Value rand_init(const Value& seed, const Value& offset);
Value randu(Value& state);
Value randu(Value& state, const Value& low, const Value& high, Location location = {});
Value randi(Value& state);
Value randi(Value& state, const Value& low, const Value& high, Location location = {});
Value randf(Value& state);
Value randf(Value& state, const Value& low, const Value& high);
Value randn(Value& state);
Value poisson(Value& state, const Value& mean);
Value sample_triangle(Value& state);
Value sample_unit_ring(Value& state);
Value sample_unit_disk(Value& state);
Value sample_unit_square(Value& state);
Value sample_unit_cube(Value& state);
Value sample_unit_sphere(Value& state);
Value sample_unit_sphere_surface(Value& state);
Value sample_unit_hemisphere(Value& state);
Value sample_unit_hemisphere_surface(Value& state);
/// Samples uniformly from the unit hypercube centered at the origin.
Value sample_box(Value& state, int dimension_count);

Value noise(const Value& state, const Value& point);
Value pnoise(const Value& state, const Value& point, const Value& periods, Location location = {});
Value curlnoise(const Value& state, const Value& point, const Value& octaves, const Value& lacunarity,
                const Value& gain);

/// Equivalent to C's `printf`. Length modifiers are ignored: each conversion accepts an integer or float of
/// any width.
void print(std::string_view format, const std::vector<Value>& values);

/// Expands an opcode of `Typing::Elementary` on scalar `operands` into basic operations. All devices use this
/// expansion, so their results are bitwise identical.
Value expand_elementary(ir::Op op, const std::vector<Value>& operands);

} // namespace weft::dynamic

#pragma GCC visibility pop
