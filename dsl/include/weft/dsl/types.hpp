#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)

namespace weft {

enum class Scalar : std::uint8_t { Bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64 };

inline constexpr int scalar_count = 12;

constexpr bool is_float(Scalar scalar) {
    return scalar >= Scalar::F16;
}
constexpr bool is_integer(Scalar scalar) {
    return scalar != Scalar::Bool && !is_float(scalar);
}
constexpr bool is_signed(Scalar scalar) {
    return scalar == Scalar::I8 || scalar == Scalar::I16 || scalar == Scalar::I32 || scalar == Scalar::I64;
}
constexpr bool is_unsigned(Scalar scalar) {
    return is_integer(scalar) && !is_signed(scalar);
}

constexpr int get_scalar_size(Scalar scalar) {
    constexpr int sizes[scalar_count]{1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8};
    return sizes[static_cast<int>(scalar)];
}

/// Returns the unsigned integer type whose size is `byte_count`.
constexpr Scalar get_unsigned_type(int byte_count) {
    return byte_count == 1   ? Scalar::U8
           : byte_count == 2 ? Scalar::U16
           : byte_count == 4 ? Scalar::U32
                             : Scalar::U64;
}

/// Returns the type in which arithmetic on `scalar` is computed. The 8-bit and 16-bit types support only
/// storage and conversion.
constexpr Scalar get_compute_type(Scalar scalar) {
    if (scalar == Scalar::Bool || get_scalar_size(scalar) >= 4) {
        return scalar;
    }
    return is_float(scalar) ? Scalar::F32 : is_signed(scalar) ? Scalar::I32 : Scalar::U32;
}

enum class TypeKind : std::uint8_t { Scalar, Vector, Matrix, Quaternion, Transform, Struct };

struct Record;

/// The scalar type and byte offset of one component of a value.
struct ComponentLayout {
    Scalar scalar = Scalar::Bool;
    int offset = 0;

    bool operator==(const ComponentLayout&) const = default;
};

/// The type of an array element or a variable. Every value is a flat list of scalar components. Structs have
/// C layout; all other types are tightly packed, with matrices in row-major order.
struct Type {
    Scalar scalar = Scalar::Bool; ///< The type of all components; unused for a struct.
    TypeKind kind = TypeKind::Scalar;
    int component_count = 1;
    int rows = 0; ///< The row count of a matrix; otherwise 0.
    const Record* record = nullptr;

    constexpr Type() = default;
    constexpr Type(Scalar scalar_type) : scalar(scalar_type) {}
    constexpr explicit Type(const Record& layout);

    static constexpr Type vector(Scalar scalar, int length) { return {scalar, TypeKind::Vector, length, 0}; }
    static constexpr Type matrix(Scalar scalar, int rows, int columns) {
        return {scalar, TypeKind::Matrix, rows * columns, rows};
    }
    static constexpr Type quaternion(Scalar scalar) { return {scalar, TypeKind::Quaternion, 4, 0}; }
    static constexpr Type transform(Scalar scalar) { return {scalar, TypeKind::Transform, 7, 0}; }

    constexpr Type with_scalar(Scalar other) const { return {other, kind, component_count, rows}; }

    constexpr bool is_scalar() const { return kind == TypeKind::Scalar; }
    constexpr int columns() const { return component_count / rows; }
    constexpr int size() const;
    constexpr int alignment() const;
    constexpr ComponentLayout get_component_layout(int component) const;

    bool operator==(const Type&) const = default;

private:
    constexpr Type(Scalar scalar_type, TypeKind type_kind, int count, int row_count)
        : scalar(scalar_type), kind(type_kind), component_count(count), rows(row_count) {}
};

struct Field {
    std::string_view name;
    Type type;
    int offset = 0;
};

/// The layout of a struct. Records have static lifetime.
struct Record {
    std::string_view name;
    std::span<const Field> fields;
    int size = 0;
    int alignment = 1;

    /// Returns the index of the first component of field `index`.
    constexpr int get_first_component(std::size_t index) const {
        int first = 0;
        for (const Field& field : fields.first(index)) {
            first += field.type.component_count;
        }
        return first;
    }
};

constexpr Type::Type(const Record& layout)
    : kind(TypeKind::Struct), component_count(layout.get_first_component(layout.fields.size())),
      record(&layout) {}

constexpr int Type::size() const {
    return kind == TypeKind::Struct ? record->size : get_scalar_size(scalar) * component_count;
}

constexpr int Type::alignment() const {
    return kind == TypeKind::Struct ? record->alignment : get_scalar_size(scalar);
}

constexpr ComponentLayout Type::get_component_layout(int component) const {
    if (kind != TypeKind::Struct) {
        return {scalar, component * get_scalar_size(scalar)};
    }
    auto field = record->fields.begin();
    for (; component >= field->type.component_count; ++field) {
        component -= field->type.component_count;
    }
    const ComponentLayout inner = field->type.get_component_layout(component);
    return {inner.scalar, field->offset + inner.offset};
}

inline constexpr int max_components = 1024;
inline constexpr int max_rank = 4;

/// Returns a struct type with `fields`, and computes their offsets. Equal names and fields yield the same
/// type.
Type make_struct(std::string_view name, std::vector<Field> fields);

/// Returns whether `a` and `b` are equal, or are structs with the same scalar types at the same offsets, such
/// as a C++ struct and its equivalent in Warp source.
bool are_layout_compatible(Type a, Type b);

/// Returns the trailing dimensions that `type` adds when an array is viewed as an array of scalars. A struct
/// adds none.
std::vector<std::int64_t> get_component_shape(Type type);

std::string to_string(Scalar scalar);
std::string to_string(Type type);

} // namespace weft

#pragma GCC visibility pop
