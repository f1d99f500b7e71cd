#pragma once

#include <weft/dsl/builtins.hpp>

/// Analytic gradient rules for the matrix decompositions. Differentiating their iterations would be wrong for
/// a diagonal matrix, for which no rotation is applied.
namespace weft::dynamic {

using Values = std::vector<Value>;

Values compute_svd_gradient(const Values& inputs, const Values& factors, const Values& adjoints);
Values compute_eig_gradient(const Values& inputs, const Values& factors, const Values& adjoints);

} // namespace weft::dynamic
