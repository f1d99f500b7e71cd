#include "dsl/source/mutations.hpp"

#include "dsl/source/evaluated_value.hpp"
#include "dsl/source/syntax/token_search.hpp"

#include <algorithm>
#include <ranges>

namespace weft::source {
namespace {

using NodeId = AliasGraph::NodeId;
using Relation = AliasGraph::Relation;
using NameSet = std::set<std::string_view>;

/// The key of a module that host code looks up by a computed name.
constexpr std::string_view any_module_key = "module *";

std::string make_module_key(std::string_view module_name) {
    return std::format("module {}", module_name);
}

Tokens strip_brackets(Tokens group) {
    return group.subspan(1, group.size() - 2);
}

/// Builds the alias graph of host code. Attributes and functions are identified by their name alone.
class MutationScanner {
public:
    explicit MutationScanner(const HostCode& code) : code_(code) {}

    AliasGraph scan() && {
        for (const HostStatement& statement : code_.statements) {
            statement_ = &statement;
            is_ordered_ = statement.function == nullptr &&
                          !std::ranges::contains(statement.tokens, "lambda", &Token::text);
            scan_statement(statement.tokens);
        }
        for (const auto& [module, function, name] : used_names_) {
            if (local_names_.contains({function, name})) {
                continue;
            }
            const NodeId global = graph_.get_node(module, name);
            if (function != nullptr) {
                graph_.add_edge(graph_.get_node(function, name), Relation::Same, global);
            }
            if (!module->scope().find("*").empty()) {
                graph_.add_edge(global, Relation::Same, get_attribute_node(name));
            }
        }
        return std::move(graph_);
    }

private:
    NodeId get_attribute_node(std::string_view name) { return graph_.get_node(nullptr, name); }
    NodeId get_module_node() {
        return get_attribute_node(make_module_key(statement_->module->import_name()));
    }
    NodeId get_class_node() { return graph_.get_node(statement_->module, statement_->class_name); }
    /// `parameter` is an index, a keyword, "*" for unpacked arguments, or "return" for the result.
    template <class Parameter>
    NodeId get_call_node(std::string_view function, const Parameter& parameter) {
        return get_attribute_node(std::format("{}({})", function, parameter));
    }

    bool is_global(std::string_view name) const {
        return statement_->function == nullptr || global_names_.contains({statement_->function, name});
    }

    NodeId get_variable_node(std::string_view name) {
        const Token* function = is_global(name) ? nullptr : statement_->function;
        used_names_.emplace(statement_->module, function, name);
        return function != nullptr ? graph_.get_node(function, name)
                                   : graph_.get_node(statement_->module, name);
    }

    void add_mutation(NodeId node, std::string_view attribute = {}, bool affects_vectors = true) {
        graph_.add_mutation(node, {statement_->tokens[0].position, is_ordered_, attribute, affects_vectors});
    }

    void bind_name(std::string_view name, NodeId value) {
        const NodeId variable = get_variable_node(name);
        graph_.add_edge(variable, Relation::Same, value);
        if (!is_global(name)) {
            local_names_.emplace(statement_->function, name);
            return;
        }
        graph_.add_edge(get_attribute_node(name), Relation::Same, variable);
        if (statement_->function != nullptr) {
            add_mutation(get_module_node(), name);
        }
    }

    /// Records that the object of the expression `container` has `value` as an element.
    void add_element(Tokens container, NodeId value) {
        for (const Token& token : container) {
            const bool is_attribute = &token > container.data() && (&token)[-1].is(".");
            if (is_name(token) && !(&token)[1].is(".")) {
                graph_.add_edge(is_attribute ? get_attribute_node(token.text) : get_variable_node(token.text),
                                Relation::Copy, value);
            }
        }
    }

    void bind_targets(Tokens targets, NodeId value) {
        const std::vector<Tokens> parts = split_at(split_at(targets, ":")[0], ",");
        for (Tokens target : parts) {
            target = target.subspan(!target.empty() && target[0].is("*") ? 1 : 0);
            if (!target.empty()) {
                bind_target(target, parts.size() > 1 ? graph_.derive_node(Relation::Element, value) : value);
            }
        }
    }

    void bind_target(Tokens target, NodeId value) {
        Tokens last_group = get_group(target.data());
        while (&last_group.back() < &target.back()) {
            last_group = get_group(&last_group.back() + 1);
        }
        const Tokens object(target.data(), last_group.data());
        if (object.empty() && target.size() > 1) {
            bind_targets(strip_brackets(target), value);
        } else if (object.empty()) {
            bind_name(target[0].text, value);
        } else if (object.back().is(".")) {
            add_mutation(scan_expression(object.first(object.size() - 1)), target.back().text);
            graph_.add_edge(get_attribute_node(target.back().text), Relation::Same, value);
        } else {
            add_mutation(scan_expression(object));
            scan_expression(last_group);
            add_element(object, value);
        }
    }

    void scan_statement(Tokens tokens) {
        if (tokens[0].is("import") || tokens[0].is("from")) {
            std::ranges::for_each(parse_import(tokens), [&](const ImportedName& name) { scan_import(name); });
        } else if (tokens[0].is("global")) {
            std::ranges::for_each(
                tokens, [&](const Token& name) { global_names_.emplace(statement_->function, name.text); });
        } else if (tokens[0].is("def") && tokens.size() > 2 && tokens[2].is("(")) {
            scan_parameters(tokens[1].text, strip_brackets(get_group(&tokens[2])));
        } else if (tokens[0].is("class") && tokens.size() > 1) {
            bind_name(tokens[1].text, graph_.add_node());
        } else if (tokens[0].is("del")) {
            bind_targets(tokens.subspan(1), graph_.add_node());
        } else if (statement_->function != nullptr && (tokens[0].is("return") || tokens[0].is("yield"))) {
            graph_.add_edge(get_call_node(statement_->function[1].text, "return"),
                            tokens[0].is("yield") ? Relation::Copy : Relation::Same,
                            scan_expression(tokens.subspan(1)));
        } else if (!tokens[0].is("@")) {
            scan_assignment(tokens);
        }
    }

    void scan_import(const ImportedName& imported) {
        static const NameSet pure_libraries{"torch", "jax", "scipy", "matplotlib", "json", "logging", "os"};
        const std::string_view library = std::string_view(imported.path).substr(0, imported.path.find('.'));
        if (is_known_library(library) || pure_libraries.contains(library)) {
            pure_names_.insert(imported.name->text);
        }
        // The path may end in a module or in a member, and each of its components may be an attribute.
        for (const auto component : std::views::split(imported.path, '.')) {
            const std::string_view name(component);
            graph_.add_edge(get_attribute_node(name), Relation::Same,
                            get_attribute_node(make_module_key(name)));
        }
        const std::string& bound_path = imported.member.empty() ? imported.module : imported.path;
        bind_name(imported.name->text, get_attribute_node(bound_path.substr(bound_path.rfind('.') + 1)));
    }

    void scan_parameters(std::string_view function, Tokens parameters) {
        const std::string_view callee = function == "__init__" ? statement_->class_name : function;
        int index = 0;
        for (const Tokens parameter : split_at(parameters, ",")) {
            const auto name = std::ranges::find_if(parameter, is_name);
            if (name == parameter.end()) {
                continue;
            }
            const bool is_receiver = !statement_->class_name.empty() && (name->is("self") || name->is("cls"));
            if (is_receiver) {
                bind_name(name->text, name->is("cls") ? get_class_node() : graph_.add_node());
            } else if (name != parameter.begin()) {
                bind_name(name->text, graph_.derive_node(Relation::Copy, get_call_node(callee, "all")));
            } else {
                for (const NodeId argument :
                     {get_call_node(callee, index++), get_call_node(callee, name->text),
                      get_call_node(callee, "*")}) {
                    bind_name(name->text, argument);
                }
            }
            if (const std::vector<Tokens> parts = split_at(parameter, "="); parts.size() > 1) {
                bind_name(name->text, scan_expression(parts.back()));
            }
        }
    }

    void scan_assignment(Tokens tokens) {
        const std::vector<Tokens> parts = split_outermost(
            tokens, [](const Token& token) { return is_assignment_operator(token) && !token.is(":="); });
        const NodeId value = scan_expression(parts.back());
        for (const Tokens target : std::span(parts).first(parts.size() - 1)) {
            const bool is_augmented = !tokens[target.data() - tokens.data() + target.size()].is("=");
            if (is_augmented) {
                add_mutation(scan_expression(target), {}, false);
            } else if (target.size() == 1 && !parts.back().empty() &&
                       pure_names_.contains(parts.back()[0].text)) {
                pure_names_.insert(target[0].text);
            }
            if (parts.size() > 2) { // The targets of a chained assignment are aliases of each other.
                graph_.add_edge(value, Relation::Same, scan_expression(target));
            }
            bind_targets(target, is_augmented ? graph_.derive_node(Relation::Copy, value) : value);
        }
    }

    /// Records the effects of the expression `tokens`, and returns the node of its result.
    NodeId scan_expression(Tokens tokens) {
        const NodeId result = graph_.add_node();
        std::vector<NodeId> operands;
        bool has_operator = false;
        bool has_keyword = false;
        const Token* const last = tokens.data() + tokens.size();
        const auto find_next = [&](const Token* first, const NameSet& spellings) {
            return find_outermost(
                first, [&](const Token& token) { return &token >= last || spellings.contains(token.text); });
        };
        for (const Token* next = tokens.data(); next < last;) {
            if (const Token* in = next->is("for") ? find_next(next, {"in"}) : last; in < last) {
                const Tokens sequence(in + 1, find_next(in + 1, {"for", "if"}));
                bind_targets({next + 1, in},
                             graph_.derive_node(Relation::Element, scan_expression(sequence)));
                next = sequence.data() + sequence.size();
            } else if (next->is("as")) {
                const Tokens target(next + 1, find_next(next + 1, {",", "as"}));
                bind_targets(target, result);
                next += 1 + target.size();
            } else if (is_name(*next) && next[1].is(":=")) {
                bind_name(next->text, result);
                next += 2;
            } else if (is_name(*next) || next->get_nesting_delta() > 0) {
                operands.push_back(scan_primary(next, last));
            } else {
                has_operator |= next->kind == Token::Kind::Symbol;
                has_keyword |= is_keyword(*next++);
            }
        }
        for (const NodeId operand : operands) {
            graph_.add_edge(result,
                            !has_operator ? Relation::Same
                            : has_keyword ? Relation::Unknown
                                          : Relation::Copy,
                            operand);
        }
        return result;
    }

    /// Consumes a name or a bracketed group at `next`, with its attributes, subscripts and calls.
    NodeId scan_primary(const Token*& next, const Token* last) {
        const Token* const first = next;
        const Tokens atom = get_group(first);
        NodeId node = atom.size() == 1 ? get_variable_node(first->text)
                                       : graph_.derive_node(first->is("(") ? Relation::Same : Relation::Copy,
                                                            scan_expression(strip_brackets(atom)));
        NodeId receiver = graph_.add_node();
        for (next += atom.size(); next < last;) {
            const Tokens group = get_group(next);
            if (next->is(".") && next + 1 < last && is_name(next[1])) {
                receiver = node;
                node = select_member(node, next[1].text);
                ++next;
            } else if (next->is("[")) {
                scan_expression(strip_brackets(group));
                node = split_at(strip_brackets(group), ":").size() > 1
                           ? graph_.derive_node(Relation::Copy, node)
                       : first->is("modules") || next[-1].is("modules")
                           ? get_attribute_node(any_module_key)
                           : select_member(node, get_quoted_text(next[1]));
            } else if (next->is("(")) {
                node = scan_call({first, next}, receiver, strip_brackets(group));
            } else {
                break;
            }
            next += group.size();
        }
        return node;
    }

    /// `name` is an attribute or a string key, or is empty for any other subscript.
    NodeId select_member(NodeId object, std::string_view name) {
        if (name == "__dict__" || name == "__class__") {
            return name == "__dict__" ? object : get_class_node();
        }
        // A method is recorded when it is selected, because it may be called through an alias.
        if (is_mutating_method(name)) {
            add_mutation(object, {}, name.starts_with("__"));
        }
        const NodeId member = graph_.derive_node(Relation::Element, object);
        if (!name.empty()) {
            graph_.add_edge(member, Relation::Same, get_attribute_node(name));
        }
        return member;
    }

    static bool is_mutating_method(std::string_view name) {
        static const NameSet methods{"append", "extend",      "insert",      "pop",         "popitem",
                                     "remove", "reverse",     "sort",        "update",      "setdefault",
                                     "clear",  "__setitem__", "__delitem__", "__setattr__", "__iadd__"};
        return methods.contains(name);
    }

    /// Passes `arguments` to the parameters of each function called `name`. Returns a node that may be any of
    /// them.
    NodeId scan_arguments(std::string_view name, const std::vector<Tokens>& arguments) {
        const NodeId any_argument = graph_.add_node();
        graph_.add_edge(get_call_node(name, "all"), Relation::Same, any_argument);
        for (const auto [index, argument] : std::views::enumerate(arguments)) {
            const bool has_keyword = argument.size() > 1 && argument[1].is("=");
            const bool is_unpacked = !argument.empty() && argument[0].text.starts_with('*');
            NodeId value = scan_expression(argument.subspan(has_keyword ? 2 : is_unpacked ? 1 : 0));
            value = is_unpacked ? graph_.derive_node(Relation::Element, value) : value;
            graph_.add_edge(has_keyword   ? get_call_node(name, argument[0].text)
                            : is_unpacked ? get_call_node(name, "*")
                                          : get_call_node(name, index),
                            Relation::Same, value);
            graph_.add_edge(any_argument, Relation::Same, value);
        }
        return any_argument;
    }

    /// Scans a call of a built-in that accesses names by reflection. Returns nullopt for any other `name`.
    std::optional<NodeId> scan_reflection(std::string_view name, const std::vector<Tokens>& arguments) {
        if ((name == "getattr" || name == "setattr" || name == "delattr") && arguments.size() > 1) {
            const NodeId object = scan_expression(arguments[0]);
            const std::string_view attribute =
                arguments[1].size() == 1 ? get_quoted_text(arguments[1][0]) : "";
            if (name != "getattr") {
                add_mutation(object, attribute.empty() ? "*" : attribute);
            }
            const NodeId member = select_member(object, attribute);
            graph_.add_edge(attribute.empty() ? member : get_attribute_node(attribute), Relation::Same,
                            scan_expression(arguments.back()));
            return member;
        }
        if (name == "exec") {
            add_mutation(get_module_node(), "*");
        }
        if (name == "exec" || name == "globals" || name == "locals" || name == "vars") {
            return arguments[0].empty() ? get_module_node() : scan_expression(arguments[0]);
        }
        if (name == "import_module" || name == "__import__") {
            return get_attribute_node(any_module_key);
        }
        return name == "type" ? std::optional(get_class_node()) : std::nullopt;
    }

    NodeId scan_call(Tokens callee, NodeId receiver, Tokens argument_tokens) {
        static const NameSet pure_functions{
            "len",    "print", "range", "int",      "float",        "bool",  "str",        "repr",
            "format", "abs",   "round", "sum",      "any",          "all",   "isinstance", "hasattr",
            "join",   "index", "count", "deepcopy", "add_argument", "debug", "info",       "warning"};
        static const NameSet copying_functions{"list",      "tuple", "dict", "set",   "sorted", "reversed",
                                               "enumerate", "zip",   "copy", "items", "values", "keys"};
        static const NameSet selecting_functions{"get", "min", "max", "next", "pop", "setdefault"};
        const std::string_view name = callee.back().text;
        const std::vector<Tokens> arguments = split_at(argument_tokens, ",");
        if (const std::optional<NodeId> result = scan_reflection(name, arguments)) {
            return *result;
        }
        const NodeId any_argument = scan_arguments(name, arguments);
        const bool is_defined = code_.defined_names.contains(name);
        const bool is_library_call = pure_names_.contains(callee[0].text) && name != "shuffle";
        if (is_library_call || (pure_functions.contains(name) && !is_defined)) {
            return name == "constant" ? any_argument : graph_.add_node();
        }
        const bool is_bound_method =
            callee.size() > 2 && !copying_functions.contains(callee[0].text) && is_mutating_method(name);
        if (is_bound_method) {
            add_element(callee.first(callee.size() - 2), any_argument);
        }
        const Relation relation = selecting_functions.contains(name)               ? Relation::Element
                                  : is_defined || copying_functions.contains(name) ? Relation::Copy
                                                                                   : Relation::Unknown;
        if (relation == Relation::Unknown && !is_bound_method) {
            add_mutation(any_argument, {}, false);
        }
        const NodeId result = graph_.derive_node(Relation::Same, get_call_node(name, "return"));
        graph_.add_edge(result, relation, receiver);
        graph_.add_edge(result, relation, any_argument);
        return result;
    }

    const HostCode& code_;
    const HostStatement* statement_ = nullptr;
    bool is_ordered_ = false;
    AliasGraph graph_;
    /// The names of libraries and library objects whose calls neither modify nor return their arguments.
    NameSet pure_names_;
    std::set<std::tuple<const Module*, const Token*, std::string_view>> used_names_;
    std::set<std::pair<const Token*, std::string_view>> local_names_;
    std::set<std::pair<const Token*, std::string_view>> global_names_;
};

bool is_mutable(const EvaluatedValue& value, const Mutation& mutation) {
    if (const auto* aggregate = value.as<Aggregate>()) {
        return aggregate->is_list || aggregate->kind == Aggregate::Kind::Dictionary;
    }
    return mutation.affects_vectors && value.type() && !value.type()->is_scalar();
}

bool has_mutable_element(const EvaluatedValue& value, const Mutation& mutation) {
    const auto* aggregate = value.as<Aggregate>();
    return aggregate == nullptr
               ? is_mutable(value, mutation)
               : std::ranges::any_of(aggregate->elements, [&](const EvaluatedValue& element) {
        return contains_mutable(element, mutation);
    });
}

/// Whether `mutation` of a class or module may rebind the member that `definition` defines.
bool can_rebind(const Mutation& mutation, const Definition& definition, const EvaluatedValue& value) {
    const bool is_constant = value.as<ExternalName>() == nullptr && value.as<Overloads>() == nullptr;
    // A change of elements reaches a class or module only through its dictionary, or through an unknown
    // function.
    const bool assigns_any = mutation.attribute == "*" ||
                             (mutation.attribute.empty() && mutation.target == Mutation::Target::Object);
    return mutation.target != Mutation::Target::Element &&
           (mutation.attribute == definition.name->text || (assigns_any && is_constant));
}

} // namespace

bool contains_mutable(const EvaluatedValue& value, const Mutation& mutation) {
    return is_mutable(value, mutation) || has_mutable_element(value, mutation);
}

Mutations::Mutations(const HostCode& code) : by_name_(MutationScanner(code).scan().propagate_mutations()) {}

std::vector<Mutation> Mutations::find(const Definition& definition, const EvaluatedValue& value) const {
    std::vector<Mutation> found;
    const auto collect = [&](const void* owner, std::string_view name, const auto& applies) {
        const auto entry = by_name_.find(AliasGraph::Key(owner, name));
        for (const Mutation& mutation :
             entry != by_name_.end() ? std::span(entry->second) : std::span<const Mutation>()) {
            const bool precedes_definition = mutation.is_ordered &&
                                             mutation.position.text == definition.name->position.text &&
                                             mutation.position.offset <= definition.offset();
            if (!precedes_definition && applies(mutation)) {
                found.push_back(mutation);
            }
        }
    };
    const Scope& scope = *definition.scope;
    collect(scope.module, definition.name->text, [&](const Mutation& mutation) {
        return (mutation.target != Mutation::Target::Element && is_mutable(value, mutation)) ||
               (mutation.target != Mutation::Target::Object && has_mutable_element(value, mutation));
    });
    const auto rebinds = [&](const Mutation& mutation) { return can_rebind(mutation, definition, value); };
    if (scope.parent != nullptr) {
        collect(scope.module, scope.class_name, rebinds);
    } else {
        collect(nullptr, make_module_key(scope.module->import_name()), rebinds);
        collect(nullptr, any_module_key, rebinds);
    }
    return found;
}

} // namespace weft::source
