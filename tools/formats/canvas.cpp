#include "tools/formats/canvas.hpp"

#include "tools/formats/vectors.hpp"

#include <algorithm>

namespace weft::formats {

Camera::Camera(vec3d forward, vec3d up, vec2i resolution, std::span<const elastic::Sphere> bounding_spheres)
    : forward_(normalize(forward)), right_(normalize(cross(forward, up))), down_(cross(forward_, right_)),
      resolution_(resolution) {
    vec3d low{HUGE_VAL, HUGE_VAL, HUGE_VAL};
    vec3d high = -1 * low;
    for (const auto& [center, radius] : bounding_spheres) {
        const vec3d view_position = to_view_space(center);
        for (int k = 0; k < 3; ++k) {
            low[k] = std::min(low[k], view_position[k] - radius);
            high[k] = std::max(high[k], view_position[k] + radius);
        }
    }
    constexpr double margin = 1.15;
    pixel_size_ = margin * std::max((high.x - low.x) / resolution.x, (high.y - low.y) / resolution.y);
    corner_ =
        to_world_space(0.5 * (low + high) - pixel_size_ * vec3d{0.5 * resolution.x, 0.5 * resolution.y, 0});
}

vec3d Camera::to_view_space(vec3d offset) const {
    return {dot(offset, right_), dot(offset, down_), dot(offset, forward_)};
}

vec3d Camera::to_world_space(vec3d components) const {
    return components.x * right_ + components.y * down_ + components.z * forward_;
}

vec3d Camera::project(vec3d point) const {
    return (1 / pixel_size_) * to_view_space(point - corner_);
}

vec3d Camera::unproject(vec3d projected) const {
    return corner_ + pixel_size_ * to_world_space(projected);
}

void Canvas::clear() {
    fragments_.assign(static_cast<std::size_t>(camera_.resolution().x) * camera_.resolution().y, Fragment());
}

template <class Visit>
void Canvas::for_each_pixel(vec2d low, vec2d high, const Visit& visit) const {
    // Returns the index of the first pixel whose center is at or beyond `edge`, or 0 if `edge` is NaN.
    const auto find_first_pixel = [](double edge, int count) {
        return edge > 0 ? static_cast<int>(std::ceil(std::min<double>(edge, count) - 0.5)) : 0;
    };
    const auto [column_count, row_count] = camera_.resolution();
    const vec2i begin{find_first_pixel(low.x, column_count), find_first_pixel(low.y, row_count)};
    const vec2i end{find_first_pixel(high.x, column_count), find_first_pixel(high.y, row_count)};
    for (int row = begin.y; row < end.y; ++row) {
        for (int column = begin.x; column < end.x; ++column) {
            visit(column + 0.5, row + 0.5);
        }
    }
}

void Canvas::write_fragment(vec3d projected, vec3d normal, int color_index) {
    Fragment& fragment =
        fragments_[static_cast<int>(projected.y) * camera_.resolution().x + static_cast<int>(projected.x)];
    if (projected.z < fragment.depth) {
        fragment = {
            static_cast<float>(projected.z),
            color_index,
            {static_cast<float>(normal.x), static_cast<float>(normal.y), static_cast<float>(normal.z)}};
    }
}

void Canvas::draw(const std::array<vec3d, 3>& corners, const std::array<vec3d, 3>& normals, int color_index) {
    const vec3d a = camera_.project(corners[0]);
    const vec3d b = camera_.project(corners[1]);
    const vec3d c = camera_.project(corners[2]);
    const double area = compute_area_normal(a, b, c).z;
    const double normal_sign = area > 0 ? -1 : 1;
    for_each_pixel({std::min({a.x, b.x, c.x}), std::min({a.y, b.y, c.y})},
                   {std::max({a.x, b.x, c.x}), std::max({a.y, b.y, c.y})}, [&](double x, double y) {
        // Adjacent triangles compute exactly opposite signed areas for their shared edge, so
        // rasterization is watertight.
        const vec3d pixel_center{x, y, 0};
        const vec3d weights = (1 / area) * vec3d{compute_area_normal(pixel_center, b, c).z,
                                                 compute_area_normal(pixel_center, c, a).z,
                                                 compute_area_normal(pixel_center, a, b).z};
        if (weights.x >= 0 && weights.y >= 0 && weights.z >= 0) {
            write_fragment({x, y, dot(weights, {a.z, b.z, c.z})},
                           normal_sign *
                               (weights.x * normals[0] + weights.y * normals[1] + weights.z * normals[2]),
                           color_index);
        }
    });
}

void Canvas::draw(const elastic::Sphere& sphere, int color_index) {
    const vec3d center = camera_.project(sphere.center);
    const double radius = sphere.radius / camera_.pixel_size();
    for_each_pixel({center.x - radius, center.y - radius}, {center.x + radius, center.y + radius},
                   [&](double x, double y) {
        const vec3d offset{x - center.x, y - center.y, 0};
        if (const double height_squared = radius * radius - dot(offset, offset); height_squared >= 0) {
            const vec3d hit{x, y, center.z - std::sqrt(height_squared)};
            write_fragment(hit, (1 / sphere.radius) * (camera_.unproject(hit) - sphere.center), color_index);
        }
    });
}

void Canvas::draw(const elastic::Plane& plane, int color_index) {
    const vec3d normal = normalize(plane.normal);
    const vec3d point = camera_.project(plane.point);
    const vec3d view_normal = camera_.project(plane.point + camera_.pixel_size() * normal) - point;
    if (view_normal.z < 0) {
        for_each_pixel({0, 0}, {HUGE_VAL, HUGE_VAL}, [&](double x, double y) {
            write_fragment({x, y, dot(view_normal, point - vec3d{x, y, 0}) / view_normal.z}, normal,
                           color_index);
        });
    }
}

double Canvas::compute_visibility(vec3d point) const {
    constexpr double filter_radius = 1.5;
    const vec3d view_position = camera_.project(point);
    double occluded_area = 0;
    for_each_pixel({view_position.x - filter_radius, view_position.y - filter_radius},
                   {view_position.x + filter_radius, view_position.y + filter_radius},
                   [&](double x, double y) {
        if (at(static_cast<int>(x), static_cast<int>(y)).depth < view_position.z) {
            const auto compute_overlap = [](double distance) {
                return std::min(1.0, filter_radius - std::abs(distance));
            };
            occluded_area += compute_overlap(x - view_position.x) * compute_overlap(y - view_position.y);
        }
    });
    constexpr double filter_width = 2 * filter_radius - 1;
    return 1 - occluded_area / (filter_width * filter_width);
}

} // namespace weft::formats
