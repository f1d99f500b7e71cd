#include "tools/c_api/handles.hpp"

#include <weft/kernels/spatial.hpp>

using namespace weft;
using namespace weft::c_api;

struct weft_structure final
    : ValueHandle<std::variant<HashGrid, Bvh, Mesh>> { // NOLINT(readability-identifier-naming): C API name
    using ValueHandle::ValueHandle;
};

#define WEFT_VEC3_ARRAY(array) DeviceArray<vec3>(WEFT_HANDLE(array).value)

weft_status weft_hash_grid_create(const weft_device* device, const int32_t* dimensions, int64_t capacity,
                                  weft_structure** grid) {
    return catch_errors([&] {
        const std::span size = make_span(dimensions, 3, "dimensions");
        create_handle(WEFT_NON_NULL(grid),
                      HashGrid(WEFT_HANDLE(device).value, {size[0], size[1], size[2]}, capacity));
    });
}

weft_status weft_hash_grid_build(const weft_structure* grid, const weft_array* points, float radius) {
    return catch_errors([&] {
        const auto* hash_grid = std::get_if<HashGrid>(&WEFT_HANDLE(grid).value);
        hash_grid != nullptr ? hash_grid->build(WEFT_VEC3_ARRAY(points), radius)
                             : throw_argument_error("grid", "is not a hash grid");
    });
}

weft_status weft_bvh_create(const weft_array* lowers, const weft_array* uppers, weft_structure** bvh) {
    return catch_errors(
        [&] { create_handle(WEFT_NON_NULL(bvh), Bvh(WEFT_VEC3_ARRAY(lowers), WEFT_VEC3_ARRAY(uppers))); });
}

weft_status weft_mesh_create(const weft_array* points, const weft_array* indices,
                             const weft_array* velocities, weft_structure** mesh) {
    return catch_errors([&] {
        create_handle(
            WEFT_NON_NULL(mesh),
            Mesh(WEFT_VEC3_ARRAY(points), DeviceArray<int>(WEFT_HANDLE(indices).value),
                 velocities != nullptr ? std::optional(WEFT_VEC3_ARRAY(velocities)) : std::nullopt));
    });
}

weft_status weft_structure_update(const weft_structure* structure, int32_t rebuild) {
    const auto update_tree = [&]<class Kind>(const Kind& tree) {
        if constexpr (std::same_as<Kind, HashGrid>) {
            throw_argument_error("structure", "is a hash grid; update it with weft_hash_grid_build");
        } else {
            rebuild != 0 ? tree.rebuild() : tree.refit();
        }
    };
    return catch_errors([&] { std::visit(update_tree, WEFT_HANDLE(structure).value); });
}

weft_status weft_structure_id(const weft_structure* structure, uint64_t* id) {
    return catch_errors([&] {
        *WEFT_NON_NULL(id) = std::visit([](const auto& spatial_index) { return spatial_index.id(); },
                                        WEFT_HANDLE(structure).value);
    });
}
