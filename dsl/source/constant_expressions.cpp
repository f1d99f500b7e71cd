// Evaluates constant expressions in kernels at full precision, so that a conversion rounds them only once.

#include "dsl/source/evaluator.hpp"

#include <algorithm>
#include <functional>

namespace weft::source {
namespace {

std::optional<Number> fold_exact_unary(std::string_view op, const Number& operand) {
    if (op == "not") {
        return {};
    }
    return op == "~" ? fold_exact_operator("^", operand, Number::from_integer(-1))
                     : evaluate_python_operator("*", operand, Number::from_integer(op == "-" ? -1 : 1));
}

std::optional<Number> get_number(const EvaluatedValue& value) {
    return value.as<Number>() != nullptr ? std::optional(*value.as<Number>()) : std::nullopt;
}

} // namespace

bool Evaluator::is_global_path(const Node& node) {
    const auto is_constant_index = [&](const Node& index) {
        return index.kind == Node::Kind::String || fold_constant(index);
    };
    switch (node.kind) {
        case Node::Kind::Name: return !frame_->locals.contains(node.text());
        case Node::Kind::Attribute: return is_global_path(node[0]);
        case Node::Kind::Subscript:
            return is_global_path(node[0]) &&
                   std::ranges::all_of(node.get_children_from(1), is_constant_index);
        default: return false;
    }
}

std::optional<Number> Evaluator::fold_constant(const Node& node) {
    const RecursionGuard recursion_guard(depth_, max_evaluation_depth, node.position());
    switch (node.kind) {
        case Node::Kind::Unary:
            return fold_constant(node[0]).and_then(std::bind_front(fold_exact_unary, node.text()));
        case Node::Kind::Arithmetic: {
            std::optional<Number> result = fold_constant(node[0]);
            for (const Node& operator_node : node.get_children_from(1)) {
                const std::optional<Number> operand = result ? fold_constant(operator_node[0]) : std::nullopt;
                result =
                    operand ? fold_exact_operator(operator_node.text(), *result, *operand) : std::nullopt;
            }
            return result;
        }
        case Node::Kind::Conditional: {
            const std::optional<Number> condition = fold_constant(node[0]);
            return condition ? fold_constant(node[condition->to_bool() ? 1 : 2]) : std::nullopt;
        }
        case Node::Kind::Call: return fold_call(node);
        default: break;
    }
    if (node.kind != Node::Kind::Number && node.kind != Node::Kind::Name && !is_global_path(node)) {
        return {};
    }
    const EvaluatedValue value = resolve(node);
    if (const auto* variable = value.as<Reference>(); variable != nullptr && variable->known_constant) {
        return variable->known_constant->block.expired() ? std::nullopt
                                                         : variable->known_constant->exact_number;
    }
    return get_number(value);
}

std::optional<Number> Evaluator::fold_call(const Node& call) {
    if (!is_global_path(call[0])) {
        return {};
    }
    const EvaluatedValue callee = evaluate(call[0]);
    const auto* external = callee.as<ExternalName>();
    if (external != nullptr && (external->path == "warp.static" || external->path == "warp.constant")) {
        return get_number(evaluate(call));
    }
    std::vector<Number> numbers;
    for (const Node& argument : call.get_children_from(1)) {
        const std::optional<Number> number = fold_constant(argument);
        if (!number) {
            return {};
        }
        numbers.push_back(*number);
    }
    if (callee.as<TypeName>() != nullptr && call.text() == "float" && numbers.size() == 1 &&
        !numbers[0].is_real()) {
        return Number::from_real(numbers[0].to_real());
    }
    if (external == nullptr) {
        return {};
    }
    if (external->library() == "math" || external->library() == "numpy") {
        return get_number(call_external(*external, {{numbers.begin(), numbers.end()}}));
    }
    return external->library() == "warp" || external->library() == "builtins"
               ? fold_exact_function(external->name(), numbers)
               : std::nullopt;
}

EvaluatedValue Evaluator::resolve_for_conversion(const Node& node) {
    const std::optional<Number> constant = fold_constant(node);
    return constant ? *constant : resolve(node);
}

} // namespace weft::source
