#include "dsl/source/alias_graph.hpp"

#include <set>

namespace weft::source {

AliasGraph::NodeId AliasGraph::add_node() {
    nodes_.emplace_back();
    return nodes_.size() - 1;
}

AliasGraph::NodeId AliasGraph::get_node(const void* owner, std::string_view name) {
    const auto [entry, is_new] = named_nodes_.emplace(Key(owner, name), nodes_.size());
    if (is_new) {
        nodes_.push_back({&entry->first});
    }
    return entry->second;
}

void AliasGraph::add_edge(NodeId from, Relation relation, NodeId to) {
    nodes_[from].edges.emplace_back(relation, to);
}

AliasGraph::NodeId AliasGraph::derive_node(Relation relation, NodeId source) {
    const NodeId node = add_node();
    add_edge(node, relation, source);
    return node;
}

std::map<AliasGraph::Key, std::vector<Mutation>> AliasGraph::propagate_mutations() const {
    using Target = Mutation::Target;
    std::map<Key, std::vector<Mutation>> by_name;
    for (auto [start, mutation] : mutations_) {
        std::set<std::pair<NodeId, Target>> visited;
        for (std::vector<std::pair<NodeId, Target>> stack{{start, Target::Object}}; !stack.empty();) {
            const auto [node, target] = stack.back();
            stack.pop_back();
            if (!visited.emplace(node, target).second) {
                continue;
            }
            if (nodes_[node].key != nullptr) {
                mutation.target = target;
                by_name[*nodes_[node].key].push_back(mutation);
            }
            for (const auto& [relation, next] : nodes_[node].edges) {
                if (relation == Relation::Same || relation == Relation::Element) {
                    const bool reaches_element = relation == Relation::Element && target == Target::Object;
                    stack.emplace_back(next, reaches_element ? Target::Element : target);
                } else if (relation == Relation::Unknown || target != Target::Object) {
                    stack.emplace_back(next, Target::ObjectOrElement);
                }
            }
        }
    }
    return by_name;
}

} // namespace weft::source
