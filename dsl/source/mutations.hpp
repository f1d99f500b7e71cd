#pragma once

#include "dsl/source/alias_graph.hpp"
#include "dsl/source/host_code.hpp"

namespace weft::source {

struct Definition;
struct EvaluatedValue;

/// The changes that host code may make to constants after their definition.
class Mutations {
public:
    explicit Mutations(const HostCode& code);

    /// Returns the mutations that may rebind the name of `definition`, or modify `value`, which is its value.
    std::vector<Mutation> find(const Definition& definition, const EvaluatedValue& value) const;

private:
    std::map<AliasGraph::Key, std::vector<Mutation>> by_name_;
};

/// Whether `value` or one of its elements is of a type that `mutation` can modify in place.
bool contains_mutable(const EvaluatedValue& value, const Mutation& mutation);

} // namespace weft::source
