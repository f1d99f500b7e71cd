#pragma once

#include <weft/dsl/types.hpp>

#include <concepts>
#include <cstddef>
#include <cstring>
#include <memory>

#pragma GCC visibility push(default)

/// Host types for array elements and kernel arguments. They are plain data; arithmetic is defined only on
/// their traced counterparts.
namespace weft {

/// A 16-bit float, for storage.
struct half {
    std::uint16_t bits = 0;

    half() = default;
    explicit half(double value);
    explicit operator float() const;

    bool operator==(const half&) const = default;
};

template <class T, int N>
struct vec {
    T components[N];

    constexpr auto& operator[](this auto&& self, int k) { return self.components[k]; }
    bool operator==(const vec&) const = default;
};

template <class T>
struct vec<T, 2> {
    T x, y;

    constexpr auto& operator[](this auto&& self, int k) { return k == 0 ? self.x : self.y; }
    bool operator==(const vec&) const = default;
};

template <class T>
struct vec<T, 3> {
    T x, y, z;

    constexpr auto& operator[](this auto&& self, int k) { return k == 0 ? self.x : k == 1 ? self.y : self.z; }
    bool operator==(const vec&) const = default;
};

template <class T>
struct vec<T, 4> {
    T x, y, z, w;

    constexpr auto& operator[](this auto&& self, int k) {
        return k == 0 ? self.x : k == 1 ? self.y : k == 2 ? self.z : self.w;
    }
    bool operator==(const vec&) const = default;
};

/// A vector of rows.
template <class T, int Rows, int Columns>
struct mat : vec<vec<T, Columns>, Rows> {};

template <class T>
struct quaternion : vec<T, 4> {};

/// A rigid transformation: rotation by `q`, followed by translation by `p`.
template <class T>
struct transformation {
    vec<T, 3> p;
    quaternion<T> q;

    bool operator==(const transformation&) const = default;
};

using vec2 = vec<float, 2>;
using vec3 = vec<float, 3>;
using vec4 = vec<float, 4>;
using vec2d = vec<double, 2>;
using vec3d = vec<double, 3>;
using vec4d = vec<double, 4>;
using vec2i = vec<int, 2>;
using vec3i = vec<int, 3>;
using vec4i = vec<int, 4>;
using mat22 = mat<float, 2, 2>;
using mat33 = mat<float, 3, 3>;
using mat44 = mat<float, 4, 4>;
using mat22d = mat<double, 2, 2>;
using mat33d = mat<double, 3, 3>;
using mat44d = mat<double, 4, 4>;
using quat = quaternion<float>;
using quatd = quaternion<double>;
using transformf = transformation<float>;
using transformd = transformation<double>;
using spatial_vector = vec<float, 6>;
using spatial_matrix = mat<float, 6, 6>;

namespace detail {

template <class... Types>
struct TypeList {
    template <class T>
    static constexpr int type_index = [] {
        int k = 0;
        static_cast<void>(((!std::same_as<T, Types> && (++k, true)) && ...));
        return k;
    }();

    template <class Visit>
    static void visit_type(int index, const Visit& visit) {
        static_cast<void>(((type_index<Types> == index && (visit(Types{}), true)) || ...));
    }
};

/// Listed in the order of the `Scalar` enumerators.
using HostScalars = TypeList<bool, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t,
                             std::uint32_t, std::int64_t, std::uint64_t, half, float, double>;

} // namespace detail

template <class T>
concept HostScalar = detail::HostScalars::type_index<T> < scalar_count;

/// Calls `visit` with a value-initialized object of the C++ type that corresponds to `scalar`.
template <class Visit>
void with_host_scalar(Scalar scalar, const Visit& visit) {
    detail::HostScalars::visit_type(static_cast<int>(scalar), visit);
}

namespace detail {

template <class T>
struct HostTraits;

template <HostScalar T>
struct HostTraits<T> {
    using Component = T;
    static constexpr Type type{static_cast<Scalar>(HostScalars::type_index<T>)};
};

template <HostScalar T, int N>
struct HostTraits<vec<T, N>> {
    using Component = T;
    static constexpr Type type = Type::vector(HostTraits<T>::type.scalar, N);
};

template <HostScalar T, int Rows, int Columns>
struct HostTraits<mat<T, Rows, Columns>> {
    using Component = T;
    static constexpr Type type = Type::matrix(HostTraits<T>::type.scalar, Rows, Columns);
};

template <HostScalar T>
struct HostTraits<quaternion<T>> {
    using Component = T;
    static constexpr Type type = Type::quaternion(HostTraits<T>::type.scalar);
};

template <HostScalar T>
struct HostTraits<transformation<T>> {
    using Component = T;
    static constexpr Type type = Type::transform(HostTraits<T>::type.scalar);
};

} // namespace detail

/// A C++ type that is valid as an array element or a kernel argument.
template <class T>
concept HostType = requires { detail::HostTraits<T>::type; };

template <HostType T>
inline constexpr Type type_descriptor = detail::HostTraits<T>::type;

template <HostType T>
using ComponentOf = typename detail::HostTraits<T>::Component;

/// A type-erased host value. Copying does not allocate.
class Constant {
public:
    Constant() = default;
    /// Constructs the zero value of `type`.
    explicit Constant(Type type)
        : type_(type),
          heap_bytes_(type.size() > inline_capacity ? std::make_shared<std::byte[]>(type.size()) : nullptr) {}
    Constant(Type type, const void* bytes) : Constant(type) {
        std::memcpy(heap_bytes_ ? heap_bytes_.get() : inline_bytes_, bytes, type.size());
    }

    template <HostType T>
    explicit Constant(const T& value) : Constant(type_descriptor<T>, &value) {}

    Type type() const { return type_; }
    const std::byte* bytes() const { return heap_bytes_ ? heap_bytes_.get() : inline_bytes_; }

    /// One component's bit pattern, zero-extended.
    std::uint64_t bits(int component) const {
        const ComponentLayout layout = type_.get_component_layout(component);
        std::uint64_t bit_pattern = 0;
        std::memcpy(&bit_pattern, bytes() + layout.offset, get_scalar_size(layout.scalar));
        return bit_pattern;
    }

private:
    static constexpr int inline_capacity = 32;

    Type type_;
    std::shared_ptr<std::byte[]> heap_bytes_;
    std::byte inline_bytes_[inline_capacity]{};
};

} // namespace weft

#pragma GCC visibility pop
