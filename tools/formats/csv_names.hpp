#pragma once

#include "tools/formats/csv_fields.hpp"

#include <cstdint>

/// Recognizes the names of coordinates in the header of a CSV file.
namespace weft::formats::csv {

/// How closely a name matches an axis, from best to worst.
enum class NameMatch : std::uint8_t {
    Exact,     ///< "x", "Easting"
    Position,  ///< The other words denote a position or a unit: "x_m", "posX", "X (m)".
    Qualified, ///< The other words may denote another quantity: "left_x", "vel_x".
    None,
};

struct AxisColumns {
    NameMatch match = NameMatch::None;
    std::vector<std::size_t> columns;
};

/// Returns the columns whose `names` best match `axis`, which is 0 for x and 1 for y.
AxisColumns find_axis_columns(const Fields& names, int axis);

/// Returns whether `name` is empty, or denotes a row number or an identifier.
bool is_index_name(std::string_view name);

/// Returns whether `name` denotes a latitude or a longitude.
bool is_geographic_name(std::string_view name);

} // namespace weft::formats::csv
