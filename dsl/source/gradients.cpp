// Custom gradients: `@wp.func_grad` and `wp.adjoint`.

#include "dsl/source/evaluator.hpp"

#include <weft/dsl/builder.hpp>

#include <algorithm>

namespace weft::source {
namespace {

std::vector<Value> to_values(const EvaluatedValues& elements) {
    std::vector<Value> values;
    std::ranges::transform(elements, std::back_inserter(values),
                           [](const EvaluatedValue& value) { return to_value(value); });
    return values;
}

} // namespace

/// Returns the last `@wp.func_grad` whose decorator refers to `function` and whose parameter types start with
/// those of `function`, or null.
const Definition* Evaluator::find_gradient(const Definition& function) {
    const Definition* found = nullptr;
    for (const Definition* gradient : library_.gradients()) {
        const Node decorator = parse_expression(gradient->decorator);
        if (decorator.kind != Node::Kind::Call || decorator.children.size() != 2 ||
            decorator[1].text() != function.name->text) {
            continue;
        }
        const EvaluatedValue target = evaluate_at_definition(*gradient, decorator[1]);
        const Parameters& function_parameters = get_parameters(function);
        const Parameters& gradient_parameters = get_parameters(*gradient);
        const auto describe_type = [](const auto& parameter) { return describe(parameter.second); };
        if (target.as<Overloads>() != nullptr && std::ranges::contains(*target.as<Overloads>(), &function) &&
            std::ranges::mismatch(function_parameters, gradient_parameters, {}, describe_type, describe_type)
                    .in1 == function_parameters.end()) {
            found = gradient;
        }
    }
    return found;
}

EvaluatedValue Evaluator::attach_custom_gradient(const Definition& function, const EvaluatedValues& arguments,
                                                 const EvaluatedValue& result) {
    const Aggregate* result_tuple = result.as(Aggregate::Kind::Tuple);
    const EvaluatedValues results =
        result_tuple != nullptr ? result_tuple->elements : EvaluatedValues{result};
    const auto is_value = [](const EvaluatedValue& value) { return value.type().has_value(); };
    const Definition* gradient = std::ranges::all_of(results, is_value) ? find_gradient(function) : nullptr;
    if (gradient == nullptr) {
        return result;
    }
    const bool has_only_value_parameters = std::ranges::all_of(get_parameters(function),
                                                               [](const auto& parameter) {
        return parameter.second.kind == TypeName::Kind::Value;
    }) && std::ranges::all_of(arguments, is_value);
    const auto rule = [library = library_.shared_from_this(), gradient, has_only_value_parameters](
                          const auto& inputs, const auto& /*outputs*/, const auto& adjoints) {
        if (!has_only_value_parameters) {
            throw_source_error_at(gradient->name->position,
                                  "custom gradient {} is not supported: the function's parameters must be "
                                  "values, not arrays or references",
                                  gradient->name->text);
        }
        const std::scoped_lock lock(library->mutex);
        return with_error_location(gradient->name->position, [&] {
            return Evaluator(*library).trace_gradient(*gradient, inputs, adjoints);
        });
    };
    const std::vector<Value> outputs = to_values(results);
    const std::vector<Value> outputs_with_gradient =
        dynamic::with_gradient(has_only_value_parameters ? to_values(arguments) : outputs, outputs, rule);
    return result_tuple != nullptr
               ? make_tuple_value({outputs_with_gradient.begin(), outputs_with_gradient.end()})
               : EvaluatedValue(outputs_with_gradient[0]);
}

std::vector<Value> Evaluator::trace_gradient(const Definition& gradient, const std::vector<Value>& inputs,
                                             const std::vector<Value>& adjoints) {
    EvaluatedValues arguments(inputs.begin(), inputs.end());
    arguments.append_range(adjoints);
    if (!bind_arguments(gradient, {arguments}, false) && !bind_arguments(gradient, {arguments}, true)) {
        throw_source_error("{} must take the function's arguments followed by one adjoint per result: {}",
                           gradient.name->text, Arguments{arguments}.describe());
    }
    EvaluatedValues input_adjoints;
    for (const Value& input : inputs) {
        const std::string_view name = get_parameters(gradient)[input_adjoints.size()].first;
        adjoints_[name] = input_adjoints.emplace_back(make_storage(input, ir::Builder::current().depth()));
    }
    inline_function(gradient, arguments);
    return to_values(input_adjoints);
}

EvaluatedValue Evaluator::resolve_adjoint(const Node& index) {
    if (index.kind == Node::Kind::Attribute) {
        return get_attribute(resolve_adjoint(index[0]), index.text());
    }
    if (index.kind != Node::Kind::Name || !adjoints_.contains(index.text())) {
        throw_source_error("wp.adjoint is valid only in a @wp.func_grad, and its index must be a parameter "
                           "of the function; got {}",
                           index.text());
    }
    return adjoints_.at(index.text());
}

} // namespace weft::source
