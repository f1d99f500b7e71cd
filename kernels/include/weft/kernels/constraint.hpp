#pragma once

#include <weft/weft.hpp>

#pragma GCC visibility push(default)

namespace weft {

/// A user-defined displacement of each bead of a track, traced into the relaxation kernels. The function
/// takes the bead, its predecessor and successor, its index and the bead count, then any user parameters, and
/// returns the displacement:
/// `(Vec2 x, Vec2 before, Vec2 after, Int i, Int n, ...) -> Vec2`.
class Constraint {
public:
    /// The number of parameters that precede the user parameters.
    static constexpr std::size_t bead_parameter_count = 5;

    /// Constructs from a dynamically typed function, such as one from Warp source.
    Constraint(AnyFunction function, std::vector<AnyArgument> arguments);

    /// Constructs from a lambda. Each argument is a value, a `Parameter` or an array, as for a launch.
    template <class Body, class... Arguments>
    Constraint(std::string name, Body body, const Arguments&... arguments)
        : Constraint(AnyFunction::from(std::move(name), std::move(body)),
                     bind(static_cast<typename detail::Signature<Body>::ByValue*>(nullptr), arguments...)) {}

    /// Throws `UserError` unless the first five parameters of `function` have the types above.
    static void check_signature(const AnyFunction& function);

    const AnyFunction& function() const { return function_; }
    const std::vector<AnyArgument>& arguments() const { return arguments_; }

    /// A finished track is invalid if the displacement at any point is longer than this. The default is 0.1 *
    /// `half_width`.
    std::optional<double> tolerance;

private:
    template <class... UserParameters>
    static std::vector<AnyArgument>
    bind(Vec2 (* /*signature*/)(Vec2, Vec2, Vec2, Int, Int, UserParameters...),
         const std::type_identity_t<detail::ArgumentFor<UserParameters>>&... arguments) {
        return {arguments.value...};
    }

    AnyFunction function_;
    std::vector<AnyArgument> arguments_;
};

} // namespace weft

#pragma GCC visibility pop
