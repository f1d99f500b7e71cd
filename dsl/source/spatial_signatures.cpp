#include "dsl/source/signatures.hpp"

#include <weft/dsl/spatial.hpp>

#include <algorithm>
#include <tuple>

namespace weft::source {
namespace {

using Values = Signature::Values;

/// Wraps a statically typed function whose last parameter is the call's `Location`. Arguments that it takes
/// by reference are written back.
template <class Result, class... Parameters>
Signature::Body wrap_typed(Result (*function)(Parameters...)) {
    return [function](Values& arguments, Location location) {
        return [&]<std::size_t... K>(std::index_sequence<K...> /*indices*/) {
            using Types = std::tuple<std::remove_cvref_t<Parameters>...>;
            std::tuple<std::tuple_element_t<K, Types>...> variables{
                std::tuple_element_t<K, Types>(arguments[K])...};
            const Result result = function(std::get<K>(variables)..., location);
            ((arguments[K] = std::get<K>(variables).value()), ...);
            return Values{result.value()};
        }(std::make_index_sequence<sizeof...(Parameters) - 1>());
    };
}

/// Wraps `query` as the overload that returns the `result` field and, if that is true, assigns `fields` to
/// the arguments starting at index `first`.
Signature::Body wrap_with_output_fields(const Signature::Body& query, int first,
                                        const std::vector<std::string_view>& fields) {
    return [=](Values& arguments, Location location) {
        Values inputs = arguments;
        inputs.erase(inputs.begin() + first, inputs.begin() + first + std::ssize(fields));
        const dynamic::Value query_result = query(inputs, location)[0];
        const Record& record = *query_result.type().record;
        for (int k = first; const std::string_view name : fields) {
            const auto field = std::ranges::find(record.fields, name, &Field::name);
            arguments[k] = select(query_result[0],
                                  query_result.extract_components(
                                      record.get_first_component(field - record.fields.begin()), field->type),
                                  arguments[k]);
            ++k;
        }
        return Values{query_result[0]};
    };
}

} // namespace

const std::map<std::string_view, QueryType>& get_query_types() {
    static const std::map<std::string_view, QueryType> table{
        {"HashGridQuery", {type_descriptor<HashGridQuery>, "hash_grid_query_next"}},
        {"BvhQuery", {type_descriptor<BvhQuery>, "bvh_query_next"}},
        {"MeshQueryAABB", {type_descriptor<MeshQueryAABB>, "mesh_query_aabb_next"}},
        {"MeshQueryPoint", {type_descriptor<MeshQueryPoint>}},
        {"MeshQueryRay", {type_descriptor<MeshQueryRay>}}};
    return table;
}

std::vector<Signature> make_spatial_signatures() {
    return {
        {"hash_grid_point_id(id: uint64, index: int32)", wrap_typed(hash_grid_point_id)},
        {"hash_grid_query(id: uint64, point: vec3f, max_dist: float32)",
         wrap_typed(search::begin_grid_query)},
        {"hash_grid_query_next(query: &HashGridQuery, index: &int32)",
         wrap_typed(search::advance_grid_query)},
        {"bvh_query_aabb(id: uint64, low: vec3f, high: vec3f)", wrap_typed(search::begin_bvh_aabb_query)},
        {"bvh_query_ray(id: uint64, start: vec3f, dir: vec3f)", wrap_typed(search::begin_bvh_ray_query)},
        {"bvh_query_next(query: &BvhQuery, index: &int32, max_dist: float32 = 3.4028234e38)",
         wrap_typed(search::advance_bvh_query)},
        {"mesh_query_aabb(id: uint64, low: vec3f, high: vec3f)", wrap_typed(search::begin_mesh_aabb_query)},
        {"mesh_query_aabb_next(query: &MeshQueryAABB, index: &int32)",
         wrap_typed(search::advance_mesh_query)},
        {"mesh_query_next(query: &MeshQueryAABB, index: &int32)", wrap_typed(search::advance_mesh_query)},
        {"mesh_query_point(id: uint64, point: vec3f, max_dist: float32)", wrap_typed(mesh_query_point)},
        {"mesh_query_point_no_sign(id: uint64, point: vec3f, max_dist: float32)",
         wrap_typed(mesh_query_point_no_sign)},
        {"mesh_query_point_sign_normal(id: uint64, point: vec3f, max_dist: float32, epsilon: float32 = 1e-3)",
         wrap_typed(mesh_query_point_sign_normal)},
        {"mesh_query_ray(id: uint64, start: vec3f, dir: vec3f, max_t: float32)", wrap_typed(mesh_query_ray)},
        {"mesh_query_point(id: uint64, point: vec3f, max_dist: float32, inside: &float32, face: &int32, "
         "bary_u: &float32, bary_v: &float32)",
         wrap_with_output_fields(wrap_typed(mesh_query_point), 3, {"sign", "face", "u", "v"})},
        {"mesh_query_point_no_sign(id: uint64, point: vec3f, max_dist: float32, face: &int32, bary_u: "
         "&float32, bary_v: &float32)",
         wrap_with_output_fields(wrap_typed(mesh_query_point_no_sign), 3, {"face", "u", "v"})},
        {"mesh_query_point_sign_normal(id: uint64, point: vec3f, max_dist: float32, inside: &float32, face: "
         "&int32, bary_u: &float32, bary_v: &float32, epsilon: float32 = 1e-3)",
         wrap_with_output_fields(wrap_typed(mesh_query_point_sign_normal), 3, {"sign", "face", "u", "v"})},
        {"mesh_query_ray(id: uint64, start: vec3f, dir: vec3f, max_t: float32, t: &float32, bary_u: "
         "&float32, bary_v: &float32, sign: &float32, normal: &vec3f, face: &int32)",
         wrap_with_output_fields(wrap_typed(mesh_query_ray), 4, {"t", "u", "v", "sign", "normal", "face"})},
        {"mesh_query_ray_anyhit(id: uint64, start: vec3f, dir: vec3f, max_t: float32)",
         wrap_typed(mesh_query_ray_anyhit)},
        {"mesh_query_ray_count_intersections(id: uint64, start: vec3f, dir: vec3f)",
         wrap_typed(mesh_query_ray_count_intersections)},
        {"mesh_eval_position(id: uint64, face: int32, bary_u: float32, bary_v: float32)",
         wrap_typed(mesh_eval_position)},
        {"mesh_eval_velocity(id: uint64, face: int32, bary_u: float32, bary_v: float32)",
         wrap_typed(mesh_eval_velocity)},
        {"mesh_eval_face_normal(id: uint64, face: int32)", wrap_typed(mesh_eval_face_normal)},
        {"mesh_get_index(id: uint64, index: int32)", wrap_typed(mesh_get_index)},
        {"mesh_get_point(id: uint64, index: int32)", wrap_typed(mesh_get_point)},
        {"mesh_get_velocity(id: uint64, index: int32)", wrap_typed(mesh_get_velocity)},
    };
}

} // namespace weft::source
