// Finds the definitions in a file from its tokens, without parsing.

#include "dsl/source/module.hpp"
#include "dsl/source/syntax/token_search.hpp"

namespace weft::source {
namespace {

using Kind = Definition::Kind;

class DefinitionScanner {
public:
    DefinitionScanner(Module& module, const Token* file_end, std::deque<Scope>& scopes, const Scope* parent)
        : file_end_(file_end), scopes_(scopes), scope_(scopes.emplace_back(Scope{&module, parent})) {}

    const Scope& scan_module(const Token* first, const Token* last) {
        scan_block(first, last, false);
        return scope_;
    }

private:
    /// If `is_conditional`, Python might not execute the block, so the values of its definitions are unknown.
    void scan_block(const Token* first, const Token* last, bool is_conditional) {
        for (const Token* decorator = nullptr; first < last; first = skip_statement(first)) {
            if (first->kind == Token::Kind::Indent) {
                throw_source_error_at(first->position, "unexpected indent");
            }
            if (first->is("@")) {
                decorator = first;
                continue;
            }
            const Token* keyword = first->is("async") ? first + 1 : first;
            if ((keyword->is("def") || keyword->is("class")) && is_name(keyword[1])) {
                scan_definition(keyword, decorator, is_conditional);
            } else if (decorator != nullptr) {
                throw_source_error_at(first->position, R"(expected "def" or "class" after a decorator)");
            } else if (is_compound_header(keyword)) {
                scan_compound(keyword);
            } else {
                scan_line(first, is_conditional);
            }
            decorator = nullptr;
        }
    }

    void scan_body(const Token* header, bool is_conditional) {
        const Token* body = skip_past_colon(header);
        if (body->kind != Token::Kind::Newline) {
            scan_line(body, is_conditional);
        } else if (body[1].kind == Token::Kind::Indent) {
            scan_block(body + 2, skip_statement(header) - 1, is_conditional);
        }
    }

    void scan_compound(const Token* header) {
        // Warp's kernels are loaded by import, and an imported file does not execute its main block.
        if (is_main_guard(header)) {
            return;
        }
        const Tokens tokens(header, skip_past_colon(header));
        if (header->is("for") || header->is("case")) {
            scan_targets(split_at(tokens.subspan(1), header->is("for") ? "in" : "if")[0], header, true);
        }
        for (const Token& token : tokens) {
            if (token.is("as") && !header->is("case")) {
                scan_targets(get_group(&token + 1), header, true);
            }
        }
        scan_named_expressions(tokens);
        scan_body(header, true);
    }

    Definition& add_definition(Kind kind, const Token* name, const Token* statement) {
        Definition& definition =
            scope_.definitions.emplace_back(Definition{kind, name, &scope_, {statement, file_end_}});
        scope_.by_name[name->text].push_back(&definition);
        return definition;
    }

    void scan_definition(const Token* keyword, const Token* decorator, bool is_conditional) {
        const Token* decorator_name = decorator != nullptr ? &get_last_component(decorator + 1) : keyword;
        // `@wp.overload` only instantiates an existing kernel, and `@wp.func_replay` only applies to the
        // forward replay in Warp's backward pass, so both are ignored.
        if (decorator_name->is("overload") || decorator_name->is("func_replay")) {
            return;
        }
        const Kind kind = is_conditional         ? Kind::Unknown
                          : keyword->is("class") ? (decorator_name->is("struct") ? Kind::Struct : Kind::Class)
                          : decorator_name->is("kernel")    ? Kind::Kernel
                          : decorator_name->is("func_grad") ? Kind::Gradient
                          : decorator_name->is("func") || decorator_name->is("func_native")
                              ? Kind::Function
                              : Kind::HostFunction;
        Definition& definition = add_definition(kind, keyword + 1, keyword);
        if (decorator != nullptr) {
            definition.decorator = {decorator + 1, file_end_};
        }
        if (keyword->is("class")) {
            DefinitionScanner member_scanner(*scope_.module, file_end_, scopes_, &scope_);
            member_scanner.scope_.class_name = keyword[1].text;
            member_scanner.scan_body(keyword, false);
            definition.body = &member_scanner.scope_;
        } else if (kind == Kind::HostFunction) {
            scan_globals(keyword);
        }
    }

    /// Marks as unknown each name that a host function declares `global`, because the function may assign it.
    void scan_globals(const Token* keyword) {
        const Token* const end = skip_statement(keyword);
        bool in_global_statement = false;
        for (const Token* token = keyword; token < end; ++token) {
            if (in_global_statement && is_name(*token)) {
                add_definition(Kind::Unknown, token, keyword);
            }
            in_global_statement =
                token->is("global") || (in_global_statement && (is_name(*token) || token->is(",")));
        }
    }

    void scan_line(const Token* first, bool is_conditional) {
        for (const Tokens statement : split_at({first, find_line_end(first)}, ";")) {
            if (statement.empty()) {
                continue;
            }
            if (statement[0].is("import") || statement[0].is("from")) {
                scan_import(statement, is_conditional);
            } else {
                scan_assignment(statement, is_conditional);
                scan_named_expressions(statement);
            }
        }
    }

    void scan_assignment(Tokens statement, bool is_conditional) {
        const Token* first = statement.data();
        if (is_name(*first) && first[1].is(":")) {
            add_definition(is_conditional ? Kind::Unknown : Kind::Assignment, first, first);
        } else if (first->is("del")) {
            scan_targets(statement.subspan(1), first, true);
        } else {
            const std::vector<Tokens> parts = split_outermost(statement, is_assignment_operator);
            for (const Tokens targets : std::span(parts).first(parts.size() - 1)) {
                scan_targets(targets, first, is_conditional);
            }
        }
    }

    /// Defines the plain names in `targets`. An attribute or element is a `Mutation` instead.
    void scan_targets(Tokens targets, const Token* statement, bool is_unknown) {
        for (const Token* token = targets.data(); token < targets.data() + targets.size(); ++token) {
            const bool follows_object =
                token > targets.data() && (is_name(token[-1]) || token[-1].get_nesting_delta() < 0);
            if (follows_object && token->get_nesting_delta() > 0 && !statement->is("case")) {
                token = &get_group(token).back();
            } else if (is_name(*token) && (token == statement || !token[-1].is(".")) && !token[1].is(".") &&
                       !token[1].is("[") && !token[1].is("(")) {
                add_definition(is_unknown ? Kind::Unknown : Kind::Assignment, token, statement);
            }
        }
    }

    void scan_named_expressions(Tokens statement) {
        for (const Token& token : statement) {
            if (is_name(token) && (&token)[1].is(":=")) {
                add_definition(Kind::Unknown, &token, statement.data());
            }
        }
    }

    /// A conditional import is known if the name has no other value, or if it is an alternative path to the
    /// same module.
    void scan_import(Tokens statement, bool is_conditional) {
        const auto get_file_name = [](std::string_view path) { return path.substr(path.rfind('.') + 1); };
        for (const ImportedName& imported : parse_import(statement)) {
            const auto earlier = scope_.find(imported.name->text);
            const bool is_known = !is_conditional || (earlier.empty() && !imported.name->is("*")) ||
                                  (!earlier.empty() && earlier.back()->member == imported.member &&
                                   (earlier.back()->kind == Kind::Import || imported.name->is("*")) &&
                                   get_file_name(earlier.back()->module) == get_file_name(imported.module));
            Definition& definition =
                add_definition(is_known ? Kind::Import : Kind::Unknown, imported.name, statement.data());
            definition.module = imported.module;
            definition.member = imported.member;
        }
    }

    const Token* file_end_;
    std::deque<Scope>& scopes_;
    Scope& scope_;
};

} // namespace

const Scope& scan_definitions(Module& module, Tokens tokens, std::deque<Scope>& scopes) {
    return DefinitionScanner(module, &tokens.back() + 1, scopes, nullptr)
        .scan_module(tokens.data(), &tokens.back());
}

} // namespace weft::source
