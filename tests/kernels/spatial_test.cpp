#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

#include <weft/kernels/spatial.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace weft::test {
namespace {

using Ints = std::vector<int>;
using Points = std::vector<vec3>;

vec3d subtract(const vec3& a, const vec3& b) {
    return {double{a.x} - b.x, double{a.y} - b.y, double{a.z} - b.z};
}
double dot_product(const vec3d& a, const vec3d& b) {
    return a.x * b.x + a.y * b.y + a.z * b.z;
}
vec3d cross_product(const vec3d& a, const vec3d& b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

/// A positive `lattice_spacing` rounds coordinates to its multiples, so that many points coincide.
Points make_random_points(int count, double max_coordinate, Random& random, double lattice_spacing = 0) {
    const auto coordinate = [&] {
        const double x = random.draw_real(-max_coordinate, max_coordinate);
        return static_cast<float>(lattice_spacing > 0 ? std::round(x / lattice_spacing) * lattice_spacing
                                                      : x);
    };
    Points points(count);
    std::ranges::generate(points, [&] { return vec3{coordinate(), coordinate(), coordinate()}; });
    return points;
}

/// An order-independent checksum of a set of indices: their count and a sum of hashes.
struct IndexChecksum {
    void add(int index) { sum = {sum.x + 1, sum.y + (index * index % 10'007)}; }
    vec2i sum{};
};

Vec2i compute_checksum_term(const Int& index) {
    return {1, index * index % 10'007};
}

const Kernel find_neighbors{"find_neighbors(grid, points, query_points, radius, out)",
                            [](UInt64 grid, Array<const vec3> points, Array<const vec3> query_points,
                               Float radius, Array<vec2i> out) {
    Vec2i checksum;
    for (const Int j : hash_grid_query(grid, query_points[tid()], radius)) {
        checksum += select(length_sq(points[j] - query_points[tid()]) < radius * radius,
                           compute_checksum_term(j), Vec2i());
    }
    out[tid()] = checksum;
}};

TEST_CASE("hash grid queries match brute force", "[device]") {
    Random random(1);
    for (const vec3i dimensions : {vec3i{16, 16, 16}, vec3i{1, 2, 3}, vec3i{5, 7, 6}}) {
        const HashGrid grid(device(), dimensions, 600);
        for (const Points& points : {make_random_points(600, 2, random), Points(), Points(40, {-1, 0, 0}),
                                     make_random_points(300, 2, random, 0.5)}) {
            const Points query_points = make_random_points(50, 2, random, 0.25);
            const DeviceArray<vec3> device_points(device(), points);
            const DeviceArray<vec2i> out(device(), 50);
            constexpr float radius = 0.75F;
            device()
                .capture([&] {
                grid.build(device_points, 0.5);
                launch(find_neighbors, 50, grid.id(), device_points,
                       DeviceArray<vec3>(device(), query_points), radius, out);
            }).replay();
            std::vector<vec2i> expected;
            for (const vec3& query_point : query_points) {
                IndexChecksum checksum;
                for (int j = 0; j < std::ssize(points); ++j) {
                    if (dot_product(subtract(points[j], query_point), subtract(points[j], query_point)) <
                        radius * radius) {
                        checksum.add(j);
                    }
                }
                expected.push_back(checksum.sum);
            }
            CHECK(out.read() == expected);
        }
    }
}

TEST_CASE("a hash grid accepts huge and non-finite coordinates", "[device]") {
    const DeviceArray<vec3> points(device(),
                                   Points{{NAN, 0, 0}, {3e7, -3e30F, 0}, {INFINITY, 1, 1}, {-5e6, 0, 0}});
    const HashGrid grid(device(), {8, 8, 8}, 4);
    const DeviceArray<vec2i> out(device(), 4);
    grid.build(points, 1);
    launch(find_neighbors, 4, grid.id(), points, points, 1, out);
    CHECK(out.read() == std::vector<vec2i>{{0, 0}, {1, 1}, {0, 0}, {1, 9}});
}

bool ray_intersects_box(const vec3& origin, const vec3& ray_direction, const vec3& low, const vec3& high) {
    double entry = 0;
    double exit = INFINITY;
    for (int axis = 0; axis < 3; ++axis) {
        const double a = subtract(low, origin)[axis];
        const double b = subtract(high, origin)[axis];
        if (ray_direction[axis] == 0) {
            exit = a <= 0 && b >= 0 ? exit : -1;
        } else {
            entry = std::max(entry, std::min(a / ray_direction[axis], b / ray_direction[axis]));
            exit = std::min(exit, std::max(a / ray_direction[axis], b / ray_direction[axis]));
        }
    }
    return entry <= exit;
}

TEST_CASE("BVH queries match brute force after a refit and after a rebuild", "[device]") {
    const Kernel run_queries{"run_queries", [](UInt64 bvh, Array<const vec3> origins,
                                               Array<const vec3> directions, Array<vec2i, 2> out) {
        for (const Int j : bvh_query_aabb(bvh, origins[tid()], origins[tid()] + 1)) {
            out(tid(), 0) += compute_checksum_term(j);
        }
        for (const Int j : bvh_query_ray(bvh, origins[tid()], directions[tid()])) {
            out(tid(), 1) += compute_checksum_term(j);
        }
    }};
    Random random(2);
    for (const int count : {0, 1, 2, 3, 37, 500}) {
        const DeviceArray<vec3> lowers(device(), count);
        const DeviceArray<vec3> uppers(device(), count);
        const Bvh bvh(lowers, uppers);
        for (const bool use_rebuild : {false, true}) {
            // Lattice coordinates produce axis-parallel rays, rays in the plane of a face, and touching
            // boxes.
            const Points lows = make_random_points(count, 3, random, 0.5);
            Points highs = make_random_points(count, 1, random, 0.5);
            std::ranges::transform(lows, highs, highs.begin(), [](vec3 a, vec3 b) {
                return vec3{a.x + std::abs(b.x), a.y + std::abs(b.y), a.z + std::abs(b.z)};
            });
            const Points origins = make_random_points(60, 3, random, 0.5);
            const Points directions = make_random_points(60, 1, random, 1);
            lowers.write(lows);
            uppers.write(highs);
            device().capture([&] { use_rebuild ? bvh.rebuild() : bvh.refit(); }).replay();
            const DeviceArray<vec2i, 2> out(device(), {60, 2});
            launch(run_queries, 60, bvh.id(), DeviceArray<vec3>(device(), origins),
                   DeviceArray<vec3>(device(), directions), out);
            std::vector<vec2i> expected;
            for (std::size_t k = 0; k < origins.size(); ++k) {
                IndexChecksum box_hits;
                IndexChecksum ray_hits;
                for (int j = 0; j < count; ++j) {
                    if (std::ranges::all_of(std::array{0, 1, 2}, [&](int d) {
                        return lows[j][d] <= origins[k][d] + 1 && highs[j][d] >= origins[k][d];
                    })) {
                        box_hits.add(j);
                    }
                    if (ray_intersects_box(origins[k], directions[k], lows[j], highs[j])) {
                        ray_hits.add(j);
                    }
                }
                expected.insert(expected.end(), {box_hits.sum, ray_hits.sum});
            }
            CHECK(out.read() == expected);
        }
    }
}

struct TriangleSoup {
    double compute_distance(const vec3& p) const {
        double min_distance = INFINITY;
        for (std::size_t f = 0; f < indices.size(); f += 3) {
            const vec3d normal = cross_product(subtract(get_corner(f, 1), get_corner(f, 0)),
                                               subtract(get_corner(f, 2), get_corner(f, 0)));
            bool projects_inside = dot_product(normal, normal) > 0;
            for (int k = 0; k < 3; ++k) {
                const vec3d edge = subtract(get_corner(f, k + 1), get_corner(f, k));
                const vec3d offset = subtract(p, get_corner(f, k));
                const double t =
                    dot_product(edge, edge) > 0
                        ? std::clamp(dot_product(offset, edge) / dot_product(edge, edge), 0.0, 1.0)
                        : 0;
                min_distance = std::min(min_distance, std::hypot(offset.x - t * edge.x, offset.y - t * edge.y,
                                                                 offset.z - t * edge.z));
                projects_inside = projects_inside && dot_product(cross_product(edge, offset), normal) >= 0;
            }
            min_distance =
                projects_inside
                    ? std::min(min_distance, std::abs(dot_product(subtract(p, get_corner(f, 0)), normal)) /
                                                 std::sqrt(dot_product(normal, normal)))
                    : min_distance;
        }
        return min_distance;
    }

    double compute_hit_distance(const vec3& origin, const vec3& direction) const {
        double min_distance = INFINITY;
        const vec3d ray_direction = subtract(direction, {});
        for (std::size_t f = 0; f < indices.size(); f += 3) {
            std::array<double, 3> sides{};
            for (int k = 0; k < 3; ++k) {
                sides.at(k) =
                    dot_product(ray_direction, cross_product(subtract(get_corner(f, k), origin),
                                                             subtract(get_corner(f, k + 1), origin)));
            }
            const vec3d normal = cross_product(subtract(get_corner(f, 1), get_corner(f, 0)),
                                               subtract(get_corner(f, 2), get_corner(f, 0)));
            const double t =
                dot_product(subtract(get_corner(f, 0), origin), normal) / dot_product(ray_direction, normal);
            min_distance = (std::ranges::min(sides) >= 0 || std::ranges::max(sides) <= 0) && t >= 0
                               ? std::min(min_distance, t)
                               : min_distance;
        }
        return min_distance;
    }

    const vec3& get_corner(std::size_t face, int k) const { return points[indices[face + k % 3]]; }
    Mesh make_mesh() const {
        return {DeviceArray<vec3>(device(), points), DeviceArray<int>(device(), indices)};
    }

    Points points;
    Ints indices;
};

/// Returns, for each origin: the distance to the mesh, the signs from `mesh_query_point` and
/// `mesh_query_point_sign_normal`, and the ray's hit parameter t.
std::vector<vec4> query_mesh(const Mesh& mesh, const Points& origins, const Points& directions) {
    static const Kernel run_queries{
        "run_queries", [](UInt64 id, Array<const vec3> points, Array<const vec3> rays, Array<vec4> out) {
        const Vec3 p = points[tid()];
        const Var<MeshQueryPoint> closest = mesh_query_point(id, p, 100);
        const Var<MeshQueryRay> hit = mesh_query_ray(id, p, rays[tid()], 1000);
        Vec4 result(INFINITY, closest.sign, mesh_query_point_sign_normal(id, p, 100).sign,
                    select(hit.result, hit.t, INFINITY));
        WEFT_IF (closest.result) {
            result.x = length(p - mesh_eval_position(id, closest.face, closest.u, closest.v));
        }
        WEFT_IF (hit.result) {
            require(length(p + hit.t * rays[tid()] - mesh_eval_position(id, hit.face, hit.u, hit.v)) < 1e-3,
                    "found a hit that is not on its face");
        }
        require(hit.result == mesh_query_ray_anyhit(id, p, rays[tid()], 1000),
                "got inconsistent closest-hit and any-hit results");
        out[tid()] = result;
    }};
    const DeviceArray<vec4> out(device(), std::ssize(origins));
    launch(run_queries, out.size(), mesh.id(), DeviceArray<vec3>(device(), origins),
           DeviceArray<vec3>(device(), directions), out);
    return out.read();
}

TEST_CASE("closest-point and ray queries match brute force, including degenerate triangles", "[device]") {
    Random random(3);
    for (const int face_count : {0, 1, 5, 300}) {
        TriangleSoup triangles{make_random_points(face_count > 0 ? 40 : 0, 2, random, 0.25)};
        for (int k = 0; k < 3 * face_count; ++k) {
            triangles.indices.push_back(k % 3 > 0 && random.draw_bool(15) ? triangles.indices.back()
                                                                          : random.draw_int(40));
        }
        const Points origins = make_random_points(100, 3, random);
        const Points directions = make_random_points(100, 1, random);
        for (std::size_t k = 0; const vec4& result : query_mesh(triangles.make_mesh(), origins, directions)) {
            CHECK(result.x == Approx(triangles.compute_distance(origins[k])).margin(1e-5));
            CHECK(result.w ==
                  Approx(triangles.compute_hit_distance(origins[k], directions[k])).epsilon(1e-3));
            ++k;
        }
    }
}

/// Returns the surface |x| + |y| + |z| = 1.
TriangleSoup make_octahedron() {
    return {{{1, 0, 0}, {-1, 0, 0}, {0, 1, 0}, {0, -1, 0}, {0, 0, 1}, {0, 0, -1}},
            {0, 2, 4, 2, 1, 4, 1, 3, 4, 3, 0, 4, 2, 0, 5, 1, 2, 5, 3, 1, 5, 0, 3, 5}};
}

TEST_CASE("signs are correct, and ray queries are watertight at edges and vertices", "[device]") {
    Random random(4);
    Points origins = make_random_points(400, 1.5, random, 0.3);
    origins.push_back({});
    Points directions = make_random_points(401, 1, random, 1);
    std::ranges::replace(directions, vec3{}, vec3{0, 0, 1});
    for (std::size_t k = 0;
         const vec4& result : query_mesh(make_octahedron().make_mesh(), origins, directions)) {
        const vec3 p = origins[k++];
        const bool inside = std::abs(p.x) + std::abs(p.y) + std::abs(p.z) < 1;
        CHECK(result.y == (inside ? -1 : 1));
        CHECK(result.z == result.y);
        CHECK((!inside || result.w < 2));
    }
}

/// Returns the signed distance from `point` to the farthest face plane, which is negative inside a convex
/// mesh.
double compute_plane_distance(const TriangleSoup& triangles, const vec3& point) {
    double distance = -HUGE_VAL;
    for (std::size_t face = 0; face < triangles.indices.size(); face += 3) {
        const vec3& origin = triangles.get_corner(face, 0);
        const vec3d normal = cross_product(subtract(triangles.get_corner(face, 1), origin),
                                           subtract(triangles.get_corner(face, 2), origin));
        distance = std::max(distance, dot_product(subtract(point, origin), normal) /
                                          std::sqrt(dot_product(normal, normal)));
    }
    return distance;
}

TEST_CASE("pseudonormal signs are correct near sharp edges and vertices", "[device]") {
    const auto [size, crack_width] =
        GENERATE(std::pair(vec3{1.2, 0.8, 1}, 0.0), std::pair(vec3{1.2, 0.8, 1}, 1e-6),
                 std::pair(vec3{1, 1, 0.01}, 0.0), std::pair(vec3{0.02, 0.03, 2}, 0.0));
    const float offset = GENERATE(0.0F, 300.0F);
    Random random(5);
    const Points corners{{offset, 0, 0}, {offset + size.x, 0, 0}, {offset, size.y, 0}, {offset, 0, size.z}};
    TriangleSoup tetrahedron;
    for (const int corner : {0, 2, 1, 0, 1, 3, 0, 3, 2, 1, 2, 3}) {
        const vec3 shift = make_random_points(1, crack_width, random)[0];
        tetrahedron.indices.push_back(static_cast<int>(tetrahedron.points.size()));
        tetrahedron.points.push_back(
            {corners[corner].x + shift.x, corners[corner].y + shift.y, corners[corner].z + shift.z});
    }
    // Each point is in a plane through a corner and normal to an axis, up to a log-uniform distance.
    Points origins = make_random_points(4000, 2, random);
    for (vec3& point : origins) {
        const vec3& corner = random.choose(corners);
        std::array scales{1.0, 1.0, 1.0};
        scales.at(random.draw_int(3)) = std::pow(10, random.draw_real(-5, 0));
        point = {static_cast<float>(corner.x + point.x * scales[0]),
                 static_cast<float>(corner.y + point.y * scales[1]),
                 static_cast<float>(corner.z + point.z * scales[2])};
    }
    int mismatch_count = 0;
    for (std::size_t k = 0; const vec4& result :
                            query_mesh(tetrahedron.make_mesh(), origins, Points(origins.size(), {0, 0, 1}))) {
        const double distance = compute_plane_distance(tetrahedron, origins[k++]);
        mismatch_count += std::abs(distance) > 1e-3 && distance * result.z < 0 ? 1 : 0;
    }
    CHECK(mismatch_count == 0);
}

TEST_CASE("mesh queries and accessors use the updated points after a refit", "[device]") {
    const Kernel read_mesh{"read_mesh", [](UInt64 id, Array<vec3> out) {
        Int face_checksum = 0;
        for (const Int face : mesh_query_aabb(id, Vec3(1.5, 0.5, 0.5), Vec3(9))) {
            face_checksum += face + 1;
        }
        out[0] = Vec3(Float(face_checksum),
                      Float(mesh_query_ray_count_intersections(id, Vec3(-9, 0.1, 0.2), Vec3(1, 0, 0))),
                      Float(mesh_get_index(id, 4)));
        out[1] = mesh_eval_velocity(id, 0, 0.25, 0.25) + mesh_get_velocity(id, 0) + mesh_get_point(id, 2);
        out[2] = mesh_eval_face_normal(id, 6) * 3;
    }};
    TriangleSoup triangles = make_octahedron();
    const DeviceArray<vec3> points(device(), triangles.points);
    const Mesh mesh(points, DeviceArray<int>(device(), triangles.indices),
                    DeviceArray<vec3>(device(), 6, {1, 0, 0}));
    const DeviceArray<vec3> out(device(), 3);
    const Graph graph = device().capture([&] { mesh.refit(), launch(read_mesh, 1, mesh.id(), out); });
    triangles.points[0].x = 2;
    points.write(triangles.points);
    const LoadedGraph loaded = load_graph(device(), save_graph(graph, {{{"out", out}}}));
    loaded.replay();
    graph.replay();
    CHECK((out.read(0, 2) == Points{{1, 2, 1}, {2, 0, 1}}));
    CHECK(out.read()[2].x == Approx(-std::numbers::sqrt3));
    CHECK(have_same_bits(loaded.array("out"), out));
}

TEST_CASE("a stale or invalid id faults only in the threads that use it", "[device]") {
    const Kernel query_closest_face{"query_closest_face(id, out)", [](UInt64 id, Array<int> out) {
        WEFT_IF (tid() == 2) {
            out[0] = mesh_query_point_no_sign(id, Vec3(), 9).face;
        }
    }};
    const DeviceArray<int> out(device(), 1);
    const HashGrid grid(device(), {2, 2, 2}, 1);
    const std::uint64_t stale = make_octahedron().make_mesh().id();
    for (const std::uint64_t id : {stale, grid.id(), std::uint64_t{0}, std::uint64_t{12345}}) {
        launch(query_closest_face, 2, id, out);
        device().synchronize();
        launch(query_closest_face, 3, id, out);
        CHECK_FAILS(KernelFault,
                    "kernel \"query_closest_face\" used an id that does not refer to a live mesh in thread 2",
                    device().synchronize());
    }
    const DeviceArray<vec3> single_point(device(), 1);
    launch(find_neighbors, 1, grid.id(), single_point, single_point, 1, DeviceArray<vec2i>(device(), 1));
    CHECK_FAILS(KernelFault, "queried a hash grid before it was built", device().synchronize());
    grid.build(single_point, 0);
    CHECK_FAILS(KernelFault, "received a radius that is not positive", device().synchronize());
    const Mesh invalid_mesh(single_point, DeviceArray<int>(device(), Ints{0, 0, 1}));
    CHECK_FAILS(KernelFault, "read points[1]", device().synchronize());
}

TEST_CASE("invalid structure arguments and non-argument ids are rejected") {
    const DeviceArray<vec3> two_points(device(), 2);
    CHECK_FAILS(UserError, "dimensions must give 1 to 2^30 cells, not 2048 x 2048 x 2048",
                HashGrid(device(), {2048, 2048, 2048}, 1));
    CHECK_FAILS(UserError, "points has 2 elements, but capacity is 1",
                HashGrid(device(), {2, 2, 2}, 1).build(two_points, 1));
    CHECK_FAILS(UserError, "the size of indices must be a multiple of 3, not 4",
                Mesh(two_points, DeviceArray<int>(device(), 4)));
    const Kernel loaded{"loaded", [](Array<const std::uint64_t> ids) { mesh_get_index(ids[0], 0); }};
    CHECK_FAILS(TraceError, "the id of a mesh must be an argument of the kernel", loaded.ir());
    const Kernel changed{"changed", [](UInt64 first, UInt64 second) {
        for (const Int k : range(2)) {
            mesh_get_index(first, k);
            first = second;
        }
    }};
    CHECK_FAILS(TraceError, "cannot change within a loop that uses it", changed.ir());
}

} // namespace
} // namespace weft::test
