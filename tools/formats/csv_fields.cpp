#include "tools/formats/csv_fields.hpp"

#include "tools/formats/text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <ranges>

namespace weft::formats::csv {
namespace {

/// Matches the error values of spreadsheets in any language, such as "#N/A", "#WERT!" and "####", but not a
/// commented-out number.
bool is_error_value(std::string_view field) {
    return field.size() > 1 && field[0] == '#' && !std::string_view("0123456789+-.").contains(field[1]) &&
           std::ranges::none_of(field, [](char c) { return c == ' ' || (c >= 'a' && c <= 'z'); });
}

/// Returns the offset of the '#' that starts a comment in `field`, or `npos`. "Turn #1" is a label, and
/// "1.#INF" is the Microsoft C runtime's infinity.
std::size_t find_inline_comment(std::string_view field) {
    const std::size_t offset = field.find('#');
    if (offset == std::string_view::npos) {
        return offset;
    }
    const std::string_view prefix = field.substr(0, offset);
    const std::string_view value = trim_characters(prefix, " \t\"");
    const bool is_comment = value.empty()
                                ? !prefix.contains('"') && !is_error_value(trim_characters(field, " \t"))
                                : is_number(value) && !prefix.ends_with('.');
    return is_comment ? offset : std::string_view::npos;
}

/// Returns whether each `group_mark` in `text` is in the integer part, and precedes exactly three digits.
bool has_valid_groups(std::string_view text, char group_mark) {
    text.remove_prefix(text.starts_with('-') ? 1 : 0);
    std::size_t offset = text.find_first_not_of(digits);
    if (offset == 0 || offset > 3 || text.starts_with('0')) {
        return false;
    }
    for (; offset < text.size() && text[offset] == group_mark; offset += 4) {
        if (std::min(text.find_first_not_of(digits, offset + 1), text.size()) != offset + 4) {
            return false;
        }
    }
    return !text.substr(offset).contains(group_mark);
}

} // namespace

std::string_view trim_characters(std::string_view text, std::string_view characters) {
    const std::size_t first = text.find_first_not_of(characters);
    return first == std::string_view::npos
               ? ""
               : text.substr(first, text.find_last_not_of(characters) + 1 - first);
}

Fields split_fields(std::string_view line, char separator) {
    Fields fields;
    bool is_quoted = false;
    for (std::size_t start = 0, k = 0; k <= line.size(); ++k) {
        is_quoted = is_quoted != (k < line.size() && line[k] == '"');
        if (k == line.size() || (line[k] == separator && !is_quoted)) {
            const std::string_view field = line.substr(start, k - start);
            const std::size_t comment_offset = find_inline_comment(field);
            if (separator != ' ' || k > start) {
                fields.push_back(trim_characters(field.substr(0, comment_offset), " \t\""));
            }
            if (comment_offset != std::string_view::npos) {
                break;
            }
            start = k + 1;
        }
    }
    while (!fields.empty() && fields.back().empty()) {
        fields.pop_back();
    }
    return fields;
}

bool is_comment_line(std::string_view line, char separator) {
    if (!trim_characters(line, ";\t, \"").starts_with('#')) {
        return false;
    }
    const Fields fields = split_fields(line, separator);
    const auto first = std::ranges::find_if_not(fields, &std::string_view::empty);
    if (first == fields.end() || !is_error_value(*first)) {
        return true;
    }
    // An uppercase word can also start a comment, as in "#TODO" and "#X,Y", so the other fields decide.
    const bool has_error_punctuation = first->find_first_of("/!?") != std::string_view::npos;
    if (first + 1 == fields.end()) {
        return !has_error_punctuation;
    }
    if (separator == ' ') {
        return !has_error_punctuation || !resembles_number(first[1]);
    }
    return std::none_of(first + 1, fields.end(),
                        [](std::string_view field) { return is_number(field) || is_error_value(field); });
}

std::optional<double> parse_decimal(std::string_view field, char decimal_mark) {
    constexpr std::string_view unicode_minus = "\u2212";
    std::string text(field.substr(field.starts_with('+') && !field.starts_with("+-") ? 1 : 0));
    if (text.starts_with(unicode_minus)) {
        text.replace(0, unicode_minus.size(), "-");
    }
    const char group_mark = decimal_mark == '.' ? ',' : '.';
    if (text.ends_with(',') || (text.contains(group_mark) && !has_valid_groups(text, group_mark))) {
        return {};
    }
    std::erase(text, group_mark);
    std::ranges::replace(text, decimal_mark, '.');
    double value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

bool is_number(std::string_view field) {
    return parse_decimal(field, '.') || parse_decimal(field, ',');
}

bool is_integer(std::string_view field) {
    field.remove_prefix(field.starts_with('-') || field.starts_with('+') ? 1 : 0);
    return !field.empty() && field.find_first_not_of(digits) == std::string_view::npos;
}

bool resembles_number(std::string_view field) {
    constexpr std::array<std::string_view, 8> missing_value_markers{"na",   "n/a",     "<na>", "null",
                                                                    "none", "missing", "-",    "?"};
    const std::string text = to_lowercase(field);
    // A sign, a bracket or a currency symbol may precede the first digit, and a short unit may follow it.
    const auto is_letter = [](char c) { return c >= 'a' && c <= 'z'; };
    const std::size_t first_digit = text.find_first_of(digits);
    const bool starts_with_digit = first_digit <= 3 &&
                                   std::ranges::none_of(text.substr(0, first_digit), is_letter) &&
                                   std::ranges::count_if(text, is_letter) <= 4;
    return starts_with_digit || is_number(field) || is_error_value(field) || text.starts_with("err:") ||
           std::ranges::contains(missing_value_markers, text);
}

std::size_t get_numeric_width(const Fields& fields) {
    return std::ranges::find_if(fields | std::views::reverse, is_number).base() - fields.begin();
}

} // namespace weft::formats::csv
