#include "tests/fuzz/fuzzing.hpp"
#include "tools/formats/meshes.hpp"

/// A '|' in `input` separates TetGen's node file from its element file.
void weft::fuzz::run_input(std::string_view input) {
    ignore_user_errors([&] { formats::read_gmsh(write_memory_file(input)); });
    ignore_user_errors([&] { formats::read_obj(write_memory_file(input)); });
    if (const std::size_t separator = input.find('|'); separator != std::string_view::npos) {
        formats::read_tetgen(write_memory_file(input.substr(0, separator)),
                             write_memory_file<1>(input.substr(separator + 1)));
    }
}
