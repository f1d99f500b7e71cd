// Reads Warp's options from `wp.config`, `wp.set_module_options` and the arguments of `@wp.kernel`.

#include "dsl/source/evaluator.hpp"
#include "dsl/source/syntax/token_search.hpp"

#include <algorithm>

namespace weft::source {
namespace {

/// Returns the argument of `call` with the keyword `name` or the position `index`, or null.
const Node* find_argument(const Node& call, std::string_view name, std::size_t index = SIZE_MAX) {
    for (std::size_t k = 1; call.kind == Node::Kind::Call && k < call.children.size(); ++k) {
        if (call[k].kind == Node::Kind::Keyword ? call[k].text() == name : k - 1 == index) {
            return call[k].kind == Node::Kind::Keyword ? call[k].children.data() : &call[k];
        }
    }
    return nullptr;
}

/// Returns a definition that makes the names before `statement` visible to an evaluation.
Definition make_context(const HostStatement& statement) {
    return {.scope = &statement.module->scope(), .statement = statement.tokens};
}

/// Whether `token` is the callee of a call to `wp.set_module_options`, or to an imported alias of it.
bool starts_option_call(const Scope& scope, const Token& token) {
    if (!is_name(token) || !(&token)[1].is("(")) {
        return false;
    }
    const auto definitions = scope.find(token.text);
    return token.is("set_module_options") ||
           (!definitions.empty() && definitions.back()->member == "set_module_options");
}

/// Marks as unknown each option that `statement` may store directly in a module's dictionary of options, as
/// in `x["name"] = ...`, `x.update({"name": ...})` or `x.update(name=...)`.
void invalidate_modified_options(Tokens statement, Options& options) {
    const bool has_update = std::ranges::contains(statement, "update", &Token::text);
    for (const Token* token = statement.data(); token < &statement.back(); ++token) {
        const std::string_view name = is_name(*token) ? token->text : get_quoted_text(*token);
        const bool is_key = is_name(*token)
                                ? has_update && token[1].is("=")
                                : (has_update && token[1].is(":")) || (token[1].is("]") && token[2].is("="));
        if (is_key && Options::affects_results(name)) {
            options.set(name, {}, token->position);
        }
    }
}

} // namespace

std::optional<EvaluatedValue> Evaluator::try_evaluate_at(const Definition& context, const Node& node) {
    try {
        return evaluate_at_definition(context, node);
    } catch (const SourceError&) {
        return {};
    }
}

std::string Evaluator::evaluate_module_name(const Definition& context, const Node* node) {
    if (node == nullptr || node->text() == "__name__" || node->text() == "None") {
        return context.scope->module->import_name();
    }
    if (node->kind != Node::Kind::Name && (node->text() == "get_module" || node->text() == "modules") &&
        node->children.size() == 2) {
        return evaluate_module_name(context, &(*node)[1]);
    }
    const std::optional<EvaluatedValue> value = try_evaluate_at(context, *node);
    if (const auto* text = value ? value->as<std::string>() : nullptr) {
        return text->substr(text->rfind('.') + 1);
    }
    return value && value->as<const Scope*>() != nullptr ? (*value->as<const Scope*>())->module->import_name()
                                                         : "";
}

void Evaluator::read_option_dictionary(const Definition& context, const Node& node, bool is_known,
                                       Options& options) {
    const auto set_option = [&](const EvaluatedValue& key, const Position& position, const auto& get_value) {
        const std::string name = key.as<std::string>() != nullptr ? *key.as<std::string>() : describe(key);
        Options::check_name(name, position);
        if (Options::affects_results(name)) {
            options.set(name, is_known ? get_value() : std::nullopt, position);
        }
    };
    // The values of a literal are evaluated one by one, because those of other options may be any Python.
    if (node.kind == Node::Kind::Dictionary) {
        for (std::size_t k = 0; k < node.children.size(); k += 2) {
            set_option(evaluate_at_definition(context, node[k]), node[k].position(),
                       [&] { return try_evaluate_at(context, node[k + 1]); });
        }
    } else if (node.kind == Node::Kind::Call && node.text() == "dict" &&
               std::ranges::all_of(node.get_children_from(1),
                                   [](const Node& child) { return child.kind == Node::Kind::Keyword; })) {
        for (const Node& keyword : node.get_children_from(1)) {
            set_option(std::string(keyword.text()), keyword.position(),
                       [&] { return try_evaluate_at(context, keyword[0]); });
        }
    } else if (const EvaluatedValue value = evaluate_at_definition(context, node); !value.is_none()) {
        const Aggregate* dictionary = value.as(Aggregate::Kind::Dictionary);
        if (dictionary == nullptr) {
            throw_source_error_at(node.position(), "module options must be a dictionary, got {}",
                                  describe(value));
        }
        for (std::size_t k = 0; k < dictionary->elements.size(); k += 2) {
            set_option(dictionary->elements[k], node.position(),
                       [&] { return std::optional(dictionary->elements[k + 1]); });
        }
    }
}

Options Evaluator::read_config_options() {
    Options options;
    for (const HostStatement& statement : library_.get_host_code().statements) {
        const std::vector<Tokens> parts = split_at(statement.tokens, "=");
        for (const Tokens target : std::span(parts).first(parts.size() - 1)) {
            // A module keeps the deterministic mode that was configured when it was created.
            if (target.size() < 3 || &get_last_component(target.data()) != &target.back() ||
                !Options::affects_results(target.back().text) || target.back().is("fuse_fp") ||
                (target.back().is("deterministic") && options.has_deterministic_atomics())) {
                continue;
            }
            const Definition context = make_context(statement);
            const std::optional<EvaluatedValue> object =
                try_evaluate_at(context, parse_expression(target)[0]);
            if (object ? describe(*object) == "warp.config"
                       : target[target.size() - 3].is("config") && target[0].is("wp")) {
                const std::optional<Node> value =
                    statement.is_conditional ? std::nullopt : try_parse_expression(parts.back());
                options.set(target.back().text, value ? try_evaluate_at(context, *value) : std::nullopt,
                            target.back().position);
            }
        }
    }
    return options;
}

Options Evaluator::read_module_options(const std::string& module_name) {
    Options options;
    bool exposes_options = false;
    for (const HostStatement& statement : library_.get_host_code().statements) {
        const Definition context = make_context(statement);
        for (const Token& token : statement.tokens) {
            exposes_options |= token.is("get_module_options") || (token.is(".") && (&token)[1].is("options"));
            if (!starts_option_call(*context.scope, token)) {
                continue;
            }
            const Node call = parse_expression({&token, 1});
            const std::string target_name = evaluate_module_name(context, find_argument(call, "module", 1));
            const Node* dictionary = find_argument(call, "options", 0);
            if (dictionary != nullptr &&
                (target_name.empty() || module_name.empty() || target_name == module_name)) {
                const bool is_whole_statement =
                    &get_last_component(statement.tokens.data()) == &token && call.kind == Node::Kind::Call;
                read_option_dictionary(context, *dictionary,
                                       is_whole_statement && !statement.is_conditional &&
                                           !target_name.empty() && !module_name.empty(),
                                       options);
            }
        }
        if (exposes_options) {
            invalidate_modified_options(statement.tokens, options);
        }
    }
    return options;
}

Options Evaluator::read_options(const Definition& definition) {
    const Node decorator = parse_expression(definition.decorator);
    const std::string module_name = evaluate_module_name(definition, find_argument(decorator, "module"));
    Options options;
    if (const Node* dictionary = find_argument(decorator, "module_options")) {
        if (module_name != "unique") {
            throw_source_error_at(dictionary->position(), R"(module_options requires module="unique")");
        }
        read_option_dictionary(definition, *dictionary, true, options);
    }
    if (const Node* value = find_argument(decorator, "enable_backward")) {
        options.set("enable_backward", try_evaluate_at(definition, *value), value->position());
    }
    if (module_name != "unique") {
        options.inherit(read_module_options(module_name));
    }
    options.inherit(read_config_options());
    return options;
}

const Options& Evaluator::get_options(const Definition& definition) {
    if (!options_) {
        options_ = read_options(definition);
    }
    return *options_;
}

} // namespace weft::source
