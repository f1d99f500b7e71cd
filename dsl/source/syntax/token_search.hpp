#pragma once

#include "dsl/source/syntax/tokens.hpp"

/// Finds the structure of arbitrary Python from its tokens, without parsing.
namespace weft::source {

bool is_keyword(const Token& token);
/// Whether `token` is an identifier other than a keyword.
bool is_name(const Token& token);
bool is_assignment_operator(const Token& token);
/// Returns the text between the quotes of `token`, or an empty string if it is not a string literal.
std::string_view get_quoted_text(const Token& token);

/// Returns the first token at or after `first` that satisfies `predicate`, skipping nested brackets and
/// blocks.
template <class Predicate>
const Token* find_outermost(const Token* first, const Predicate& predicate) {
    for (int depth = 0; first->kind != Token::Kind::End && (depth > 0 || !predicate(*first)); ++first) {
        depth += first->get_nesting_delta();
    }
    return first;
}

/// Splits `tokens` at each token outside brackets that satisfies `is_separator`. Parts may be empty.
template <class Predicate>
std::vector<Tokens> split_outermost(Tokens tokens, const Predicate& is_separator) {
    std::vector<Tokens> parts;
    const Token* const last = tokens.data() + tokens.size();
    for (const Token* first = tokens.data(); first <= last; first += parts.back().size() + 1) {
        parts.emplace_back(first, find_outermost(first, [&](const Token& token) {
            return &token == last || is_separator(token);
        }));
    }
    return parts;
}

std::vector<Tokens> split_at(Tokens tokens, std::string_view separator);

/// Returns the bracketed group that `first` opens, including the brackets, or else only that token.
Tokens get_group(const Token* first);

const Token* find_line_end(const Token* first);
/// Returns the token after the line that starts at `first` and after its indented block, if it has one.
const Token* skip_statement(const Token* first);
const Token* skip_past_colon(const Token* header);

/// Whether the line that starts at `first` is the header of a control-flow statement.
bool is_compound_header(const Token* first);
/// Whether `header` starts a block that Python executes only if the file is the main program.
bool is_main_guard(const Token* header);
/// Returns the last component of the dotted name that starts at `first`.
const Token& get_last_component(const Token* first);

/// One name that an import statement binds.
struct ImportedName {
    const Token* name = nullptr;
    std::string module;      ///< The module that `name` refers to or is a member of, including leading dots.
    std::string_view member; ///< Empty unless the statement starts with `from`.
    std::string path;        ///< The full dotted name in the statement.
};

/// Returns an empty list if `statement` is not an import.
std::vector<ImportedName> parse_import(Tokens statement);

} // namespace weft::source
