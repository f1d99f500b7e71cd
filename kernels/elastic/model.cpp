#include "kernels/elastic/model.hpp"

#include "kernels/elastic/host/eigen.hpp"

#include <Eigen/LU>

#include <format>
#include <ranges>

namespace weft::elastic {
namespace {

/// An element is degenerate if its volume or area, after scaling its longest edge to 1, is below this value.
constexpr double degeneracy_threshold = 1e-10;
constexpr double max_coordinate = 1e12;

template <class... Values>
void check_input(bool condition, std::format_string<Values...> message, Values&&... values) {
    if (!condition) {
        throw UserError(std::format(message, std::forward<Values>(values)...));
    }
}

bool is_in_range(const vec3d& v) {
    return (as_eigen(v).array().abs() <= max_coordinate).all();
}

std::string format_vector(const vec3d& v) {
    return std::format("({}, {}, {})", v.x, v.y, v.z);
}

void check_points(std::span<const vec3d> points, const char* label) {
    const auto invalid_point = std::ranges::find_if_not(points, is_in_range);
    check_input(invalid_point == points.end(),
                "{} {} is not finite, or has a coordinate whose magnitude exceeds {}", label,
                invalid_point - points.begin(), max_coordinate);
}

template <int N>
void check_indices(const std::vector<vec<int, N>>& elements, std::size_t vertex_count, const char* label) {
    for (std::size_t k = 0; k < elements.size() * N; ++k) {
        const int index = elements[k / N][k % N];
        check_input(index >= 0 && std::cmp_less(index, vertex_count),
                    "{} {} references vertex {}, but there are {} vertices", label, k / N, index,
                    vertex_count);
    }
}

void check_mesh(const Body& body) {
    check_input(body.tets.empty() != body.triangles.empty(),
                R"(exactly one of "tets" and "triangles" must be non-empty; got {} tets and {} triangles)",
                body.tets.size(), body.triangles.size());
    check_points(body.vertices, "vertex");
    check_indices(body.tets, body.vertices.size(), "tet");
    check_indices(body.triangles, body.vertices.size(), "triangle");
}

Matrix3d compute_edge_matrix(std::span<const vec3d> points, const vec4i& corners) {
    Matrix3d edges;
    for (int k = 0; k < 3; ++k) {
        edges.col(k) = as_eigen(points[corners[k + 1]]) - as_eigen(points[corners.x]);
    }
    return edges;
}

/// Returns tet `index` of `body`, with its corners ordered so that its volume is positive.
vec4i orient_tet(const Body& body, int index) {
    const vec4i tet = body.tets[index];
    const Matrix3d edges = compute_edge_matrix(body.vertices, tet);
    const double max_edge_length = edges.colwise().norm().maxCoeff();
    check_input(std::abs(edges.determinant()) >
                    degeneracy_threshold * max_edge_length * max_edge_length * max_edge_length,
                "tet {} is degenerate; its vertices are {}, {}, {} and {}", index, tet.x, tet.y, tet.z,
                tet.w);
    return edges.determinant() > 0 ? tet : vec4i{tet.x, tet.y, tet.w, tet.z};
}

/// A face of a tet or an edge of a triangle. Sorting makes the copies of a shared facet adjacent.
struct Facet {
    std::array<int, 3> sorted_vertices;
    int element;
    int opposite_vertex; ///< The element's vertex that is not on the facet.

    auto operator<=>(const Facet&) const = default;
};

template <class Visit>
void for_each_facet_group(std::vector<Facet> facets, const Visit& visit) {
    std::ranges::for_each(facets, [](Facet& facet) { std::ranges::sort(facet.sorted_vertices); });
    std::ranges::sort(facets);
    for (auto first = facets.begin(); first != facets.end();) {
        const auto last = std::find_if(
            first, facets.end(), [&](const Facet& s) { return s.sorted_vertices != first->sorted_vertices; });
        visit(std::span<const Facet>(first, last));
        first = last;
    }
}

/// The weighted sum of the corners is the edge length times the bending angle, divided by the square root of
/// the area (Bergou et al., "A quadratic bending model for inextensible surfaces").
Hinge make_hinge(std::span<const vec3d> points, const vec4i& corners, double rigidity) {
    const Matrix3d edges = compute_edge_matrix(points, corners);
    const Vector3d shared_edge = edges.col(0);
    Eigen::Vector4d weights = Eigen::Vector4d::Zero();
    double area = 0;
    for (const int triangle : {1, 2}) {
        const double twice_area = shared_edge.cross(edges.col(triangle)).norm();
        const double cotangent = shared_edge.dot(edges.col(triangle)) / twice_area;
        weights(triangle + 1) = -shared_edge.squaredNorm() / twice_area;
        weights(1) += cotangent;
        area += twice_area / 2;
    }
    weights(0) = -weights.sum();
    const double curvature = (edges * weights.tail<3>()).norm();
    const double scale = std::sqrt(rigidity / area);
    weights *= scale;
    return {corners,
            {weights(0), weights(1), weights(2), weights(3)},
            curvature > 1e-6 * shared_edge.norm() ? scale * curvature : 0};
}

/// Validates one body and appends it to a model.
class BodyAppender {
public:
    BodyAppender(Model& model, const Body& body, double time_step)
        : model_(model), body_(body), material_(body.material), first_vertex_(model.vertex_count()),
          inertia_per_volume_(material_.density / (time_step * time_step)) {
        SettingsValidator validator;
        material_.visit(validator, body.tets.empty());
    }

    void append(const std::string& name) {
        const int first_face = static_cast<int>(model_.faces.size());
        for (const vec3i& face : extract_surface(body_)) {
            model_.faces.push_back({first_vertex_ + face.x, first_vertex_ + face.y, first_vertex_ + face.z});
        }
        add_vertices();
        for (int k = 0; k < std::ssize(body_.tets); ++k) {
            const vec4i tet = orient_tet(body_, k);
            const Matrix3d edges = compute_edge_matrix(body_.vertices, tet);
            model_.tets.push_back(make_simplex(tet, edges, edges.determinant() / 6, 2));
        }
        add_cloth();
        for (const int vertex : body_.pinned) {
            check_input(vertex >= 0 && vertex < std::ssize(body_.vertices),
                        "\"pinned\" references vertex {}, but there are {} vertices", vertex,
                        body_.vertices.size());
            model_.inertia[first_vertex_ + vertex] = 0;
        }
        for (int vertex = first_vertex_; vertex < model_.vertex_count(); ++vertex) {
            model_.start_velocities.push_back(model_.is_free(vertex) ? body_.velocity : vec3d{});
        }
        model_.bodies.push_back({name, first_vertex_, model_.vertex_count(), first_face,
                                 static_cast<int>(model_.faces.size()), !body_.tets.empty(),
                                 body_.self_contact});
    }

private:
    void add_vertices() {
        const std::vector<vec3d>& start = body_.start.empty() ? body_.vertices : body_.start;
        check_input(start.size() == body_.vertices.size(),
                    "\"start\" has {} positions, but there are {} vertices", start.size(),
                    body_.vertices.size());
        check_points(start, "in \"start\", vertex");
        check_input(is_in_range(body_.velocity),
                    "\"velocity\" must have finite components of magnitude at most {}, not {}",
                    max_coordinate, format_vector(body_.velocity));
        model_.rest_positions.append_range(body_.vertices);
        model_.start_positions.append_range(start);
        model_.inertia.resize(model_.rest_positions.size());
        model_.body_indices.resize(model_.rest_positions.size(), static_cast<int>(model_.bodies.size()));
    }

    vec4i to_scene_indices(const vec4i& c) const {
        return {first_vertex_ + c.x, first_vertex_ + c.y, first_vertex_ + c.z, first_vertex_ + c.w};
    }

    /// `confined_axis_count` is the number of transverse directions that resist a stretch: 2 for a solid, and
    /// 1 for cloth, which is in plane stress.
    Simplex make_simplex(const vec4i& corners, const Matrix3d& edges, double volume,
                         int confined_axis_count) {
        for (int k = 0; k < count_corners(corners); ++k) {
            model_.inertia[first_vertex_ + corners[k]] +=
                inertia_per_volume_ * volume / count_corners(corners);
        }
        const double mu = material_.young / (2 * (1 + material_.poisson));
        return {to_scene_indices(corners), as_mat(edges.inverse()), volume, mu,
                2 * mu * material_.poisson / (1 - confined_axis_count * material_.poisson)};
    }

    void add_cloth() {
        std::vector<Facet> facets;
        for (int k = 0; k < std::ssize(body_.triangles); ++k) {
            const auto [a, b, c] = body_.triangles[k];
            Matrix3d edges = compute_edge_matrix(body_.vertices, {a, b, c, a});
            const Vector3d normal = edges.col(0).cross(edges.col(1));
            check_input(normal.norm() > degeneracy_threshold * edges.colwise().squaredNorm().maxCoeff(),
                        "triangle {} is degenerate; its vertices are {}, {} and {}", k, a, b, c);
            edges.col(2) = normal.normalized();
            model_.triangles.push_back(
                make_simplex({a, b, c, a}, edges, material_.thickness * normal.norm() / 2, 1));
            facets.insert(facets.end(), {{{-1, a, b}, k, c}, {{-1, b, c}, k, a}, {{-1, c, a}, k, b}});
        }
        for_each_facet_group(std::move(facets), [&](std::span<const Facet> incident_facets) {
            for (std::size_t k = 1; k < incident_facets.size(); ++k) {
                const auto& [edge, element, opposite_vertex] = incident_facets[k - 1];
                check_input(opposite_vertex != incident_facets[k].opposite_vertex,
                            "triangles {} and {} have the same vertices", element,
                            incident_facets[k].element);
                if (material_.bending > 0) {
                    const vec4i corners = to_scene_indices(
                        {edge[1], edge[2], opposite_vertex, incident_facets[k].opposite_vertex});
                    model_.hinges.push_back(make_hinge(model_.rest_positions, corners, *material_.bending));
                }
            }
        });
    }

    Model& model_;
    const Body& body_;
    Material material_;
    int first_vertex_;
    double inertia_per_volume_;
};

std::vector<Obstacle> build_obstacles(const Scene& scene) {
    constexpr std::size_t max_obstacle_count = 256;
    check_input(scene.planes.size() + scene.spheres.size() <= max_obstacle_count,
                "the scene has {} obstacles; the maximum is {}", scene.planes.size() + scene.spheres.size(),
                max_obstacle_count);
    std::vector<Obstacle> obstacles;
    for (const auto& [point, normal] : scene.planes) {
        check_input(is_in_range(point) && is_in_range(normal) && normal != vec3d{},
                    R"(plane {}: "point" must be finite and "normal" finite and nonzero; got {} and {})",
                    obstacles.size(), format_vector(point), format_vector(normal));
        obstacles.push_back({point, as_vec(as_eigen(normal).stableNormalized()), 0});
    }
    for (const auto& [center, radius] : scene.spheres) {
        check_input(is_in_range(center) && radius > 0 && radius <= max_coordinate,
                    R"(sphere {}: "center" must be finite and "radius" finite and positive; got {} and {})",
                    obstacles.size() - scene.planes.size(), format_vector(center), radius);
        obstacles.push_back({center, {}, radius});
    }
    return obstacles;
}

void build_connectivity(Model& model) {
    model.corners.append_range(model.tets | std::views::transform(&Simplex::corners));
    model.corners.append_range(model.triangles | std::views::transform(&Simplex::corners));
    model.corners.append_range(model.hinges | std::views::transform(&Hinge::corners));
    model.incident_corners = IndexLists::build(model.rest_positions.size(), [&](const auto& add) {
        for (int element = 0; element < std::ssize(model.corners); ++element) {
            for (int k = 0; k < count_corners(model.corners[element]); ++k) {
                add(model.corners[element][k], (4 * element) + k);
            }
        }
    });
    model.neighbors = IndexLists::build_sorted_unique(model.rest_positions.size(), [&](const auto& add) {
        for (const vec4i& corners : model.corners) {
            for (const auto [a, b] : element_edges) {
                if (b < count_corners(corners)) {
                    add(corners[a], corners[b]);
                    add(corners[b], corners[a]);
                }
            }
        }
    });
}

void compute_length_scales(Model& model, double contact_distance) {
    std::vector<vec3d> free_positions;
    for (int i = 0; i < model.vertex_count(); ++i) {
        if (model.is_free(i)) {
            free_positions.push_back(model.start_positions[i]);
        }
    }
    double max_face_size = 0;
    for (const auto& [a, b, c] : model.faces) {
        max_face_size = std::max(
            max_face_size, compute_bounding_diagonal(std::array{
                               model.rest_positions[a], model.rest_positions[b], model.rest_positions[c]}));
    }
    model.scene_size = compute_bounding_diagonal(free_positions);
    // A single body has only self-contact, so its search radius is limited to the mesh resolution.
    model.surface_contact_distance =
        model.bodies.size() > 1 ? contact_distance : std::min(contact_distance, max_face_size / 4);
    model.touch_tolerance = 1e-4 * std::min(contact_distance, max_face_size);
}

} // namespace

double compute_distance(const vec3d& a, const vec3d& b) {
    return (as_eigen(a) - as_eigen(b)).norm();
}

double compute_bounding_diagonal(std::span<const vec3d> points) {
    Eigen::AlignedBox3d bounds;
    std::ranges::for_each(points, [&](const vec3d& point) { bounds.extend(as_eigen(point)); });
    return points.empty() ? 0 : bounds.diagonal().norm();
}

std::vector<vec3i> extract_surface(const Body& body) {
    check_mesh(body);
    std::vector<Facet> facets;
    facets.reserve(4 * body.tets.size());
    for (int k = 0; k < std::ssize(body.tets); ++k) {
        const auto [a, b, c, d] = orient_tet(body, k);
        facets.insert(facets.end(),
                      {{{b, c, d}, k, a}, {{a, c, d}, k, b}, {{a, b, d}, k, c}, {{a, b, c}, k, d}});
    }
    std::vector<vec3i> faces = body.triangles;
    for_each_facet_group(std::move(facets), [&](std::span<const Facet> incident_facets) {
        const auto [a, b, c] = incident_facets[0].sorted_vertices;
        const auto is_on_positive_side = [&](const Facet& facet) {
            return compute_edge_matrix(body.vertices, {facet.sorted_vertices[0], facet.sorted_vertices[1],
                                                       facet.sorted_vertices[2], facet.opposite_vertex})
                       .determinant() > 0;
        };
        if (incident_facets.size() == 1) {
            faces.push_back(is_on_positive_side(incident_facets[0]) ? vec3i{a, c, b} : vec3i{a, b, c});
        }
        for (std::size_t k = 1; k < incident_facets.size(); ++k) {
            for (const Facet& other : incident_facets.first(k)) {
                check_input(
                    is_on_positive_side(other) != is_on_positive_side(incident_facets[k]),
                    "tets {} and {} overlap: both are on the same side of their shared face {}, {}, {}",
                    other.element, incident_facets[k].element, a, b, c);
            }
        }
    });
    return faces;
}

Model::Model(const Scene& scene, const Settings& settings) : obstacles(build_obstacles(scene)) {
    check_input(!scene.bodies.empty(), R"("bodies" is empty; it must contain at least one body)");
    check_input(is_in_range(settings.gravity),
                "\"gravity\" must have finite components of magnitude at most {}, not {}", max_coordinate,
                format_vector(settings.gravity));
    for (const Body& body : scene.bodies) {
        const std::string name = body.name.empty() ? std::format("bodies[{}]", bodies.size()) : body.name;
        try {
            BodyAppender(*this, body, settings.time_step).append(name);
        } catch (const UserError& error) {
            throw UserError(std::format("{}: {}", name, error.what()));
        }
    }
    build_connectivity(*this);
    compute_length_scales(*this, settings.contact_distance);
}

} // namespace weft::elastic
