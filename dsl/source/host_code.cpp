#include "dsl/source/host_code.hpp"

#include "dsl/source/module.hpp"
#include "dsl/source/syntax/token_search.hpp"

#include <algorithm>

namespace weft::source {
namespace {

class HostCodeCollector {
public:
    explicit HostCodeCollector(Library& library) : library_(library) {}

    HostCode collect(const Module& root) && {
        add_module(root);
        while (!pending_functions_.empty()) {
            const HostStatement context = pending_functions_.back();
            pending_functions_.pop_back();
            if (visited_functions_.insert(context.function).second) {
                add_compound(context.function, context);
            }
        }
        return std::move(code_);
    }

private:
    void add_module(const Module& module) {
        if (visited_modules_.insert(&module).second) {
            add_block(module.tokens().data(), &module.tokens().back(), {.module = &module});
        }
    }

    void add_block(const Token* first, const Token* last, const HostStatement& context) {
        for (const Token* decorator = nullptr; first < last; first = skip_statement(first)) {
            const Token* keyword = first->is("async") ? first + 1 : first;
            if (keyword->is("def") || keyword->is("class")) {
                add_definition(keyword, decorator, context);
            } else if (!is_compound_header(keyword)) {
                add_line(first, context);
            } else if (!is_main_guard(keyword)) {
                HostStatement conditional_context = context;
                conditional_context.is_conditional = true;
                add_compound(keyword, conditional_context);
            }
            decorator = first->is("@") ? first + 1 : nullptr;
        }
    }

    void add_definition(const Token* keyword, const Token* decorator, HostStatement context) {
        static const std::set<std::string_view> warp_decorators{"kernel",      "func",        "func_grad",
                                                                "func_native", "func_replay", "overload"};
        code_.defined_names.insert(keyword[1].text);
        if (decorator != nullptr && warp_decorators.contains(get_last_component(decorator).text)) {
            return;
        }
        if (keyword->is("class") || context.function != nullptr) {
            context.class_name = keyword->is("class") ? keyword[1].text : context.class_name;
            return add_compound(keyword, context);
        }
        context.function = keyword;
        context.is_conditional = true;
        for (const std::string_view name : {keyword[1].text, context.class_name}) {
            // A decorator receives the function, and may call it.
            const bool is_mentioned =
                mentioned_names_.contains(name) || (decorator != nullptr && context.class_name.empty());
            (is_mentioned ? pending_functions_ : unmentioned_functions_[name]).push_back(context);
        }
    }

    void add_compound(const Token* header, const HostStatement& context) {
        const Token* body = skip_past_colon(header);
        add_statement({header, body[-1].is(":") ? body - 1 : body}, context);
        if (body->kind != Token::Kind::Newline) {
            add_line(body, context);
        } else if (body[1].kind == Token::Kind::Indent) {
            add_block(body + 2, skip_statement(header) - 1, context);
        }
    }

    void add_line(const Token* first, const HostStatement& context) {
        for (const Tokens tokens : split_at({first, find_line_end(first)}, ";")) {
            add_statement(tokens, context);
        }
    }

    void add_statement(Tokens tokens, HostStatement statement) {
        if (tokens.empty()) {
            return;
        }
        const std::vector<ImportedName> imports = parse_import(tokens);
        for (const ImportedName& imported : imports) {
            add_import(*statement.module, imported.path);
            if (imported.member != imported.name->text) {
                mention_name(imported.member);
            }
        }
        for (const Token& token : imports.empty() ? tokens : Tokens()) {
            if (is_name(token) && (!tokens[0].is("class") || &token != &tokens[1])) {
                mention_name(token.text);
            }
        }
        statement.tokens = tokens;
        code_.statements.push_back(statement);
    }

    /// As in Python, importing `path` also imports each of its prefixes.
    void add_import(const Module& importer, std::string_view path) {
        if (is_known_library(path.substr(0, path.find('.')))) {
            return;
        }
        for (std::size_t size = 1; size <= path.size(); ++size) {
            if (size < path.size() && path[size] != '.') {
                continue;
            }
            const Module* imported = nullptr;
            try {
                imported = library_.find_import(importer, path.substr(0, size));
            } catch (const UserError&) {
                continue; // The error is thrown again if a kernel uses a name from this file.
            }
            if (imported != nullptr) {
                add_module(*imported);
            }
        }
    }

    void mention_name(std::string_view name) {
        if (!name.empty() && mentioned_names_.insert(name).second) {
            pending_functions_.append_range(unmentioned_functions_[name]);
        }
    }

    Library& library_;
    HostCode code_;
    std::set<const Module*> visited_modules_;
    std::set<const Token*> visited_functions_;
    std::set<std::string_view> mentioned_names_;
    std::map<std::string_view, std::vector<HostStatement>> unmentioned_functions_;
    std::vector<HostStatement> pending_functions_;
};

} // namespace

HostCode collect_host_code(Library& library, const Module& root) {
    return HostCodeCollector(library).collect(root);
}

} // namespace weft::source
