#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

#include <cmath>

namespace weft::test {
namespace {

using Ints = std::vector<int>;
using Floats = std::vector<float>;

constexpr float infinity = HUGE_VALF;

TEST_CASE("integer overflow wraps, division truncates and shift counts are masked", "[device]") {
    const auto apply_operators = [](const Int& a, const Int& b) {
        return Vec4i(a / b, a % b, a * b, a << b);
    };
    CHECK(map(apply_operators, Ints{-7, 7, INT32_MIN, 1 << 30}, Ints{2, -2, -1, 33}) ==
          std::vector<vec4i>{{-3, -1, -14, -28},
                             {-3, 1, -14, -1073741824},
                             {INT32_MIN, 0, INT32_MIN, 0},
                             {32537631, 1, 1 << 30, INT32_MIN}});
    CHECK(map([](const Int& a, const Int& b) { return wrap(a, b); }, Ints{-1, 5, -11, 23, 4},
              Ints{5, 5, 5, 5, 0}) == Ints{4, 0, 4, 3, 0});
}

TEST_CASE("float-to-integer conversion saturates", "[device]") {
    const Floats x{-1.9F, 2.9F, 3e9F, -3e9F, 1e30F, NAN};
    CHECK(map([](const Float& v) { return Int(v); }, x) == Ints{-1, 2, INT32_MAX, INT32_MIN, INT32_MAX, 0});
    CHECK(map([](const Float& v) { return UInt(v); }, x) ==
          std::vector<std::uint32_t>{0, 2, 3'000'000'000, 0, UINT32_MAX, 0});
    CHECK(map([](const Float& v) { return Int64(v); }, x) ==
          std::vector<std::int64_t>{-1, 2, 3'000'000'000, -3'000'000'000, INT64_MAX, 0});
}

TEST_CASE("round, rint, sign, step and related functions match Warp's", "[device]") {
    const Floats x{2.5F, -2.5F, 0.49999997F, 0, -1.25F};
    CHECK(map([](const Float& v) { return Vec4(round(v), rint(v), sign(v), step(v)); }, x) ==
          std::vector<vec4>{{3, 2, 1, 0}, {-3, -2, -1, 1}, {0, 0, 1, 0}, {0, 0, 1, 0}, {-1, -1, -1, 1}});
    CHECK(map([](const Float& v) { return Vec4(frac(v), v % 2, floordiv(v, 2), copysign(3, v)); },
              Floats{-2.5F})[0] == vec4{-0.5F, -0.5F, -2, -3});
    CHECK(map([](const Float& v) { return Vec3(clamp(v, 0, 1), lerp(2, 4, v), smoothstep(0, 1, v)); },
              Floats{0.25F, 2}) == std::vector<vec3>{{0.25F, 2.5F, 0.15625F}, {1, 6, 1}});
}

TEST_CASE("floordiv rounds integers toward negative infinity", "[device]") {
    CHECK(map([](const Int& a, const Int& b) { return floordiv(a, b); },
              Ints{7, -7, 7, -7, -8, INT32_MIN, INT32_MIN},
              Ints{2, 2, -2, -2, 2, -1, 3}) == Ints{3, -4, -4, 3, -4, INT32_MIN, -715'827'883});
    CHECK(map([](const Int& a) { return floordiv(a, 4); }, Ints{-5, -4, -1, 0, 5}) == Ints{-2, -1, -1, 0, 1});
    CHECK_FAILS(KernelFault, "divided an integer by zero",
                map([](const Int& a) { return floordiv(1, a); }, Ints{0}));
}

TEST_CASE("min and max ignore one NaN", "[device]") {
    CHECK(map([](const Float& a, const Float& b) { return Vec2(min(a, b), max(a, b)); }, Floats{NAN, 1, 1},
              Floats{2, NAN, 2}) == std::vector<vec2>{{2, 2}, {1, 1}, {1, 2}});
}

TEST_CASE("vector functions handle zero, infinite and NaN components", "[device]") {
    const std::vector<vec3> v{{3, 0, 4}, {0, 0, 0}, {infinity, 0, NAN}};
    CHECK(map([](const Vec3& a) { return normalize(a); }, v)[0] == vec3{0.6F, 0, 0.8F});
    CHECK(map([](const Vec3& a) { return normalize(a); }, v)[1] == vec3{0, 0, 0});
    CHECK(map([](const Vec3& a) { return cross(a, Vec3(0, 1, 0)) * dot(a, vec3{1, 1, 1}) / length(a); },
              v)[0] == vec3{-5.6F, 0, 4.2F});
    CHECK(map([](const Vec3& a) {
        return Vec4i(Int(isfinite(a)), Int(isinf(a)), Int(isnan(a)), Int(a == Vec3(0)));
    }, v) == std::vector<vec4i>{{1, 0, 0, 0}, {1, 0, 0, 1}, {0, 1, 1, 0}});
    CHECK(map([](const Vec2& a) { return cross(a, a); }, std::vector<vec2>{{0.1F, 0.3F}})[0] == 0);
}

TEST_CASE("subnormals are preserved", "[device]") {
    CHECK(map([](const Float& x) { return Vec3(x * 0.5, x / 4, sqrt(x)); }, Floats{0x1p-140F})[0] ==
          vec3{0x1p-141F, 0x1p-142F, 0x1p-70F});
}

TEST_CASE("a product is contracted into an FMA only if it has a single use", "[device]") {
    const float near_one = 1 + 0x1p-12F;
    const auto results = map([](const Float& x, const Float& y) {
        const Float shared = x * y;
        return Vec4(x * x - 1, rounded(x * x) - 1, shared - 1, shared);
    }, Floats{near_one}, Floats{near_one});
    CHECK(results[0] == vec4{0x1p-11F + 0x1p-24F, 0x1p-11F, 0x1p-11F, 1 + 0x1p-11F});
}

} // namespace
} // namespace weft::test
