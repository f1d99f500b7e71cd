#pragma once

#include "tools/formats/csv_fields.hpp"

#include <filesystem>
#include <string>

namespace weft::formats::csv {

struct Line {
    int number;
    std::string_view text;
    bool is_comment = false;
};

/// The non-empty lines of a CSV file, with the detected separator.
class Table {
public:
    /// Throws `UserError` if `path` is unreadable, or has no line with two numbers.
    explicit Table(const std::filesystem::path& path);
    Table(const Table&) = delete;
    Table& operator=(const Table&) = delete;

    Fields get_fields(const Line& line) const { return split_fields(line.text, separator); }
    /// Returns an empty string if `line` does not have `column`.
    std::string_view get_field(const Line& line, std::size_t column) const;

    [[noreturn]] void throw_error(const Line& line, std::string_view cause) const;

    char separator = ',';
    /// The titles, headers and comments that precede the first row of numbers.
    std::vector<Line> preamble;
    /// That row and the following lines, without comments.
    std::vector<Line> rows;

private:
    void split_lines();
    void detect_separator();
    void split_preamble();

    std::string file_name_;
    std::string text_;
};

} // namespace weft::formats::csv
