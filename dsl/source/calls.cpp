#include "dsl/source/evaluator.hpp"
#include "dsl/source/subscripts.hpp"

#include <weft/dsl/builder.hpp>
#include <weft/dsl/join_text.hpp>

#include <algorithm>
#include <format>

namespace weft::source {
namespace {

using Kind = Node::Kind;

bool matches_type(const EvaluatedValue& value, const TypeName& type) {
    switch (type.kind) {
        case TypeName::Kind::Array: {
            const Aggregate* array = value.as(Aggregate::Kind::Array);
            return array != nullptr && (type.rank == 0 || type.rank == get_rank(*array)) &&
                   (!type.type || type.type == dynamic::ArrayRef(array->symbol).declaration().type);
        }
        case TypeName::Kind::StructWithArrays:
            return value.as(Aggregate::Kind::StructWithArrays) != nullptr &&
                   value.as<Aggregate>()->struct_definition == type.struct_definition;
        case TypeName::Kind::Reference:
            return value.as<Reference>() != nullptr && (!type.type || type.type == value.type());
        default: return !type.type || type.type == value.type();
    }
}

/// Returns the positional arguments, or the elements of a single tuple argument, if all are compile-time
/// numbers and there are no keyword arguments.
std::optional<std::vector<Number>> collect_numbers(const Arguments& arguments) {
    const EvaluatedValue loaded = load(make_tuple_value(arguments.positional));
    const EvaluatedValues& positional = loaded.as<Aggregate>()->elements;
    std::vector<Number> numbers;
    for (const EvaluatedValue& value :
         positional.size() == 1 && positional[0].as(Aggregate::Kind::Tuple) != nullptr
             ? positional[0].as<Aggregate>()->elements
             : positional) {
        if (value.as<Number>() == nullptr) {
            return {};
        }
        numbers.push_back(*value.as<Number>());
    }
    return arguments.keyword_arguments.empty() ? std::optional(numbers) : std::nullopt;
}

EvaluatedValue call_type_builtin(const Arguments& arguments) {
    const EvaluatedValue object = arguments.unpack("type", {"object"}, 1)[0];
    if (const Aggregate* array = object.as(Aggregate::Kind::Array)) {
        return TypeName{TypeName::Kind::Array, dynamic::ArrayRef(array->symbol).declaration().type,
                        get_rank(*array)};
    }
    return TypeName{.type = to_value(object).type()};
}

EvaluatedValue call_builtin(std::string_view name, const Arguments& arguments) {
    for (const auto* table : {&get_special_forms(), &get_constructors()}) {
        if (table->contains(name)) {
            return table->at(name)(arguments);
        }
    }
    if (std::optional<EvaluatedValue> result = call_overload(name, arguments)) {
        return std::move(*result);
    }
    if (get_signature_texts(name).empty()) {
        throw_source_error("wp.{} is not callable in this context", name);
    }
    throw_source_error("no overload of wp.{} matches {}; the candidates are {}", name, arguments.describe(),
                       join_text(get_signature_texts(name), " or "));
}

/// Whether `call` converts its arguments, so that a constant expression among them is rounded only once.
/// `has_variables` is whether the arguments read a local variable, whose value `float(x)` must not change.
bool converts_constants(const EvaluatedValue& callee, const Node& call, bool has_variables) {
    if (const auto* name = callee.as<TypeName>()) {
        const Type type = name->type.value_or(Scalar::Bool);
        return type.kind != TypeKind::Struct && type.scalar != Scalar::Bool && type.scalar != Scalar::I32 &&
               (type.scalar != Scalar::F32 || (type.is_scalar() && !has_variables));
    }
    return callee.as<ExternalName>() != nullptr &&
           get_constructors().contains(callee.as<ExternalName>()->name()) &&
           callee.as<ExternalName>()->name() != "cast" &&
           std::ranges::any_of(call.children, [](const Node& child) {
        return child.kind == Kind::Keyword && child.text() == "dtype";
    });
}

/// Whether `body` contains a `return` other than its last statement.
bool has_early_return(const Node& body) {
    const Node* last = &body.children.back();
    return body.contains([&](const Node& node) { return node.kind == Kind::Return && &node != last; });
}

} // namespace

EvaluatedValue Evaluator::evaluate_call(const Node& node) {
    const EvaluatedValue callee = evaluate(node[0]);
    const auto* external = callee.as<ExternalName>();
    if (external != nullptr && (external->path == "warp.static" || external->path == "warp.constant")) {
        if (node.children.size() != 2) {
            throw_source_error("wp.{} expects 1 argument, got {}", external->name(),
                               node.children.size() - 1);
        }
        const SaveAndRestore on_host(frame_->on_host, true);
        return evaluate(node[1]);
    }
    const auto first_keyword = std::ranges::find(node.children, Kind::Keyword, &Node::kind);
    const bool has_variables =
        node.contains([&](const Node& child) { return child.kind == Kind::Name && !is_global_path(child); });
    const bool is_converted = !frame_->on_host && converts_constants(callee, node, has_variables);
    Arguments arguments{resolve_each({node.children.begin() + 1, first_keyword}, is_converted),
                        {},
                        node.position().location(),
                        frame_->on_host};
    for (const Node& keyword : std::span(first_keyword, node.children.end())) {
        if (keyword.kind != Kind::Keyword) {
            throw_source_error_at(keyword.position(), "positional argument follows keyword argument");
        }
        arguments.keyword_arguments.emplace_back(
            keyword.text(), is_converted ? resolve_for_conversion(keyword[0]) : resolve(keyword[0]));
    }
    if (external != nullptr) {
        return call_external(*external, arguments);
    }
    if (const auto* overloads = callee.as<Overloads>()) {
        try {
            return call_function(*overloads, arguments);
        } catch (const SourceError& error) {
            throw SourceError(error, node.position(), overloads->front()->name->text);
        }
    }
    if (const auto* type = callee.as<TypeName>();
        type != nullptr && type->kind == TypeName::Kind::StructWithArrays) {
        throw_source_error(
            "cannot construct {} in a kernel: constructing a struct that contains arrays is not supported",
            describe(*type));
    }
    if (callee.as<TypeName>() == nullptr) {
        throw_source_error("{} is not callable", describe(callee));
    }
    return construct_value(to_value_type(callee), arguments);
}

EvaluatedValue Evaluator::call_external(const ExternalName& callee, const Arguments& arguments) {
    const std::string_view name = callee.name();
    if (callee.library() == "warp") {
        if (name == "tid") {
            arguments.unpack("tid", {}, 0);
            return get_thread_indices(1);
        }
        // `wp.types.vector` constructs a value in a kernel, and a type at compile time.
        const std::optional<TypeName> type = arguments.on_host ? make_type(name, arguments) : std::nullopt;
        return type ? *type : call_builtin(name, arguments);
    }
    if (callee.path == "builtins.type") {
        return call_type_builtin(arguments);
    }
    if (callee.library() != "builtins" && callee.library() != "math" && callee.library() != "numpy") {
        throw_source_error("{} cannot be called: Python code is not executed, and imports resolve only to "
                           "files under the source's directory",
                           callee.path);
    }
    if (const auto numbers =
            arguments.on_host || callee.library() != "builtins" ? collect_numbers(arguments) : std::nullopt) {
        if (const std::optional<Number> result = evaluate_python_function(name, *numbers)) {
            const bool has_real_result =
                callee.path == "math.pow" || (callee.library() == "numpy" && (*numbers)[0].is_real());
            return has_real_result ? Number::from_real(result->to_real()) : *result;
        }
    }
    if (get_signature_texts(name).empty()) {
        throw_source_error("{} is not a function that Weft can evaluate", callee.path);
    }
    return call_builtin(name, arguments);
}

EvaluatedValue Evaluator::get_thread_indices(std::size_t count) {
    if (frame_->function == nullptr || frame_->function->kind != Definition::Kind::Kernel) {
        throw_source_error("wp.tid() can only be called in a kernel; pass the index as an argument");
    }
    if (count > max_rank) {
        throw_source_error("wp.tid() is unpacked into {} targets, but returns at most {} indices", count,
                           max_rank);
    }
    int& rank = ir::Builder::current().function().tid_rank;
    rank = std::max(rank, static_cast<int>(count));
    EvaluatedValues indices;
    for (int d = 0; std::cmp_less(d, count); ++d) {
        indices.emplace_back(dynamic::get_thread_index(d, rank));
    }
    return count == 1 ? indices[0] : make_tuple_value(indices);
}

std::optional<EvaluatedValues> Evaluator::bind_arguments(const Definition& function,
                                                         const Arguments& arguments, bool match_generic) {
    const Parameters& parameters = get_parameters(function);
    std::vector<std::string_view> names;
    std::ranges::transform(parameters, std::back_inserter(names),
                           [](const auto& parameter) { return parameter.first; });
    const auto matched = arguments.match_parameters(names);
    if (!matched || match_generic != std::ranges::any_of(parameters, [](const auto& parameter) {
        return parameter.second.is_generic();
    })) {
        return {};
    }
    EvaluatedValues bound;
    for (const Node& parameter : function.scope->module->get_syntax_tree(function).get_children_from(2)) {
        const TypeName& type = parameters[bound.size()].second;
        const std::optional<EvaluatedValue>& argument = (*matched)[bound.size()];
        if (!argument && !parameter[1].is_present()) {
            return {};
        }
        EvaluatedValue value = argument ? *argument : evaluate_at_definition(function, parameter[1]);
        if ((!argument || arguments.on_host) && value.as<Number>() != nullptr && type.type &&
            type.type->is_scalar() && (is_float(type.type->scalar) || !value.as<Number>()->is_real())) {
            value = to_value(value, type.type->scalar);
        }
        if (!matches_type(value, type)) {
            return {};
        }
        bound.push_back(std::move(value));
    }
    return bound;
}

std::optional<EvaluatedValue> Evaluator::try_call_function(const Overloads& overloads,
                                                           const Arguments& arguments) {
    for (const bool match_generic : {false, true}) {
        for (const Definition* function : overloads) {
            const std::optional<EvaluatedValues> bound = bind_arguments(*function, arguments, match_generic);
            if (!bound) {
                continue;
            }
            std::vector<std::pair<const Definition*, std::string>> new_call_stack = call_stack_;
            new_call_stack.emplace_back(function, Arguments{*bound}.describe());
            if (std::ranges::contains(call_stack_, new_call_stack.back())) {
                throw_source_error("{} calls itself, and recursion is not supported", function->name->text);
            }
            const SaveAndRestore call_guard(call_stack_, std::move(new_call_stack));
            const EvaluatedValue inputs = load(make_tuple_value(*bound));
            return attach_custom_gradient(*function, inputs.as<Aggregate>()->elements,
                                          inline_function(*function, *bound));
        }
    }
    return {};
}

EvaluatedValue Evaluator::call_function(const Overloads& overloads, const Arguments& arguments) {
    if (std::optional<EvaluatedValue> result = try_call_function(overloads, arguments)) {
        return std::move(*result);
    }
    std::vector<std::string> signature_texts;
    for (const Definition* function : overloads) {
        std::vector<std::string> parameters;
        for (const auto& [name, type] : get_parameters(*function)) {
            parameters.push_back(std::format("{}: {}", name, describe(type)));
        }
        signature_texts.insert(signature_texts.begin(), std::format("({})", join_text(parameters, ", ")));
    }
    throw_source_error("{} expects arguments {}, got {}", overloads.front()->name->text,
                       join_text(signature_texts, " or "), arguments.describe());
}

EvaluatedValue Evaluator::inline_function(const Definition& function, const EvaluatedValues& arguments) {
    const Node& tree = function.scope->module->get_syntax_tree(function);
    ir::Builder& builder = ir::Builder::current();
    const bool is_kernel = function.kind == Definition::Kind::Kernel;
    Frame frame{function.scope, function.offset(), false, &function};
    frame.returns_early = !is_kernel && has_early_return(tree[1]);
    const SaveAndRestore frame_guard(frame_, &frame);
    const SaveAndRestore block = open_block();
    if (frame.returns_early) {
        builder.begin_function(tree.position().location());
    }
    frame.depth = builder.depth();
    const Parameters& parameters = get_parameters(function);
    for (std::size_t k = 0; k < arguments.size(); ++k) {
        if (parameters[k].second.kind == TypeName::Kind::Reference) {
            frame.locals[parameters[k].first] = {arguments[k]};
        } else {
            const EvaluatedValue value = load(arguments[k]);
            bind_local(parameters[k].first, value.as<Number>() != nullptr ? to_value(value) : value);
        }
    }
    execute_statement(tree[1]);
    if (frame.returns_early) {
        builder.end_function();
        invalidate_known_constants(frame.result.value_or(None()));
    }
    const EvaluatedValue result = load(frame.result.value_or(None()));
    if (!is_kernel && tree[0].is_present() && !evaluate_at_definition(function, tree[0]).is_none()) {
        if (const TypeName declared_type = evaluate_annotation(function, tree[0]);
            !matches_type(result, declared_type)) {
            throw_source_error_at(tree[0].position(), "{} is declared to return {}, but returns {}",
                                  tree.text(), describe(declared_type), describe(result));
        }
    }
    return result.as<Number>() != nullptr ? to_value(result) : result;
}

void Evaluator::trace_kernel(const Definition& kernel, const EvaluatedValues& arguments) {
    ir::Function& function = ir::Builder::current().function();
    function.accepts_any_launch_rank = true;
    // FMA contraction is off by default because Warp's CPU device rounds every product, and stiff simulations
    // diverge from it within a few steps otherwise.
    function.allows_contraction = get_options(kernel).allows_contraction();
    function.has_deterministic_atomics |= get_options(kernel).has_deterministic_atomics();
    inline_function(kernel, arguments);
}

} // namespace weft::source
