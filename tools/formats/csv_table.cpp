#include "tools/formats/csv_table.hpp"

#include "tools/formats/text.hpp"

#include <weft/dsl/error.hpp>

#include <algorithm>
#include <format>
#include <ranges>

namespace weft::formats::csv {
namespace {

constexpr std::uintmax_t max_csv_bytes = std::uintmax_t{64} << 20;
/// The number of lines, from the end of the file, that determine the separator.
constexpr int sample_line_count = 100;

std::vector<std::size_t> find_numeric_columns(const Fields& fields) {
    return std::views::iota(0UZ, fields.size()) |
           std::views::filter([&](std::size_t column) { return is_number(fields[column]); }) |
           std::ranges::to<std::vector>();
}

/// Returns whether `line` ends inside a quoted field, as it does if a spreadsheet cell has a line break.
bool has_open_quote(std::string_view line) {
    if (std::ranges::count(line, '"') % 2 == 0 || line.substr(0, line.find('"')).contains('#')) {
        return false;
    }
    const std::size_t offset = line.rfind('"');
    return offset == 0 || std::string_view(",;\t").contains(line[offset - 1]);
}

} // namespace

Table::Table(const std::filesystem::path& path) : file_name_(path.string()) {
    std::error_code error;
    if (const std::uintmax_t size = std::filesystem::file_size(path, error); !error && size > max_csv_bytes) {
        throw UserError(std::format("{} has {} bytes, which exceeds the limit of {} MiB", file_name_, size,
                                    max_csv_bytes >> 20));
    }
    text_ = read_text_file(path);
    if (text_.contains('\0')) {
        throw UserError(std::format("{} is not UTF-8 or UTF-16 text; save it as CSV", file_name_));
    }
    split_lines();
    detect_separator();
    split_preamble();
}

std::string_view Table::get_field(const Line& line, std::size_t column) const {
    const Fields fields = get_fields(line);
    return column < fields.size() ? fields[column] : "";
}

void Table::throw_error(const Line& line, std::string_view cause) const {
    throw UserError(std::format("{}:{}: {}", file_name_, line.number, cause));
}

/// Omits the lines that contain only separators, which are empty spreadsheet rows.
void Table::split_lines() {
    std::string_view remaining = text_;
    for (int number = 1; !remaining.empty();) {
        Line line{number, remaining.substr(0, remaining.find('\n'))};
        for (bool is_quoted = has_open_quote(line.text); is_quoted;) {
            const std::size_t quote_offset = remaining.find('"', line.text.size());
            if (quote_offset == std::string_view::npos) {
                throw_error(line, "a quoted field has no closing quote");
            }
            line.text = remaining.substr(0, remaining.find('\n', quote_offset));
            is_quoted = std::ranges::count(line.text.substr(quote_offset), '"') % 2 == 0;
        }
        remaining.remove_prefix(std::min(line.text.size() + 1, remaining.size()));
        number += 1 + static_cast<int>(std::ranges::count(line.text, '\n'));
        if (!trim_characters(line.text, ";\t, \"").empty()) {
            rows.push_back(line);
        }
    }
}

/// Selects the separator that yields the most lines with two numbers. Adjacent numbers count twice, because
/// splitting at decimal commas also yields numbers, at both ends of a line.
void Table::detect_separator() {
    separator = std::ranges::max(separators, {}, [&](char candidate) {
        const auto has_data = [&](const Line& line) { return !is_comment_line(line.text, candidate); };
        int score = 0;
        for (const Line& line : rows | std::views::reverse | std::views::filter(has_data) |
                                    std::views::take(sample_line_count)) {
            const std::vector columns = find_numeric_columns(split_fields(line.text, candidate));
            const auto are_adjacent = [](std::size_t left, std::size_t right) { return left + 1 == right; };
            score += (columns.size() >= 2 ? 1 : 0) +
                     (std::ranges::adjacent_find(columns, are_adjacent) != columns.end() ? 1 : 0);
        }
        return score;
    });
    for (Line& line : rows) {
        line.is_comment = is_comment_line(line.text, separator);
    }
}

/// The first row is the first line that has numbers in the first two numeric columns of the last row. A title
/// such as "Monza,2024,5.8" therefore does not qualify.
void Table::split_preamble() {
    const auto find_columns = [&](const Line& line) {
        return find_numeric_columns(line.is_comment ? Fields() : get_fields(line));
    };
    const auto last_row = std::ranges::find_if(
        rows.rbegin(), rows.rend(), [&](const Line& line) { return find_columns(line).size() >= 2; });
    if (last_row == rows.rend()) {
        throw UserError(std::format("{} has no line with two numbers, x and y", file_name_));
    }
    const std::vector columns = find_columns(*last_row);
    const auto first_row = std::ranges::find_if(rows, [&](const Line& line) {
        return std::ranges::includes(find_columns(line), columns | std::views::take(2));
    });
    preamble.assign(rows.begin(), first_row);
    rows.erase(rows.begin(), first_row);
    std::erase_if(rows, [](const Line& line) { return line.is_comment; });
}

} // namespace weft::formats::csv
