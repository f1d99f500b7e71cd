#include <weft/kernels/spatial.hpp>

#include <format>

namespace weft {
namespace {

using spatial::Disc;

/// Returns zero if `v` is too short or too long to normalize accurately.
Vec3 normalize_or_zero(const Vec3& v) {
    return select((length_sq(v) > 1e-30) & (length_sq(v) < 1e30), normalize(v), Vec3());
}

/// Enlarges `disc` to cover the rounding error of its construction and of distance queries against it.
Var<Disc> pad_disc(Var<Disc> disc) {
    const Float margin = 0x1p-21 * (max(abs(disc.center)) + disc.radius);
    disc.radius += margin;
    disc.thickness += margin;
    return disc;
}

Var<Disc> fit_disc(const std::array<Vec3, 3>& corners) {
    const auto& [a, b, c] = corners;
    const Vec3 box_center = 0.5 * (min(min(a, b), c) + max(max(a, b), c));
    Var<Disc> disc;
    disc.normal = normalize_or_zero(cross(b - a, c - a));
    disc.center = box_center - dot(box_center - a, disc.normal) * disc.normal;
    for (const Vec3& corner : corners) {
        disc.radius = max(disc.radius, length(corner - disc.center));
        disc.thickness = max(disc.thickness, abs(dot(corner - disc.center, disc.normal)));
    }
    return pad_disc(disc);
}

Var<Disc> fit_disc(const Var<Disc>& first, const Var<Disc>& second, const Var<spatial::NodePair>& boxes) {
    Var<Disc> disc;
    disc.center = 0.5 * (first.center + second.center);
    disc.normal = normalize_or_zero(first.normal + sign(dot(first.normal, second.normal)) * second.normal);
    for (int k = 0; const Var<Disc>& child : {first, second}) {
        const Vec3 offset = child.center - disc.center;
        const Vec3 low(boxes[k], boxes[k + 1], boxes[k + 2]);
        const Vec3 high(boxes[k + 3], boxes[k + 4], boxes[k + 5]);
        const Float to_farthest_corner = length(max(abs(low - disc.center), abs(high - disc.center)));
        disc.radius = max(disc.radius, min(length(offset) + child.radius, to_farthest_corner));
        const Float cosine = dot(child.normal, disc.normal);
        const Float normal_extent =
            abs(cosine) * child.thickness + length(disc.normal - cosine * child.normal) * child.radius;
        disc.thickness =
            max(disc.thickness, abs(dot(offset, disc.normal)) + min(normal_extent, child.radius));
        k += 6;
    }
    return pad_disc(disc);
}

const Kernel bound_faces_kernel{
    "bound_faces(points, indices, lowers, uppers)",
    [](Array<const vec3> points, Array<const int> indices, Array<vec3> lowers, Array<vec3> uppers) {
    const Vec3 a = points[indices[3 * tid()]];
    const Vec3 b = points[indices[3 * tid() + 1]];
    const Vec3 c = points[indices[3 * tid() + 2]];
    lowers[tid()] = min(min(a, b), c);
    uppers[tid()] = max(max(a, b), c);
}};

/// `corners` stores each leaf's three point indices and its face index, which saves queries an indirection.
/// An empty leaf duplicates its sibling.
const Kernel fit_faces_kernel{"fit_faces(points, indices, faces, corners, discs)",
                              [](Array<const vec3> points, Array<const int> indices, Array<const int> faces,
                                 Array<vec4i> corners, Array<Disc> discs) {
    const Int face = select(faces[tid()] >= 0, faces[tid()], faces[tid() ^ 1]);
    WEFT_IF (face >= 0) {
        const Vec4i corner_indices(indices[3 * face], indices[3 * face + 1], indices[3 * face + 2], face);
        corners[tid()] = corner_indices;
        discs[faces.size() + tid()] =
            fit_disc({points[corner_indices.x], points[corner_indices.y], points[corner_indices.z]});
    }
}};

const Kernel fit_discs_kernel{"fit_discs(first, nodes, discs)",
                              [](Int first, Array<const spatial::NodePair> nodes, Array<Disc> discs) {
    const Int node = first + tid();
    discs[node] = fit_disc(discs[2 * node], discs[2 * node + 1], nodes[node]);
}};

DeviceArray<vec3> allocate_face_array(const DeviceArray<int>& indices) {
    if (indices.size() % 3 != 0) {
        throw UserError(
            std::format("Mesh: the size of indices must be a multiple of 3, not {}", indices.size()));
    }
    return {indices.device(), indices.size() / 3};
}

DeviceArray<vec3> validate_velocities(const DeviceArray<vec3>& points,
                                      const std::optional<DeviceArray<vec3>>& velocities) {
    if (velocities && velocities->size() != points.size()) {
        throw UserError(std::format("Mesh: points has {} elements, but velocities has {}", points.size(),
                                    velocities->size()));
    }
    return velocities.value_or(DeviceArray<vec3>(points.device(), 0));
}

} // namespace

Mesh::Mesh(const DeviceArray<vec3>& points, const DeviceArray<int>& indices,
           const std::optional<DeviceArray<vec3>>& velocities)
    : points_(points), indices_(indices),
      tree_(allocate_face_array(indices), allocate_face_array(indices), {}),
      corners_(points.device(), tree_.items_.size()), discs_(points.device(), 2 * corners_.size()),
      resource_(spatial::mesh_kind, {{"points", points},
                                     {"indices", indices},
                                     {"velocities", validate_velocities(points, velocities)},
                                     {"nodes", tree_.nodes_},
                                     {"items", tree_.items_},
                                     {"corners", corners_},
                                     {"discs", discs_}}) {
    rebuild();
}

void Mesh::update(void (Bvh::*update_tree)() const) const {
    launch(bound_faces_kernel, tree_.lowers_.size(), points_, indices_, tree_.lowers_, tree_.uppers_);
    (tree_.*update_tree)();
    launch(fit_faces_kernel, corners_.size(), points_, indices_, tree_.items_, corners_, discs_);
    for (std::int64_t first = corners_.size() / 2; first > 1; first /= 2) {
        launch(fit_discs_kernel, first, first, tree_.nodes_, discs_);
    }
}

void Mesh::refit() const {
    update(&Bvh::refit);
}

void Mesh::rebuild() const {
    update(&Bvh::rebuild);
}

} // namespace weft
