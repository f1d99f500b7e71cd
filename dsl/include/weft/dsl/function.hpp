#pragma once

#include <weft/dsl/kernel.hpp>

#include <variant>

#pragma GCC visibility push(default)

namespace weft {

/// A type-erased function that can be inlined into a separately defined kernel.
struct AnyFunction {
    using Operand = std::variant<dynamic::Value, dynamic::ArrayRef>;

    std::string name;
    std::vector<ir::Symbol> parameters;
    /// Traces one call with one operand per parameter, and returns the result.
    std::function<dynamic::Value(const std::vector<Operand>&)> call;

    /// Appends the parameters from index `first` onward to the kernel being traced, and returns their
    /// operands.
    std::vector<Operand> forward_parameters(std::size_t first) const;

    /// Creates a function from a lambda that takes traced values and arrays and returns a traced value.
    template <class Body>
    static AnyFunction from(std::string name, Body body) {
        return from(std::move(name), std::move(body),
                    static_cast<typename detail::Signature<Body>::ByValue*>(nullptr));
    }

private:
    template <class Body, class Result, class... Parameters>
    static AnyFunction from(std::string name, Body body, Result (* /*signature*/)(Parameters...)) {
        return {std::move(name),
                {detail::ParameterTraits<Parameters>::make_symbol()...},
                [body](const std::vector<Operand>& operands) {
            return [&]<std::size_t... K>(std::index_sequence<K...> /*indices*/) {
                using OperandTypes = std::tuple<typename detail::ParameterTraits<Parameters>::Operand...>;
                return Function<Body>(body)(
                           Parameters(std::get<std::tuple_element_t<K, OperandTypes>>(operands[K]))...)
                    .value();
            }(std::index_sequence_for<Parameters...>());
        }};
    }
};

} // namespace weft

#pragma GCC visibility pop
