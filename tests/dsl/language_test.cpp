#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

#include <numeric>

namespace weft::test {
namespace {

using Ints = std::vector<int>;
using Floats = std::vector<float>;

TEST_CASE("a copy or a move is a new variable", "[device]") {
    const auto result = map([](Int x) {
        Int copy = x;
        Int moved = std::move(copy); // NOLINT(performance-move-const-arg)
        moved += 1;
        x += 10;
        Vec2i pair(x, moved);
        const Vec2i other = pair;
        pair.x = 0;
        std::swap(x, moved);
        return Vec4i(x, moved, pair.x, other.x);
    }, Ints{1});
    CHECK(result[0] == vec4i{2, 11, 0, 11});
}

TEST_CASE("a subscript loads immediately, and only assignment to the temporary stores", "[device]") {
    const Kernel kernel{"order", [](Array<vec2i> a) {
        auto before = a[0];
        a[0] = Vec2i(7, 8);
        before.y += 100;
        a[1] = before;
        a[2].y = a[0].x;
        a[2][0] += 5;
        ++a[3].x;
        a[3] *= 2;
    }};
    const DeviceArray<vec2i> a(device(), 4, {1, 2});
    launch(kernel, 1, a);
    CHECK(a.read() == std::vector<vec2i>{{7, 8}, {1, 102}, {6, 7}, {4, 4}});
}

TEST_CASE("variables and local arrays are zero-initialized in each loop iteration", "[device]") {
    CHECK(map([](const Int& n) {
        Int total = 0;
        for (Int j : range(n)) {
            Int accumulator;
            const Local<int> visit_counts(3);
            accumulator += j;
            visit_counts[j % 3] += 1;
            total += accumulator + 100 * (visit_counts[0] + visit_counts[1] + visit_counts[2]);
            j += 50; // Modifies only a copy of the induction variable.
        }
        return total;
    }, Ints{0, 1, 5}) == Ints{0, 100, 510});
}

TEST_CASE("traced else, while, break, continue and return follow C++ semantics", "[device]") {
    const Kernel kernel{"collatz", [](Array<int> steps) {
        Int n = tid();
        WEFT_IF (n == 0) {
            WEFT_RETURN();
        }
        Int count = 0;
        WEFT_WHILE (n != 1) {
            ++count;
            WEFT_IF (n % 2 == 0) {
                n /= 2;
                WEFT_CONTINUE;
            } else WEFT_IF (count > 12) {
                WEFT_BREAK;
            }
            n = 3 * n + 1;
        }
        steps[tid()] = count;
    }};
    const DeviceArray<int> steps(device(), 10, -1);
    launch(kernel, 10, steps);
    CHECK(steps.read() == Ints{-1, 0, 1, 7, 2, 5, 8, 16, 3, 15});
}

TEST_CASE("a range counts in either direction, without overflowing", "[device]") {
    const auto count_iterations = [](int step) {
        return [step](const Int& start, const Int& stop) {
            Int count = 0;
            for ([[maybe_unused]] const Int j : range(start, stop, step)) {
                ++count;
            }
            return count;
        };
    };
    CHECK(map(count_iterations(5), Ints{0, 3, INT32_MAX - 7}, Ints{11, 3, INT32_MAX}) == Ints{3, 0, 2});
    CHECK(map(count_iterations(-5), Ints{11, 0, INT32_MIN + 7}, Ints{0, 3, INT32_MIN}) == Ints{3, 0, 2});
}

TEST_CASE("a function returns early from inside its loops", "[device]") {
    const Function find_smallest_factor{[](const Int& n) -> Int {
        for (const Int factor : range(2, n)) {
            WEFT_IF (n % factor == 0) {
                WEFT_RETURN(factor);
            }
        }
        WEFT_IF (n < 2) {
            WEFT_RETURN(0);
        }
        return n;
    }};
    CHECK(map([&](const Int& n) { return find_smallest_factor(n) + 100 * find_smallest_factor(n + 1); },
              Ints{1, 8, 13, 34}) == Ints{200, 302, 213, 502});
}

TEST_CASE("&& and || short-circuit", "[device]") {
    const Kernel kernel{"guards", [](Array<const int> a, Array<int> counters, Array<vec3i> out) {
        const Int i = tid();
        const Bool in_bounds = i < a.size();
        const Int unguarded = atomic_add(counters[0], 1) * 0;
        out[i] = Vec3i(Int(i < a.size() && a[i] > 0), Int(!in_bounds || a[i] > 0),
                       Int(in_bounds && (a[i] < 0 || atomic_add(counters[1], 1) >= unguarded) && true));
    }};
    const DeviceArray<int> counters(device(), 2);
    const DeviceArray<vec3i> out(device(), 3);
    launch(kernel, 3, DeviceArray<int>(device(), Ints{5, -5}), counters, out);
    CHECK(out.read() == std::vector<vec3i>{{1, 1, 1}, {0, 0, 1}, {0, 1, 0}});
    CHECK(counters.read() == Ints{3, 1});
}

TEST_CASE("arrays and launches have up to four dimensions", "[device]") {
    const Kernel kernel{"number", [](Array<int, 4> out) {
        const auto [i, j, k, l] = tid<4>();
        out(i, j, k, l) = ((i * out.extent(1) + j) * out.extent(2) + k) * out.extent(3) + l;
    }};
    for (const std::int64_t last_extent : {3, 67}) {
        const DeviceArray<int, 4> out(device(), {2, 3, 5, last_extent});
        launch(kernel, {2, 3, 5, last_extent}, out);
        Ints expected(out.size());
        std::ranges::iota(expected, 0);
        CHECK(out.read() == expected);
    }
}

TEST_CASE("concurrent atomics lose no updates", "[device]") {
    const Kernel kernel{"atomics",
                        [](Array<int> ints, Array<float> floats, Array<vec2d> sums, Array<int> slot_counts) {
        const Int i = tid();
        slot_counts[atomic_add(ints[0], 1)] += 1;
        atomic_sub(ints[1], 2);
        atomic_or(ints[2], 1 << (i % 20));
        atomic_add(ints[4], Int(atomic_cas(ints[3], 0, i + 1) == 0));
        atomic_min(floats[0], Float(i) - 7);
        atomic_max(floats[1], select(i == 5, NAN, Float(i)));
        atomic_add(floats[2], 0x1p-149F);
        atomic_add(sums[0], Vec2d(1, Double(i)));
    }};
    constexpr int thread_count = 20'001;
    const DeviceArray<int> ints(device(), 5);
    const DeviceArray<float> floats(device(), 3);
    const DeviceArray<vec2d> sums(device(), 1);
    const DeviceArray<int> slot_counts(device(), thread_count);
    launch(kernel, thread_count, ints, floats, sums, slot_counts);
    CHECK(ints.read(0, 3) == Ints{thread_count, -2 * thread_count, (1 << 20) - 1});
    CHECK(ints.read()[4] == 1);
    CHECK(floats.read() == Floats{-7, thread_count - 1, thread_count * 0x1p-149F});
    CHECK(sums.read()[0] == vec2d{thread_count, 10'000.0 * thread_count});
    CHECK(slot_counts.read() == Ints(thread_count, 1));
}

TEST_CASE("random streams match Warp's", "[device]") {
    CHECK(map([](const Int& seed) { return rand_init(seed, 1); }, Ints{42})[0] == 2311944962U);
    CHECK(map([](const Int& seed) { return randf(rand_init(seed, 1)); }, Ints{42})[0] == 0.013862193F);

    const Kernel draw{
        "draw", [](Array<std::uint32_t> states, Array<float> out) { out[tid()] = randf(states[tid()]); }};
    const DeviceArray<std::uint32_t> states(device(), 1, 2311944962U);
    const DeviceArray<float> out(device(), 1);
    launch(draw, 1, states, out);
    CHECK(out.read()[0] == 0.013862193F);
    launch(draw, 1, states, out);
    CHECK(out.read()[0] != 0.013862193F);
}

TEST_CASE("random samples have the expected moments", "[device]") {
    Ints seeds(20'000);
    std::ranges::iota(seeds, 0);
    vec4d mean{};
    for (const vec3 samples : map([](const Int& seed) {
        UInt state = rand_init(seed);
        const Float normal = randn(state);
        const Float uniform = randf(state, 2, 4);
        return Vec3(normal, uniform, Float(randi(state, -3, 3)));
    }, seeds)) {
        mean = {mean.x + (samples.x / 2e4), mean.y + (samples.x * samples.x / 2e4),
                mean.z + (samples.y / 2e4), mean.w + (samples.z / 2e4)};
    }
    CHECK(std::abs(mean.x) < 0.03);
    CHECK(std::abs(mean.y - 1) < 0.03);
    CHECK(std::abs(mean.z - 3) < 0.02);
    CHECK(std::abs(mean.w + 0.5) < 0.05);
}

} // namespace
} // namespace weft::test
