#include "kernels/elastic/host/eigen.hpp"
#include "kernels/elastic/model.hpp"

#include <weft/kernels/elastic.hpp>

#include <format>
#include <numbers>

namespace weft::elastic {
namespace {

constexpr Bounds length_bounds{1e-9, 1e9};

Vector3d normalize_axis(vec3d axis) {
    const Vector3d vector = as_eigen(axis);
    if (!vector.allFinite() || vector.isZero(0)) {
        throw UserError(
            std::format("\"axis\" must be finite and nonzero, not ({}, {}, {})", axis.x, axis.y, axis.z));
    }
    return vector.stableNormalized();
}

Eigen::AngleAxisd make_rotation(const Vector3d& direction, double degrees) {
    return {degrees * std::numbers::pi / 180, direction};
}

template <class Transform>
void transform_positions(Body& body, const Transform& transform) {
    for (std::vector<vec3d>* points : {&body.vertices, &body.start}) {
        for (vec3d& point : *points) {
            point = as_vec(transform(as_eigen(point)));
        }
    }
}

void check_lattice(std::initializer_list<double> sizes, std::initializer_list<int> cells,
                   int elements_per_cell) {
    for (const double size : sizes) {
        SettingsValidator::check("size", size, length_bounds);
    }
    double element_count = elements_per_cell;
    for (const int count : cells) {
        SettingsValidator::check("cells", count, {1, max_element_count});
        element_count *= count;
    }
    if (element_count > max_element_count) {
        throw UserError(std::format("\"cells\" would give {} elements, but a scene can have at most {}",
                                    element_count, max_element_count));
    }
}

/// Splits each cell into the six tetrahedra around its diagonal (Kuhn triangulation). On each axis, cells
/// with an index below `mirrored_cell_count` are reflected.
Body make_lattice(vec3d size, vec3i cells, int mirrored_cell_count) {
    check_lattice({size.x, size.y, size.z}, {cells.x, cells.y, cells.z}, 6);
    const vec3i strides{(cells.y + 1) * (cells.z + 1), cells.z + 1, 1};
    Body body;
    for (int vertex = 0; vertex < (cells.x + 1) * strides.x; ++vertex) {
        const vec3i grid_index{vertex / strides.x, vertex % strides.x / strides.y, vertex % strides.y};
        body.vertices.push_back({size.x * grid_index.x / cells.x, size.y * grid_index.y / cells.y,
                                 size.z * grid_index.z / cells.z});
        if (grid_index.x == cells.x || grid_index.y == cells.y || grid_index.z == cells.z) {
            continue;
        }
        int first = vertex;
        vec3i signed_strides = strides;
        for (int axis = 0; axis < 3; ++axis) {
            if (grid_index[axis] < mirrored_cell_count) {
                first += strides[axis];
                signed_strides[axis] = -strides[axis];
            }
        }
        std::array order{0, 1, 2};
        do {
            const int second = first + signed_strides[order[0]];
            const int third = second + signed_strides[order[1]];
            body.tets.push_back({first, second, third, third + signed_strides[order[2]]});
        } while (std::ranges::next_permutation(order).found);
    }
    return body;
}

} // namespace

void Material::visit(SettingsVisitor& visitor, bool is_cloth) {
    visitor.visit_real("young", young, {1e-3, 1e13});
    visitor.visit_real("poisson", poisson, {-0.99, 0.4999});
    visitor.visit_real("density", density, {1e-6, 1e9});
    if (is_cloth) {
        visitor.visit_real("thickness", thickness, length_bounds);
        bending =
            bending.value_or(young * thickness * thickness * thickness / (12 * (1 - poisson * poisson)));
        visitor.visit_real("bending", bending, {0, 1e40});
    }
}

void Settings::visit(SettingsVisitor& visitor) {
    static constexpr std::array<std::string_view, 4> solvers{"jgs2", "jgs2_local", "vbd", "newton"};
    static constexpr std::array<std::string_view, 2> schedules{"jacobi", "gauss_seidel"};
    visitor.visit_choice("solver", solver, solvers);
    visitor.visit_choice("schedule", schedule, schedules);
    visitor.visit_real("time_step", time_step, {1e-9, 1e6});
    visitor.visit_real("tolerance", tolerance, {0, 1});
    max_iterations = max_iterations.value_or(solver == "vbd" ? 100'000 : 500);
    visitor.visit_integer("max_iterations", max_iterations, {1, 1e9});
    visitor.visit_real("contact_distance", contact_distance, length_bounds);
    visitor.visit_real("friction", friction, {0, 100});
    visitor.visit_real("rest_memory", rest_memory, {0.01, 1e6});
}

void Body::scale(double factor) {
    SettingsValidator::check("scale", factor, length_bounds);
    transform_positions(*this, [&](const Vector3d& point) -> Vector3d { return factor * point; });
}

void Body::rotate(vec3d axis, double degrees) {
    const Matrix3d rotation = make_rotation(normalize_axis(axis), degrees).matrix();
    transform_positions(*this, [&](const Vector3d& point) -> Vector3d { return rotation * point; });
}

void Body::translate(vec3d offset) {
    transform_positions(*this, [&](const Vector3d& point) -> Vector3d { return point + as_eigen(offset); });
}

void Body::twist(vec3d axis, double degrees) {
    const Vector3d direction = normalize_axis(axis);
    start = start.empty() ? vertices : start;
    Eigen::AlignedBox3d bounds;
    Eigen::AlignedBox1d axial_range;
    for (const vec3d& point : start) {
        bounds.extend(as_eigen(point));
        axial_range.extend(direction.transpose() * as_eigen(point));
    }
    for (vec3d& point : start) {
        const double axial_offset = direction.dot(as_eigen(point)) - axial_range.min()(0);
        if (axial_offset > 0) {
            point = as_vec(bounds.center() +
                           make_rotation(direction, degrees * axial_offset / axial_range.volume()) *
                               (as_eigen(point) - bounds.center()));
        }
    }
}

int Body::pin(vec3d low, vec3d high) {
    const Eigen::AlignedBox3d region(as_eigen(low), as_eigen(high));
    const std::vector<vec3d>& points = start.empty() ? vertices : start;
    const double tolerance = 1e-9 * compute_bounding_diagonal(points);
    const std::size_t previous_count = pinned.size();
    for (int k = 0; k < std::ssize(points); ++k) {
        if (!region.isEmpty() && region.exteriorDistance(as_eigen(points[k])) <= tolerance) {
            pinned.push_back(k);
        }
    }
    return static_cast<int>(pinned.size() - previous_count);
}

Body box(vec3d size, vec3i cells) {
    return make_lattice(size, cells, 0);
}

/// Maps the concentric shells of a cube lattice toward spheres. The cell diagonals point outward, so no
/// tetrahedron becomes degenerate.
Body ball(double radius, int cells) {
    SettingsValidator::check("radius", radius, length_bounds);
    SettingsValidator::check("cells", cells, {2, max_element_count});
    Body body = make_lattice({2, 2, 2}, {cells, cells, cells}, cells / 2);
    transform_positions(body, [&](const Vector3d& corner) -> Vector3d {
        const Vector3d point = corner - Vector3d::Ones();
        const double shell = point.lpNorm<Eigen::Infinity>();
        return radius * ((1 - shell) * point + shell * shell * point.normalized());
    });
    return body;
}

Body sheet(vec2d size, vec2i cells) {
    check_lattice({size.x, size.y}, {cells.x, cells.y}, 2);
    Body body;
    for (int i = 0; i <= cells.x; ++i) {
        for (int k = 0; k <= cells.y; ++k) {
            const int a = static_cast<int>(body.vertices.size());
            const std::array quad{a, a + 1, a + cells.y + 2, a + cells.y + 1};
            body.vertices.push_back({size.x * i / cells.x, 0, size.y * k / cells.y});
            // Diagonals alternate, so that bending has no preferred direction.
            for (int half = 0; half < 2 && i < cells.x && k < cells.y; ++half) {
                const int first = ((i + k) % 2) + (2 * half);
                body.triangles.push_back(
                    {quad.at(first), quad.at((first + 1) % 4), quad.at((first + 2) % 4)});
            }
        }
    }
    return body;
}

} // namespace weft::elastic
