#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

#include <bit>
#include <cmath>
#include <numeric>

namespace {

struct Link {
    std::uint8_t tag;
    double weight;
};

struct Particle {
    weft::vec3 position;
    std::int16_t age;
    Link link;
    bool alive;
    weft::mat22 frame;
};

} // namespace

WEFT_STRUCT(Link, tag, weight);
WEFT_STRUCT(Particle, position, age, link, alive, frame);

namespace weft::test {
namespace {

template <class T>
std::vector<T> generate_values(int count, std::uint64_t seed) {
    Random random(seed);
    std::vector<T> values(count);
    for (ComponentOf<T>& x : std::span(reinterpret_cast<ComponentOf<T>*>(values.data()),
                                       count * type_descriptor<T>.component_count)) {
        x = static_cast<ComponentOf<T>>(random.draw_real(-2, 2));
    }
    return values;
}

template <class T>
void check_errors_below(const std::vector<T>& errors, double tolerance) {
    CHECK(std::ranges::all_of(errors, [&](T error) { return error <= tolerance; }));
}

TEST_CASE("structs work in arrays, as arguments, and field by field", "[device]") {
    const Kernel age{"age", [](Array<Particle> particles, Var<Particle> step, Array<Link> links) {
        const Int i = tid();
        Var<Particle> particle = particles[i];
        particle.position += step.position * Float(i);
        particle.frame = particle.frame + step.frame * step.frame;
        particle.alive = i % 2 == 0;
        particles[i] = particle;
        particles[i].link.weight += step.link.weight;
        atomic_add(particles[0].age, step.age * 0);
        Local<Link> local_links(3);
        local_links[i % 3] = particles[i].link;
        links[i] = local_links[1];
    }};
    for (const Device& target_device : get_device_variants()) {
        const DeviceArray<Particle> particles(target_device, 37, {{1, 2, 3}, -5, {200, 0.5}, false, {}});
        const DeviceArray<Link> links(target_device, 37);
        launch(age, 37, particles, Particle{{1, 0, -1}, 1, {0, 2}, true, {{{1, 2}, {3, 4}}}}, links);
        const Particle last = particles.read().back();
        CHECK(last.position == vec3{37, 2, -33});
        CHECK(last.age == -5);
        CHECK(last.link.tag == 200);
        CHECK(last.link.weight == 2.5);
        CHECK(last.alive);
        CHECK(last.frame[1] == vec2{15, 22});
        CHECK(links.read()[34].weight == 2.5);
        CHECK(links.read()[35].tag == 0);
        fill(links, {7, -1});
        CHECK(links.read().back().weight == -1);
    }
}

TEST_CASE("layout-compatible structs in C++ and in Warp source share arrays", "[device]") {
    const Source source = Source::from_text(R"(
import warp as wp
@wp.struct
class Link:
    tag: wp.uint8
    weight: wp.float64
@wp.kernel
def weigh(links: wp.array[Link], extra: Link):
    links[wp.tid()].weight += wp.float64(links[wp.tid()].tag + extra.tag)
)");
    const DeviceArray<Link> links(device(), 5, {3, 0.5});
    launch_any(source.kernel("weigh"), 5, {links, Constant(Link{4, 0})});
    CHECK(links.read()[4].weight == 7.5);
    CHECK_FAILS(
        UserError, "links must be an array of Link",
        launch_any(source.kernel("weigh"), 5, {DeviceArray<Particle>(device(), 5), Constant(Link{})}));
}

TEST_CASE("every f16 converts exactly, and f32 rounds to nearest, ties to even", "[device]") {
    std::vector<half> halves(65536);
    std::vector<float> test_floats;
    for (std::size_t bits = 0; bits < halves.size(); ++bits) {
        halves[bits].bits = static_cast<std::uint16_t>(bits);
        for (const std::uint32_t bit_offset : {0U, 0xFFFU, 0x1000U, 0x1001U, 0x80000U}) {
            test_floats.push_back(std::bit_cast<float>(
                std::bit_cast<std::uint32_t>(static_cast<float>(halves[bits])) + bit_offset));
        }
    }
    const std::vector<float> as_floats = map([](Half x) { return Float(x); }, halves);
    CHECK(std::ranges::equal(halves, as_floats, [](half x, float y) {
        return std::isnan(y) ? (x.bits & 0x7FFF) > 0x7C00 : static_cast<float>(x) == y;
    }));
    const std::vector<half> as_halves = map([](Float x) { return Half(x); }, test_floats);
    CHECK(std::ranges::equal(test_floats, as_halves, [](float x, half y) {
        return std::isnan(x) ? (y.bits & 0x7FFF) > 0x7C00 : half(x) == y;
    }));
}

TEST_CASE("8-bit and 16-bit atomics do not modify adjacent elements", "[device]") {
    const Kernel count{"count", [](Array<std::uint8_t> bytes, Array<half> sums) {
        atomic_add(bytes[tid() % 3], 1);
        atomic_add(sums[tid() % 3], 0.5);
    }};
    const DeviceArray<std::uint8_t> bytes(device(), 5, 9);
    const DeviceArray<half> sums(device(), 3);
    launch(count, 901, bytes, sums);
    CHECK(bytes.read() == std::vector<std::uint8_t>{54, 53, 53, 9, 9});
    CHECK(static_cast<float>(sums.read()[0]) == 150.5F);
}

TEST_CASE("matrices of any size multiply", "[device]") {
    using WideMatrix = mat<double, 2, 9>;
    const std::vector<WideMatrix> matrices = generate_values<WideMatrix>(21, 1);
    const auto grams = map([](Var<WideMatrix> m) { return m * transpose(m); }, matrices);
    double expected = 0;
    for (int k = 0; k < 9; ++k) {
        expected += matrices[20][0][k] * matrices[20][1][k];
    }
    CHECK(std::abs(grams[20][1][0] - expected) < 1e-14);
    CHECK(map([](Var<WideMatrix> m) { return component(Vec2d(0, 1) * m, tid() % 9); }, matrices)[13] ==
          matrices[13][1][4]);
    CHECK_FAILS(KernelFault, "used index 2 in thread 2, but a vector has 2 elements",
                map([](Var<WideMatrix> m) { return component(Vec2d(m[0][0]), tid()); },
                    generate_values<WideMatrix>(3, 1)));
}

TEST_CASE("the factors of a decomposition reconstruct the matrix at any scale", "[device]") {
    std::vector<mat33> matrices = generate_values<mat33>(4000, 2);
    matrices[0] = {};
    matrices[1] = {{{1, 0, 0}, {0, 1, 0}, {0, 0, -1}}};
    matrices[2] = {{{1, 2, 3}, {2, 4, 6}, {-1, -2, -3}}};
    const auto max_abs_entry = [](const Mat33& m) { return max(abs(m)); };
    const auto rotation_error = [&](const Mat33& rotation) {
        return max(max_abs_entry(transpose(rotation) * rotation - identity<3>()),
                   abs(determinant(rotation) - 1));
    };
    check_errors_below(map(
                           [&](Mat33 m) {
        const Float scale = pow(10.0F, Float(tid() % 5 * 15 - 30));
        const auto [u, sigma, v] = svd3(m * scale);
        const Float order_error = Float(sigma.x < sigma.y || sigma.y < abs(sigma.z));
        return max_abs_entry(u * diag(sigma / scale) * transpose(v) - m) + rotation_error(u) +
               rotation_error(v) + order_error * Float(tid() > 2);
    }, matrices),
                       2e-5);
    check_errors_below(map(
                           [&](Mat33 m) {
        const auto [q, r] = qr3(m);
        const auto [vectors, values] = eig3(m + transpose(m));
        return max_abs_entry(q * r - m) + rotation_error(q) +
               max_abs_entry(vectors * diag(values) * transpose(vectors) - m - transpose(m));
    }, matrices),
                       2e-5);
    check_errors_below(map(
                           [](Mat22d m) {
        const auto [u, sigma, v] = svd2(m);
        return max(abs(u * diag(sigma) * transpose(v) - m)) + Double(sigma.x < sigma.y || sigma.y < 0);
    }, generate_values<mat22d>(500, 3)),
                       1e-14);
}

TEST_CASE("rotations and transformations agree with their matrices", "[device]") {
    check_errors_below(map(
                           [](Vec3 p, Vec3 axis) {
        const Quat q = quat_from_axis_angle(normalize(axis), p.x);
        const Transform t(axis, q);
        const Vec3 by_matrix = transform_point(transform_to_matrix(t * t), p);
        const Float round_trip_error =
            length(transform_point(transform_inverse(t), transform_point(t, p)) - p);
        return length(by_matrix - (t.p + quat_rotate(t.q, transform_point(t, p)))) + round_trip_error + 1 -
               abs(dot(quat_from_matrix(quat_to_matrix(q)), q));
    }, generate_values<vec3>(100, 4), generate_values<vec3>(100, 5)),
                       1e-5);
}

TEST_CASE("erf, erfc and their inverses have a relative error below 2e-14", "[device]") {
    std::vector<double> xs(2001);
    std::ranges::generate(xs, [x = -6.0]() mutable { return x += 0.0127; });
    const auto results = map([](Double x) {
        return Vec4d(erf(x), erfc(x), erfinv(erf(x * 0.05)), erfcinv(erfc(abs(x) + 1)));
    }, xs);
    double max_error = 0;
    for (std::size_t k = 0; k < xs.size(); ++k) {
        const vec4d expected{std::erf(xs[k]), std::erfc(xs[k]), xs[k] * 0.05, std::abs(xs[k]) + 1};
        for (int c = 0; c < 4; ++c) {
            max_error = std::max(max_error, std::abs((results[k][c] / expected[c]) - 1));
        }
    }
    CHECK(max_error < 2e-14);
}

TEST_CASE("samplers have the expected means, and pnoise is periodic", "[device]") {
    std::vector<int> seeds(20000);
    std::ranges::iota(seeds, 0);
    const auto samples = map([](Int seed) {
        UInt state = rand_init(3, seed);
        const Vec2 point = sample_unit_square(state) + 0.5F;
        const Float period_error =
            abs(pnoise(state, point, Vec2i(3, 2)) - pnoise(state, point + Vec2(3, 4), Vec2i(3, 2)));
        const Float radius = length(sample_unit_sphere(state));
        return Vec4(radius, Float(poisson(state, 30)), period_error, noise(state, Vec3(1, 2, 3)));
    }, seeds);
    const auto mean = [&](int c) {
        return std::accumulate(samples.begin(), samples.end(), 0.0, [&](double sum, vec4 v) {
            return sum + v[c];
        }) / 20000;
    };
    CHECK(std::abs(mean(0) - 0.75) < 0.01);
    CHECK(std::abs(mean(1) - 30) < 0.15);
    CHECK(mean(2) < 1e-6);
    CHECK(mean(3) == 0);
}

TEST_CASE("print rejects a format that does not match its arguments") {
    const auto trace_kernel = [](auto body) { return Kernel("printing", body).ir(); };
    CHECK_FAILS(TraceError, R"(cannot print f32 with "%d")", trace_kernel([](Float x) { print("%d", x); }));
    CHECK_FAILS(TraceError, R"(cannot print i32 with "%n")", trace_kernel([](Int x) { print("%n", x); }));
    CHECK_FAILS(TraceError, "more conversions than the 1 arguments",
                trace_kernel([](Int x) { print("%d %s", x); }));
    CHECK_FAILS(TraceError, "uses 0 of the 1 arguments", trace_kernel([](Int x) { print("100%%", x); }));
}

} // namespace
} // namespace weft::test
