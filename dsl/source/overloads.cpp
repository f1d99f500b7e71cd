// Overload resolution for the built-ins in the signature tables.

#include "dsl/source/builtin_calls.hpp"
#include "dsl/source/signatures.hpp"
#include "dsl/source/type_names.hpp"

namespace weft::source {
namespace {

std::vector<std::string_view> split_text(std::string_view text, std::string_view separator) {
    std::vector<std::string_view> parts;
    for (std::size_t end = 0; end != std::string_view::npos;
         text.remove_prefix(std::min(text.size(), parts.back().size() + separator.size()))) {
        end = text.find(separator);
        parts.push_back(text.substr(0, end));
    }
    return parts;
}

struct Parameter {
    std::vector<std::string_view> patterns;
    bool is_output = false;
    std::optional<Number> default_value;
};

struct Overload {
    explicit Overload(const Signature& source_signature) : signature(&source_signature) {
        const std::size_t open_parenthesis = source_signature.text.find('(');
        for (const std::string_view declaration :
             split_text(source_signature.text.substr(open_parenthesis + 1,
                                                     source_signature.text.size() - open_parenthesis - 2),
                        ", ")) {
            const std::vector<std::string_view> tokens = split_text(declaration, " ");
            const bool is_output = tokens[1].starts_with('&');
            names.push_back(tokens[0].substr(0, tokens[0].size() - 1));
            parameters.push_back(
                {split_text(tokens[1].substr(is_output ? 1 : 0), "|"), is_output,
                 tokens.size() > 2 ? std::optional(Number::parse(tokens[3])) : std::nullopt});
        }
    }

    const Signature* signature;
    std::vector<std::string_view> names;
    std::vector<Parameter> parameters;
};

const std::map<std::string_view, std::vector<Overload>>& get_overloads() {
    static const auto table = [] {
        std::map<std::string_view, std::vector<Overload>> by_name;
        static const std::vector<Signature> spatial = make_spatial_signatures();
        for (const auto* signature_table : {&get_signatures(), &spatial}) {
            for (const Signature& signature : *signature_table) {
                by_name[signature.text.substr(0, signature.text.find('('))].emplace_back(signature);
            }
        }
        return by_name;
    }();
    return table;
}

/// Returns whether `type` matches `pattern`, or nullopt if `pattern` is not generic.
std::optional<bool> match_generic_pattern(std::string_view pattern, Type type) {
    static const std::map<std::string_view, std::pair<TypeKind, int>> forms{
        {"scalar", {TypeKind::Scalar, 0}},      {"vec", {TypeKind::Vector, 0}},
        {"vec2", {TypeKind::Vector, 2}},        {"vec3", {TypeKind::Vector, 3}},
        {"vec6", {TypeKind::Vector, 6}},        {"mat", {TypeKind::Matrix, 0}},
        {"mat22", {TypeKind::Matrix, 2}},       {"mat33", {TypeKind::Matrix, 3}},
        {"mat44", {TypeKind::Matrix, 4}},       {"quat", {TypeKind::Quaternion, 0}},
        {"transform", {TypeKind::Transform, 0}}};
    const bool is_numeric = type.kind != TypeKind::Struct && type.scalar != Scalar::Bool;
    if (pattern == "any" || pattern == "value") {
        return is_numeric || pattern == "any";
    }
    if (!forms.contains(pattern)) {
        return {};
    }
    const auto [form, size] = forms.at(pattern);
    return is_numeric && type.kind == form &&
           (size == 0 || type == (form == TypeKind::Vector ? Type::vector(type.scalar, size)
                                                           : Type::matrix(type.scalar, size, size)));
}

/// Matches the argument types of one call against the parameters of one overload, from left to right.
class ParameterMatcher {
public:
    bool match_parameter(const Parameter& parameter, Type type) {
        return std::ranges::any_of(parameter.patterns, [&](std::string_view pattern) {
            if (pattern == "same") {
                return type == first_generic_type_.value_or(Scalar::Bool);
            }
            const std::optional<bool> generic_match = match_generic_pattern(pattern, type);
            if (generic_match.value_or(false) && type.scalar == first_generic_type_.value_or(type).scalar) {
                first_generic_type_ = first_generic_type_.value_or(type);
                return true;
            }
            return !generic_match && get_warp_types().find(pattern)->second == type;
        });
    }

private:
    std::optional<Type> first_generic_type_;
};

/// Returns the scalar type to which `number` is implicitly converted: that of `parameter` if it is concrete,
/// or else the floating-point type of the other arguments.
Scalar infer_number_type(const Parameter& parameter,
                         const std::vector<std::optional<EvaluatedValue>>& matched, const Number& number) {
    if (const auto concrete = get_warp_types().find(parameter.patterns[0]);
        concrete != get_warp_types().end() && concrete->second.is_scalar()) {
        return number.is_real() ? number.scalar() : concrete->second.scalar;
    }
    Scalar type = number.scalar();
    for (const std::optional<EvaluatedValue>& value : matched) {
        if (value && value->type() && is_float(value->type()->scalar) &&
            (value->as<Number>() == nullptr || !is_float(type))) {
            type = value->type()->scalar;
        }
    }
    return type;
}

std::optional<EvaluatedValue> try_call_overload(const Overload& overload, const Arguments& arguments) {
    auto matched = arguments.match_parameters(overload.names);
    if (!matched) {
        return {};
    }
    ParameterMatcher matcher;
    std::vector<Type> types;
    for (std::size_t k = 0; k < matched->size(); ++k) {
        const Parameter& parameter = overload.parameters[k];
        std::optional<EvaluatedValue>& value = (*matched)[k];
        const bool converts_implicitly = arguments.on_host || !value;
        if (!value && parameter.default_value) {
            value = *parameter.default_value;
        }
        if (!value || !value->type()) {
            return {};
        }
        types.push_back(converts_implicitly && value->as<Number>() != nullptr
                            ? infer_number_type(parameter, *matched, *value->as<Number>())
                            : *value->type());
        if (!matcher.match_parameter(parameter, types.back())) {
            return {};
        }
    }
    Signature::Values values;
    for (std::size_t k = 0; k < matched->size(); ++k) {
        values.push_back(types[k] == (*matched)[k]->type() ? to_value(*(*matched)[k])
                                                           : to_value(*(*matched)[k], types[k].scalar));
    }
    const Signature::Values results = overload.signature->body(values, arguments.location);
    for (std::size_t k = 0; k < matched->size(); ++k) {
        if (const auto* reference = (*matched)[k]->as<Reference>();
            reference != nullptr && overload.parameters[k].is_output) {
            reference->store(values[k]);
        }
    }
    return results.empty()       ? EvaluatedValue()
           : results.size() == 1 ? EvaluatedValue(results[0])
                                 : make_tuple_value({results.begin(), results.end()});
}

} // namespace

std::optional<EvaluatedValue> call_overload(std::string_view name, const Arguments& arguments) {
    const auto found = get_overloads().find(name);
    for (const Overload& overload :
         found != get_overloads().end() ? std::span(found->second) : std::span<const Overload>()) {
        if (std::optional<EvaluatedValue> result = try_call_overload(overload, arguments)) {
            return result;
        }
    }
    return {};
}

std::vector<std::string_view> get_signature_texts(std::string_view name) {
    std::vector<std::string_view> texts;
    if (const auto found = get_overloads().find(name); found != get_overloads().end()) {
        std::ranges::transform(found->second, std::back_inserter(texts),
                               [](const Overload& overload) { return overload.signature->text; });
    }
    return texts;
}

std::vector<std::string> collect_value_function_names() {
    std::vector<std::string> names;
    for (const auto& [name, overloads] : get_overloads()) {
        names.emplace_back(name);
    }
    return names;
}

} // namespace weft::source
