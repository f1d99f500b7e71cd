#include "tools/jobs/elastic_scene.hpp"

#include "tools/formats/meshes.hpp"
#include "tools/formats/npy.hpp"

#include <weft/dsl/join_text.hpp>

#include <format>

namespace weft::jobs {
namespace {

using elastic::Body;
using OptionalPath = std::optional<std::filesystem::path>;

constexpr Bounds length_bounds{1e-9, 1e9};
constexpr Bounds cell_count_bounds{1, INT32_MAX};

template <class Vector>
Vector read_required_vector(Script& script, std::string_view key, Bounds bounds) {
    Vector value{};
    script.get_required(key);
    script.read_vector(key, value, bounds);
    return value;
}

double read_required_real(Script& script, std::string_view key, Bounds bounds) {
    double value = 0;
    script.get_required(key);
    script.visit_real(key, value, bounds);
    return value;
}

void require_nonzero(Script& script, std::string_view key, vec3d direction) {
    script.require(direction != vec3d{}, std::format("\"{}\" must not be zero", key));
}

/// Reads a .npy file that has one `T` per row. `key` is the script key, for error messages.
template <HostType T>
std::vector<T> read_rows(std::string_view key, const std::filesystem::path& path) {
    const formats::NpyFile file(path);
    const Shape row_shape = get_component_shape(type_descriptor<T>);
    if (file.shape().empty() || Shape(file.shape().begin() + 1, file.shape().end()) != row_shape) {
        throw UserError(std::format("{} has shape [{}], but \"{}\" needs [N{}{}]", path.string(),
                                    join_text(file.shape(), ", "), key, row_shape.empty() ? "" : ", ",
                                    join_text(row_shape, ", ")));
    }
    if (file.scalar() == Scalar::Bool) { // A mask would be misread as the indices 0 and 1.
        throw UserError(std::format("{} has dtype bool, but \"{}\" needs {}", path.string(), key,
                                    std::integral<ComponentOf<T>> ? "indices" : "positions"));
    }
    return file.read_values<T>();
}

/// The script keys that define the mesh of a body. Mesh construction is deferred until the other keys have
/// been validated.
class ShapeKeys {
public:
    explicit ShapeKeys(Script& body) {
        read_files(body);
        body.read_object("box", [&](Script& box) {
            const auto size = read_required_vector<vec3d>(box, "size", length_bounds);
            const auto cells = read_required_vector<vec3i>(box, "cells", cell_count_bounds);
            add_mesh_factory(false, [=] { return elastic::box(size, cells); });
        });
        body.read_object("ball", [&](Script& ball) {
            const double radius = read_required_real(ball, "radius", length_bounds);
            int cells = 0;
            ball.get_required("cells");
            ball.visit_integer("cells", cells, {2, cell_count_bounds.high});
            add_mesh_factory(false, [=] { return elastic::ball(radius, cells); });
        });
        body.read_object("sheet", [&](Script& sheet) {
            const auto size = read_required_vector<vec2d>(sheet, "size", length_bounds);
            const auto cells = read_required_vector<vec2i>(sheet, "cells", cell_count_bounds);
            add_mesh_factory(true, [=] { return elastic::sheet(size, cells); });
        });
    }

    bool may_be_cloth() const { return mesh_factories_.size() != 1 || is_cloth_; }

    Body make_mesh(Script& body) const {
        body.require(mesh_factories_.size() == 1,
                     R"(a body needs exactly one of "mesh", "box", "ball", "sheet" and "vertices")");
        return body.with_error_location(mesh_factories_.front());
    }

private:
    void add_mesh_factory(bool is_cloth, std::function<Body()> factory) {
        is_cloth_ = is_cloth;
        mesh_factories_.push_back(std::move(factory));
    }

    void read_files(Script& body) {
        if (const OptionalPath mesh = body.read_path("mesh")) {
            if (const OptionalPath companion = formats::get_companion_path(*mesh)) {
                body.add_input(*companion);
            }
            add_mesh_factory(formats::is_cloth_file(*mesh), [=] { return formats::read_mesh(*mesh); });
        }
        const OptionalPath vertices = body.read_path("vertices");
        const OptionalPath tets = body.read_path("tets");
        const OptionalPath triangles = body.read_path("triangles");
        if (vertices || tets || triangles) {
            add_mesh_factory(!tets, [=] {
                if (!vertices || tets.has_value() == triangles.has_value()) {
                    throw UserError(R"("vertices" must be used with exactly one of "tets" and "triangles")");
                }
                return Body{read_rows<vec3d>("vertices", *vertices),
                            tets ? read_rows<vec4i>("tets", *tets) : std::vector<vec4i>(),
                            triangles ? read_rows<vec3i>("triangles", *triangles) : std::vector<vec3i>()};
            });
        }
    }

    std::vector<std::function<Body()>> mesh_factories_;
    bool is_cloth_ = false;
};

/// The script keys that define the initial transform, velocity and pinned vertices of a body.
class InitialStateKeys {
public:
    explicit InitialStateKeys(Script& body) : start_(body.read_path("start")) {
        body.visit_real("scale", scale_, length_bounds);
        twist_ = read_axis_angle(body, "twist");
        rotation_ = read_axis_angle(body, "rotate");
        body.read_vector("translate", offset_, coordinate_bounds);
        body.read_vector("velocity", velocity_, coordinate_bounds);
        if (const Json* pinned = body.find_value("pinned"); pinned != nullptr && pinned->is_string()) {
            pin_file_ = body.read_path("pinned");
        } else if (pinned != nullptr) {
            body.require(pinned->is_object(),
                         std::format(R"("pinned" must be a file name, or a box with "min" and "max", not {})",
                                     format_json_excerpt(*pinned)));
            body.read_object("pinned", [&](Script& box) {
                constexpr Bounds unlimited{-HUGE_VAL, HUGE_VAL};
                pin_box_ = {read_required_vector<vec3d>(box, "min", unlimited),
                            read_required_vector<vec3d>(box, "max", unlimited)};
            });
        }
    }

    void apply(Body& body) const {
        if (start_) {
            body.start = read_rows<vec3d>("start", *start_);
            if (body.start.size() != body.vertices.size()) {
                throw UserError(std::format("{} has {} positions, but the body has {} vertices",
                                            start_->string(), body.start.size(), body.vertices.size()));
            }
        }
        body.scale(scale_);
        if (twist_) {
            body.twist(twist_->axis, twist_->degrees);
        }
        if (rotation_) {
            body.rotate(rotation_->axis, rotation_->degrees);
        }
        body.translate(offset_);
        body.velocity = velocity_;
        if (pin_file_) {
            body.pinned = read_rows<int>("pinned", *pin_file_);
        }
        if (pin_box_ && body.pin(pin_box_->first, pin_box_->second) == 0) {
            throw UserError(
                R"(the box of "pinned" contains no vertex; it is tested against the transformed positions)");
        }
    }

private:
    struct AxisAngle {
        vec3d axis;
        double degrees;
    };

    static std::optional<AxisAngle> read_axis_angle(Script& body, std::string_view key) {
        std::optional<AxisAngle> axis_angle;
        body.read_object(key, [&](Script& entry) {
            axis_angle = {read_required_vector<vec3d>(entry, "axis", coordinate_bounds),
                          read_required_real(entry, "degrees", {-1e6, 1e6})};
            require_nonzero(entry, "axis", axis_angle->axis);
        });
        return axis_angle;
    }

    OptionalPath start_;
    double scale_ = 1;
    std::optional<AxisAngle> twist_;
    std::optional<AxisAngle> rotation_;
    vec3d offset_{};
    vec3d velocity_{};
    OptionalPath pin_file_;
    std::optional<std::pair<vec3d, vec3d>> pin_box_;
};

Body read_body(Script& entry) {
    const std::string name = entry.find_value("name") != nullptr ? entry.get_string("name") : "";
    const ShapeKeys shape(entry);
    const InitialStateKeys initial_state(entry);
    elastic::Material material;
    entry.get_required("young");
    material.visit(entry, shape.may_be_cloth());
    bool self_contact = true;
    entry.visit_bool("self_contact", self_contact);
    entry.reject_unknown_keys();

    Body body = shape.make_mesh(entry);
    entry.with_error_location([&] { initial_state.apply(body); });
    body.name = name;
    body.material = material;
    body.self_contact = self_contact;
    return body;
}

void read_obstacle(Script& entry, elastic::Scene& scene) {
    const std::size_t previous_count = scene.planes.size() + scene.spheres.size();
    entry.read_object("plane", [&](Script& keys) {
        elastic::Plane& plane = scene.planes.emplace_back();
        keys.read_vector("point", plane.point, coordinate_bounds);
        keys.read_vector("normal", plane.normal, coordinate_bounds);
        require_nonzero(keys, "normal", plane.normal);
    });
    entry.read_object("sphere", [&](Script& keys) {
        elastic::Sphere& sphere = scene.spheres.emplace_back();
        keys.read_vector("center", sphere.center, coordinate_bounds);
        sphere.radius = read_required_real(keys, "radius", length_bounds);
    });
    entry.reject_unknown_keys();
    entry.require(scene.planes.size() + scene.spheres.size() == previous_count + 1,
                  R"(an obstacle needs exactly one of "plane" and "sphere")");
}

} // namespace

elastic::Scene read_scene(Script& script, const Device& device) {
    elastic::Scene scene;
    script.read_each_object("obstacles", [&](Script& entry) { read_obstacle(entry, scene); });
    std::size_t bytes = 0;
    script.read_each_object("bodies", [&](Script& entry) {
        const Body& body = scene.bodies.emplace_back(read_body(entry));
        bytes += std::span(body.vertices).size_bytes() + std::span(body.tets).size_bytes() +
                 std::span(body.triangles).size_bytes();
        entry.with_error_location(
            [&] { device.require_memory(static_cast<double>(bytes), "the meshes up to this body"); });
    });
    script.require(!scene.bodies.empty(), R"("bodies" must list at least one body)");
    return scene;
}

} // namespace weft::jobs
