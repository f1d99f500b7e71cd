// Rigid transformations, and the spatial vectors that they act on.

#include <weft/dsl/builtins.hpp>

namespace weft::dynamic {
namespace {

Value extract_vec3(const Value& v, int first) {
    return v.extract_components(first, Type::vector(v.scalar(), 3));
}

Value make_affine_matrix(const Value& linear, const Value& translation) {
    return tabulate(Type::matrix(linear.scalar(), 4, 4), [&](int k) {
        return k >= 12 ? k / 15 : k % 4 == 3 ? translation[k / 4] : linear(k / 4, k % 4);
    });
}

Value extract_linear_part(const Value& m) {
    return matrix_from_rows({extract_vec3(m, 0), extract_vec3(m, 4), extract_vec3(m, 8)});
}

} // namespace

Value make_transform(const Value& translation, const Value& rotation) {
    return assemble(Type::transform(translation.scalar()), {translation, rotation});
}

Value transform_identity(Scalar scalar) {
    return assemble(Type::transform(scalar), {0, 0, 0, quat_identity(scalar)});
}

Value transform_get_translation(const Value& t) {
    return extract_vec3(t.type().kind == TypeKind::Matrix ? get_matrix_column(t, 3) : t, 0);
}

Value transform_get_rotation(const Value& t) {
    return t.extract_components(3, Type::quaternion(t.scalar()));
}

Value transform_multiply(const Value& a, const Value& b) {
    return make_transform(transform_point(a, transform_get_translation(b)),
                          quat_multiply(transform_get_rotation(a), transform_get_rotation(b)));
}

Value transform_inverse(const Value& t) {
    const Value inverse_rotation = quat_inverse(transform_get_rotation(t));
    return make_transform(-quat_rotate(inverse_rotation, transform_get_translation(t)), inverse_rotation);
}

Value transform_point(const Value& t, const Value& point) {
    return transform_vector(t, point) + transform_get_translation(t);
}

Value transform_vector(const Value& t, const Value& v) {
    return t.type().kind == TypeKind::Matrix ? multiply(extract_linear_part(t), v)
                                             : quat_rotate(transform_get_rotation(t), v);
}

Value transform_from_matrix(const Value& m) {
    return make_transform(transform_get_translation(m), quat_from_matrix(m));
}

Value transform_to_matrix(const Value& t) {
    return make_affine_matrix(quat_to_matrix(transform_get_rotation(t)), transform_get_translation(t));
}

Value transform_compose(const Value& translation, const Value& rotation, const Value& scale) {
    return make_affine_matrix(quat_to_matrix(rotation) * matrix_from_rows({scale, scale, scale}),
                              translation);
}

std::array<Value, 3> transform_decompose(const Value& m) {
    const Value linear = extract_linear_part(m);
    const auto get_axis = [&](int k) { return normalize(get_matrix_column(linear, k)); };
    return {
        transform_get_translation(m),
        quat_from_matrix(matrix_from_cols({get_axis(0), get_axis(1), get_axis(2)})),
        tabulate(Type::vector(m.scalar(), 3), [&](int k) { return length(get_matrix_column(linear, k)); })};
}

Value spatial_top(const Value& v) {
    return extract_vec3(v, 0);
}

Value spatial_bottom(const Value& v) {
    return extract_vec3(v, 3);
}

Value spatial_cross(const Value& a, const Value& b) {
    return join({cross(spatial_top(a), spatial_top(b)),
                 cross(spatial_bottom(a), spatial_top(b)) + cross(spatial_top(a), spatial_bottom(b))});
}

Value spatial_cross_dual(const Value& a, const Value& b) {
    return join({cross(spatial_top(a), spatial_top(b)) + cross(spatial_bottom(a), spatial_bottom(b)),
                 cross(spatial_top(a), spatial_bottom(b))});
}

Value spatial_adjoint(const Value& rotation, const Value& shear) {
    return tabulate(Type::matrix(rotation.scalar(), 6, 6), [&](int k) {
        const int row = k / 6;
        const int column = k % 6;
        return row / 3 < column / 3 ? 0 : (row / 3 == column / 3 ? rotation : shear)(row % 3, column % 3);
    });
}

Value velocity_at_point(const Value& twist, const Value& point) {
    return spatial_bottom(twist) + cross(spatial_top(twist), point);
}

Value transform_twist(const Value& t, const Value& twist) {
    const Value angular = transform_vector(t, spatial_top(twist));
    return join(
        {angular, transform_vector(t, spatial_bottom(twist)) + cross(transform_get_translation(t), angular)});
}

/// A wrench transforms like a twist whose angular and linear halves are swapped.
Value transform_wrench(const Value& t, const Value& wrench) {
    const auto swap_halves = [](const Value& v) { return join({spatial_bottom(v), spatial_top(v)}); };
    return swap_halves(transform_twist(t, swap_halves(wrench)));
}

} // namespace weft::dynamic
