// Constructors of values and types.

#include "dsl/source/builtin_calls.hpp"

#include <weft/dsl/builtins.hpp>

#include <ranges>

namespace weft::source {
namespace {

Type check_component_count(Type type) {
    if (type.component_count > max_components) {
        throw_source_error("a value can have at most {} components, got {}", max_components,
                           type.component_count);
    }
    return type;
}

int to_dimension_size(const EvaluatedValue& value) {
    const int size = to_constant_int(value);
    if (size < 1 || size > max_components) {
        throw_source_error("a vector or matrix dimension must be from 1 to {}, got {}", max_components, size);
    }
    return size;
}

Scalar to_scalar_type(const EvaluatedValue& dtype) {
    const Type type = to_value_type(dtype);
    if (!type.is_scalar()) {
        throw_source_error("dtype must be a scalar type, got {}", get_warp_type_name(type));
    }
    return type.scalar;
}

Type make_matrix_type(const EvaluatedValue& shape, Scalar scalar) {
    const Aggregate* sizes = shape.as(Aggregate::Kind::Tuple);
    if (sizes == nullptr || sizes->elements.size() != 2) {
        throw_source_error("shape must be a pair of integers, got {}", describe(shape));
    }
    return check_component_count(
        Type::matrix(scalar, to_dimension_size(sizes->elements[0]), to_dimension_size(sizes->elements[1])));
}

/// Removes and returns the `dtype` argument. It defaults to the scalar type of the first argument, or
/// float32.
Scalar extract_scalar_type(Arguments& arguments) {
    const EvaluatedValue dtype = arguments.extract_keyword("dtype");
    if (!dtype.is_none()) {
        return to_scalar_type(dtype);
    }
    const EvaluatedValue* first = !arguments.positional.empty() ? arguments.positional.data()
                                  : !arguments.keyword_arguments.empty()
                                      ? &arguments.keyword_arguments[0].second
                                      : nullptr;
    return first != nullptr && first->type() ? first->type()->scalar : Scalar::F32;
}

/// Returns the type of the only element of `elements`, or the default scalar type if there is no such type.
Type get_single_argument_type(const EvaluatedValues& elements) {
    return elements.size() == 1 ? elements[0].type().value_or(Type()) : Type();
}

/// Appends `value` to `operands`. Tuples and lists are flattened recursively, as in Warp's host-side
/// constructors.
void flatten_arguments(const EvaluatedValue& value, Scalar scalar, std::vector<Value>& operands) {
    if (const Aggregate* tuple = value.as(Aggregate::Kind::Tuple)) {
        std::ranges::for_each(tuple->elements, [&](const EvaluatedValue& element) {
            flatten_arguments(element, scalar, operands);
        });
    } else {
        operands.push_back(to_value(value, scalar));
    }
}

EvaluatedValue construct_struct(Type type, const Arguments& arguments) {
    std::vector<std::string_view> names(std::from_range,
                                        type.record->fields | std::views::transform(&Field::name));
    const auto values = arguments.match_parameters(names);
    if (!values) {
        throw_source_error("arguments {} do not match the fields of {}", arguments.describe(),
                           get_warp_type_name(type));
    }
    std::vector<Value> fields;
    for (const Field& field : type.record->fields) {
        const std::optional<EvaluatedValue>& value = (*values)[fields.size()];
        if (value && value->type() != field.type &&
            (!arguments.on_host || value->as<Number>() == nullptr || !field.type.is_scalar())) {
            throw_source_error("field {} of {} must be {}, got {}", field.name, get_warp_type_name(type),
                               get_warp_type_name(field.type), describe(*value));
        }
        fields.push_back(!value                   ? Value::zero(field.type)
                         : field.type.is_scalar() ? to_value(*value, field.type.scalar)
                                                  : to_value(*value));
    }
    return assemble(type, fields);
}

EvaluatedValue construct_scalar(Scalar type, const Arguments& arguments) {
    const EvaluatedValue argument = arguments.unpack(get_warp_type_name(type), {"a"}, 0)[0];
    const Number number = argument.as<Number>() != nullptr ? *argument.as<Number>() : Number::from_integer(0);
    if (argument.as<Number>() == nullptr && !argument.is_none()) {
        if (!argument.type() || !argument.type()->is_scalar()) {
            throw_source_error("cannot convert {} to {}", describe(argument), get_warp_type_name(type));
        }
        return convert(to_value(argument), type);
    }
    if (arguments.on_host && type == Scalar::I32) {
        return Number::from_integer(number.to_integer());
    }
    if (arguments.on_host && (type == Scalar::F32 || type == Scalar::Bool)) {
        return type == Scalar::F32 ? Number::from_real(number.to_real())
                                   : Number::from_bool(number.to_bool());
    }
    return number.emit_constant_as(type);
}

/// Returns the loaded arguments of a constructor of `type`, with keyword arguments in parameter order.
EvaluatedValues to_positional_arguments(Type type, const Arguments& arguments) {
    if (arguments.keyword_arguments.empty()) {
        return load(make_tuple_value(arguments.positional)).as<Aggregate>()->elements;
    }
    const std::string name = get_warp_type_name(type);
    const bool has_two_arguments_or_fewer =
        arguments.positional.size() + arguments.keyword_arguments.size() <= 2;
    EvaluatedValues elements = type.kind == TypeKind::Transform ? arguments.unpack(name, {"p", "q"}, 1)
                               : type.kind == TypeKind::Quaternion && has_two_arguments_or_fewer
                                   ? arguments.unpack(name, {"ijk", "real"}, 2)
                               : type.component_count == 6 ? arguments.unpack(name, {"w", "v"}, 2)
                                                           : arguments.unpack(name, {"x", "y", "z", "w"}, 1);
    std::erase_if(elements, std::mem_fn(&EvaluatedValue::is_none));
    return elements;
}

EvaluatedValue construct_vector(Arguments arguments) {
    const EvaluatedValue length = arguments.extract_keyword("length");
    const Scalar scalar = extract_scalar_type(arguments);
    const int inferred_length = std::max(get_single_argument_type(arguments.positional).component_count,
                                         static_cast<int>(arguments.positional.size()));
    return construct_value(
        Type::vector(scalar,
                     to_dimension_size(length.is_none() ? Number::from_integer(inferred_length) : length)),
        arguments);
}

EvaluatedValue construct_matrix(Arguments arguments) {
    const EvaluatedValue shape = arguments.extract_keyword("shape");
    const Scalar scalar = extract_scalar_type(arguments);
    const Type argument_type = get_single_argument_type(arguments.positional);
    return construct_value(shape.is_none() && argument_type.kind == TypeKind::Matrix
                               ? argument_type.with_scalar(scalar)
                               : make_matrix_type(shape, scalar),
                           arguments);
}

template <Type (*Make)(Scalar)>
EvaluatedValue construct_generic(Arguments arguments) {
    const Scalar scalar = extract_scalar_type(arguments);
    return construct_value(Make(scalar), arguments);
}

constexpr Type make_spatial_vector_type(Scalar scalar) {
    return Type::vector(scalar, 6);
}

template <Value (*Make)(Scalar)>
EvaluatedValue construct_typed_identity(Arguments arguments) {
    const EvaluatedValue dtype = arguments.unpack("an identity constructor", {"dtype"}, 0)[0];
    return Make(dtype.is_none() ? Scalar::F32 : to_scalar_type(dtype));
}

EvaluatedValue construct_identity(Arguments arguments) {
    const EvaluatedValues values = arguments.unpack("identity", {"n", "dtype"}, 2);
    return dynamic::identity(to_dimension_size(values[0]), to_scalar_type(values[1]));
}

template <Value (*Make)(const std::vector<Value>&)>
EvaluatedValue construct_from_vectors(Arguments arguments) {
    std::vector<Value> vectors;
    for (const EvaluatedValue& value : arguments.positional) {
        vectors.push_back(to_value(value));
    }
    if (vectors.empty() || vectors[0].type().kind != TypeKind::Vector ||
        !arguments.keyword_arguments.empty()) {
        throw_source_error("matrix rows or columns must be vectors of one type, got {}",
                           arguments.describe());
    }
    return Make(vectors);
}

EvaluatedValue call_cast(Arguments arguments) {
    const EvaluatedValues values = arguments.unpack("cast", {"a", "dtype"}, 2);
    const Value from = to_value(values[0]);
    const Type to = to_value_type(values[1]);
    const auto is_numeric = [](Type type) {
        return type.kind != TypeKind::Struct && type.scalar != Scalar::Bool;
    };
    if (!is_numeric(from.type()) || !is_numeric(to) || from.type().size() != to.size()) {
        throw_source_error("cannot cast {} to {}: both types must be numeric and have the same size in bytes",
                           describe(values[0]), get_warp_type_name(to));
    }
    const int from_bits = 8 * get_scalar_size(from.scalar());
    const int to_bits = 8 * get_scalar_size(to.scalar);
    return dynamic::tabulate(to, [&](int k) {
        Value bits = Value::zero(Scalar::U64);
        for (int bit = 0; bit < to_bits; bit += from_bits) {
            const int bit_offset = (k * to_bits) + bit;
            bits = bits | (convert(bitcast(from[bit_offset / from_bits], get_unsigned_type(from_bits / 8),
                                           arguments.location),
                                   Scalar::U64) >>
                           (bit_offset % from_bits) << bit);
        }
        return bitcast(convert(bits, get_unsigned_type(to_bits / 8)), to.scalar, arguments.location);
    });
}

/// Converts `dtype` to a type. Returns nullopt for `Any` or `None`.
std::optional<Type> to_element_type(const EvaluatedValue& dtype) {
    const auto* name = dtype.as<TypeName>();
    if (name != nullptr && name->kind == TypeName::Kind::StructWithArrays) {
        throw_source_error("an array of {} is not supported: the struct contains arrays", describe(*name));
    }
    return dtype.is_none() || (name != nullptr && name->kind == TypeName::Kind::Value && !name->type)
               ? std::nullopt
               : std::optional(to_value_type(dtype));
}

TypeName make_array_type(std::string_view name, const Arguments& arguments) {
    const EvaluatedValues values = arguments.unpack(name, {"dtype", "ndim"}, 0);
    const bool has_generic_rank = values[1].as<TypeName>() != nullptr && !to_element_type(values[1]);
    const int rank = name != "array"       ? name[5] - '0'
                     : values[1].is_none() ? 1
                     : has_generic_rank    ? 0
                                           : to_constant_int(values[1]);
    if (!has_generic_rank && (rank < 1 || rank > max_rank)) {
        throw_source_error("ndim must be from 1 to {}, got {}", max_rank, rank);
    }
    return {TypeName::Kind::Array, to_element_type(values[0]), rank};
}

} // namespace

EvaluatedValue construct_value(Type type, Arguments arguments) {
    if (type.kind == TypeKind::Struct) {
        return construct_struct(type, arguments);
    }
    if (type.is_scalar()) {
        return construct_scalar(type.scalar, arguments);
    }
    if (const EvaluatedValue dtype = arguments.extract_keyword("dtype"); !dtype.is_none()) {
        type = type.with_scalar(to_scalar_type(dtype));
    }
    const EvaluatedValues elements = to_positional_arguments(type, arguments);
    if (elements.empty()) {
        return Value::zero(type);
    }
    if (get_single_argument_type(elements).with_scalar(type.scalar) == type) {
        return convert(to_value(elements[0]), type.scalar);
    }
    std::vector<Value> operands;
    flatten_arguments(make_tuple_value(elements), type.scalar, operands);
    if (operands.size() == 1 && operands[0].type().is_scalar()) {
        return dynamic::tabulate(type, [&](int /*component*/) { return operands[0]; });
    }
    if (type.kind == TypeKind::Transform && operands.size() == 1 && operands[0].size() == 3) {
        operands.push_back(dynamic::quat_identity(type.scalar));
    }
    // Vector arguments are ambiguous: older Warp versions treat them as columns, and NumPy as rows.
    if (type.kind == TypeKind::Matrix &&
        std::ranges::any_of(operands, [](const Value& operand) { return !operand.type().is_scalar(); })) {
        throw_source_error(
            "a matrix constructor does not accept vectors; use wp.matrix_from_rows or wp.matrix_from_cols");
    }
    return assemble(type, operands);
}

const std::map<std::string_view, SpecialForm>& get_constructors() {
    static const std::map<std::string_view, SpecialForm> table{
        {"vector", construct_vector},
        {"matrix", construct_matrix},
        {"quaternion", construct_generic<Type::quaternion>},
        {"transformation", construct_generic<Type::transform>},
        {"spatial_vector", construct_generic<make_spatial_vector_type>},
        {"identity", construct_identity},
        {"quat_identity", construct_typed_identity<dynamic::quat_identity>},
        {"transform_identity", construct_typed_identity<dynamic::transform_identity>},
        {"matrix_from_rows", construct_from_vectors<dynamic::matrix_from_rows>},
        {"matrix_from_cols", construct_from_vectors<dynamic::matrix_from_cols>},
        {"cast", call_cast}};
    return table;
}

std::optional<TypeName> make_type(std::string_view name, const Arguments& arguments) {
    if (name == "array" || name == "array1d" || name == "array2d" || name == "array3d" || name == "array4d") {
        return make_array_type(name, arguments);
    }
    if (name == "ref") {
        return TypeName{TypeName::Kind::Reference, to_element_type(arguments.unpack(name, {"dtype"}, 1)[0])};
    }
    const auto make_with_dtype = [](const EvaluatedValue& dtype, const auto& make_from_scalar) {
        return TypeName{.type = to_element_type(dtype)
                                    ? std::optional(make_from_scalar(to_scalar_type(dtype)))
                                    : std::nullopt};
    };
    if (name == "vector" || name == "vec" || name == "Vector") {
        const EvaluatedValues values = name == "Vector" ? arguments.unpack(name, {"dtype", "length"}, 2)
                                                        : arguments.unpack(name, {"length", "dtype"}, 2);
        return make_with_dtype(values[name == "Vector" ? 0 : 1], [&](Scalar scalar) {
            return Type::vector(scalar, to_dimension_size(values[name == "Vector" ? 1 : 0]));
        });
    }
    if (name == "matrix" || name == "mat") {
        const EvaluatedValues values = arguments.unpack(name, {"shape", "dtype"}, 2);
        return make_with_dtype(values[1], [&](Scalar scalar) { return make_matrix_type(values[0], scalar); });
    }
    if (name == "Matrix") {
        const EvaluatedValues values = arguments.unpack(name, {"dtype", "rows", "columns"}, 3);
        return make_with_dtype(values[0], [&](Scalar scalar) {
            return make_matrix_type(make_tuple_value({values[1], values[2]}), scalar);
        });
    }
    if (name == "quaternion" || name == "Quaternion" || name == "transformation" ||
        name == "Transformation") {
        return make_with_dtype(arguments.unpack(name, {"dtype"}, 0)[0],
                               name.ends_with("ernion") ? Type::quaternion : Type::transform);
    }
    return {};
}

} // namespace weft::source
