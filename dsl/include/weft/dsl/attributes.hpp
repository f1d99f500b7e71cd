#pragma once

#include <compare>
#include <cstdint>

#pragma GCC visibility push(default)

namespace weft::ir {

/// An index into one table. It converts to `int` for subscripting, but not to the id of another table.
template <class Table>
class Id {
public:
    constexpr explicit Id(int index) : index_(index) {}
    template <class Other>
    Id(Id<Other>) = delete;

    constexpr operator int() const { return index_; }

private:
    int index_;
};

using SymbolId = Id<struct SymbolTable>;       ///< Indexes `Function::symbols`.
using TextId = Id<struct TextTable>;           ///< Indexes `Function::texts`.
using RuleId = Id<struct RuleTable>;           ///< Indexes `Function::rules`.
using CheckSiteId = Id<struct CheckSiteTable>; ///< Indexes the check sites of a lowered kernel.

/// Which attributes an opcode has, and so which accessors of `Instr` are valid for it.
enum class AttributeKind : std::uint8_t {
    None,
    Bits,      ///< `bits()`
    Dimension, ///< `dimension()`
    Symbol,    ///< `symbol()`
    Component, ///< `symbol()` and `component()`
    Extent,    ///< `symbol()` and `dimension()`
    Text,      ///< `text()`
    Message,   ///< `text()` and `is_assertion()`
    Site,      ///< `site()`
    Rule,      ///< `rule()` and `input_count()`
    Jump,      ///< `outer_loop_count()`
};

/// The compile-time operands of an instruction. `Instr` has the accessors, because the opcode determines
/// their meaning.
class Attributes {
public:
    /// The representation in saved graphs.
    struct Encoding {
        int id = 0;
        int index = 0;
        std::uint64_t bits = 0;

        auto operator<=>(const Encoding&) const = default;
    };

    Attributes() = default;
    /// `index` is the component or the dimension.
    Attributes(SymbolId symbol, int index = 0) : encoding_{symbol, index} {}
    Attributes(TextId text, bool is_assertion = false) : encoding_{text, is_assertion ? 1 : 0} {}
    Attributes(CheckSiteId site) : encoding_{site} {}
    Attributes(RuleId rule, int input_count) : encoding_{rule, input_count} {}

    static Attributes from_bits(std::uint64_t bits) { return decode({.bits = bits}); }
    static Attributes from_dimension(int dimension) { return decode({.index = dimension}); }
    static Attributes from_outer_loop_count(int count) { return decode({.id = count}); }

    static Attributes decode(const Encoding& encoding) {
        Attributes attributes;
        attributes.encoding_ = encoding;
        return attributes;
    }
    Encoding encode() const { return encoding_; }

    auto operator<=>(const Attributes&) const = default;

private:
    Encoding encoding_;
};

} // namespace weft::ir

#pragma GCC visibility pop
