#pragma once

#include "tools/formats/csv.hpp"
#include "tools/jobs/courses.hpp"

namespace weft::jobs {

/// Returns whether the extension of `path` is ".csv", ".tsv" or ".txt", in any case.
bool is_circuit_file(const std::filesystem::path& path);

/// Reads the keys "columns", "header" and "decimal_mark".
formats::CsvOptions read_csv_options(Script& script);

/// Closed centerlines read from circuit files, one row per file.
struct Circuits {
    Circuits(std::span<const std::filesystem::path> files, const formats::CsvOptions& options,
             const Device& device);

    std::optional<RowArray<vec2>> centerlines;
    /// The offset subtracted from the coordinates of each circuit to preserve precision in float32.
    std::vector<vec2d> origins;
};

} // namespace weft::jobs
