#include "tools/jobs/circuits.hpp"

#include "tools/formats/text.hpp"
#include "tools/jobs/origins.hpp"

#include <algorithm>
#include <format>

namespace weft::jobs {

bool is_circuit_file(const std::filesystem::path& path) {
    const std::string extension = formats::get_lowercase_extension(path);
    return extension == ".csv" || extension == ".tsv" || extension == ".txt";
}

formats::CsvOptions read_csv_options(Script& script) {
    formats::CsvOptions options;
    if (const Json* columns = script.find_value("columns")) {
        const auto is_column = [](const Json& column) {
            return column.is_string() || (column.is_number_unsigned() && column <= INT32_MAX);
        };
        script.require(columns->is_array() && columns->size() == 2 &&
                           std::ranges::all_of(*columns, is_column),
                       std::format(R"("columns" must be a list of two names or zero-based indices, not {})",
                                   format_json_excerpt(*columns)));
        std::ranges::transform(*columns, options.columns.emplace().begin(), [](const Json& column) {
            return column.is_string() ? formats::CsvColumn(column.get<std::string>())
                                      : column.get<std::size_t>();
        });
    }
    if (script.find_value("header") != nullptr) {
        script.visit_bool("header", options.has_header.emplace());
    }
    static constexpr std::array<std::string_view, 2> decimal_marks{".", ","};
    if (const std::optional mark = script.read_choice("decimal_mark", decimal_marks)) {
        options.decimal_mark = mark->front();
    }
    return options;
}

Circuits::Circuits(std::span<const std::filesystem::path> files, const formats::CsvOptions& options,
                   const Device& device) {
    std::vector<std::vector<vec2d>> loops;
    std::vector<int> point_counts;
    int capacity = 1;
    for (const std::filesystem::path& file : files) {
        std::vector<vec2d>& loop = loops.emplace_back(formats::read_points_csv(file, options));
        origins.push_back(choose_origin(loop));
        if (loop.size() > 1 && loop.back() == loop.front()) {
            loop.pop_back();
        }
        // A loop of fewer than 3 points becomes an empty row, which is later flagged as `too_few_points`.
        capacity = std::max(capacity,
                            point_counts.emplace_back(loop.size() < 3 ? 0 : static_cast<int>(loop.size())));
    }
    centerlines.emplace(Rows(device, point_counts, capacity));
    std::vector<vec2> points(centerlines->size());
    for (std::ptrdiff_t row = 0; row < std::ssize(loops); ++row) {
        narrow_points(std::span(loops[row]).first(point_counts[row]), origins[row],
                      std::span(points).subspan(row * capacity));
    }
    centerlines->write(points);
}

} // namespace weft::jobs
