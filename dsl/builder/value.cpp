// Values and the operations on them.

#include <weft/dsl/builder.hpp>
#include <weft/dsl/value.hpp>

#include <algorithm>
#include <format>

namespace weft::dynamic {

using ir::Builder;
using ir::Op;

namespace {

/// Returns the common type of `operands`. Literals adopt the type of the first typed operand, and scalars are
/// broadcast.
Type find_common_type(std::string_view operation, const std::vector<Value>& operands) {
    auto first_typed = std::ranges::find(operands, false, &Value::is_literal);
    if (first_typed == operands.end()) {
        first_typed = std::ranges::max_element(operands, {}, &Value::scalar);
    }
    const auto first_aggregate =
        std::ranges::find_if(operands, [](const Value& v) { return !v.type().is_scalar(); });
    const Type common = first_aggregate == operands.end() || first_aggregate == first_typed
                            ? first_typed->type()
                            : first_aggregate->type().with_scalar(first_typed->scalar());
    for (const Value& operand : operands) {
        if (!operand.is_literal() && operand.type() != common && operand.type() != Type(common.scalar)) {
            throw_trace_error(std::format("{} has operands of incompatible types {} and {}", operation,
                                          to_string(common), to_string(operand.type())));
        }
    }
    return common;
}

void require_not_struct(std::string_view operation, Type type) {
    if (type.kind == TypeKind::Struct) {
        throw_trace_error(std::format("{} does not accept struct type {}", operation, to_string(type)));
    }
}

Value emit_cast(Op op, const Value& value, Scalar to, int line = 0) {
    require_not_struct(ir::get_op_info(op).name, value.type());
    if (value.scalar() == to && !value.is_literal()) {
        return value;
    }
    ir::Values components = value.ids();
    for (ir::ValueId& component : components) {
        component = Builder::current().emit(op, to, {component}, line);
    }
    return {value.type().with_scalar(to), std::move(components)};
}

Value apply_widened(Op op, std::vector<Value> operands, Scalar narrow_type, Location location) {
    for (Value& operand : operands) {
        operand = convert(operand.as(narrow_type), get_compute_type(narrow_type));
    }
    const Value result = dynamic::apply(op, operands, location);
    return ir::get_op_info(op).typing == ir::Typing::Comparison ? result : convert(result, narrow_type);
}

} // namespace

void throw_trace_error(const std::string& message) {
    throw TraceError(Builder::current().scope_location(), message);
}

Value::Value(const Constant& constant, Location location)
    : type_(constant.type()), ids_(type_.component_count) {
    for (int k = 0; k < size(); ++k) {
        ids_[k] =
            Builder::current(location).emit_constant(type_.get_component_layout(k).scalar, constant.bits(k));
    }
}

Value::Value(ir::Values components) : ids_(std::move(components)) {
    if (ids_.empty() || ids_.size() > max_components) {
        throw_trace_error(std::format("a value has 1 to {} components, not {}", max_components, ids_.size()));
    }
    const Scalar scalar_type = Builder::current().get_type(ids_.front());
    type_ = ids_.size() == 1 ? scalar_type : Type::vector(scalar_type, static_cast<int>(ids_.size()));
}

Value Value::as(Type target_type) const {
    const bool is_float_value = is_float(scalar());
    if (is_literal() ? !target_type.is_scalar() || target_type.scalar == Scalar::Bool ||
                           (is_float_value && !is_float(target_type.scalar))
                     : !are_layout_compatible(target_type, type_)) {
        throw_trace_error(std::format("expected {}, but got {}", to_string(target_type), to_string(type_)));
    }
    if (!is_literal()) {
        return {target_type, ids_};
    }
    const double number = is_float_value ? float_ : static_cast<double>(integer_);
    switch (target_type.scalar) {
        case Scalar::F16: return Value(Constant(half(number)));
        case Scalar::F32: return Value(Constant(static_cast<float>(number)));
        case Scalar::F64: return Value(Constant(number));
        default: return Value(Constant(target_type, &integer_)); // Little-endian truncation.
    }
}

Value Value::as(Scalar target_scalar) const {
    return as(type_.kind == TypeKind::Struct ? target_scalar : type_.with_scalar(target_scalar));
}

Value Value::extract_components(int first_index, Type type) const {
    check_component(size(), first_index);
    check_component(size(), first_index + type.component_count - 1);
    const ir::Values all_ids = ids();
    return {type, {all_ids.begin() + first_index, all_ids.begin() + first_index + type.component_count}};
}

ir::ValueId Value::id(int component) const {
    if (type_.is_scalar()) {
        return is_literal() ? as(type_).id() : ids_[0];
    }
    check_component(size(), component);
    return ids_[component];
}

void Value::append_to(ir::Values& list) const {
    for (int k = 0; k < size(); ++k) {
        list.push_back(id(k));
    }
}

void check_component(int component_count, int component_index) {
    if (component_index < 0 || component_index >= component_count) {
        throw_trace_error(std::format("component index {} is out of bounds for a vector of length {}",
                                      component_index, component_count));
    }
}

Value apply(Op op, const std::vector<Value>& operands, Location location) {
    Builder& builder = Builder::current(location);
    const ir::OpInfo& op_info = ir::get_op_info(op);
    const Type type = find_common_type(op_info.name, operands);
    if (type.kind == TypeKind::Struct || !ir::accepts_type(op_info.typing, get_compute_type(type.scalar))) {
        throw_trace_error(std::format("{} does not accept type {}", op_info.name, to_string(type)));
    }
    if (get_compute_type(type.scalar) != type.scalar) {
        return apply_widened(op, operands, type.scalar, location);
    }
    const Scalar result = op_info.typing == ir::Typing::Comparison ? Scalar::Bool : type.scalar;
    const int line = ir::is_division(op) ? builder.intern_line(location) : 0;
    ir::Values components(type.component_count);
    for (int k = 0; k < type.component_count; ++k) {
        ir::Values scalars;
        scalars.reserve(operands.size());
        for (const Value& operand : operands) {
            scalars.push_back(operand.is_literal() ? operand.as(type.scalar).id() : operand.id(k));
        }
        components[k] = builder.emit(op, result, std::move(scalars), line);
    }
    return {type.with_scalar(result), std::move(components)};
}

Value join(const std::vector<Value>& values) {
    const auto first_typed = std::ranges::find(values, false, &Value::is_literal);
    const Scalar scalar =
        first_typed != values.end() ? first_typed->scalar() : find_common_type("a vector", values).scalar;
    ir::Values ids;
    for (const Value& value : values) {
        value.as(scalar).append_to(ids);
    }
    return Value(std::move(ids));
}

Value assemble(Type type, const std::vector<Value>& values) {
    ir::Values ids;
    for (std::size_t k = 0; k < values.size(); ++k) {
        const bool is_field = type.kind == TypeKind::Struct && k < type.record->fields.size();
        (is_field ? values[k].as(type.record->fields[k].type) : values[k].as(type.scalar)).append_to(ids);
    }
    if (std::ssize(ids) != type.component_count) {
        throw_trace_error(
            std::format("{} has {} components, not {}", to_string(type), type.component_count, ids.size()));
    }
    return {type, std::move(ids)};
}

Value select(const Value& condition, const Value& if_true, const Value& if_false) {
    const Type common = find_common_type("select", {if_true, if_false});
    const Type type = common.is_scalar() ? condition.type().with_scalar(common.scalar) : common;
    const auto materialize = [&](const Value& operand) {
        return operand.is_literal() ? operand.as(type.scalar) : operand;
    };
    const Value mask = condition.as(Scalar::Bool);
    const Value true_value = materialize(if_true);
    const Value false_value = materialize(if_false);
    ir::Values components(type.component_count);
    for (int k = 0; k < type.component_count; ++k) {
        components[k] = Builder::current().emit(Op::Select, type.get_component_layout(k).scalar,
                                                {mask.id(k), true_value.id(k), false_value.id(k)});
    }
    return {type, std::move(components)};
}

Value convert(const Value& value, Scalar to) {
    if (value.is_literal() && is_float(to)) {
        return value.as(to);
    }
    // The IR converts f16 only to and from f32.
    const bool needs_f32_step = (value.scalar() == Scalar::F16) != (to == Scalar::F16);
    return emit_cast(Op::Convert, needs_f32_step ? emit_cast(Op::Convert, value, Scalar::F32) : value, to);
}

Value bitcast(const Value& value, Scalar to, Location location) {
    if (get_scalar_size(value.scalar()) != get_scalar_size(to) || value.scalar() == Scalar::Bool ||
        to == Scalar::Bool) {
        throw_trace_error(std::format("cannot bitcast {} to {}", to_string(value.type()), to_string(to)));
    }
    return emit_cast(Op::Bitcast, value, to, Builder::current().intern_line(location));
}

} // namespace weft::dynamic
