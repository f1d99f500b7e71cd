#include "dsl/source/syntax/tokens.hpp"

#include <algorithm>
#include <array>
#include <charconv>

namespace weft::source {
namespace {

using Kind = Token::Kind;

constexpr std::string_view opening_brackets = "([{";
constexpr std::string_view closing_brackets = ")]}";

bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

bool is_identifier_character(char c) {
    return is_digit(c) || c == '_' || ((c | ' ') >= 'a' && (c | ' ') <= 'z') || (c & 0x80) != 0;
}

bool contains_any(std::string_view text, std::string_view characters) {
    return text.find_first_of(characters) != std::string_view::npos;
}

class Tokenizer {
public:
    explicit Tokenizer(const SourceText& text) : contents_(text.contents), position_{&text, 0, 1} {}

    std::vector<Token> read_tokens() && {
        while (!get_remaining_text().empty()) {
            read_line();
        }
        set_indentation({});
        add_token(Kind::End, position_);
        return std::move(tokens_);
    }

private:
    /// The indentation width with tab sizes 8 and 1. As in Python, a file is rejected if its block structure
    /// depends on the tab size.
    using Indent = std::array<std::size_t, 2>;

    std::string_view get_remaining_text() const { return contents_.substr(position_.offset); }
    char peek(std::size_t lookahead = 0) const {
        return lookahead < get_remaining_text().size() ? get_remaining_text()[lookahead] : '\0';
    }

    void advance(std::size_t count = 1) {
        const std::string_view skipped = get_remaining_text().substr(0, count);
        position_.line += static_cast<int>(std::ranges::count(skipped, '\n'));
        position_.offset += skipped.size();
    }

    void add_token(Kind kind, const Position& start) {
        tokens_.push_back({kind, contents_.substr(start.offset, position_.offset - start.offset), start});
    }

    void skip_whitespace_and_comments() {
        while (contains_any(get_remaining_text().substr(0, 1), " \t\f#") ||
               get_remaining_text().starts_with("\\\n")) {
            advance(peek() == '#' ? get_remaining_text().find('\n') : peek() == '\\' ? 2 : 1);
        }
    }

    void read_line() {
        Indent indent{};
        for (; peek() == ' ' || peek() == '\t'; advance()) {
            indent = {peek() == ' ' ? indent[0] + 1 : (indent[0] / 8 + 1) * 8, indent[1] + 1};
        }
        skip_whitespace_and_comments();
        if (peek() != '\n' && peek() != '\0') {
            set_indentation(indent);
            for (; peek() != '\0' && (peek() != '\n' || !open_brackets_.empty());
                 skip_whitespace_and_comments()) {
                peek() == '\n' ? advance() : read_token();
            }
            if (!open_brackets_.empty()) {
                throw_source_error_at(open_brackets_.back(), "\"{}\" is never closed",
                                      contents_[open_brackets_.back().offset]);
            }
            add_token(Kind::Newline, position_);
        }
        advance();
    }

    void set_indentation(const Indent& indent) {
        if (indent[0] > indents_.back()[0] && indent[1] > indents_.back()[1]) {
            check_nesting_depth(indents_.size());
            indents_.push_back(indent);
            return add_token(Kind::Indent, position_);
        }
        for (; indent[0] < indents_.back()[0]; indents_.pop_back()) {
            add_token(Kind::Dedent, position_);
        }
        if (indent != indents_.back()) {
            throw_source_error_at(position_,
                                  "indentation matches no enclosing block; check for mixed tabs and spaces");
        }
    }

    void check_nesting_depth(std::size_t depth) const {
        if (depth >= max_nesting_depth) {
            throw_source_error_at(position_, "nesting depth exceeds the maximum of {} levels",
                                  max_nesting_depth);
        }
    }

    void read_token() {
        const Position start = position_;
        if (is_digit(peek()) || (peek() == '.' && is_digit(peek(1)))) {
            read_number();
            return add_token(Kind::Number, start);
        }
        if (read_identifier_or_string(0)) {
            return add_token(Kind::String, start);
        }
        if (position_.offset > start.offset) {
            return add_token(Kind::Name, start);
        }
        read_symbol();
        add_token(Kind::Symbol, start);
    }

    void read_number() {
        const bool is_hexadecimal = (peek(1) | ' ') == 'x';
        while (is_identifier_character(peek()) || peek() == '.') {
            advance(!is_hexadecimal && (peek() | ' ') == 'e' && (peek(1) == '+' || peek(1) == '-') ? 2 : 1);
        }
    }

    /// Consumes an identifier, or a string literal with its prefix. Returns whether it consumed a string
    /// literal.
    bool read_identifier_or_string(int depth) {
        const std::string_view identifier = get_remaining_text().substr(
            0, std::ranges::find_if_not(get_remaining_text(), is_identifier_character) -
                   get_remaining_text().begin());
        advance(identifier.size());
        if ((peek() != '"' && peek() != '\'') || identifier.size() > 2 ||
            identifier.find_first_not_of("rRbBuUfFtT") != std::string_view::npos) {
            return false;
        }
        check_nesting_depth(depth);
        const Position start = position_;
        const std::string_view quotes =
            get_remaining_text().substr(0, peek(1) == peek() && peek(2) == peek() ? 3 : 1);
        for (advance(quotes.size()); !get_remaining_text().starts_with(quotes);) {
            if (peek() == '\0' || (peek() == '\n' && quotes.size() == 1)) {
                throw_source_error_at(start, "unterminated string literal");
            }
            if (contains_any(identifier, "fFtT") && peek() == '{' && peek(1) != '{') {
                skip_replacement_field(depth + 1);
            } else {
                advance((peek() == '\\' && peek(1) != '{') || get_remaining_text().starts_with("{{") ? 2 : 1);
            }
        }
        advance(quotes.size());
        return true;
    }

    /// Skips the expression of an f-string replacement field, which may contain strings with the same quote
    /// character. The format specification is literal text, which the caller skips.
    void skip_replacement_field(int depth) {
        int bracket_depth = 0;
        do {
            const std::size_t start_offset = position_.offset;
            read_identifier_or_string(depth);
            if (position_.offset == start_offset) {
                bracket_depth += contains_any(get_remaining_text().substr(0, 1), opening_brackets)   ? 1
                                 : contains_any(get_remaining_text().substr(0, 1), closing_brackets) ? -1
                                                                                                     : 0;
                advance();
            }
        } while (bracket_depth > 0 && peek() != '\0' && (bracket_depth > 1 || peek() != ':'));
    }

    void read_symbol() {
        static constexpr std::array<std::string_view, 24> multicharacter_symbols{
            "**=", "//=", ">>=", "<<=", "...", "**", "//", ">>", "<<", "<=", ">=", "==",
            "!=",  "->",  "+=",  "-=",  "*=",  "/=", "%=", "&=", "|=", "^=", "@=", ":="};
        if (opening_brackets.contains(peek())) {
            check_nesting_depth(open_brackets_.size());
            open_brackets_.push_back(position_);
        } else if (const std::size_t bracket_index = closing_brackets.find(peek());
                   bracket_index != std::string_view::npos) {
            if (open_brackets_.empty()) {
                throw_source_error_at(position_, "unmatched \"{}\"", peek());
            }
            if (contents_[open_brackets_.back().offset] != opening_brackets[bracket_index]) {
                throw_source_error_at(position_, R"("{}" does not match "{}" on line {})", peek(),
                                      contents_[open_brackets_.back().offset], open_brackets_.back().line);
            }
            open_brackets_.pop_back();
        } else if (!contains_any(get_remaining_text().substr(0, 1), "+-*/%@&|^~<>=,:;.") &&
                   !get_remaining_text().starts_with("!=")) {
            throw_source_error_at(position_, "invalid character 0x{:02X}",
                                  static_cast<unsigned char>(peek()));
        }
        const auto* found = std::ranges::find_if(
            multicharacter_symbols, [&](auto symbol) { return get_remaining_text().starts_with(symbol); });
        advance(found != multicharacter_symbols.end() ? found->size() : 1);
    }

    std::string_view contents_;
    Position position_;
    std::vector<Indent> indents_{Indent{}};
    std::vector<Position> open_brackets_;
    std::vector<Token> tokens_;
};

/// Consumes and decodes the escape sequence at the start of `remaining`, which excludes the backslash.
std::string decode_escape(std::string_view& remaining, const Position& position) {
    constexpr std::string_view escape_letters = "abfnrtv\\'\"";
    constexpr std::string_view escape_values = "\a\b\f\n\r\t\v\\'\"";
    const char first = remaining.front();
    if (first == 'x' || (first >= '0' && first <= '7')) {
        const std::string_view digits = first == 'x' ? remaining.substr(1, 2) : remaining.substr(0, 3);
        int code = 0;
        const char* end = std::from_chars(digits.begin(), digits.end(), code, first == 'x' ? 16 : 8).ptr;
        remaining.remove_prefix(end - remaining.data());
        if (code > 0 && code < 0x80) {
            return {static_cast<char>(code)};
        }
    } else if (!contains_any(remaining.substr(0, 1), "uUN")) {
        remaining.remove_prefix(1);
        const std::size_t escape_index = escape_letters.find(first);
        return escape_index != std::string_view::npos ? std::string{escape_values[escape_index]}
               : first == '\n'                        ? ""
                                                      : std::string{'\\', first};
    }
    throw_source_error_at(
        position, "only escape sequences for ASCII characters are supported; write the character literally");
}

} // namespace

int Token::get_nesting_delta() const {
    if (kind == Kind::Symbol) {
        return contains_any(text, opening_brackets) ? 1 : contains_any(text, closing_brackets) ? -1 : 0;
    }
    return kind == Kind::Indent ? 1 : kind == Kind::Dedent ? -1 : 0;
}

std::vector<Token> tokenize(const SourceText& text) {
    return Tokenizer(text).read_tokens();
}

std::string decode_string_literal(const Token& token) {
    const std::string_view prefix = token.text.substr(0, token.text.find_first_of("'\""));
    if (contains_any(prefix, "fFtT")) {
        throw_source_error_at(token.position, "f-strings are not supported; use wp.printf");
    }
    std::string_view remaining = token.text.substr(prefix.size());
    const std::size_t quote_count = remaining.size() >= 6 && remaining[1] == remaining[0] ? 3 : 1;
    remaining = remaining.substr(quote_count, remaining.size() - (2 * quote_count));
    std::string value;
    while (!remaining.empty()) {
        const char next = remaining.front();
        remaining.remove_prefix(1);
        value += next == '\\' && !contains_any(prefix, "rR") && !remaining.empty()
                     ? decode_escape(remaining, token.position)
                     : std::string{next};
    }
    return value;
}

} // namespace weft::source
