#pragma once

#include "dsl/source/syntax/text.hpp"

#include <map>

namespace weft::source {

/// A statement of host code that may modify an object.
struct Mutation {
    enum class Target : std::uint8_t { Object, Element, ObjectOrElement };

    Position position;
    /// Whether it runs at `position` in the execution order of its file, instead of in a function.
    bool is_ordered = false;
    /// The attribute that it assigns, or "*" for any attribute. It is empty for a change of elements.
    std::string_view attribute;
    bool affects_vectors = true; ///< False if it can modify only lists, dictionaries, classes and modules.
    Target target = Target::Object;
};

/// A flow-insensitive graph of the objects that names and expressions may refer to.
class AliasGraph {
public:
    using NodeId = std::size_t;
    /// A name, and the module or function whose variable it is. The owner of an attribute is null.
    using Key = std::pair<const void*, std::string>;

    /// How the object of a node relates to the object of another node.
    enum class Relation : std::uint8_t {
        Same,
        Element, ///< It is an element or attribute of the other.
        Copy,    ///< It is a new object that contains the other or shares its elements.
        Unknown,
    };

    NodeId add_node();
    NodeId get_node(const void* owner, std::string_view name);
    void add_edge(NodeId from, Relation relation, NodeId to);
    /// Returns a new node that has `relation` to `source`.
    NodeId derive_node(Relation relation, NodeId source);

    void add_mutation(NodeId node, const Mutation& mutation) { mutations_.emplace_back(node, mutation); }
    /// Returns the mutations that may reach the object of each name.
    std::map<Key, std::vector<Mutation>> propagate_mutations() const;

private:
    struct Node {
        const Key* key = nullptr;
        std::vector<std::pair<Relation, NodeId>> edges;
    };

    std::vector<Node> nodes_;
    std::map<Key, NodeId> named_nodes_;
    std::vector<std::pair<NodeId, Mutation>> mutations_;
};

} // namespace weft::source
