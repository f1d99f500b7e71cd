#include "tests/fuzz/fuzzing.hpp"
#include "tools/formats/csv.hpp"

void weft::fuzz::run_input(std::string_view input) {
    formats::read_points_csv(write_memory_file(input));
}
