#include "tools/jobs/structures.hpp"

#include <format>

namespace weft::jobs {
namespace {

template <class T>
DeviceArray<T> get_1d_array(Script& script, const NamedArrays& arrays, std::string_view key) {
    const Json& name = script.get_required(key);
    const AnyArray& array = arrays.get(script, name);
    script.require(
        array.type() == type_descriptor<T> && array.shape().size() == 1,
        std::format("\"{}\" must be a 1-dimensional array of {}, but {} is a {}-dimensional array of {}", key,
                    get_warp_type_name(type_descriptor<T>), format_json_excerpt(name), array.shape().size(),
                    get_warp_type_name(array.type())));
    return DeviceArray<T>(array);
}

/// Returns the maximum number of points from which any of `steps`, including nested ones, builds `grid`.
std::int64_t find_max_point_count(const Json& steps, const std::string& grid, const NamedArrays& arrays) {
    std::int64_t max_count = 0;
    for (const Json& step : steps) {
        if (step.is_object()) {
            const AnyArray* points =
                step.value("build", Json()) == grid ? arrays.find(step.value("points", Json())) : nullptr;
            max_count =
                std::max({max_count, points != nullptr ? points->size() : 0,
                          step.contains("steps") ? find_max_point_count(step["steps"], grid, arrays) : 0});
        }
    }
    return max_count;
}

} // namespace

Structures::Structures(Script& script, NamedArrays& arrays, const Device& device) : arrays_(arrays) {
    for (const std::string kind : {"grids", "meshes", "bvhs"}) {
        const Json entries = script.get_object(kind);
        for (const auto& item : entries.items()) {
            const std::string& name = item.key();
            Script entry = script.make_nested(std::format("{}.{}", kind, name), item.value());
            entry.require(arrays.find(name) == nullptr && !arrays.has_id(name),
                          std::format("the name {} is already used by an array or structure",
                                      format_json_excerpt(name)));
            if (kind == "grids") {
                read_grid(entry, name, script.get_list("steps"), device);
                arrays.add_id(name, grids_.at(name).id());
            } else {
                const Tree& tree = trees_.emplace(name, read_tree(entry, kind == "meshes")).first->second;
                arrays.add_id(name, std::visit([](const auto& structure) { return structure.id(); }, tree));
            }
        }
    }
}

void Structures::read_grid(Script& entry, const std::string& name, const Json& steps, const Device& device) {
    const Shape dims = read_shape(entry, entry.get_required("dims"), "dims");
    entry.reject_unknown_keys();
    entry.require(dims.size() == 3, std::format(R"("dims" must be three numbers, not {})", dims.size()));
    const vec3i size{static_cast<int>(dims[0]), static_cast<int>(dims[1]), static_cast<int>(dims[2])};
    entry.with_error_location(
        [&] { grids_.emplace(name, HashGrid(device, size, find_max_point_count(steps, name, arrays_))); });
}

Structures::Tree Structures::read_tree(Script& entry, bool is_mesh) const {
    if (!is_mesh) {
        const DeviceArray<vec3> lowers = get_1d_array<vec3>(entry, arrays_, "lowers");
        const DeviceArray<vec3> uppers = get_1d_array<vec3>(entry, arrays_, "uppers");
        entry.reject_unknown_keys();
        return entry.with_error_location([&] { return Bvh(lowers, uppers); });
    }
    const DeviceArray<vec3> points = get_1d_array<vec3>(entry, arrays_, "points");
    const AnyArray& index_array = arrays_.get(entry, entry.get_required("indices"));
    entry.require(index_array.type().kind != TypeKind::Struct && index_array.type().scalar == Scalar::I32,
                  std::format(R"("indices" must be an array of int32 or vec3i, not of {})",
                              get_warp_type_name(index_array.type())));
    const auto velocities = entry.find_value("velocities") != nullptr
                                ? std::optional(get_1d_array<vec3>(entry, arrays_, "velocities"))
                                : std::nullopt;
    entry.reject_unknown_keys();
    const DeviceArray<int> indices(entry.with_error_location([&] {
        return index_array.reshaped({index_array.size() * index_array.type().component_count}, Scalar::I32);
    }));
    for (std::size_t k = 0; const int index : indices.read()) {
        if (index < 0 || index >= points.size()) {
            entry.throw_error(std::format("triangle {} has the index {}, but there are {} points", k / 3,
                                          index, points.size()));
        }
        ++k;
    }
    return entry.with_error_location([&] { return Mesh(points, indices, velocities); });
}

std::function<void()> Structures::read_step(Script& step) const {
    const bool is_build = step.has_key("build");
    const std::string name = step.get_string(is_build ? "build" : "refit");
    if (trees_.contains(name)) {
        return [&tree = trees_.at(name), is_build] {
            std::visit([&](const auto& structure) { is_build ? structure.rebuild() : structure.refit(); },
                       tree);
        };
    }
    step.require(is_build && grids_.contains(name),
                 std::format("{} is not the name of a {}mesh or BVH", format_json_excerpt(name),
                             is_build ? "grid, " : ""));
    double radius = 0;
    step.get_required("radius");
    step.visit_real("radius", radius, {1e-30, 1e30});
    return [&grid = grids_.at(name), points = get_1d_array<vec3>(step, arrays_, "points"), radius] {
        grid.build(points, radius);
    };
}

void Structures::rebuild() const {
    for (const auto& [name, tree] : trees_) {
        std::visit([](const auto& structure) { structure.rebuild(); }, tree);
    }
}

} // namespace weft::jobs
