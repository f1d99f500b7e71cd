#pragma once

#include "tools/formats/csv.hpp"
#include "tools/formats/csv_table.hpp"

namespace weft::formats::csv {

struct Layout {
    /// The zero-based columns of x and y.
    std::array<std::size_t, 2> columns;
    /// The number of columns in the header, or 0 if there is none.
    std::size_t header_width;
};

/// Finds the header and the columns of x and y. Corrects the rows of `table`, which may include a numeric
/// header or lack leading points. Throws `UserError` if the layout is ambiguous, or if the preamble ends with
/// a malformed point.
Layout detect_layout(Table& table, const CsvOptions& options);

} // namespace weft::formats::csv
