#include "tools/formats/csv.hpp"

#include "tools/formats/csv_layout.hpp"

#include <algorithm>
#include <cmath>
#include <format>
#include <ranges>

namespace weft::formats {
namespace csv {
namespace {

struct Cell {
    const Line* line;
    std::string_view text;
};

class PointReader {
public:
    PointReader(const std::filesystem::path& path, const CsvOptions& options)
        : options_(options), table_(path), layout_(detect_layout(table_, options)) {}

    std::vector<vec2d> read_points() && {
        for (const Line& row : table_.rows) {
            append_cells(row);
        }
        const char decimal_mark = options_.decimal_mark ? *options_.decimal_mark : detect_decimal_mark();
        std::vector<vec2d> points;
        for (std::size_t k = 0; k < cells_.size(); k += 2) {
            points.push_back(
                {parse_coordinate(cells_[k], decimal_mark), parse_coordinate(cells_[k + 1], decimal_mark)});
        }
        if (table_.separator == ',') {
            reject_split_numbers();
        } else if (table_.separator == ' ') {
            reject_missing_fields();
        }
        return points;
    }

private:
    std::size_t get_required_width() const { return std::ranges::max(layout_.columns) + 1; }

    void append_cells(const Line& row) {
        const Fields fields = table_.get_fields(row);
        for (const std::size_t column : layout_.columns) {
            if (column >= fields.size()) {
                table_.throw_error(row, std::format("a point needs {} columns, but the line has {}",
                                                    get_required_width(), fields.size()));
            }
            cells_.push_back({&row, fields[column]});
            if (!is_number(fields[column])) {
                throw_cell_error(cells_.back(), "is not a finite number");
            }
        }
    }

    [[noreturn]] void throw_cell_error(const Cell& cell, std::string_view cause) const {
        table_.throw_error(*cell.line, std::format("\"{}\" {}", cell.text.substr(0, 40), cause));
    }

    double parse_coordinate(const Cell& cell, char decimal_mark) const {
        const std::optional<double> value = parse_decimal(cell.text, decimal_mark);
        if (!value) {
            throw_cell_error(cell, std::format("is not a number with the decimal mark '{}'", decimal_mark));
        }
        if (!std::isfinite(static_cast<float>(*value))) {
            throw_cell_error(cell, std::isfinite(*value) ? "overflows float32" : "is not a finite number");
        }
        return *value;
    }

    /// Returns the first cell that contains `mark`, or null.
    const Cell* find_mark(char mark) const {
        const auto found =
            std::ranges::find_if(cells_, [&](const Cell& cell) { return cell.text.contains(mark); });
        return found != cells_.end() ? &*found : nullptr;
    }

    /// Returns whether all cells parse with `decimal_mark`.
    bool can_parse_cells(char decimal_mark) const {
        return std::ranges::all_of(
            cells_, [&](const Cell& cell) { return parse_decimal(cell.text, decimal_mark).has_value(); });
    }

    char detect_decimal_mark() const {
        const Cell* point_cell = find_mark('.');
        const Cell* comma_cell = find_mark(',');
        if (point_cell != nullptr && comma_cell != nullptr) {
            // Only a number with two marks, such as "1,440.5", proves that one of them groups digits.
            const auto grouped = std::ranges::find_if(cells_, [](const Cell& cell) {
                return cell.text.find_first_of(".,") != cell.text.find_last_of(".,");
            });
            if (grouped == cells_.end()) {
                table_.throw_error(*std::max(point_cell, comma_cell)->line,
                                   "the numbers mix decimal points and decimal commas");
            }
            return parse_decimal(grouped->text, '.') ? '.' : ',';
        }
        const char mark = comma_cell != nullptr ? ',' : '.';
        const char other_mark = comma_cell != nullptr ? '.' : ',';
        if (point_cell == comma_cell || !can_parse_cells(other_mark)) {
            return mark;
        }
        if (!can_parse_cells(mark)) {
            return other_mark;
        }
        if (may_group_digits(mark)) {
            throw_cell_error(*find_mark(mark),
                             std::format(R"(is ambiguous: its '{}' could be a decimal mark or a thousands )"
                                         R"(separator; set "decimal_mark" to "." or ",")",
                                         mark));
        }
        return mark;
    }

    /// Given that every `mark` precedes exactly three digits, returns whether it could plausibly be a
    /// thousands separator. Integers beside such numbers suggest that, because a fixed precision would give
    /// them decimals.
    bool may_group_digits(char mark) const {
        bool has_integer = false;
        bool has_trailing_zero = false;
        for (const Cell& cell : cells_) {
            if (cell.text.contains(mark)) {
                has_trailing_zero |= cell.text.ends_with('0');
            } else if (const double magnitude = std::abs(parse_coordinate(cell, mark)); magnitude >= 1000) {
                return false;
            } else {
                has_integer |= magnitude > 0;
            }
        }
        if (mark == ',') {
            return has_integer || table_.separator != ';';
        }
        return has_integer && table_.separator != ',' && (has_trailing_zero || table_.separator == ';');
    }

    /// Throws for a row with surplus fields that an unquoted decimal comma or thousands separator would
    /// explain.
    void reject_split_numbers() const {
        const bool has_decimal_mark = find_mark('.') != nullptr || find_mark(',') != nullptr;
        std::size_t expected_width = std::max(layout_.header_width, get_required_width());
        if (layout_.header_width == 0 &&
            (has_decimal_mark || options_.columns || options_.decimal_mark == '.')) {
            expected_width = std::ranges::min(table_.rows | std::views::transform([&](const Line& row) {
                return get_numeric_width(table_.get_fields(row));
            }));
        }
        const auto are_parts_of_number = [&](std::string_view left, std::string_view right) {
            return has_decimal_mark
                       ? is_integer(left) && parse_decimal(std::format("{},{}", left, right), '.')
                       : is_integer(left) && is_number(std::format("{},{}", left, right));
        };
        for (const Line& row : table_.rows) {
            const Fields fields = table_.get_fields(row);
            if (fields.size() <= expected_width || get_numeric_width(fields) <= expected_width) {
                continue;
            }
            const std::span candidates =
                std::span(fields).first(std::min(fields.size(), get_required_width() + 1));
            if (std::ranges::adjacent_find(candidates, are_parts_of_number) != candidates.end()) {
                table_.throw_error(
                    row, "its commas could be decimal commas, thousands separators or column "
                         "separators; name all columns in a header, or separate them with semicolons");
            }
        }
    }

    /// Consecutive spaces form one separator, so an empty field would shift the following columns.
    void reject_missing_fields() const {
        const auto count_leading_numbers = [&](const Line& row) {
            const Fields fields = table_.get_fields(row);
            return std::ranges::find_if_not(fields, is_number) - fields.begin();
        };
        const auto max_count = std::ranges::max(table_.rows | std::views::transform(count_leading_numbers));
        for (const Line& row : table_.rows) {
            const std::string_view last_cell = table_.get_field(row, get_required_width() - 1);
            const std::string_view prefix = row.text.substr(0, last_cell.begin() - row.text.begin());
            if ((prefix.starts_with(' ') || prefix.contains("  ")) &&
                count_leading_numbers(row) < max_count) {
                table_.throw_error(row,
                                   std::format("the line has {} numbers and another has {}, so a coordinate "
                                               "could be missing; separate the columns with commas",
                                               count_leading_numbers(row), max_count));
            }
        }
    }

    const CsvOptions& options_;
    Table table_;
    Layout layout_;
    std::vector<Cell> cells_; ///< The x and y of each row.
};

} // namespace
} // namespace csv

std::vector<vec2d> read_points_csv(const std::filesystem::path& path, const CsvOptions& options) {
    return csv::PointReader(path, options).read_points();
}

} // namespace weft::formats
