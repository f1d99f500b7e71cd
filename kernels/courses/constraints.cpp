#include "kernels/courses/constraints.hpp"

#include <algorithm>
#include <format>

namespace weft {

void Constraint::check_signature(const AnyFunction& function) {
    constexpr std::array<Type, bead_parameter_count> expected_types{
        type_descriptor<vec2>, type_descriptor<vec2>, type_descriptor<vec2>, type_descriptor<int>,
        type_descriptor<int>};
    const auto matches_type = [](Type type, const ir::Symbol& parameter) {
        return parameter.kind == ir::SymbolKind::Scalar && parameter.type == type;
    };
    if (std::ranges::mismatch(expected_types, function.parameters, matches_type).in1 !=
        expected_types.end()) {
        throw UserError(std::format("constraint \"{}\" must start with the parameters (x: vec2, before: "
                                    "vec2, after: vec2, i: int, n: int)",
                                    function.name));
    }
}

Constraint::Constraint(AnyFunction function, std::vector<AnyArgument> arguments)
    : function_(std::move(function)), arguments_(std::move(arguments)) {
    check_signature(function_);
    const std::size_t user_parameter_count = function_.parameters.size() - bead_parameter_count;
    if (arguments_.size() != user_parameter_count) {
        throw UserError(std::format("constraint \"{}\" declares {} user parameters, but got {} arguments",
                                    function_.name, user_parameter_count, arguments_.size()));
    }
    for (std::size_t k = 0; k < user_parameter_count; ++k) {
        std::string& name = function_.parameters[bead_parameter_count + k].name;
        name = std::format("{}.{}", function_.name, name.empty() ? std::format("argument{}", k + 1) : name);
    }
}

namespace courses {

TracedConstraints::TracedConstraints(std::span<const Constraint> constraints) : constraints_(constraints) {
    for (const Constraint& constraint : constraints) {
        operands_.push_back(constraint.function().forward_parameters(Constraint::bead_parameter_count));
    }
}

Vec2 TracedConstraints::add_displacements(Vec2 point, const Polyline& x, const Int& i) const {
    for (std::size_t k = 0; k < constraints_.size(); ++k) {
        std::vector<AnyFunction::Operand> operands{x[i].value(), x.cyclic(i - 1).value(),
                                                   x.cyclic(i + 1).value(), i.value(), x.size().value()};
        operands.append_range(operands_[k]);
        const dynamic::Value displacement = constraints_[k].function().call(operands);
        if (displacement.type() != type_descriptor<vec2>) {
            throw UserError(std::format("constraint \"{}\" must return a vec2, not {}",
                                        constraints_[k].function().name,
                                        get_warp_type_name(displacement.type())));
        }
        point += Vec2(displacement);
    }
    return point;
}

} // namespace courses
} // namespace weft
