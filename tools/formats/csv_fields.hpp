#pragma once

#include <optional>
#include <string_view>
#include <vector>

/// The lexical syntax of one line of a CSV file.
namespace weft::formats::csv {

using Fields = std::vector<std::string_view>;

/// Candidate separators in order of priority. A comma ranks below ';' and tab, since it can be a decimal
/// comma.
constexpr std::string_view separators = ";\t, ";
constexpr std::string_view digits = "0123456789";

std::string_view trim_characters(std::string_view text, std::string_view characters);

/// Splits `line` into fields, strips their quotes, and drops an inline comment and trailing empty fields.
Fields split_fields(std::string_view line, char separator);

/// Returns whether `line` starts with a '#' that does not belong to a spreadsheet error value.
bool is_comment_line(std::string_view line, char separator);

/// Parses `field`. Of '.' and ',', the one that is not `decimal_mark` may separate groups of three digits.
std::optional<double> parse_decimal(std::string_view field, char decimal_mark);

/// Returns whether `field` parses with either decimal mark.
bool is_number(std::string_view field);
bool is_integer(std::string_view field);

/// Returns whether `field` is a number, a malformed number, or a marker of a missing value such as "N/A".
bool resembles_number(std::string_view field);

/// Returns the number of `fields` up to and including the last number.
std::size_t get_numeric_width(const Fields& fields);

} // namespace weft::formats::csv
