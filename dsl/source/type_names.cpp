#include "dsl/source/type_names.hpp"

#include "dsl/source/signatures.hpp"

#include <format>
#include <ranges>

namespace weft {
namespace {

struct ScalarName {
    const char* full_name;
    const char* suffix;
};

/// Indexed by `Scalar`.
constexpr std::array<ScalarName, scalar_count> scalar_names{{{"bool", nullptr},
                                                             {"int8", "b"},
                                                             {"uint8", "ub"},
                                                             {"int16", "s"},
                                                             {"uint16", "us"},
                                                             {"int32", "i"},
                                                             {"uint32", "ui"},
                                                             {"int64", "l"},
                                                             {"uint64", "ul"},
                                                             {"float16", "h"},
                                                             {"float32", "f"},
                                                             {"float64", "d"}}};

} // namespace

const std::map<std::string, Type, std::less<>>& source::get_warp_types() {
    static const auto table = [] {
        std::map<std::string, Type, std::less<>> types;
        for (int k = 0; k < scalar_count; ++k) {
            const auto scalar = static_cast<Scalar>(k);
            const ScalarName& names = scalar_names.at(k);
            const auto add_compound_type = [&](const std::string& prefix, Type type) {
                if (names.suffix != nullptr &&
                    (is_float(scalar) || (type.kind == TypeKind::Vector && type.component_count <= 4))) {
                    types[prefix + names.suffix] = type;
                    types[prefix] = type.with_scalar(Scalar::F32);
                }
            };
            types[names.full_name] = scalar;
            for (int n = 2; n <= 4; ++n) {
                add_compound_type(std::format("vec{}", n), Type::vector(scalar, n));
                add_compound_type(std::format("mat{0}{0}", n), Type::matrix(scalar, n, n));
            }
            add_compound_type("quat", Type::quaternion(scalar));
            add_compound_type("transform", Type::transform(scalar));
            add_compound_type("spatial_vector", Type::vector(scalar, 6));
            add_compound_type("spatial_matrix", Type::matrix(scalar, 6, 6));
        }
        types["handle"] = Scalar::U64; // The id of a mesh, BVH or grid.
        for (const auto& [name, query] : get_query_types()) {
            types[std::string(name)] = query.type;
        }
        return types;
    }();
    return table;
}

std::string get_warp_type_name(Type type) {
    // Iterates in reverse order, so that "vec3f" is found before its alias "vec3".
    for (const auto& [name, named_type] : std::views::reverse(source::get_warp_types())) {
        if (named_type == type) {
            return name;
        }
    }
    switch (type.kind) {
        case TypeKind::Vector:
            return std::format("vector({}, {})", type.component_count, get_warp_type_name(type.scalar));
        case TypeKind::Matrix:
            return std::format("matrix(({}, {}), {})", type.rows, type.columns(),
                               get_warp_type_name(type.scalar));
        default: return to_string(type);
    }
}

} // namespace weft
