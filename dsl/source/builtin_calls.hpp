#pragma once

#include "dsl/source/evaluated_value.hpp"

/// Calls from Warp source to Warp's built-in functions.
namespace weft::source {

/// The arguments of a call. Lvalues are passed as references.
struct Arguments {
    EvaluatedValues positional;
    std::vector<std::pair<std::string_view, EvaluatedValue>> keyword_arguments;
    Location location;
    /// Whether the call is evaluated at compile time, as in a module-level constant. A number then converts
    /// implicitly to the type of the other arguments, as in Python.
    bool on_host = false;

    /// Returns the argument for each parameter in `names`, with nullopt for an omitted one. Returns nullopt
    /// if there is an excess, unknown or duplicate argument.
    std::optional<std::vector<std::optional<EvaluatedValue>>>
    match_parameters(std::span<const std::string_view> names) const;
    /// Like `match_parameters`, but loads the arguments and returns `None` for omitted ones. Throws
    /// `TraceError` on a mismatch, or if one of the first `required_count` is omitted.
    EvaluatedValues unpack(std::string_view callee, std::initializer_list<std::string_view> names,
                           std::size_t required_count) const;
    /// Removes the keyword argument `name` and returns its loaded value, or `None` if it was not passed.
    EvaluatedValue extract_keyword(std::string_view name);

    /// Formats the argument types for error messages, such as "(vec3f, float32)".
    std::string describe() const;
};

/// Calls the first overload of the built-in `name` that matches `arguments`. Returns nullopt if none matches.
std::optional<EvaluatedValue> call_overload(std::string_view name, const Arguments& arguments);
/// Returns the signature of each overload of `name`, for error messages.
std::vector<std::string_view> get_signature_texts(std::string_view name);
std::vector<std::string> collect_value_function_names();

/// A built-in that a signature cannot describe: it takes types, arrays, strings or a variable number of
/// arguments.
using SpecialForm = EvaluatedValue (*)(Arguments arguments);
const std::map<std::string_view, SpecialForm>& get_special_forms();
const std::map<std::string_view, SpecialForm>& get_constructors();

/// Evaluates the constructor call `type(arguments)`.
EvaluatedValue construct_value(Type type, Arguments arguments);

/// Evaluates a type constructor such as `wp.array[...]` or `wp.types.vector(...)`. Returns nullopt if `name`
/// is not a type constructor.
std::optional<TypeName> make_type(std::string_view name, const Arguments& arguments);

} // namespace weft::source
