// The built-ins that take arrays, sequences or strings.

#include "dsl/source/builtin_calls.hpp"
#include "dsl/source/subscripts.hpp"

#include <weft/dsl/builtins.hpp>

#include <utility>

namespace weft::source {
namespace {

using ir::Op;
using Kind = Aggregate::Kind;

const Aggregate& require_array(const EvaluatedValue& value, std::string_view callee, std::size_t rank) {
    const Aggregate* array = value.as(Kind::Array);
    if (array == nullptr || get_rank(*array) != static_cast<int>(rank)) {
        throw_source_error("{} uses {} {}, so it requires an array of rank {}; got {}", callee, rank,
                           rank == 1 ? "index" : "indices", rank, describe(value));
    }
    return *array;
}

template <Op Operation, bool NegatesOperand = false>
EvaluatedValue call_atomic(Arguments arguments) {
    constexpr std::size_t operand_count = Operation == Op::AtomicCas ? 2 : 1;
    EvaluatedValues values = load(make_tuple_value(arguments.positional)).as<Aggregate>()->elements;
    for (const std::string_view name : {"arr", "i", "j", "k", "l", "compare", "value"}) {
        if (EvaluatedValue keyword_value = arguments.extract_keyword(name); !keyword_value.is_none()) {
            values.push_back(std::move(keyword_value));
        }
    }
    if (values.size() < 2 + operand_count || !arguments.keyword_arguments.empty()) {
        throw_source_error("an atomic operation expects an array, its indices and {}",
                           operand_count == 1 ? "a value" : "two values");
    }
    const EvaluatedValues indices(values.begin() + 1, values.end() - operand_count);
    const EvaluatedValue element =
        apply_subscript(require_array(values[0], "the atomic operation", indices.size()), indices,
                        "the array", arguments.location);
    std::vector<Value> operands;
    for (const EvaluatedValue& operand : std::span(values).last(operand_count)) {
        if (!element.type() || operand.type() != element.type()) {
            throw_source_error("the array's element type is {}, but the operand is {}", describe(element),
                               describe(operand));
        }
        operands.push_back(NegatesOperand ? -to_value(operand) : to_value(operand));
    }
    return element.as<Reference>()->apply_atomic(Operation, operands);
}

Value search_sorted_array(const EvaluatedValue& sorted, const EvaluatedValue& begin,
                          const EvaluatedValue& end, const Value& value, Location location) {
    const Aggregate& array = require_array(sorted, "a binary search", 1);
    const auto load_element = [&](const Value& i) {
        return to_value(apply_subscript(array, {i}, "the array", location));
    };
    return dynamic::lower_bound(load_element, to_value(begin),
                                to_value(end.is_none() ? get_shape(array)[0] : end), value);
}

EvaluatedValue call_lower_bound(Arguments arguments) {
    if (arguments.positional.size() + arguments.keyword_arguments.size() == 2) {
        const EvaluatedValues values = arguments.unpack("lower_bound", {"arr", "value"}, 2);
        return search_sorted_array(values[0], Number::from_integer(0), None(), to_value(values[1]),
                                   arguments.location);
    }
    const EvaluatedValues values =
        arguments.unpack("lower_bound", {"arr", "arr_begin", "arr_end", "value"}, 4);
    return search_sorted_array(values[0], values[1], values[2], to_value(values[3]), arguments.location);
}

EvaluatedValue call_sample_cdf(Arguments arguments) {
    const EvaluatedValue cdf = arguments.unpack("sample_cdf", {"state", "cdf"}, 2)[1];
    const EvaluatedValue state =
        *arguments.match_parameters(std::array<std::string_view, 2>{"state", "cdf"})->front();
    const std::optional<EvaluatedValue> sample = call_overload("randf", {{state}});
    if (!sample) {
        throw_source_error("state must be uint32, got {}", describe(state));
    }
    return search_sorted_array(cdf, Number::from_integer(0), None(), to_value(*sample), arguments.location);
}

/// Creates a thread-local array.
EvaluatedValue call_zeros(Arguments arguments) {
    const EvaluatedValues values = arguments.unpack("zeros", {"shape", "dtype"}, 2);
    if (arguments.on_host) {
        throw_source_error(
            "wp.zeros cannot be evaluated at compile time; pass the array as a kernel argument");
    }
    std::vector<int> shape;
    for (const EvaluatedValue& extent : values[0].as(Kind::Tuple) != nullptr
                                            ? values[0].as<Aggregate>()->elements
                                            : EvaluatedValues{values[0]}) {
        shape.push_back(to_constant_int(extent));
    }
    return make_array_view(
        dynamic::ArrayRef::create_local(to_value_type(values[1]), shape, arguments.location));
}

EvaluatedValue call_len(Arguments arguments) {
    const EvaluatedValue argument = arguments.unpack("len", {"a"}, 1)[0];
    if (const Aggregate* array = argument.as(Kind::Array)) {
        return get_shape(*array)[0];
    }
    if (const Aggregate* tuple = argument.as(Kind::Tuple)) {
        return Number::from_integer(std::ssize(tuple->elements));
    }
    const std::optional<Type> type = argument.type();
    if (!type || type->is_scalar() || type->kind == TypeKind::Struct) {
        throw_source_error("{} has no length", describe(argument));
    }
    return Number::from_integer(type->kind == TypeKind::Matrix ? type->rows : type->component_count);
}

EvaluatedValue call_range(Arguments arguments) {
    EvaluatedValues bounds = arguments.unpack("range", {"start", "end", "step"}, 1);
    bounds = bounds[1].is_none() ? EvaluatedValues{Number::from_integer(0), bounds[0], bounds[2]} : bounds;
    bounds[2] = bounds[2].is_none() ? Number::from_integer(1) : bounds[2];
    if (!std::ranges::all_of(bounds,
                             [](const EvaluatedValue& bound) { return bound.type() == Type(Scalar::I32); })) {
        throw_source_error("range expects int32 arguments, got {}", arguments.describe());
    }
    return Aggregate{Kind::Range, std::move(bounds)};
}

EvaluatedValue call_reversed(Arguments arguments) {
    const EvaluatedValue argument = arguments.unpack("reversed", {"range"}, 1)[0];
    if (argument.as(Kind::Range) == nullptr) {
        throw_source_error("reversed expects a range, got {}", describe(argument));
    }
    const EvaluatedValues& bounds = argument.as<Aggregate>()->elements;
    const Value start = to_value(bounds[0]);
    const Value span = to_value(bounds[1]) - start;
    const Value step = to_value(bounds[2]);
    const Value iteration_count =
        select(sign(span) == sign(step), (abs(span) + abs(step) - 1) / max(abs(step), 1), 0);
    const EvaluatedValue reversed_step =
        bounds[2].as<Number>() != nullptr
            ? EvaluatedValue(Number::from_integer(-bounds[2].as<Number>()->to_integer()))
            : EvaluatedValue(-step);
    return Aggregate{Kind::Range, {start + (iteration_count - 1) * step, start - step, reversed_step}};
}

/// String arguments are compile-time constants, so they are substituted into the format string.
EvaluatedValue call_printf(Arguments arguments) {
    if (arguments.positional.empty() || arguments.positional[0].as<std::string>() == nullptr) {
        throw_source_error("printf expects a format string as its first argument, got {}",
                           arguments.describe());
    }
    std::string format = *arguments.positional[0].as<std::string>();
    std::vector<Value> values;
    std::size_t offset = 0;
    for (const EvaluatedValue& value : std::span(arguments.positional).subspan(1)) {
        for (offset = format.find('%', offset); offset != std::string::npos && format[offset + 1] == '%';) {
            offset = format.find('%', offset + 2);
        }
        const auto* text = value.as<std::string>();
        if (text == nullptr || offset == std::string::npos || format[offset + 1] != 's') {
            values.push_back(to_value(value));
            offset += offset != std::string::npos ? 1 : 0;
            continue;
        }
        format.erase(offset, 2);
        for (const char c : *text) {
            format.insert(offset, c == '%' ? 2 : 1, c);
            offset += c == '%' ? 2 : 1;
        }
    }
    dynamic::print(format, values);
    return None();
}

void print_value(const Value& value) {
    const Type type = value.type();
    if (type.kind == TypeKind::Struct) {
        for (std::size_t k = 0; k < type.record->fields.size(); ++k) {
            print_value(
                value.extract_components(type.record->get_first_component(k), type.record->fields[k].type));
        }
    } else if (type == Type(Scalar::Bool)) {
        dynamic::emit_if(value, [] { dynamic::print("True\n", {}); });
        dynamic::emit_if(~value, [] { dynamic::print("False\n", {}); });
    } else {
        const int components_per_line =
            std::min(type.kind == TypeKind::Matrix ? type.columns() : type.component_count, 32);
        std::string format;
        std::vector<Value> line;
        for (int k = 0; k < type.component_count; ++k) {
            format += is_float(type.scalar) ? "%g " : is_signed(type.scalar) ? "%d " : "%u ";
            line.push_back(value[k]);
            if (std::ssize(line) == components_per_line || k + 1 == type.component_count) {
                format.back() = '\n';
                dynamic::print(std::exchange(format, {}), std::exchange(line, {}));
            }
        }
    }
}

EvaluatedValue call_print(Arguments arguments) {
    const EvaluatedValue argument = arguments.unpack("print", {"value"}, 1)[0];
    if (argument.as<std::string>() != nullptr) {
        return call_printf({{std::string("%s\n"), argument}});
    }
    if (const Aggregate* tuple = argument.as(Kind::Tuple)) {
        std::ranges::for_each(tuple->elements, [](const EvaluatedValue& value) { call_print({{value}}); });
    } else {
        print_value(to_value(argument));
    }
    return None();
}

} // namespace

const std::map<std::string_view, SpecialForm>& get_special_forms() {
    static const std::map<std::string_view, SpecialForm> table{
        {"atomic_add", call_atomic<Op::AtomicAdd>},
        {"atomic_sub", call_atomic<Op::AtomicAdd, true>},
        {"atomic_min", call_atomic<Op::AtomicMin>},
        {"atomic_max", call_atomic<Op::AtomicMax>},
        {"atomic_and", call_atomic<Op::AtomicAnd>},
        {"atomic_or", call_atomic<Op::AtomicOr>},
        {"atomic_xor", call_atomic<Op::AtomicXor>},
        {"atomic_exch", call_atomic<Op::AtomicExchange>},
        {"atomic_cas", call_atomic<Op::AtomicCas>},
        {"lower_bound", call_lower_bound},
        {"sample_cdf", call_sample_cdf},
        {"zeros", call_zeros},
        {"len", call_len},
        {"range", call_range},
        {"reversed", call_reversed},
        {"printf", call_printf},
        {"print", call_print}};
    return table;
}

} // namespace weft::source
