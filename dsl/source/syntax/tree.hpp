#pragma once

#include "dsl/source/syntax/tokens.hpp"

#include <algorithm>
#include <optional>

namespace weft::source {

/// A node of the abstract syntax tree. The comment on each kind lists its children.
struct Node {
    enum class Kind : std::uint8_t {
        Absent, ///< Placeholder for an omitted optional child.
        Name,
        Number,
        String,      ///< The adjacent literals that are concatenated to it.
        Attribute,   ///< The object. The token is the attribute's name.
        Subscript,   ///< The object, then each index.
        Slice,       ///< Start, stop and step.
        Call,        ///< The callee, then each argument.
        Keyword,     ///< The argument's value. The token is its name.
        Starred,     ///< The sequence.
        Unary,       ///< The operand. The token is the operator.
        Operator,    ///< The right operand of one operator in a chain.
        Arithmetic,  ///< The first operand, then an `Operator` for each further one.
        Comparison,  ///< Likewise.
        Logical,     ///< Likewise.
        Conditional, ///< The condition and the two values.
        Tuple,       ///< The elements. Also represents a list.
        Dictionary,  ///< Alternating keys and values.

        Block,               ///< Statements.
        ExpressionStatement, ///< The expression, whose value is discarded.
        Assign,              ///< Each target, then the value.
        AnnotatedAssign,     ///< The target, its annotation and its value.
        AugmentedAssign,     ///< The target and the operand. The token is the operator, such as `+=`.
        If,                  ///< The condition and two blocks.
        For,                 ///< The target, the sequence and the body.
        While,               ///< The condition and the body.
        Break,
        Continue,
        Assert,    ///< The condition, which is absent if it has a syntax error.
        Return,    ///< The value.
        Parameter, ///< The annotation and the default value.
        Function,  ///< The return annotation, the body, then each `Parameter`. The token is its name.
    };

    Kind kind = Kind::Absent;
    const Token* token = nullptr;
    std::vector<Node> children;

    std::string_view text() const { return token->text; }
    const Position& position() const { return token->position; }
    bool is_present() const { return kind != Kind::Absent; }
    const Node& operator[](std::size_t index) const { return children[index]; }
    std::span<const Node> get_children_from(std::size_t first) const {
        return std::span(children).subspan(first);
    }

    /// Whether `predicate` is true for this node or any descendant.
    template <class Predicate>
    bool contains(const Predicate& predicate) const {
        return predicate(*this) ||
               std::ranges::any_of(children, [&](const Node& child) { return child.contains(predicate); });
    }
};

/// Parses the statement at the start of `tokens`, which must extend to the end of the file.
Node parse_statement(Tokens tokens);

/// Parses the expression at the start of `tokens`.
Node parse_expression(Tokens tokens);
/// Like `parse_expression`, but the expression must be followed by a comma or by the end of its statement.
Node parse_complete_expression(Tokens tokens);
/// Like `parse_complete_expression`, but returns nullopt instead of throwing a syntax error.
std::optional<Node> try_parse_expression(Tokens tokens);

} // namespace weft::source
