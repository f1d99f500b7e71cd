#include "tools/formats/csv_layout.hpp"

#include "tools/formats/csv_names.hpp"

#include <algorithm>
#include <cmath>
#include <format>
#include <ranges>

namespace weft::formats::csv {
namespace {

using Columns = std::array<std::size_t, 2>;

/// Bounds the search for the first coordinate, which scans the file for each column.
constexpr std::size_t max_index_columns = 32;

struct Header {
    Line line;
    Fields names;
};

/// Returns whether `fields` are at least two consecutive integers that start at `first_label`.
bool are_numeric_labels(std::span<const std::string_view> fields, int first_label) {
    return fields.size() >= 2 && std::ranges::all_of(fields, [&](std::string_view field) {
        return field == std::to_string(first_label++);
    });
}

/// Splits a possible header. Drops the '#' and a prefix such as "Columns:" from a comment, and units such as
/// "(m)" from names that are separated by spaces.
Fields split_names(const Line& line, char separator) {
    std::string_view text = line.text;
    if (line.is_comment) {
        text = trim_characters(text.substr(text.find('#')), "# ");
        const std::size_t colon_offset = text.find(": ");
        text.remove_prefix(colon_offset < text.find_first_of(";\t,") ? colon_offset + 1 : 0);
    }
    Fields names = split_fields(text, separator);
    std::erase_if(names, [&](std::string_view name) {
        return separator == ' ' && (name.starts_with('(') || name.starts_with('['));
    });
    return names;
}

/// The numbers of steps between the rows of a column, including the step from the last row to the first.
struct StepCounts {
    std::size_t increasing = 0;
    std::size_t decreasing = 0;
    std::size_t incrementing = 0; ///< The steps of exactly +1.
};

class LayoutDetector {
public:
    LayoutDetector(Table& table, const CsvOptions& options) : table_(table), options_(options) {}

    Layout detect() && {
        find_named_header();
        if (!has_named_header_) {
            find_unnamed_header();
        }
        align_header();
        const Columns columns = options_.columns    ? resolve_option_columns()
                                : has_named_header_ ? select_named_columns()
                                                    : select_default_columns();
        std::vector<Line> leading_rows; // A point may lack a value in another numeric column.
        for (const Line& line : table_.preamble) {
            if (line.is_comment || (header_ && line.number <= header_->line.number)) {
                continue;
            }
            if (has_named_header_ && std::ranges::all_of(columns, [&](std::size_t column) {
                return is_number(table_.get_field(line, column));
            })) {
                leading_rows.push_back(line);
            } else {
                reject_malformed_point(line, columns);
            }
        }
        table_.rows.insert_range(table_.rows.begin(), leading_rows);
        return {columns, header_ ? header_->names.size() : 0};
    }

private:
    // The header.

    /// Finds the last line of the preamble that names both coordinates. Comments have the lower priority.
    void find_named_header() {
        for (const bool is_comment : {false, true}) {
            for (const Line& line : table_.preamble | std::views::reverse) {
                for (const char separator : table_.separator + std::string(separators)) {
                    if (line.is_comment == is_comment && is_named_header(line, separator)) {
                        header_ = {line, split_names(line, separator)};
                        has_named_header_ = true;
                        return;
                    }
                }
            }
        }
    }

    bool is_named_header(const Line& line, char separator) const {
        const Fields names = split_names(line, separator);
        // A sentence can also contain the words "x" and "y", so it must have one word for each column.
        const bool may_be_sentence = separator != table_.separator || (line.is_comment && separator == ' ');
        if (may_be_sentence && (names.size() != get_row_width() || std::ranges::contains(names, "and"))) {
            return false;
        }
        if (has_column_names()) {
            return std::ranges::all_of(*options_.columns, [&](const CsvColumn& column) {
                const auto* name = std::get_if<std::string>(&column);
                return name == nullptr || std::ranges::contains(names, *name);
            });
        }
        const AxisColumns x = find_axis_columns(names, 0);
        const AxisColumns y = find_axis_columns(names, 1);
        const bool has_phrases = std::ranges::any_of(names, [](auto name) { return name.contains(' '); });
        const bool needs_close_match = may_be_sentence || (line.is_comment && has_phrases);
        return x.columns != y.columns &&
               std::max(x.match, y.match) <= (needs_close_match ? NameMatch::Position : NameMatch::Qualified);
    }

    void find_unnamed_header() {
        auto candidates = table_.preamble | std::views::reverse |
                          std::views::filter([](const Line& line) { return !line.is_comment; });
        const bool has_numeric_labels = starts_with_numeric_labels();
        if (has_numeric_labels && !options_.has_header) {
            table_.throw_error(table_.rows.front(),
                               R"(the line could be a point or a header of column numbers; set "header" to )"
                               "true if it is a header, or to false if it is a point");
        }
        if (options_.has_header == true && (has_numeric_labels || candidates.empty())) {
            const Line line = table_.rows.front();
            if (table_.rows.size() == 1) {
                table_.throw_error(line, "no point follows the header");
            }
            table_.rows.erase(table_.rows.begin());
            table_.preamble.push_back(line);
            header_ = {line, table_.get_fields(line)};
            find_named_header(); // The key "columns" may name numeric labels.
            return;
        }
        for (const Line& line : candidates) {
            const Fields names = split_names(line, table_.separator);
            if (options_.has_header == true ||
                (names.size() >= 2 &&
                 (std::ranges::none_of(names, resembles_number) ||
                  are_numeric_labels(std::span(std::ranges::find_if(names, is_number), names.end()), 0)))) {
                header_ = {line, names};
                return;
            }
        }
    }

    bool is_header_short() const {
        return header_ && std::ranges::any_of(table_.rows, [&](const Line& row) {
            return table_.get_fields(row).size() > header_->names.size();
        });
    }

    /// Inserts a name for an index column that has none, as in the output of R's `write.table`.
    void align_header() {
        if (!is_header_short() || header_->names.empty() || header_->names[0].empty() ||
            !is_index_column(0)) {
            return;
        }
        const Fields first_name{header_->names[0]};
        const bool names_axis = std::min(find_axis_columns(first_name, 0).match,
                                         find_axis_columns(first_name, 1).match) != NameMatch::None;
        if (!has_named_header_ || names_axis || is_monotonic_column(1) || !is_numeric_column(1)) {
            header_->names.insert(header_->names.begin(), "");
        } else if (!options_.columns || has_column_names()) {
            throw_header_error(
                "the header has fewer names than the rows have fields, so its first name could "
                "belong to column 0 or 1; name every column");
        }
    }

    bool has_column_names() const {
        return options_.columns && std::ranges::any_of(*options_.columns, [](const CsvColumn& column) {
            return std::holds_alternative<std::string>(column);
        });
    }

    /// pandas labels unnamed columns from 0. Labels from 1 are assumed only above fractional numbers.
    bool starts_with_numeric_labels() const {
        const Fields fields = table_.get_fields(table_.rows.front());
        return are_numeric_labels(fields, 0) ||
               (are_numeric_labels(fields, 1) && table_.rows.size() > 2 &&
                std::ranges::none_of(table_.rows | std::views::drop(1),
                                     [&](const Line& row) { return is_integer(table_.get_field(row, 0)); }));
    }

    /// Throws if `line`, which is between the header and the first row, is a point with an invalid coordinate
    /// rather than a title or a row of units.
    void reject_malformed_point(const Line& line, Columns columns) const {
        const Fields fields = table_.get_fields(line);
        const std::string_view x = table_.get_field(line, columns[0]);
        const std::string_view y = table_.get_field(line, columns[1]);
        const bool has_other_separator = std::ranges::any_of(separators, [&](char separator) {
            const Fields other_fields = split_fields(line.text, separator);
            return other_fields.size() >= 2 && std::ranges::all_of(other_fields, is_number);
        });
        bool is_point = false;
        if (has_named_header_ && !header_->line.is_comment) {
            is_point = resembles_number(x) || resembles_number(y) || std::ranges::any_of(fields, is_number);
        } else if (fields.size() == 1) { // A title, a year, or the number of points.
            is_point = (is_number(fields[0]) && !is_integer(trim_characters(line.text, " "))) ||
                       fields[0].starts_with('#');
        } else if (table_.separator == ' ') {
            is_point = resembles_number(x) && resembles_number(y);
        } else {
            is_point = is_number(fields[0]) || ((resembles_number(x) || x.size() < 2) && resembles_number(y));
        }
        if (is_point || has_other_separator) {
            table_.throw_error(
                line, std::format("\"{}\" is not a finite number", (is_number(x) ? y : x).substr(0, 40)));
        }
    }

    // The columns.

    Columns resolve_option_columns() const {
        Columns columns{};
        for (const auto& [column, option] : std::views::zip(columns, *options_.columns)) {
            if (const auto* index = std::get_if<std::size_t>(&option)) {
                column = *index;
                continue;
            }
            const auto& name = std::get<std::string>(option);
            const Fields names = header_ ? header_->names : Fields();
            if (const auto count = std::ranges::count(names, name); count != 1) {
                throw_header_error(std::format(
                    R"("columns" has the name "{}", but {} columns have that name)", name, count));
            }
            column = std::ranges::find(names, name) - names.begin();
        }
        if (columns[0] == columns[1]) {
            throw_header_error(std::format(R"("columns" selects column {} for both x and y)", columns[0]));
        }
        return columns;
    }

    Columns select_named_columns() const {
        const Fields& names = header_->names;
        const std::array axes{find_axis_columns(names, 0), find_axis_columns(names, 1)};
        for (const auto& [axis, letter] : std::views::zip(axes, std::string_view("xy"))) {
            if (axis.columns.size() > 1) {
                throw_column_error(std::format(R"(both "{}" and "{}" could be {})", names[axis.columns[0]],
                                               names[axis.columns[1]], letter));
            }
        }
        const Columns columns{axes[0].columns[0], axes[1].columns[0]};
        if (is_header_short()) {
            reject_monotonic_column(std::ranges::min(columns));
        }
        if (std::max(axes[0].match, axes[1].match) == NameMatch::Qualified) {
            for (std::size_t column = 0; column < std::ranges::min(columns); ++column) {
                if (is_numeric_column(column) && !is_monotonic_column(column)) {
                    throw_column_error(
                        std::format(R"(both "{}" and "{}" could be x)", names[column], names[columns[0]]));
                }
            }
        }
        return columns;
    }

    /// Selects the first two columns that follow any index columns.
    Columns select_default_columns() const {
        const std::size_t row_width = get_row_width();
        std::size_t first = 0;
        while (first < max_index_columns && first + 2 < row_width && is_index_column(first)) {
            ++first;
        }
        const Columns columns{first, first + 1};
        const Fields names = header_ ? header_->names : Fields();
        if (std::ranges::count_if(names, is_geographic_name) >= 2) {
            throw_column_error("latitude and longitude must be projected to planar coordinates");
        }
        for (const int axis : {0, 1}) {
            if (const AxisColumns named = find_axis_columns(names, axis);
                named.match <= NameMatch::Position && !std::ranges::contains(named.columns, columns[axis])) {
                throw_column_error(std::format(R"(the header names only one coordinate, "{}" in column {})",
                                               names[named.columns[0]], named.columns[0]));
            }
        }
        reject_monotonic_column(first);
        return columns;
    }

    /// Throws if `column` could be an index, a distance or a time that precedes x and y.
    void reject_monotonic_column(std::size_t column) const {
        const bool has_alternative = column + 2 < get_row_width() && count_steps(column + 2).increasing > 0;
        if (has_alternative && is_monotonic_column(column)) {
            throw_column_error(std::format(
                "column {} is monotonic, so it could be an index, a distance or a time instead of x",
                column));
        }
    }

    [[noreturn]] void throw_header_error(std::string_view cause) const {
        table_.throw_error(header_ ? header_->line : table_.rows.front(), cause);
    }

    [[noreturn]] void throw_column_error(std::string_view cause) const {
        throw_header_error(std::format(R"({}; select x and y with the key "columns")", cause));
    }

    // The values of a column.

    std::size_t get_row_width() const { return get_numeric_width(table_.get_fields(table_.rows.front())); }

    Fields get_column(std::size_t column) const {
        return table_.rows |
               std::views::transform([&](const Line& row) { return table_.get_field(row, column); }) |
               std::ranges::to<Fields>();
    }

    bool is_numeric_column(std::size_t column) const {
        return is_number(table_.get_field(table_.rows.front(), column));
    }

    StepCounts count_steps(std::size_t column) const {
        const bool has_decimal_point = std::ranges::all_of(get_column(column), [](std::string_view field) {
            return !field.contains(',') || parse_decimal(field, '.');
        });
        const std::vector values = get_column(column) | std::views::transform([&](std::string_view field) {
            return parse_decimal(field, has_decimal_point ? '.' : ',').value_or(NAN);
        }) | std::ranges::to<std::vector>();
        StepCounts counts;
        for (double previous = values.back(); const double value : values) {
            counts.increasing += value > previous ? 1 : 0;
            counts.decreasing += value < previous ? 1 : 0;
            counts.incrementing += value == previous + 1 ? 1 : 0;
            previous = value;
        }
        return counts;
    }

    /// The sequence may be rotated or constant. A rectangle's x has fewer than three steps in one direction.
    bool is_monotonic_column(std::size_t column) const {
        const StepCounts counts = count_steps(column);
        const auto [fewer, more] = std::minmax(counts.increasing, counts.decreasing);
        return table_.rows.size() > 3 && fewer <= 1 && (more >= 3 || more == 0) && is_numeric_column(column);
    }

    /// Returns whether `column` is empty, has consecutive integers, or has integers and the name of an index.
    bool is_index_column(std::size_t column) const {
        if (!std::ranges::all_of(get_column(column), is_integer)) {
            return std::ranges::all_of(get_column(column), &std::string_view::empty);
        }
        return (header_ && column < header_->names.size() && is_index_name(header_->names[column])) ||
               (table_.rows.size() >= 3 && count_steps(column).incrementing + 1 == table_.rows.size());
    }

    Table& table_;
    const CsvOptions& options_;
    std::optional<Header> header_;
    bool has_named_header_ = false; ///< Whether `header_` names both coordinates.
};

} // namespace

Layout detect_layout(Table& table, const CsvOptions& options) {
    return LayoutDetector(table, options).detect();
}

} // namespace weft::formats::csv
