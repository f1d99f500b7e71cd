#pragma once

#include <weft/dsl/builtins.hpp>

#include <map>

namespace weft::source {

/// One overload of a built-in that operates on values. `text` is a Python signature with these type patterns:
///
/// - `scalar`, `vec`, `vec2`, `vec3`, `vec6`, `mat`, `mat22`, `mat33`, `mat44`, `quat` and `transform` match
///   any numeric scalar type, which must be equal across the arguments of a call. `value` matches any of
///   these, and `any` matches every type.
/// - `same` matches the type of the first argument that matched such a pattern, or bool if there is none.
/// - Any other identifier is a Warp type. `|` separates alternatives, and `&` marks an output parameter.
struct Signature {
    using Values = std::vector<dynamic::Value>;
    /// Takes one value per parameter and returns the results.
    using Body = std::function<Values(Values& arguments, Location location)>;

    std::string_view text;
    Body body;
};

const std::vector<Signature>& get_signatures();
std::vector<Signature> make_spatial_signatures();

/// The result type of a spatial query. If it is iterable, `next_function` names the built-in that advances
/// it.
struct QueryType {
    Type type;
    std::string_view next_function;
};

const std::map<std::string_view, QueryType>& get_query_types();

} // namespace weft::source
