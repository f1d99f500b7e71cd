#include "tests/support/gradient_check.hpp"

#include <cmath>

namespace weft::test {
namespace {

using Reals = std::vector<double>;

Reals read_reals(const AnyArray& array) {
    const std::vector<std::byte> bytes = read_bytes(array);
    Reals reals(array.size() * array.type().component_count);
    for (std::size_t k = 0; k < reals.size(); ++k) {
        reals[k] = array.type().scalar == Scalar::F64 ? reinterpret_cast<const double*>(bytes.data())[k]
                                                      : reinterpret_cast<const float*>(bytes.data())[k];
    }
    return reals;
}

void write_reals(const AnyArray& array, const Reals& reals) {
    const std::vector<float> floats(reals.begin(), reals.end());
    array.write_bytes(array.type().scalar == Scalar::F64 ? std::as_bytes(std::span(reals))
                                                         : std::as_bytes(std::span(floats)));
}

Reals make_random_reals(const AnyArray& array, Random& random) {
    Reals reals(array.size() * array.type().component_count);
    for (double& real : reals) {
        real = random.draw_real(-1, 1);
    }
    return reals;
}

} // namespace

std::optional<DirectionalDerivative>
compute_directional_derivative(const Tape& tape, const std::vector<AnyArray>& inputs, const AnyArray& output,
                               const std::vector<AnyArray>& modified_arrays, Random& random, double step) {
    std::vector<std::vector<std::byte>> saved;
    std::vector<Reals> directions;
    for (const AnyArray& array : modified_arrays) {
        saved.push_back(read_bytes(array));
    }
    for (const AnyArray& input : inputs) {
        directions.push_back(make_random_reals(input, random));
    }
    const Reals weights = make_random_reals(output, random);
    write_reals(tape.seed(output), weights);

    const auto evaluate_loss = [&](double distance) {
        for (std::size_t k = 0; k < modified_arrays.size(); ++k) {
            modified_arrays[k].write_bytes(saved[k]);
        }
        for (std::size_t k = 0; k < inputs.size(); ++k) {
            Reals perturbed = read_reals(inputs[k]);
            for (std::size_t i = 0; i < perturbed.size(); ++i) {
                perturbed[i] += distance * directions[k][i];
            }
            write_reals(inputs[k], perturbed);
        }
        tape.forward();
        double weighted_sum = 0;
        for (std::size_t i = 0; const double value : read_reals(output)) {
            weighted_sum += std::isnan(value) ? 0 : weights[i] * value; // Padding is NaN.
            ++i;
        }
        return weighted_sum;
    };
    const double loss_plus = evaluate_loss(step);
    const double loss_minus = evaluate_loss(-step);
    const double loss = evaluate_loss(0);
    tape.backward();
    DirectionalDerivative derivative{.numeric = (loss_plus - loss_minus) / (2 * step)};
    for (std::size_t k = 0; k < inputs.size(); ++k) {
        for (std::size_t i = 0; const double gradient : read_reals(tape.gradient(inputs[k]))) {
            derivative.analytic += gradient * directions[k][i++];
        }
    }
    const double one_sided_difference = std::abs(loss_plus + loss_minus - 2 * loss) / step;
    return one_sided_difference <= 100 * step * (1 + std::abs(derivative.numeric)) ? std::optional(derivative)
                                                                                   : std::nullopt;
}

} // namespace weft::test
