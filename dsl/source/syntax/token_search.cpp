#include "dsl/source/syntax/token_search.hpp"

#include <algorithm>
#include <set>

namespace weft::source {

bool is_keyword(const Token& token) {
    static const std::set<std::string_view> keywords{
        "and",    "as",   "assert", "async",  "await",  "break",   "class",    "continue",
        "def",    "del",  "elif",   "else",   "except", "finally", "for",      "from",
        "global", "if",   "import", "in",     "is",     "lambda",  "nonlocal", "not",
        "or",     "pass", "raise",  "return", "try",    "while",   "with",     "yield"};
    return keywords.contains(token.text);
}

bool is_name(const Token& token) {
    return token.kind == Token::Kind::Name && !is_keyword(token);
}

bool is_assignment_operator(const Token& token) {
    return token.kind == Token::Kind::Symbol && token.text.ends_with('=') && !token.is("==") &&
           !token.is("!=") && !token.is("<=") && !token.is(">=");
}

std::string_view get_quoted_text(const Token& token) {
    return token.kind == Token::Kind::String ? token.text.substr(1, token.text.size() - 2) : "";
}

std::vector<Tokens> split_at(Tokens tokens, std::string_view separator) {
    return split_outermost(tokens, [&](const Token& token) { return token.is(separator); });
}

Tokens get_group(const Token* first) {
    return {first, find_outermost(first, [&](const Token& token) { return &token > first; })};
}

const Token* find_line_end(const Token* first) {
    return find_outermost(first, [](const Token& token) { return token.kind == Token::Kind::Newline; });
}

const Token* skip_statement(const Token* first) {
    const Token* next = find_line_end(first) + 1;
    return next->kind == Token::Kind::Indent ? next + get_group(next).size() : next;
}

const Token* skip_past_colon(const Token* header) {
    const Token* colon = find_outermost(
        header, [](const Token& token) { return token.is(":") || token.kind == Token::Kind::Newline; });
    return colon->is(":") ? colon + 1 : colon;
}

bool is_compound_header(const Token* first) {
    static const std::set<std::string_view> keywords{"if",   "elif", "else",   "for",    "while",
                                                     "with", "try",  "except", "finally"};
    // `match` and `case` are also valid variable names.
    return keywords.contains(first->text) ||
           ((first->is("match") || first->is("case")) && !first[1].is(":") &&
            !is_assignment_operator(first[1]) && skip_past_colon(first)[-1].is(":"));
}

bool is_main_guard(const Token* header) {
    return header->is("if") && header[1].is("__name__") && header[2].is("==") &&
           get_quoted_text(header[3]) == "__main__" &&
           split_at({header, skip_past_colon(header)}, "or").size() == 1;
}

const Token& get_last_component(const Token* first) {
    while (is_name(*first) && first[1].is(".")) {
        first += 2;
    }
    return *first;
}

std::vector<ImportedName> parse_import(Tokens statement) {
    if (statement.empty() || (!statement[0].is("import") && !statement[0].is("from"))) {
        return {};
    }
    const Token* token = statement.data() + 1;
    const Token* const last = statement.data() + statement.size();
    const auto read_dotted_name = [&] {
        std::string path;
        for (; token < last && (token->text.starts_with('.') || is_name(*token)); ++token) {
            path += token->text;
        }
        return path;
    };
    const bool is_from = statement[0].is("from");
    const std::string from_module = is_from ? read_dotted_name() : "";
    std::vector<ImportedName> names;
    for (; token < last; ++token) {
        if (!is_name(*token) && !token->is("*")) {
            continue;
        }
        const Token* name = token;
        const std::string path = read_dotted_name();
        const bool has_alias = token->is("as") && is_name(token[1]);
        names.push_back({has_alias ? ++token : name,
                         is_from     ? from_module
                         : has_alias ? path
                                     : std::string(name->text),
                         is_from ? name->text : "",
                         is_from
                             ? std::format("{}{}{}", from_module, from_module.ends_with('.') ? "" : ".", path)
                             : path});
    }
    return names;
}

} // namespace weft::source
