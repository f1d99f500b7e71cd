#include <weft/dsl/builder.hpp>
#include <weft/dsl/builtins.hpp>

#include <algorithm>
#include <format>

namespace weft::dynamic {
namespace {

/// The maximum number of arguments of CUDA's printf.
constexpr std::size_t max_print_values = 32;

/// Removes and returns the longest prefix of `text` that consists of at most `max_length` characters from
/// `characters`.
std::string consume_prefix(std::string_view& text, std::string_view characters, std::size_t max_length) {
    const std::string_view prefix = text.substr(0, std::min(text.find_first_not_of(characters), max_length));
    text.remove_prefix(prefix.size());
    return std::string(prefix);
}

/// Consumes the conversion specification at the start of `remaining`, converts `value` to the type in which
/// it is passed, and returns the specification for that type.
std::string rewrite_conversion(std::string_view& remaining, Value& value) {
    constexpr std::string_view digits = "0123456789";
    std::string conversion = consume_prefix(remaining, "-+ #0", 5);
    conversion += consume_prefix(remaining, digits, 3);
    conversion += consume_prefix(remaining, ".", 1);
    conversion += consume_prefix(remaining, digits, 3);
    consume_prefix(remaining, "hlLzjt", 2);
    const bool is_float_value = is_float(value.scalar());
    const std::string specifier = consume_prefix(remaining, is_float_value ? "fFeEgGaA" : "diuoxXc", 1);
    if (specifier.empty() || !value.type().is_scalar()) {
        throw_trace_error(std::format("printf cannot print {} with \"%{}{}\"", to_string(value.type()),
                                      conversion, remaining.substr(0, 1)));
    }
    const bool is_64_bit = !is_float_value && get_scalar_size(value.scalar()) == 8 && specifier != "c";
    value = convert(value, is_float_value ? Scalar::F64 : is_64_bit ? Scalar::I64 : Scalar::I32);
    return conversion + (is_64_bit ? "ll" : "") + specifier;
}

} // namespace

/// Rebuilds the format one specification at a time, so that the format passed to a back end always matches
/// its operands.
void print(std::string_view format, const std::vector<Value>& values) {
    if (values.size() > max_print_values) {
        throw_trace_error(
            std::format("printf takes at most {} values, not {}", max_print_values, values.size()));
    }
    ir::Instr instr{.op = ir::Op::Print};
    std::string rewritten_format;
    for (std::string_view remaining = format.substr(0, format.find('\0')); !remaining.empty();) {
        rewritten_format += remaining.front();
        remaining.remove_prefix(1);
        if (rewritten_format.back() != '%') {
            continue;
        }
        if (remaining.starts_with('%')) {
            rewritten_format += consume_prefix(remaining, "%", 1);
        } else if (instr.operands.size() < values.size()) {
            Value value = values[instr.operands.size()];
            rewritten_format += rewrite_conversion(remaining, value);
            instr.operands.push_back(value.id());
        } else {
            throw_trace_error(
                std::format("printf format has more conversions than the {} arguments", values.size()));
        }
    }
    if (instr.operands.size() < values.size()) {
        throw_trace_error(
            std::format("printf format uses {} of the {} arguments", instr.operands.size(), values.size()));
    }
    instr.attributes = ir::Builder::current().intern_text(rewritten_format);
    ir::Builder::current().emit(std::move(instr));
}

} // namespace weft::dynamic
