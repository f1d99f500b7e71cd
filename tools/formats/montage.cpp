#include "tools/formats/montage.hpp"

#include "tools/formats/canvas.hpp"
#include "tools/formats/png.hpp"
#include "tools/formats/vectors.hpp"

#include <weft/dsl/integers.hpp>

#include <algorithm>

namespace weft::formats {
namespace {

constexpr vec2i panel_size{480, 360};
constexpr int panel_gap = 4;
constexpr int samples_per_axis = 2;
constexpr int shadow_map_size = 640;

/// Color indices: planes, spheres, and then the bodies. The colors are linear RGB.
constexpr int plane_color_index = 0;
constexpr int sphere_color_index = 1;
constexpr std::array<vec3d, 2> obstacle_colors{{{0.80, 0.80, 0.78}, {0.36, 0.38, 0.42}}};
constexpr std::array<vec3d, 7> body_colors{{{0.88, 0.24, 0.08},
                                            {0.06, 0.30, 0.75},
                                            {0.92, 0.60, 0.06},
                                            {0.07, 0.48, 0.24},
                                            {0.42, 0.16, 0.62},
                                            {0.05, 0.55, 0.62},
                                            {0.85, 0.25, 0.42}}};
constexpr vec3d background_color{0.86, 0.88, 0.91};

struct Face {
    vec3i corners;
    int color_index;
};

std::vector<Face> collect_surface_faces(const elastic::Scene& scene) {
    std::vector<Face> faces;
    int first_vertex = 0;
    for (std::size_t k = 0; k < scene.bodies.size(); ++k) {
        const auto color_index = static_cast<int>(obstacle_colors.size() + k % body_colors.size());
        for (const auto& [a, b, c] : extract_surface(scene.bodies[k])) {
            faces.push_back({{first_vertex + a, first_vertex + b, first_vertex + c}, color_index});
        }
        first_vertex += static_cast<int>(scene.bodies[k].vertices.size());
    }
    return faces;
}

/// Returns the spheres to which the cameras are fitted: the surface vertices of all frames, and the obstacle
/// spheres that lie within three times the extent of the bodies.
std::vector<elastic::Sphere> collect_bounding_spheres(const elastic::Scene& scene,
                                                      std::span<const Face> faces,
                                                      std::span<const std::vector<vec3d>> frames) {
    std::vector<bool> is_drawn(frames.front().size());
    for (const Face& face : faces) {
        is_drawn[face.corners.x] = is_drawn[face.corners.y] = is_drawn[face.corners.z] = true;
    }
    std::vector<elastic::Sphere> bounding_spheres;
    const vec3d reference_point = frames.front()[faces.front().corners.x];
    double max_distance = 0;
    for (const std::vector<vec3d>& positions : frames) {
        for (std::size_t k = 0; k < positions.size(); ++k) {
            if (const double distance = length(positions[k] - reference_point);
                is_drawn[k] && std::isfinite(distance)) {
                bounding_spheres.push_back({positions[k], 0});
                max_distance = std::max(max_distance, distance);
            }
        }
    }
    std::ranges::copy_if(scene.spheres, std::back_inserter(bounding_spheres),
                         [&](const elastic::Sphere& sphere) {
        return length(sphere.center - reference_point) + sphere.radius < 3 * max_distance;
    });
    return bounding_spheres;
}

/// Returns the area-weighted normal of each vertex, or zero for a vertex on a crease, which is shaded flat.
std::vector<vec3d> compute_vertex_normals(std::span<const Face> faces, std::span<const vec3d> positions) {
    constexpr double crease_cosine = 0.8;
    const auto for_each_corner = [&](const auto& visit) {
        for (const auto& [corners, color_index] : faces) {
            const vec3d normal =
                compute_area_normal(positions[corners.x], positions[corners.y], positions[corners.z]);
            for (int k = 0; k < 3; ++k) {
                visit(corners[k], normal);
            }
        }
    };
    std::vector<vec3d> vertex_normals(positions.size());
    for_each_corner(
        [&](int vertex, vec3d normal) { vertex_normals[vertex] = vertex_normals[vertex] + normal; });
    std::ranges::transform(vertex_normals, vertex_normals.begin(), normalize);
    for_each_corner([&](int vertex, vec3d normal) {
        vertex_normals[vertex] = dot(vertex_normals[vertex], normal) >= crease_cosine * length(normal)
                                     ? vertex_normals[vertex]
                                     : vec3d{};
    });
    return vertex_normals;
}

/// Returns the unit vector with `components` in the basis (right, up, front). Right is along x unless `up` is
/// nearly parallel to x.
vec3d make_view_direction(vec3d up, vec3d components) {
    const vec3d front = normalize(cross(std::abs(up.x) < 0.9 ? vec3d{1, 0, 0} : vec3d{0, 1, 0}, up));
    return normalize(components.x * cross(up, front) + components.y * up + components.z * front);
}

/// Renders a scene with one directional light, using a shadow map.
class SceneRenderer {
public:
    SceneRenderer(vec3d up, std::span<const elastic::Sphere> bounding_spheres)
        : up_(up), view_({make_view_direction(up, {-0.5, -0.48, -0.85}),
                          up,
                          {samples_per_axis * panel_size.x, samples_per_axis * panel_size.y},
                          bounding_spheres}),
          shadow_map_({make_view_direction(up, {0.35, -1, -0.55}),
                       up,
                       {shadow_map_size, shadow_map_size},
                       bounding_spheres}) {}

    void rasterize(const elastic::Scene& scene, std::span<const Face> faces,
                   std::span<const vec3d> positions) {
        const std::vector<vec3d> vertex_normals = compute_vertex_normals(faces, positions);
        for (Canvas* canvas : {&view_, &shadow_map_}) {
            canvas->clear();
            for (const auto& [corners, color_index] : faces) {
                const std::array points{positions[corners.x], positions[corners.y], positions[corners.z]};
                const vec3d face_normal = normalize(compute_area_normal(points[0], points[1], points[2]));
                const auto get_normal = [&](int vertex) {
                    return vertex_normals[vertex] == vec3d{} ? face_normal : vertex_normals[vertex];
                };
                canvas->draw(points, {get_normal(corners.x), get_normal(corners.y), get_normal(corners.z)},
                             color_index);
            }
            for (const elastic::Sphere& sphere : scene.spheres) {
                canvas->draw(sphere, sphere_color_index);
            }
        }
        for (const elastic::Plane& plane : scene.planes) {
            view_.draw(plane, plane_color_index);
        }
    }

    /// Returns the supersampled, gamma-encoded color of a pixel of the panel.
    vec3 get_pixel_color(int column, int row) const {
        const vec2i first_sample{samples_per_axis * column, samples_per_axis * row};
        const Canvas::Fragment& first_fragment = view_.at(first_sample.x, first_sample.y);
        const vec3d first_color = shade_sample(first_sample.x, first_sample.y);
        vec3d sum = first_color;
        for (int k = 1; k < samples_per_axis * samples_per_axis; ++k) {
            const vec2i sample{first_sample.x + k % samples_per_axis, first_sample.y + k / samples_per_axis};
            // Reuse the first sample's shading if the color and normal are equal. That covers most of an
            // image, and shadow edges are already filtered.
            const Canvas::Fragment& other = view_.at(sample.x, sample.y);
            const bool has_same_shading =
                other.color_index == first_fragment.color_index && other.normal == first_fragment.normal;
            sum = sum + (has_same_shading ? first_color : shade_sample(sample.x, sample.y));
        }
        const auto encode_gamma = [](double intensity) {
            return std::sqrt(static_cast<float>(intensity)) / samples_per_axis;
        };
        return {encode_gamma(sum.x), encode_gamma(sum.y), encode_gamma(sum.z)};
    }

private:
    vec3d shade_sample(int column, int row) const {
        const auto& [depth, color_index, fragment_normal] = view_.at(column, row);
        if (color_index < 0) {
            return background_color;
        }
        const vec3d normal = normalize({fragment_normal.x, fragment_normal.y, fragment_normal.z});
        double direct = std::max(0.0, -dot(normal, shadow_map_.camera().forward()));
        if (direct > 0) {
            // Offsetting the point along its normal prevents self-shadowing (shadow acne).
            const vec3d point = view_.camera().unproject({column + 0.5, row + 0.5, depth});
            direct *=
                shadow_map_.compute_visibility(point + 2.5 * shadow_map_.camera().pixel_size() * normal);
        }
        const double ambient =
            0.34 + 0.08 * dot(normal, up_) + 0.26 * std::abs(dot(normal, view_.camera().forward()));
        const auto first_body_color_index = static_cast<int>(obstacle_colors.size());
        return (ambient + 0.56 * direct) * (color_index < first_body_color_index
                                                ? obstacle_colors[color_index]
                                                : body_colors[color_index - first_body_color_index]);
    }

    vec3d up_;
    Canvas view_;
    Canvas shadow_map_;
};

} // namespace

std::string render_frame_montage(const elastic::Scene& scene, std::span<const std::vector<vec3d>> frames,
                                 vec3d up) {
    const std::vector<Face> faces = collect_surface_faces(scene);
    SceneRenderer renderer(length(up) > 0 ? normalize(up) : vec3d{0, 1, 0},
                           collect_bounding_spheres(scene, faces, frames));

    const auto frame_count = static_cast<int>(frames.size());
    const int column_count = frame_count == 4 ? 2 : std::min(frame_count, 3);
    const vec2i pitch{panel_size.x + panel_gap, panel_size.y + panel_gap};
    const int width = column_count * pitch.x - panel_gap;
    const int height = static_cast<int>(ceil_div(frame_count, column_count)) * pitch.y - panel_gap;
    std::vector<vec3> pixels(static_cast<std::size_t>(width) * height, {1, 1, 1});
    for (int k = 0; k < frame_count; ++k) {
        renderer.rasterize(scene, faces, frames[k]);
        const int panel_offset = k / column_count * pitch.y * width + k % column_count * pitch.x;
        for (int row = 0; row < panel_size.y; ++row) {
            for (int column = 0; column < panel_size.x; ++column) {
                pixels[panel_offset + row * width + column] = renderer.get_pixel_color(column, row);
            }
        }
    }
    return encode_png(pixels, width);
}

} // namespace weft::formats
