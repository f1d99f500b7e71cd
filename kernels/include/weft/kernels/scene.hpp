#pragma once

#include <weft/dsl/host_types.hpp>
#include <weft/kernels/settings.hpp>

#include <vector>

#pragma GCC visibility push(default)

/// The scene description of an elastic simulation. Units are meters, kilograms and seconds.
namespace weft::elastic {

struct Material {
    double young = 0; ///< Young's modulus. It must be set.
    double poisson = 0.4;
    double density = 1000;
    /// `thickness` and `bending` apply only to cloth. `bending` is the flexural rigidity, and defaults to
    /// that of a solid plate.
    double thickness = 0.001;
    std::optional<double> bending;

    void visit(SettingsVisitor& visitor, bool is_cloth);
};

/// A solid of tetrahedra, in either orientation, or a cloth of triangles.
struct Body {
    std::vector<vec3d> vertices; ///< Rest positions. A vertex that no element references is fixed.
    std::vector<vec4i> tets;
    std::vector<vec3i> triangles;
    Material material;
    std::vector<vec3d> start; ///< Initial positions. If empty, they equal `vertices`.
    vec3d velocity{};
    std::vector<int> pinned; ///< Indices of the vertices that are fixed at their initial positions.
    bool self_contact = true;
    std::string name; ///< Used in error messages. Defaults to "bodies[k]".

    // These functions transform both `vertices` and `start`. Rotation is about the origin.
    void scale(double factor);
    void rotate(vec3d axis, double degrees);
    void translate(vec3d offset);

    /// Twists `start` about the line along `axis` through the center of its bounding box. The angle increases
    /// linearly along `axis` from 0 to `degrees`.
    void twist(vec3d axis, double degrees);
    /// Pins the vertices whose initial positions are in the box from `low` to `high`, and returns their
    /// count.
    int pin(vec3d low, vec3d high);
};

/// Returns a box from the origin to `size`, with six tetrahedra per cell. The z index of the vertices varies
/// fastest.
Body box(vec3d size, vec3i cells);
/// Returns a ball centered at the origin, with `cells` cells along its diameter.
Body ball(double radius, int cells);
/// Returns a cloth from the origin to (size.x, 0, size.y), with two triangles per cell.
Body sheet(vec2d size, vec2i cells);

/// A half-space obstacle. `normal` points into the free side.
struct Plane {
    vec3d point{};
    vec3d normal{0, 1, 0};
};

struct Sphere {
    vec3d center{};
    double radius = 1;
};

struct Scene {
    std::vector<Body> bodies;
    std::vector<Plane> planes;
    std::vector<Sphere> spheres;
};

/// Returns the triangles of a cloth, or the outward-oriented boundary faces of a solid. Throws `UserError` if
/// the mesh is invalid.
std::vector<vec3i> extract_surface(const Body& body);

} // namespace weft::elastic

#pragma GCC visibility pop
