#pragma once

#include "dsl/source/evaluated_value.hpp"

namespace weft::source {

/// Evaluates `object[indices]`, to a reference if it is an lvalue. `name` identifies `object` in fault
/// messages.
EvaluatedValue apply_subscript(const EvaluatedValue& object, const EvaluatedValues& indices,
                               std::string_view name, Location location);

/// Evaluates `object.name` for an array, a value or a type.
EvaluatedValue get_member(const EvaluatedValue& object, std::string_view name);

/// Returns the elements for `*object` or an unpacking assignment: those of a tuple, the components of a
/// vector or the rows of a matrix.
EvaluatedValues unpack_elements(const EvaluatedValue& object);

EvaluatedValue make_array_view(const dynamic::ArrayRef& array);
/// Returns the extent of each dimension of the view `array` that has no fixed index.
EvaluatedValues get_shape(const Aggregate& array);
int get_rank(const Aggregate& array);

} // namespace weft::source
