#pragma once

#include <weft/kernels/scene.hpp>

#include <array>
#include <limits>

/// A software rasterizer. It runs on the host, because compiling kernels would take longer than rendering one
/// image.
namespace weft::formats {

/// An orthographic camera.
class Camera {
public:
    /// Looks along `forward`, with the view fitted to `bounding_spheres`, whose radii may be 0. `up` must not
    /// be parallel to `forward`.
    Camera(vec3d forward, vec3d up, vec2i resolution, std::span<const elastic::Sphere> bounding_spheres);

    /// Returns the column, row and depth of `point`, all in pixels.
    vec3d project(vec3d point) const;
    vec3d unproject(vec3d projected) const;

    vec3d forward() const { return forward_; }
    vec2i resolution() const { return resolution_; }
    double pixel_size() const { return pixel_size_; }

private:
    vec3d to_view_space(vec3d offset) const;
    vec3d to_world_space(vec3d components) const;

    vec3d forward_;
    vec3d right_;
    vec3d down_;
    vec2i resolution_;
    vec3d corner_{};
    double pixel_size_ = 1;
};

/// A geometry buffer with one fragment per pixel center. A `color_index` is any non-negative number chosen by
/// the caller.
class Canvas {
public:
    struct Fragment {
        float depth = std::numeric_limits<float>::infinity();
        int color_index = -1;
        vec3 normal{}; ///< Faces the camera; not normalized.
    };

    explicit Canvas(const Camera& camera) : camera_(camera) {}

    /// Resets all fragments. Call it before rendering each image.
    void clear();

    /// Draws a two-sided triangle. `normals` are the vertex normals.
    void draw(const std::array<vec3d, 3>& corners, const std::array<vec3d, 3>& normals, int color_index);
    void draw(const elastic::Sphere& sphere, int color_index);
    /// Draws `plane` only if it faces the camera, so that the near walls of a container occlude nothing.
    void draw(const elastic::Plane& plane, int color_index);

    const Camera& camera() const { return camera_; }
    const Fragment& at(int column, int row) const {
        return fragments_[row * camera_.resolution().x + column];
    }
    /// Returns the visibility of `point`, from 0 (occluded) to 1, filtered over neighboring pixels to soften
    /// occluder edges.
    double compute_visibility(vec3d point) const;

private:
    /// Calls `visit` with the center of each pixel in the rectangle from `low` to `high`.
    template <class Visit>
    void for_each_pixel(vec2d low, vec2d high, const Visit& visit) const;
    void write_fragment(vec3d projected, vec3d normal, int color_index);

    Camera camera_;
    std::vector<Fragment> fragments_;
};

} // namespace weft::formats
