#include <weft/dsl/builder.hpp>
#include <weft/dsl/value.hpp>

#include <algorithm>
#include <format>

namespace weft::dynamic {

ResourceRef::ResourceRef(const Value& id, std::string_view kind, Location location) : location_(location) {
    ir::Builder& builder = ir::Builder::current(location);
    const auto id_argument = builder.find_argument(id.as(Type(Scalar::U64)).id());
    if (!id_argument) {
        throw TraceError(
            location,
            std::format("the id of a {} must be an argument of the kernel, not a loaded or computed value",
                        kind));
    }
    origin_ = {id_argument->first, id_argument->second, std::string(kind)};
    require(load_value({}, Scalar::Bool), std::format("used an id that does not refer to a live {}", kind),
            location);
}

int ResourceRef::get_or_add_symbol(std::string_view member, ir::SymbolKind kind, Type type) const {
    ir::ResourceOrigin origin = origin_;
    origin.member = member;
    const std::vector<ir::Symbol>& symbols = ir::Builder::current().function().symbols;
    const auto existing = std::ranges::find(symbols, std::optional(origin), &ir::Symbol::origin);
    return existing != symbols.end() ? static_cast<int>(existing - symbols.begin())
                                     : add_parameter({.name = member.empty() ? "exists" : origin.member,
                                                      .kind = kind,
                                                      .type = type,
                                                      .rank = kind == ir::SymbolKind::Array ? 1 : 0,
                                                      .origin = origin});
}

ArrayRef ResourceRef::get_array(std::string_view member, Type type) const {
    return ArrayRef(get_or_add_symbol(member, ir::SymbolKind::Array, type));
}

Value ResourceRef::load_value(std::string_view member, Type type) const {
    return load_argument(get_or_add_symbol(member, ir::SymbolKind::Scalar, type));
}

Value ResourceRef::load_element(std::string_view member, Type type, const Value& index) const {
    return ElementRef(get_array(member, type), {index}, location_).load();
}

} // namespace weft::dynamic
