#include "tests/fuzz/fuzzing.hpp"
#include "tools/formats/npy.hpp"

void weft::fuzz::run_input(std::string_view input) {
    const formats::NpyFile file(write_memory_file(input));
    static const Type record = make_struct("Body", {{"tag", Scalar::U8}, {"at", type_descriptor<vec2>}});
    for (const Type type :
         {type_descriptor<float>, type_descriptor<half>, type_descriptor<bool>,
          type_descriptor<std::uint64_t>, type_descriptor<vec2i>, type_descriptor<mat22>, record}) {
        ignore_user_errors([&] { file.get_array_shape(type), file.read_as(type); });
    }
}
