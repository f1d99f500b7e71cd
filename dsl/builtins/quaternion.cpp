#include <weft/dsl/builtins.hpp>

namespace weft::dynamic {
namespace {

Value get_imaginary_part(const Value& q) {
    return q.extract_components(0, Type::vector(q.scalar(), 3));
}

Value make_quaternion(const Value& imaginary_part, const Value& real_part) {
    return assemble(Type::quaternion(imaginary_part.scalar()), {imaginary_part, real_part});
}

/// Returns the rotation by `angle` about the coordinate axis with index `axis`.
Value make_axis_rotation(const Value& axis, const Value& angle) {
    const Value unit =
        tabulate(Type::vector(angle.scalar(), 3), [&](int k) { return convert(axis == k, angle.scalar()); });
    return quat_from_axis_angle(unit, angle);
}

} // namespace

Value quat_identity(Scalar scalar) {
    return assemble(Type::quaternion(scalar), {0, 0, 0, 1});
}

Value quat_multiply(const Value& a, const Value& b) {
    const Value u = get_imaginary_part(a);
    const Value v = get_imaginary_part(b);
    return make_quaternion(v * a[3] + u * b[3] + cross(u, v), a[3] * b[3] - dot(u, v));
}

Value quat_inverse(const Value& q) {
    return make_quaternion(-get_imaginary_part(q), q[3]);
}

Value quat_rotate(const Value& q, const Value& v) {
    const Value u = get_imaginary_part(q);
    const Value twice_real = q[3] * 2;
    return v * (twice_real * q[3] - 1) + u * (dot(u, v) * 2) + cross(u, v) * twice_real;
}

Value quat_rotate_inv(const Value& q, const Value& v) {
    return quat_rotate(quat_inverse(q), v);
}

Value quat_from_axis_angle(const Value& axis, const Value& angle) {
    return make_quaternion(axis * sin(angle * 0.5), cos(angle * 0.5));
}

std::array<Value, 2> quat_to_axis_angle(const Value& q) {
    return {normalize(get_imaginary_part(q)) * sign(q[3]),
            atan2(length(get_imaginary_part(q)), abs(q[3])) * 2};
}

/// Each candidate equals the quaternion scaled by four times one of its components. The candidate of the
/// largest component is the most accurate.
Value quat_from_matrix(const Value& m) {
    const Value diagonal = get_diag(m).extract_components(0, Type::vector(m.scalar(), 3));
    const Value diagonal_sum = fold_components(ir::Op::Add, diagonal);
    const Value skew_part = join({m(2, 1) - m(1, 2), m(0, 2) - m(2, 0), m(1, 0) - m(0, 1)});
    const Value max_axis = argmax(diagonal);
    Value scaled = make_quaternion(skew_part, diagonal_sum + 1);
    for (int axis = 0; axis < 3; ++axis) {
        const Value candidate = tabulate(scaled.type(), [&](int k) {
            return k == 3      ? skew_part[axis]
                   : k == axis ? diagonal[k] * 2 - diagonal_sum + 1
                               : m(k, axis) + m(axis, k);
        });
        scaled = select((diagonal_sum < 0) & (max_axis == axis), candidate, scaled);
    }
    return normalize(scaled);
}

Value quat_to_matrix(const Value& q) {
    const Value u = get_imaginary_part(q);
    const Value twice_real = q[3] * 2;
    const Value outer_product = outer(u * 2, u);
    const Value skew_part = skew(u * twice_real);
    return tabulate(outer_product.type(), [&](int k) {
        return outer_product[k] + (k % 4 == 0 ? twice_real * q[3] - 1 : skew_part[k]);
    });
}

Value quat_rpy(const Value& roll, const Value& pitch, const Value& yaw) {
    const Value half_angles = join({roll, pitch, yaw}) * 0.5;
    const Value c = cos(half_angles);
    const Value s = sin(half_angles);
    const Value roll_pitch = join({s[0] * c[1], c[0] * s[1], -(s[0] * s[1]), c[0] * c[1]});
    return assemble(
        Type::quaternion(roll.scalar()),
        {roll_pitch * c[2] + join({-roll_pitch[1], roll_pitch[0], roll_pitch[3], -roll_pitch[2]}) * s[2]});
}

Value quat_to_rpy(const Value& q) {
    const auto compute_angle = [&](int axis, int next) {
        return atan2((q[3] * q[axis] + q[1] * q[next]) * 2, 1 - (q[axis] * q[axis] + q[1] * q[1]) * 2);
    };
    return join({compute_angle(0, 2), asin((q[3] * q[1] - q[2] * q[0]) * 2), compute_angle(2, 0)});
}

Value quat_from_euler(const Value& angles, const Value& i, const Value& j, const Value& k) {
    const auto make_rotation = [&](const Value& axis) {
        check_index(axis, 3, "the Euler angle vector", {});
        return make_axis_rotation(axis, select_component(angles, axis));
    };
    const Value first = make_rotation(i);
    const Value first_two = quat_multiply(make_rotation(j), first);
    return quat_multiply(make_rotation(k), first_two);
}

Value quat_between_vectors(const Value& a, const Value& b) {
    const Value from = normalize(a);
    const Value to = normalize(b);
    return normalize(make_quaternion(cross(from, to), dot(from, to) + 1));
}

Value quat_slerp(const Value& a, const Value& b, const Value& t) {
    const auto [axis, angle] = quat_to_axis_angle(quat_multiply(quat_inverse(a), b));
    return quat_multiply(a, quat_from_axis_angle(axis, angle * t));
}

Value quat_twist(const Value& axis, const Value& q) {
    return normalize(make_quaternion(axis * dot(axis, get_imaginary_part(q)), q[3]));
}

Value quat_twist_angle(const Value& axis, const Value& q) {
    return abs(quat_twist_angle_signed(axis, q));
}

Value quat_twist_angle_signed(const Value& axis, const Value& q) {
    return atan2(dot(axis, get_imaginary_part(q)), q[3]) * 2;
}

} // namespace weft::dynamic
