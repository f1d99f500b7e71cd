#include "dsl/source/syntax/token_search.hpp"
#include "dsl/source/syntax/tree.hpp"

#include <algorithm>
#include <array>
#include <format>
#include <map>

namespace weft::source {
namespace {

using Kind = Node::Kind;
using Spellings = std::vector<std::string_view>;

/// The binary operators of one precedence level. The table lists the lowest precedence first.
struct PrecedenceLevel {
    Kind kind;
    Spellings operators;
};

const std::array<PrecedenceLevel, 9>& get_precedence_levels() {
    static const std::array<PrecedenceLevel, 9> table{{{Kind::Logical, {"or"}},
                                                       {Kind::Logical, {"and"}},
                                                       {Kind::Comparison, {"<", ">", "<=", ">=", "==", "!="}},
                                                       {Kind::Arithmetic, {"|"}},
                                                       {Kind::Arithmetic, {"^"}},
                                                       {Kind::Arithmetic, {"&"}},
                                                       {Kind::Arithmetic, {"<<", ">>"}},
                                                       {Kind::Arithmetic, {"+", "-"}},
                                                       {Kind::Arithmetic, {"*", "/", "//", "%", "@"}}}};
    return table;
}

constexpr std::size_t comparison_level = 2;

template <class... Children>
Node make_node(Kind kind, const Token& token, Children... children) {
    Node node{kind, &token};
    (node.children.push_back(std::move(children)), ...);
    return node;
}

class Parser {
public:
    explicit Parser(Tokens tokens) : next_(tokens.data()) {}

    Node parse_statement() {
        const RecursionGuard recursion_guard(depth_, max_nesting_depth, next_->position);
        if (next_->is("if")) {
            return parse_if();
        }
        if (next_->is("for") || next_->is("while")) {
            return parse_loop();
        }
        return next_->is("def") ? parse_function() : parse_simple_line();
    }

    Node parse_expression() {
        const RecursionGuard recursion_guard(depth_, max_nesting_depth, next_->position);
        Node value = parse_binary(0);
        if (!next_->is("if")) {
            return value;
        }
        const Token& keyword = consume();
        Node condition = parse_binary(0);
        expect("else");
        return make_node(Kind::Conditional, keyword, std::move(condition), std::move(value),
                         parse_expression());
    }

    /// Parses an expression that must be followed by a comma or by the end of its statement.
    Node parse_complete_expression() {
        Node expression = parse_expression();
        if (!is_at_statement_end() && !next_->is(",")) {
            throw_unexpected_token("the end of the line");
        }
        return expression;
    }

private:
    const Token& consume() { return next_->kind == Token::Kind::End ? *next_ : *next_++; }
    bool accept(std::string_view spelling) { return next_->is(spelling) && (consume(), true); }
    bool accept(Token::Kind kind) { return next_->kind == kind && (consume(), true); }
    bool is_at_any(const Spellings& spellings) const { return std::ranges::contains(spellings, next_->text); }
    Node make_absent_node() const { return {Kind::Absent, next_}; }

    /// Reports an unsupported Python feature by name, and any other token as a syntax error.
    [[noreturn]] void throw_unexpected_token(std::string_view expected) const {
        static const std::map<std::string_view, std::string_view> unsupported_features{
            {"for", "comprehensions are"},
            {"lambda", "lambda is"},
            {"in", "the \"in\" operator is"},
            {"is", "the \"is\" operator is"},
            {":=", "the := operator is"},
            {"try", "exceptions are"},
            {"raise", "exceptions are"},
            {"with", "\"with\" statements are"},
            {"yield", "generators are"},
            {"class", "local classes are"},
            {"import", "local imports are"},
            {"from", "local imports are"},
            {"global", "global variables are"},
            {"nonlocal", "nonlocal variables are"},
            {"del", "\"del\" is"},
            {"**", "unpacking with ** is"},
            {"@", "nested functions are"}};
        if (const auto found = unsupported_features.find(next_->text); found != unsupported_features.end()) {
            throw_source_error_at(next_->position, "{} not supported in Warp source", found->second);
        }
        throw_source_error_at(next_->position, "{}",
                              next_->kind == Token::Kind::Indent ? "unexpected indent"
                                                                 : std::format("expected {} here", expected));
    }

    void expect(std::string_view spelling) {
        if (!accept(spelling)) {
            throw_unexpected_token(std::format("\"{}\"", spelling));
        }
    }

    const Token& parse_name() {
        if (next_->kind != Token::Kind::Name || is_keyword(*next_)) {
            throw_unexpected_token("a name");
        }
        return consume();
    }

    /// Parses comma-separated elements into `node`, and consumes `closing_bracket`.
    template <class ParseElement>
    void parse_list(Node& node, std::string_view closing_bracket, const ParseElement& parse_list_element) {
        while (!accept(closing_bracket)) {
            node.children.push_back(parse_list_element());
            if (!next_->is(closing_bracket) && !accept(",")) {
                throw_unexpected_token(std::format(R"("," or "{}")", closing_bracket));
            }
        }
    }

    Node parse_binary(std::size_t level) {
        if (level == get_precedence_levels().size()) {
            return parse_unary();
        }
        if (level == comparison_level && next_->is("not")) {
            const RecursionGuard recursion_guard(depth_, max_nesting_depth, next_->position);
            const Token& keyword = consume();
            return make_node(Kind::Unary, keyword, parse_binary(level));
        }
        Node first = parse_binary(level + 1);
        if (!is_at_any(get_precedence_levels().at(level).operators)) {
            return first;
        }
        Node chain = make_node(get_precedence_levels().at(level).kind, *next_, std::move(first));
        while (is_at_any(get_precedence_levels().at(level).operators)) {
            const Token& symbol = consume();
            chain.children.push_back(make_node(Kind::Operator, symbol, parse_binary(level + 1)));
        }
        return chain;
    }

    Node parse_unary() {
        if (next_->is("-") || next_->is("+") || next_->is("~")) {
            const RecursionGuard recursion_guard(depth_, max_nesting_depth, next_->position);
            const Token& symbol = consume();
            return make_node(Kind::Unary, symbol, parse_unary());
        }
        Node base = parse_postfix(parse_atom());
        if (!next_->is("**")) {
            return base;
        }
        const RecursionGuard recursion_guard(depth_, max_nesting_depth, next_->position);
        const Token& symbol = consume();
        return make_node(Kind::Arithmetic, symbol, std::move(base),
                         make_node(Kind::Operator, symbol, parse_unary()));
    }

    Node parse_postfix(Node object) {
        if (!next_->is(".") && !next_->is("(") && !next_->is("[")) {
            return object;
        }
        const RecursionGuard recursion_guard(depth_, max_nesting_depth, next_->position);
        const Token& symbol = consume();
        if (symbol.is(".")) {
            return parse_postfix(make_node(Kind::Attribute, parse_name(), std::move(object)));
        }
        const Token& name_token = *object.token;
        Node node = make_node(symbol.is("(") ? Kind::Call : Kind::Subscript, name_token, std::move(object));
        parse_list(node, symbol.is("(") ? ")" : "]",
                   [&] { return symbol.is("(") ? parse_argument() : parse_index(); });
        if (symbol.is("[") && node.children.size() == 1) {
            throw_source_error_at(symbol.position, "a subscript requires at least one index");
        }
        return parse_postfix(std::move(node));
    }

    Node parse_argument() {
        if (next_->kind != Token::Kind::Name || !next_[1].is("=")) {
            return parse_element();
        }
        const Token& keyword = parse_name();
        consume();
        return make_node(Kind::Keyword, keyword, parse_expression());
    }

    Node parse_element() {
        const Token& first = *next_;
        return accept("*") ? make_node(Kind::Starred, first, parse_expression()) : parse_expression();
    }

    Node parse_index() {
        const auto parse_bound = [&] {
            return is_at_any({":", ",", "]"}) ? make_absent_node() : parse_expression();
        };
        Node start = next_->is(":") ? make_absent_node() : parse_element();
        if (!next_->is(":")) {
            return start;
        }
        Node slice = make_node(Kind::Slice, consume(), std::move(start));
        slice.children.push_back(parse_bound());
        slice.children.push_back(accept(":") ? parse_bound() : make_absent_node());
        return slice;
    }

    Node parse_atom() {
        const Token& first = *next_;
        if (accept(Token::Kind::Number)) {
            return make_node(Kind::Number, first);
        }
        if (accept(Token::Kind::String)) {
            Node concatenation = make_node(Kind::String, first);
            while (next_->kind == Token::Kind::String) {
                concatenation.children.push_back(make_node(Kind::String, consume()));
            }
            return concatenation;
        }
        if (accept("(") || accept("[")) {
            Node tuple = make_node(Kind::Tuple, first);
            parse_list(tuple, first.is("(") ? ")" : "]", [&] { return parse_element(); });
            const bool is_parenthesized = first.is("(") && tuple.children.size() == 1 && !next_[-2].is(",");
            return is_parenthesized ? std::move(tuple.children[0]) : std::move(tuple);
        }
        if (accept("{")) {
            Node dictionary = make_node(Kind::Dictionary, first);
            parse_list(dictionary, "}", [&] {
                dictionary.children.push_back(parse_expression());
                expect(":");
                return parse_expression();
            });
            return dictionary;
        }
        if (!first.is("...") && (first.kind != Token::Kind::Name || is_keyword(first))) {
            throw_unexpected_token("an expression");
        }
        return make_node(Kind::Name, consume());
    }

    bool is_at_statement_end() const { return next_->kind == Token::Kind::Newline || next_->is(";"); }

    /// Parses an expression, or a tuple without parentheses.
    Node parse_expression_list() {
        Node first = parse_element();
        if (!next_->is(",")) {
            return first;
        }
        const Token& start = *first.token;
        Node tuple = make_node(Kind::Tuple, start, std::move(first));
        while (accept(",") && !is_at_statement_end() && !is_at_any({"=", "in", ":"})) {
            tuple.children.push_back(parse_element());
        }
        return tuple;
    }

    Node parse_simple_statement() {
        const Token& first = *next_;
        if (accept("break") || accept("continue")) {
            return make_node(first.is("break") ? Kind::Break : Kind::Continue, first);
        }
        if (accept("return")) {
            return make_node(Kind::Return, first,
                             is_at_statement_end() ? make_absent_node() : parse_expression_list());
        }
        // Assertions and docstrings may contain any Python. A syntax error in a condition is reported only if
        // the assertion is checked.
        const bool is_docstring = first.kind == Token::Kind::String && next_[1].kind == Token::Kind::Newline;
        if (is_docstring || first.is("assert")) {
            while (!is_at_statement_end()) {
                consume();
            }
            return is_docstring
                       ? make_node(Kind::Block, first)
                       : make_node(Kind::Assert, first,
                                   try_parse_expression({&first + 1, next_}).value_or(make_absent_node()));
        }
        return accept("pass") ? make_node(Kind::Block, first) : parse_assignment();
    }

    Node parse_assignment() {
        Node left = parse_expression_list();
        const Token& symbol = *next_;
        if (accept(":")) {
            Node declaration = make_node(Kind::AnnotatedAssign, symbol, std::move(left));
            declaration.children.push_back(parse_expression());
            declaration.children.push_back(accept("=") ? parse_expression_list() : make_absent_node());
            return declaration;
        }
        if (symbol.kind == Token::Kind::Symbol && symbol.text.size() > 1 && symbol.text.ends_with('=') &&
            !symbol.is(":=")) {
            consume();
            return make_node(Kind::AugmentedAssign, symbol, std::move(left), parse_expression_list());
        }
        const Token& start = *left.token;
        Node statement = symbol.is("=") ? make_node(Kind::Assign, symbol, std::move(left))
                                        : make_node(Kind::ExpressionStatement, start, std::move(left));
        while (accept("=")) {
            statement.children.push_back(parse_expression_list());
        }
        return statement;
    }

    Node parse_simple_line() {
        Node line = make_node(Kind::Block, *next_);
        do {
            line.children.push_back(parse_simple_statement());
        } while (accept(";") && next_->kind != Token::Kind::Newline);
        if (!accept(Token::Kind::Newline)) {
            throw_unexpected_token("the end of the line");
        }
        return line.children.size() == 1 ? std::move(line.children[0]) : std::move(line);
    }

    Node parse_block() {
        expect(":");
        Node body = make_node(Kind::Block, *next_);
        if (!accept(Token::Kind::Newline)) {
            body.children.push_back(parse_simple_line());
            return body;
        }
        if (!accept(Token::Kind::Indent)) {
            throw_source_error_at(next_->position, "expected an indented block here");
        }
        while (!accept(Token::Kind::Dedent)) {
            body.children.push_back(parse_statement());
        }
        return body;
    }

    Node parse_if() {
        Node branch = make_node(Kind::If, consume());
        branch.children.push_back(parse_expression());
        branch.children.push_back(parse_block());
        const RecursionGuard recursion_guard(depth_, max_nesting_depth, next_->position);
        branch.children.push_back(next_->is("elif") ? parse_if()
                                  : accept("else")  ? parse_block()
                                                    : make_node(Kind::Block, *next_));
        return branch;
    }

    Node parse_loop() {
        const Token& keyword = consume();
        Node node = make_node(keyword.is("for") ? Kind::For : Kind::While, keyword);
        if (node.kind == Kind::For) {
            node.children.push_back(parse_expression_list());
            expect("in");
        }
        node.children.push_back(parse_expression_list());
        node.children.push_back(parse_block());
        if (next_->is("else")) {
            throw_source_error_at(next_->position, "a loop with \"else\" is not supported in Warp source");
        }
        return node;
    }

    Node parse_function() {
        consume();
        Node node = make_node(Kind::Function, parse_name(), make_absent_node(), make_absent_node());
        expect("(");
        parse_list(node, ")", [&] {
            if (next_->is("*") || next_->is("/")) {
                throw_source_error_at(next_->position,
                                      "\"{}\" in a parameter list is not supported in Warp source",
                                      next_->text);
            }
            Node parameter = make_node(Kind::Parameter, parse_name());
            parameter.children.push_back(accept(":") ? parse_expression() : make_absent_node());
            parameter.children.push_back(accept("=") ? parse_expression() : make_absent_node());
            return parameter;
        });
        node.children[0] = accept("->") ? parse_expression() : make_absent_node();
        node.children[1] = parse_block();
        return node;
    }

    const Token* next_;
    int depth_ = 0;
};

} // namespace

Node parse_statement(Tokens tokens) {
    return Parser(tokens).parse_statement();
}

Node parse_expression(Tokens tokens) {
    return Parser(tokens).parse_expression();
}

Node parse_complete_expression(Tokens tokens) {
    return Parser(tokens).parse_complete_expression();
}

std::optional<Node> try_parse_expression(Tokens tokens) {
    try {
        return parse_complete_expression(tokens);
    } catch (const SourceError&) {
        return {};
    }
}

} // namespace weft::source
