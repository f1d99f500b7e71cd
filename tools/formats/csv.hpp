#pragma once

#include <weft/dsl/host_types.hpp>

#include <array>
#include <filesystem>
#include <optional>
#include <variant>
#include <vector>

namespace weft::formats {

/// A zero-based column index, or a name in the header.
using CsvColumn = std::variant<std::size_t, std::string>;

/// The script keys "columns", "header" and "decimal_mark". An absent value is detected from the file.
struct CsvOptions {
    std::optional<std::array<CsvColumn, 2>> columns;
    std::optional<bool> has_header;
    std::optional<char> decimal_mark;
};

/// Reads the x and y columns of a CSV file as points that are within the range of float32. Throws
/// `UserError`, with the file and line, for malformed or ambiguous input.
std::vector<vec2d> read_points_csv(const std::filesystem::path& path, const CsvOptions& options = {});

} // namespace weft::formats
