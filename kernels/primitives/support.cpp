#include "kernels/primitives/support.hpp"

#include <weft/dsl/join_text.hpp>

#include <algorithm>
#include <format>

namespace weft::primitives {

void check_arguments(bool condition, const char* function, const char* expected,
                     std::initializer_list<AnyArray> arguments) {
    if (!condition) {
        std::vector<std::string> descriptions;
        for (const AnyArray& array : arguments) {
            descriptions.push_back(
                std::format("{}[{}]", to_string(array.type()), join_text(array.shape(), ", ")));
        }
        throw UserError(
            std::format("{}: expected {}; got {}", function, expected, join_text(descriptions, " and ")));
    }
}

bool is_numeric_rank_1(const AnyArray& array) {
    return is_rank_1(array) && array.type().kind != TypeKind::Struct && array.type().scalar != Scalar::Bool;
}

} // namespace weft::primitives
