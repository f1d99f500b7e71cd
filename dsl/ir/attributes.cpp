#include <weft/dsl/error.hpp>
#include <weft/dsl/ir.hpp>

#include <format>

namespace weft::ir {
namespace {

/// Returns the attributes of `instr`. Throws `InternalError`, naming `accessor`, unless its opcode has one of
/// `Kinds`.
template <AttributeKind... Kinds>
Attributes::Encoding get_attributes(const Instr& instr, const char* accessor) {
    const OpInfo& info = get_op_info(instr.op);
    if (((info.attribute_kind != Kinds) && ...)) {
        throw InternalError(std::format("opcode {} has no attribute {}", info.name, accessor));
    }
    return instr.attributes.encode();
}

} // namespace

bool references_symbol(Op op) {
    const AttributeKind kind = get_op_info(op).attribute_kind;
    return kind == AttributeKind::Symbol || kind == AttributeKind::Component || kind == AttributeKind::Extent;
}

std::uint64_t Instr::bits() const {
    return get_attributes<AttributeKind::Bits>(*this, "bits").bits;
}

SymbolId Instr::symbol() const {
    return SymbolId(get_attributes<AttributeKind::Symbol, AttributeKind::Component, AttributeKind::Extent>(
                        *this, "symbol")
                        .id);
}

int Instr::component() const {
    return get_attributes<AttributeKind::Component>(*this, "component").index;
}

int Instr::dimension() const {
    return get_attributes<AttributeKind::Dimension, AttributeKind::Extent>(*this, "dimension").index;
}

TextId Instr::text() const {
    return TextId(get_attributes<AttributeKind::Text, AttributeKind::Message>(*this, "text").id);
}

bool Instr::is_assertion() const {
    return get_attributes<AttributeKind::Message>(*this, "is_assertion").index != 0;
}

CheckSiteId Instr::site() const {
    return CheckSiteId(get_attributes<AttributeKind::Site>(*this, "site").id);
}

RuleId Instr::rule() const {
    return RuleId(get_attributes<AttributeKind::Rule>(*this, "rule").id);
}

int Instr::input_count() const {
    return get_attributes<AttributeKind::Rule>(*this, "input_count").index;
}

int Instr::outer_loop_count() const {
    return get_attributes<AttributeKind::Jump>(*this, "outer_loop_count").id;
}

void Instr::set_symbol(SymbolId new_symbol) {
    symbol();
    attributes = {new_symbol, attributes.encode().index};
}

void Instr::set_text(TextId new_text) {
    text();
    attributes = {new_text, attributes.encode().index != 0};
}

} // namespace weft::ir
