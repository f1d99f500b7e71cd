#pragma once

#include "dsl/source/syntax/text.hpp"

#include <span>

namespace weft::source {

/// The maximum nesting depth of brackets, blocks and expressions.
inline constexpr int max_nesting_depth = 200;

struct Token {
    enum class Kind : std::uint8_t { Name, Number, String, Symbol, Newline, Indent, Dedent, End };

    Kind kind = Kind::End;
    std::string_view text;
    Position position;

    /// Whether this token is the keyword or symbol `spelling`.
    bool is(std::string_view spelling) const { return text == spelling; }
    /// Returns 1 for an opening bracket or an indent, -1 for a closing bracket or a dedent, and otherwise 0.
    int get_nesting_delta() const;
};

using Tokens = std::span<const Token>;

/// Tokenizes any valid Python file, because host code must be distinguished from kernels before it can be
/// skipped.
std::vector<Token> tokenize(const SourceText& text);

/// Returns the contents of the string literal `token`, with its escape sequences decoded.
std::string decode_string_literal(const Token& token);

} // namespace weft::source
