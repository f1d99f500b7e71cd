#pragma once

#include "kernels/courses/geometry.hpp"

#include <weft/kernels/constraint.hpp>

namespace weft::courses {

/// The constraints of the kernel that is being traced. The constructor appends their user parameters to the
/// kernel's parameters.
class TracedConstraints {
public:
    explicit TracedConstraints(std::span<const Constraint> constraints);

    /// Returns `point` plus the displacement that each constraint computes for bead `i` of `x`.
    Vec2 add_displacements(Vec2 point, const Polyline& x, const Int& i) const;

private:
    std::span<const Constraint> constraints_;
    std::vector<std::vector<AnyFunction::Operand>> operands_;
};

/// A kernel whose body takes `TracedConstraints` as its last parameter. `instantiate` traces it again for
/// each non-empty list of constraints.
template <class Signature>
class ConstrainedKernel;

template <class... Parameters>
class ConstrainedKernel<void(Parameters...)> {
public:
    using Body = void (*)(Parameters..., const TracedConstraints&);

    ConstrainedKernel(const char* name, Body body, Location location = Location::here())
        : name_(name), body_(body), location_(location), unconstrained_(trace({})) {}

    class Instance {
    public:
        void operator()(const Domain& domain, const detail::ArgumentFor<Parameters>&... arguments) const {
            std::vector<AnyArgument> all_arguments{arguments.value...};
            all_arguments.append_range(constraint_arguments_);
            launch_any(kernel_, domain, all_arguments);
        }

    private:
        friend ConstrainedKernel;
        explicit Instance(AnyKernel kernel) : kernel_(std::move(kernel)) {}

        AnyKernel kernel_;
        std::vector<AnyArgument> constraint_arguments_;
    };

    Instance instantiate(std::span<const Constraint> constraints) const {
        Instance instance(constraints.empty() ? unconstrained_
                                              : trace({constraints.begin(), constraints.end()}));
        for (const Constraint& constraint : constraints) {
            instance.constraint_arguments_.append_range(constraint.arguments());
        }
        return instance;
    }

private:
    AnyKernel trace(std::vector<Constraint> constraints) const {
        return {name_, [body = body_, constraints = std::move(constraints)] {
            detail::CallInOrder{body, detail::ParameterTraits<Parameters>::declare()...,
                                TracedConstraints(constraints)};
        }, location_};
    }

    const char* name_;
    Body body_;
    Location location_;
    AnyKernel unconstrained_;
};

} // namespace weft::courses
