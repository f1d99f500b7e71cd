#pragma once

#include <weft/dsl/control.hpp>

#include <tuple>

#pragma GCC visibility push(default)

namespace weft {

/// Returns a function of traced values that uses `gradient` instead of automatic differentiation. `gradient`
/// takes the arguments, the result and the result's adjoint. It returns the adjoint of the single argument,
/// or a tuple with one adjoint per argument. It is stored until the kernel is differentiated, so it must not
/// capture by reference.
template <class Body, class Gradient>
auto with_gradient(Body body, Gradient gradient) {
    return [=]<class Result, class... Parameters>(Result (* /*signature*/)(Parameters...)) {
        const auto rule = [gradient](const std::vector<dynamic::Value>& inputs,
                                     const std::vector<dynamic::Value>& outputs,
                                     const std::vector<dynamic::Value>& adjoints) {
            return [&]<std::size_t... K>(std::index_sequence<K...> /*indices*/) {
                const std::tuple<Parameters...> input_adjoints(
                    gradient(Parameters(inputs[K])..., Result(outputs[0]), Result(adjoints[0])));
                return std::vector<dynamic::Value>{std::get<K>(input_adjoints).value()...};
            }(std::index_sequence_for<Parameters...>());
        };
        return [body, rule](const Parameters&... arguments) {
            return Result(dynamic::with_gradient({arguments.value()...},
                                                 {Function<Body>(body)(arguments...).value()}, rule)[0]);
        };
    }(static_cast<typename detail::Signature<Body>::ByValue*>(nullptr));
}

} // namespace weft

#pragma GCC visibility pop
