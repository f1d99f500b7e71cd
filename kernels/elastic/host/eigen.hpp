#pragma once

#include <weft/dsl/host_types.hpp>

#include <Eigen/Core>
#include <Eigen/Geometry>

/// Conversions between Eigen's types and the element types of arrays.
namespace weft::elastic {

using Eigen::Matrix3d;
using Eigen::Vector3d;

inline Vector3d as_eigen(const vec3d& v) {
    return {v.x, v.y, v.z};
}

template <class T>
Matrix3d as_eigen(const mat<T, 3, 3>& m) {
    Matrix3d result;
    for (int k = 0; k < 9; ++k) {
        result(k / 3, k % 3) = m[k / 3][k % 3];
    }
    return result;
}

inline vec3d as_vec(const Vector3d& v) {
    return {v.x(), v.y(), v.z()};
}

template <class T = double>
mat<T, 3, 3> as_mat(const Matrix3d& m) {
    mat<T, 3, 3> result{};
    for (int k = 0; k < 9; ++k) {
        result[k / 3][k % 3] = static_cast<T>(m(k / 3, k % 3));
    }
    return result;
}

} // namespace weft::elastic
