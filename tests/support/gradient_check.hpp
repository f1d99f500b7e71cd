#pragma once

#include "tests/support/harness.hpp"

#include <optional>

namespace weft::test {

struct DirectionalDerivative {
    double analytic = 0;
    double numeric = 0;
};

/// Computes the derivative of a randomly weighted sum of `output` along a random direction in `inputs`, from
/// the tape's gradient and by central differences. Returns `nullopt` if the one-sided differences disagree,
/// as at a kink or a discontinuity. `modified_arrays` must list every array that the tape writes; they are
/// restored before each evaluation.
std::optional<DirectionalDerivative>
compute_directional_derivative(const Tape& tape, const std::vector<AnyArray>& inputs, const AnyArray& output,
                               const std::vector<AnyArray>& modified_arrays, Random& random,
                               double step = 1e-6);

} // namespace weft::test
