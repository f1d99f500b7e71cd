#include "dsl/source/subscripts.hpp"

#include <weft/dsl/builtins.hpp>

namespace weft::source {
namespace {

using dynamic::ArrayRef;
using Kind = Aggregate::Kind;

Value to_index(const EvaluatedValue& value) {
    if (!value.type() || !value.type()->is_scalar() || !is_integer(value.type()->scalar)) {
        throw_source_error("an index must be an integer, got {}", describe(value));
    }
    Value index = to_value(value);
    // Saturates to the i32 range, so that truncation cannot turn an out-of-bounds index into a valid one.
    if (get_compute_type(index.scalar()) != Scalar::I32) {
        index = min(convert(index, get_compute_type(index.scalar())), INT32_MAX);
        index = is_signed(index.scalar()) ? max(index, INT32_MIN) : index;
    }
    return convert(index, Scalar::I32);
}

Value wrap_negative_index(const EvaluatedValue& index, const Value& extent) {
    return dynamic::apply(ir::Op::FromEnd, {to_index(index), extent});
}

Value to_checked_index(const EvaluatedValue& index, const Value& extent, std::string_view name,
                       Location location) {
    Value resolved_index = wrap_negative_index(index, extent);
    dynamic::check_index(resolved_index, extent, name, location);
    return resolved_index;
}

int to_constant_index(const EvaluatedValue& index, int extent, const EvaluatedValue& object) {
    const int value = to_constant_int(index);
    if (value < -extent || value >= extent) {
        throw_source_error("index {} is out of bounds for {}", value, describe(object));
    }
    return value < 0 ? value + extent : value;
}

int get_slice_step(const Aggregate& slice) {
    const int step = slice.elements[2].is_none() ? 1 : to_constant_int(slice.elements[2]);
    if (step == 0 || step == INT32_MIN) {
        throw_source_error("invalid slice step {}", step);
    }
    return step;
}

/// Clamps the start and stop of `slice` by Python's rules. `T` is `int` or a traced `Value`.
template <class T, class ToIndex>
std::array<T, 2> compute_slice_bounds(const Aggregate& slice, const T& extent, const ToIndex& convert_index) {
    using std::max;
    using std::min;
    const bool is_forward = get_slice_step(slice) > 0;
    const T low = is_forward ? 0 : -1;
    const T high = extent + low;
    const auto clamp_bound = [&](const EvaluatedValue& limit, const T& default_bound) {
        return limit.is_none() ? default_bound : T(min(max(convert_index(limit), low), high));
    };
    return {clamp_bound(slice.elements[0], is_forward ? low : high),
            clamp_bound(slice.elements[1], is_forward ? high : low)};
}

std::vector<int> expand_constant_slice(const Aggregate& slice, int extent) {
    const auto [start, stop] = compute_slice_bounds(slice, extent, [&](const EvaluatedValue& limit) {
        return to_constant_int(limit) + (to_constant_int(limit) < 0 ? extent : 0);
    });
    const std::int64_t step = get_slice_step(slice);
    std::vector<int> indices;
    for (std::int64_t k = start; step > 0 ? k < stop : k > stop; k += step) {
        indices.push_back(static_cast<int>(k));
    }
    return indices;
}

bool is_fixed_index(const EvaluatedValue& axis) {
    return axis.type().has_value();
}

Value get_extent(const Aggregate& array, int dimension) {
    const auto* axis_slice = array.elements[dimension].as<Aggregate>();
    return axis_slice != nullptr ? to_value(axis_slice->elements[2])
                                 : ArrayRef(array.symbol).extent(dimension);
}

EvaluatedValue subscript_axis(const Aggregate& array, int dimension, const EvaluatedValue& index,
                              std::string_view name, Location location) {
    const auto* axis_slice = array.elements[dimension].as<Aggregate>();
    const Value extent = get_extent(array, dimension);
    const auto to_array_index = [&](const Value& view_index) {
        return axis_slice != nullptr
                   ? to_value(axis_slice->elements[0]) + view_index * to_value(axis_slice->elements[1])
                   : view_index;
    };
    const Aggregate* slice = index.as(Kind::Slice);
    if (slice == nullptr) {
        return axis_slice != nullptr ? to_array_index(to_checked_index(index, extent, name, location))
                                     : wrap_negative_index(index, extent);
    }
    const int step = get_slice_step(*slice);
    const auto [start, stop] = compute_slice_bounds(
        *slice, extent, [&](const EvaluatedValue& limit) { return wrap_negative_index(limit, extent); });
    const Value span = step > 0 ? stop - start : start - stop;
    return make_tuple_value(
        {to_array_index(start).as(Scalar::I32),
         axis_slice != nullptr ? to_value(axis_slice->elements[1]) * step : Value(step).as(Scalar::I32),
         select(span > 0, (span - 1) / std::abs(step) + 1, 0)});
}

EvaluatedValue subscript_array(Aggregate array, const EvaluatedValues& indices, std::string_view name,
                               Location location) {
    std::size_t used_index_count = 0;
    for (int d = 0; d < std::ssize(array.elements) && used_index_count < indices.size(); ++d) {
        if (!is_fixed_index(array.elements[d])) {
            array.elements[d] = subscript_axis(array, d, indices[used_index_count++], name, location);
        }
    }
    if (get_rank(array) > 0 && used_index_count == indices.size()) {
        return array;
    }
    if (used_index_count < indices.size()) {
        throw_source_error("{} has {} dimension{}, but the subscript has {} indices", name, used_index_count,
                           used_index_count == 1 ? "" : "s", indices.size());
    }
    std::vector<Value> element_indices;
    std::ranges::transform(array.elements, std::back_inserter(element_indices),
                           [](const EvaluatedValue& axis) { return to_value(axis); });
    const ArrayRef array_ref(array.symbol);
    return Reference(dynamic::ElementRef(array_ref, element_indices, location), array_ref.declaration().type);
}

/// Selects components of a vector or matrix, one axis at a time.
class ComponentSelector {
public:
    ComponentSelector(const Reference& base, std::string_view name, Location location)
        : base_(base), result_(base), name_(name), location_(location) {}

    void select_axis(const EvaluatedValue& index, int extent, int stride) {
        std::vector<int> selected{0};
        if (const Aggregate* slice = index.as(Kind::Slice)) {
            selected = expand_constant_slice(*slice, extent);
            result_extents_.push_back(static_cast<int>(selected.size()));
        } else if (index.as<Number>() != nullptr) {
            selected = {to_constant_index(index, extent, base_)};
        } else {
            add_dynamic_offset(to_checked_index(index, extent, name_, location_), extent,
                               extent > 1 ? base_.components[stride] - base_.components[0] : 0);
        }
        component_indices_ = combine_offsets(component_indices_, selected, stride);
    }

    Reference finish() && {
        if (component_indices_.empty()) {
            throw_source_error("the slice of {} is empty", name_);
        }
        const Scalar scalar = base_.type.scalar;
        result_.type = result_extents_.empty() ? scalar
                       : result_extents_.size() == 1
                           ? Type::vector(scalar, result_extents_[0])
                           : Type::matrix(scalar, result_extents_[0], result_extents_[1]);
        result_.is_selection = true;
        result_.components.clear();
        for (const int component_index : component_indices_) {
            result_.components.push_back(base_.components[component_index]);
        }
        return std::move(result_);
    }

private:
    static std::vector<int> combine_offsets(const std::vector<int>& bases, const std::vector<int>& steps,
                                            int stride) {
        std::vector<int> offsets;
        for (const int base : bases) {
            std::ranges::transform(steps, std::back_inserter(offsets),
                                   [&](int step) { return base + (step * stride); });
        }
        return offsets;
    }

    void add_dynamic_offset(const Value& index, int extent, int stride) {
        result_.dynamic_offset =
            result_.dynamic_offset ? *result_.dynamic_offset + index * stride : index * stride;
        result_.possible_offsets =
            combine_offsets(result_.possible_offsets,
                            expand_constant_slice({Kind::Slice, EvaluatedValues(3)}, extent), stride);
    }

    const Reference& base_;
    Reference result_;
    std::string_view name_;
    Location location_;
    std::vector<int> component_indices_{0};
    std::vector<int> result_extents_;
};

Reference to_reference(const EvaluatedValue& value) {
    return value.as<Reference>() != nullptr ? *value.as<Reference>()
                                            : Reference(to_value(value), *value.type());
}

EvaluatedValue subscript_value(const Reference& base, const EvaluatedValues& indices, std::string_view name,
                               Location location) {
    const Type type = base.type;
    const std::size_t rank = type.kind == TypeKind::Matrix                       ? 2
                             : type.is_scalar() || type.kind == TypeKind::Struct ? 0
                                                                                 : 1;
    if (indices.size() > rank) {
        throw_source_error("{} accepts at most {} {}, got {}", get_warp_type_name(type), rank,
                           rank == 1 ? "index" : "indices", indices.size());
    }
    ComponentSelector selector(base, name, location);
    if (rank == 1) {
        selector.select_axis(indices[0], type.component_count, 1);
    } else {
        selector.select_axis(indices[0], type.rows, type.columns());
        selector.select_axis(indices.size() > 1 ? indices[1] : Aggregate{Kind::Slice, EvaluatedValues(3)},
                             type.columns(), 1);
    }
    return std::move(selector).finish();
}

EvaluatedValue subscript_tuple(const EvaluatedValue& object, const EvaluatedValue& index,
                               std::string_view name, Location location) {
    const EvaluatedValues& elements = object.as<Aggregate>()->elements;
    const int size = static_cast<int>(elements.size());
    if (const Aggregate* slice = index.as(Kind::Slice)) {
        EvaluatedValues selected;
        std::ranges::transform(expand_constant_slice(*slice, size), std::back_inserter(selected),
                               [&](int k) { return elements[k]; });
        return Aggregate{.elements = std::move(selected), .is_list = object.as<Aggregate>()->is_list};
    }
    if (index.as<Number>() != nullptr || elements.empty()) {
        return elements[to_constant_index(index, size, object)];
    }
    const Value resolved_index = to_checked_index(index, size, name, location);
    Value selected = to_value(elements[0]);
    for (int k = 1; k < size; ++k) {
        selected = select(resolved_index == k, to_value(elements[k]), selected);
    }
    return selected;
}

EvaluatedValue look_up_key(const Aggregate& dictionary, const EvaluatedValue& key) {
    for (std::size_t k = dictionary.elements.size(); k > 0; k -= 2) {
        const EvaluatedValue entry_key = load(dictionary.elements[k - 2]);
        const bool are_numbers = entry_key.as<Number>() != nullptr && key.as<Number>() != nullptr;
        if (are_numbers ? entry_key.as<Number>()->to_real() == key.as<Number>()->to_real()
                        : !key.type() && can_store(entry_key, key)) {
            return dictionary.elements[k - 1];
        }
    }
    throw_source_error("the dictionary has no key equal to the index ({})", describe(key));
}

[[noreturn]] void throw_no_member(const EvaluatedValue& object, std::string_view name,
                                  const std::vector<std::string>& members) {
    throw_source_error("{} has no member \"{}\"{}", describe(object), name,
                       format_spelling_hint(name, members));
}

EvaluatedValue get_value_member(const EvaluatedValue& object, std::string_view name) {
    const Reference base = to_reference(object);
    const Type type = base.type;
    std::vector<std::string> members;
    for (std::size_t k = 0; type.kind == TypeKind::Struct && k < type.record->fields.size(); ++k) {
        if (members.emplace_back(type.record->fields[k].name) == name) {
            return base.extract_components(type.record->get_first_component(k), type.record->fields[k].type);
        }
    }
    if (type.kind == TypeKind::Transform && (name == "p" || name == "q")) {
        return name == "p" ? base.extract_components(0, Type::vector(type.scalar, 3))
                           : base.extract_components(3, Type::quaternion(type.scalar));
    }
    const std::size_t axis = std::string_view("xyzw").substr(0, type.component_count).find(name);
    if ((type.kind == TypeKind::Vector || type.kind == TypeKind::Quaternion) && name.size() == 1 &&
        axis != std::string_view::npos) {
        return base.extract_components(static_cast<int>(axis), type.scalar);
    }
    if (name == "dtype" && type.kind != TypeKind::Struct) {
        return TypeName{.type = type.scalar};
    }
    throw_no_member(object, name, members);
}

EvaluatedValue get_array_member(const EvaluatedValue& object, std::string_view name) {
    const Aggregate& array = *object.as<Aggregate>();
    if (name == "shape") {
        return make_tuple_value(get_shape(array));
    }
    if (name == "size") {
        Value size = 1;
        std::ranges::for_each(get_shape(array),
                              [&](const EvaluatedValue& extent) { size = size * to_value(extent); });
        return size;
    }
    if (name == "ndim") {
        return Number::from_integer(get_rank(array));
    }
    if (name == "dtype") {
        return TypeName{.type = ArrayRef(array.symbol).declaration().type};
    }
    throw_no_member(object, name, {"shape", "size", "ndim", "dtype"});
}

} // namespace

EvaluatedValue make_array_view(const ArrayRef& array) {
    return Aggregate{Kind::Array, EvaluatedValues(array.declaration().rank), array.symbol()};
}

EvaluatedValues get_shape(const Aggregate& array) {
    EvaluatedValues shape;
    for (int d = 0; d < std::ssize(array.elements); ++d) {
        if (!is_fixed_index(array.elements[d])) {
            shape.emplace_back(get_extent(array, d));
        }
    }
    return shape;
}

int get_rank(const Aggregate& array) {
    return static_cast<int>(std::ssize(array.elements) -
                            std::ranges::count_if(array.elements, is_fixed_index));
}

EvaluatedValue apply_subscript(const EvaluatedValue& object, const EvaluatedValues& indices,
                               std::string_view name, Location location) {
    if (const Aggregate* array = object.as(Kind::Array)) {
        return subscript_array(*array, indices, name, location);
    }
    if (object.type()) {
        return subscript_value(to_reference(object), indices, name, location);
    }
    if (object.as(Kind::Tuple) != nullptr && indices.size() == 1) {
        return subscript_tuple(object, indices[0], name, location);
    }
    if (object.as(Kind::Dictionary) != nullptr && indices.size() == 1) {
        return look_up_key(*object.as<Aggregate>(), indices[0]);
    }
    throw_source_error("{} cannot be subscripted with {} {}", describe(object), indices.size(),
                       indices.size() == 1 ? "index" : "indices");
}

EvaluatedValues unpack_elements(const EvaluatedValue& object) {
    if (const Aggregate* tuple = object.as(Kind::Tuple)) {
        return tuple->elements;
    }
    const std::optional<Type> type = object.type();
    if (!type || type->is_scalar() || type->kind == TypeKind::Struct) {
        throw_source_error("cannot unpack {}", describe(object));
    }
    EvaluatedValues elements;
    for (int k = 0; k < (type->kind == TypeKind::Matrix ? type->rows : type->component_count); ++k) {
        elements.push_back(load(apply_subscript(object, {Number::from_integer(k)}, {}, {})));
    }
    return elements;
}

EvaluatedValue get_member(const EvaluatedValue& object, std::string_view name) {
    if (object.as(Kind::Array) != nullptr) {
        return get_array_member(object, name);
    }
    if (object.as<Number>() != nullptr && name == "value") { // The value of an enum member.
        return object;
    }
    if (object.type()) {
        return get_value_member(object, name);
    }
    if (const auto* type = object.as<TypeName>(); type != nullptr && type->type && name == "dtype") {
        return TypeName{.type = type->kind == TypeName::Kind::Array ? *type->type : type->type->scalar};
    }
    std::vector<std::string> fields;
    if (const Aggregate* struct_fields = object.as(Kind::StructWithArrays)) {
        for (const Definition* field : collect_fields(*struct_fields->struct_definition)) {
            if (fields.emplace_back(field->name->text) == name) {
                return struct_fields->elements[fields.size() - 1];
            }
        }
    }
    throw_no_member(object, name, fields);
}

} // namespace weft::source
