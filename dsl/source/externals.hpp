#pragma once

#include "dsl/source/evaluated_value.hpp"

/// The names from Warp, `math`, NumPy, `typing` and Python's built-ins that kernels can use.
namespace weft::source {

/// Evaluates `library.name`. Throws `TraceError` if `library` is part of Warp and Weft does not support
/// `name`.
EvaluatedValue get_external_member(const ExternalName& library, std::string_view name);

/// Looks up a name that needs no definition: a Python built-in or, as Warp allows, an unqualified Warp
/// function or type.
std::optional<EvaluatedValue> find_predefined(std::string_view name);

std::vector<std::string> collect_builtin_names();

} // namespace weft::source
