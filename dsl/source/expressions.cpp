#include "dsl/source/evaluator.hpp"
#include "dsl/source/subscripts.hpp"

#include <weft/dsl/builder.hpp>
#include <weft/dsl/builtins.hpp>

namespace weft::source {
namespace {

using Kind = Node::Kind;

constexpr std::int64_t max_step_count = 2'000'000;
constexpr std::size_t max_value_count = 400'000;
constexpr std::size_t max_constant_size = 65536;

/// Returns the name of the built-in that implements the operator `op`.
std::string_view get_operator_function_name(std::string_view op) {
    static const std::map<std::string_view, std::string_view> functions{
        {"+", "add"},       {"-", "sub"},     {"*", "mul"},    {"@", "mul"},     {"/", "div"},
        {"//", "floordiv"}, {"%", "mod"},     {"**", "pow"},   {"&", "bit_and"}, {"|", "bit_or"},
        {"^", "bit_xor"},   {"<<", "lshift"}, {">>", "rshift"}};
    if (!functions.contains(op)) {
        throw_source_error("{}= is not an operator", op);
    }
    return functions.at(op);
}

std::size_t count_elements(const EvaluatedValue& value) {
    std::size_t element_count = value.as<std::string>() != nullptr
                                    ? value.as<std::string>()->size()
                                    : value.type().value_or(Type()).component_count;
    if (const auto* aggregate = value.as<Aggregate>()) {
        std::ranges::for_each(aggregate->elements, [&](const EvaluatedValue& element) {
            element_count += count_elements(element);
        });
    }
    return element_count;
}

int get_nesting_depth(const EvaluatedValue& value) {
    int max_element_depth = 0;
    if (const auto* aggregate = value.as<Aggregate>()) {
        std::ranges::for_each(aggregate->elements, [&](const EvaluatedValue& element) {
            max_element_depth = std::max(max_element_depth, get_nesting_depth(element));
        });
    }
    return max_element_depth + 1;
}

EvaluatedValue check_constant_size(Aggregate aggregate) {
    EvaluatedValue value = std::move(aggregate);
    const std::size_t element_count = count_elements(value);
    const int depth = get_nesting_depth(value);
    if (element_count > max_constant_size || depth > max_nesting_depth) {
        throw_source_error(
            "constant has {} elements and nesting depth {}; the maximums are {} elements and {} levels",
            element_count, depth, max_constant_size, max_nesting_depth);
    }
    return value;
}

/// Warp compares scalars of different types after applying C's usual arithmetic conversions.
Scalar get_common_scalar(Scalar a, Scalar b) {
    const auto promote = [](Scalar type) {
        return is_float(type) ? get_compute_type(type) : std::max(type, Scalar::I32);
    };
    return std::max(promote(a), promote(b));
}

EvaluatedValue compare_values(std::string_view op, const EvaluatedValue& left, const EvaluatedValue& right,
                              bool on_host) {
    if (on_host && left.as<Number>() != nullptr && right.as<Number>() != nullptr) {
        return evaluate_python_operator(op, *left.as<Number>(), *right.as<Number>());
    }
    const bool is_equality = op == "==" || op == "!=";
    if (is_equality && !left.type() && !right.type() && left.as<Aggregate>() == nullptr) {
        return Number::from_bool(can_store(left, right) == (op == "=="));
    }
    Value a = to_value(left);
    Value b = to_value(right);
    if (a.type().is_scalar() && b.type().is_scalar()) {
        const Scalar common = get_common_scalar(a.scalar(), b.scalar());
        a = convert(a, common);
        b = convert(b, common);
    } else if (!is_equality || a.type() != b.type() || a.type().kind == TypeKind::Struct) {
        throw_source_error("cannot compare {} {} {}", describe(left), op, describe(right));
    }
    if (is_equality) {
        return op == "==" ? fold_components(ir::Op::And, a == b) : fold_components(ir::Op::Or, a != b);
    }
    return op == "<" ? a < b : op == ">" ? a > b : op == "<=" ? a <= b : a >= b;
}

} // namespace

void Evaluator::count_step(const Position& position) {
    if (++step_count_ > max_step_count || ir::Builder::current().function().types.size() > max_value_count) {
        throw_source_error_at(position,
                              "the kernel is too large after inlining and unrolling: the maximums are {} "
                              "expressions and {} values",
                              max_step_count, max_value_count);
    }
}

EvaluatedValue Evaluator::resolve(const Node& node) {
    const RecursionGuard recursion_guard(depth_, max_evaluation_depth, node.position());
    count_step(node.position());
    EvaluatedValue value = with_error_location(node.position(), [&] { return dispatch_expression(node); });
    step_count_ +=
        value.as<Aggregate>() != nullptr ? static_cast<std::int64_t>(count_elements(value) / 8) : 0;
    return value;
}

EvaluatedValues Evaluator::resolve_each(std::span<const Node> nodes, bool is_converted) {
    EvaluatedValues elements;
    for (const Node& node : nodes) {
        if (node.kind != Kind::Starred) {
            elements.push_back(is_converted ? resolve_for_conversion(node) : resolve(node));
            continue;
        }
        const EvaluatedValues unpacked =
            with_error_location(node.position(), [&] { return unpack_elements(evaluate(node[0])); });
        elements.append_range(unpacked);
    }
    return elements;
}

EvaluatedValue Evaluator::dispatch_expression(const Node& node) {
    switch (node.kind) {
        case Kind::Absent: return None();
        case Kind::Name: return look_up_name(node);
        case Kind::Number: return Number::parse(node.text());
        case Kind::String: {
            std::string text = decode_string_literal(*node.token);
            std::ranges::for_each(
                node.children, [&](const Node& literal) { text += decode_string_literal(*literal.token); });
            return text;
        }
        case Kind::Attribute: return get_attribute(resolve(node[0]), node.text());
        case Kind::Subscript: return evaluate_subscript(node);
        case Kind::Call: return evaluate_call(node);
        case Kind::Unary: return evaluate_unary(node);
        case Kind::Arithmetic: {
            EvaluatedValue result = evaluate(node[0]);
            for (const Node& operator_node : node.get_children_from(1)) {
                result = evaluate_binary(operator_node.text(), result, evaluate(operator_node[0]),
                                         operator_node.position());
            }
            return result;
        }
        case Kind::Comparison: return evaluate_comparison(node, 1, evaluate(node[0]));
        case Kind::Logical: return evaluate_logical(node);
        case Kind::Conditional:
            return evaluate_conditional(evaluate(node[0]), [&] { return evaluate(node[1]); },
                                        [&] { return evaluate(node[2]); }, node.position());
        case Kind::Slice: return load(Aggregate{Aggregate::Kind::Slice, resolve_each(node.children)});
        case Kind::Tuple:
            return load(check_constant_size(
                {.elements = resolve_each(node.children), .is_list = node.text() == "["}));
        case Kind::Dictionary:
            return load(check_constant_size({Aggregate::Kind::Dictionary, resolve_each(node.children)}));
        default:
            throw_source_error("expected an expression, got {}",
                               node.kind == Kind::Keyword ? "a keyword argument" : "a starred expression");
    }
}

EvaluatedValue Evaluator::evaluate_subscript(const Node& node) {
    const EvaluatedValue object = resolve(node[0]);
    if (object.as<ExternalName>() != nullptr && object.as<ExternalName>()->path == "warp.adjoint" &&
        node.children.size() == 2) {
        return resolve_adjoint(node[1]);
    }
    EvaluatedValues indices = resolve_each(node.get_children_from(1));
    std::ranges::transform(indices, indices.begin(), load);
    if (const auto* external = object.as<ExternalName>()) {
        if (external->name() == "tuple" || external->name() == "Tuple") {
            return TypeName{};
        }
        if (external->name() == "Literal" && indices.size() == 1) {
            return indices[0];
        }
        if (const std::optional<TypeName> type =
                external->library() == "warp" ? make_type(external->name(), {indices}) : std::nullopt) {
            return *type;
        }
    }
    if (indices.empty()) {
        throw_source_error("a subscript requires at least one index");
    }
    return apply_subscript(object, indices, node[0].text(), node.position().location());
}

EvaluatedValue Evaluator::evaluate_unary(const Node& node) {
    const EvaluatedValue operand = evaluate(node[0]);
    if (node.text() == "not") {
        const EvaluatedValue truth = to_boolean(operand);
        return truth.as<Number>() != nullptr
                   ? EvaluatedValue(Number::from_bool(!truth.as<Number>()->to_bool()))
                   : EvaluatedValue(~to_value(truth));
    }
    if (const auto* number = operand.as<Number>()) {
        return node.text() == "~" ? evaluate_python_operator("^", *number, Number::from_integer(-1))
                                  : evaluate_python_operator(
                                        "*", *number, Number::from_integer(node.text() == "-" ? -1 : 1));
    }
    std::optional<EvaluatedValue> result = call_operator(node.text() == "-"   ? "neg"
                                                         : node.text() == "+" ? "pos"
                                                                              : "invert",
                                                         {{operand}, {}, node.position().location()});
    if (!result) {
        throw_source_error("unary operator {} is not defined for {}", node.text(), describe(operand));
    }
    return std::move(*result);
}

/// As in Warp, a `@wp.func` that has the name of an operator's built-in overloads that operator.
std::optional<EvaluatedValue> Evaluator::call_operator(std::string_view name, const Arguments& arguments) {
    const std::span<const Definition* const> definitions = frame_->scope->find(name);
    const bool is_inside_overload = frame_->function != nullptr && frame_->function->name->text == name;
    if (!definitions.empty() && !is_inside_overload && !frame_->on_host &&
        (definitions.back()->kind == Definition::Kind::Function ||
         definitions.back()->kind == Definition::Kind::Import)) {
        if (const EvaluatedValue value = *find_in_scope(*frame_->scope, name);
            value.as<Overloads>() != nullptr) {
            if (std::optional<EvaluatedValue> result = try_call_function(*value.as<Overloads>(), arguments)) {
                return result;
            }
        }
    }
    return call_overload(name, arguments);
}

EvaluatedValue Evaluator::evaluate_binary(std::string_view op, const EvaluatedValue& a,
                                          const EvaluatedValue& b, const Position& position) {
    return with_error_location(position, [&]() -> EvaluatedValue {
        const std::string_view function = get_operator_function_name(op);
        if (a.as<Number>() != nullptr && b.as<Number>() != nullptr) {
            if (const std::optional<Number> constant =
                    frame_->on_host ? evaluate_python_operator(op, *a.as<Number>(), *b.as<Number>())
                                    : fold_kernel_operator(op, *a.as<Number>(), *b.as<Number>())) {
                return *constant;
            }
        }
        std::optional<EvaluatedValue> result =
            call_operator(function, {{a, b}, {}, position.location(), frame_->on_host});
        if (!result) {
            const bool has_mixed_scalars = a.type() && b.type() && a.type()->scalar != b.type()->scalar;
            throw_source_error(
                "cannot compute {} {} {}{}", describe(a), op, describe(b),
                has_mixed_scalars
                    ? ": Warp has no implicit conversions; write 2.0 instead of 2, or convert with float(i)"
                    : "");
        }
        return std::move(*result);
    });
}

EvaluatedValue Evaluator::evaluate_comparison(const Node& chain, std::size_t operator_index,
                                              const EvaluatedValue& left) {
    const RecursionGuard recursion_guard(depth_, max_evaluation_depth, chain.position());
    const EvaluatedValue right = evaluate(chain[operator_index][0]);
    EvaluatedValue result = with_error_location(chain[operator_index].position(), [&] {
        return compare_values(chain[operator_index].text(), left, right, frame_->on_host);
    });
    if (operator_index + 1 == chain.children.size()) {
        return result;
    }
    return evaluate_conditional(result, [&] { return evaluate_comparison(chain, operator_index + 1, right); },
                                [] { return Number::from_bool(false); }, chain.position());
}

/// In a kernel the result is a bool. At compile time it is the last operand evaluated, as in Python.
EvaluatedValue Evaluator::evaluate_logical(const Node& chain) {
    const auto evaluate_operand = [&](const Node& node) {
        const EvaluatedValue value = evaluate(node);
        return frame_->on_host && value.as<Value>() == nullptr
                   ? value
                   : with_error_location(node.position(), [&] { return to_boolean(value); });
    };
    EvaluatedValue result = evaluate_operand(chain[0]);
    for (const Node& operator_node : chain.get_children_from(1)) {
        const std::function<EvaluatedValue()> next = [&] { return evaluate_operand(operator_node[0]); };
        const std::function<EvaluatedValue()> short_circuit = [&] { return result; };
        result = operator_node.text() == "and"
                     ? evaluate_conditional(result, next, short_circuit, operator_node.position())
                     : evaluate_conditional(result, short_circuit, next, operator_node.position());
    }
    return result;
}

EvaluatedValue Evaluator::evaluate_conditional(const EvaluatedValue& condition,
                                               const std::function<EvaluatedValue()>& if_true,
                                               const std::function<EvaluatedValue()>& if_false,
                                               const Position& position) {
    const EvaluatedValue truth = to_boolean(condition);
    if (const auto* constant = truth.as<Number>()) {
        return constant->to_bool() ? if_true() : if_false();
    }
    const std::size_t depth = ir::Builder::current().depth();
    std::optional<EvaluatedValue> result;
    const auto trace_branch = [&](const std::function<EvaluatedValue()>& evaluate_branch) {
        const SaveAndRestore block = open_block();
        const EvaluatedValue value = evaluate_branch();
        result = result ? *result : make_storage(value, depth);
        if (!can_store(*result, value)) {
            throw_source_error("the branches evaluate to {} and {}, but a run-time condition can only select "
                               "between values of one type",
                               describe(*result), describe(value));
        }
        store(*result, value, block_);
    };
    dynamic::begin_if(to_value(truth), position.location());
    trace_branch(if_true);
    dynamic::begin_else();
    trace_branch(if_false);
    dynamic::end_if();
    return load(*result);
}

} // namespace weft::source
