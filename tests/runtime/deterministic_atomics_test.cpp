#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

#include <algorithm>
#include <cmath>
#include <format>
#include <numeric>

namespace {

struct LoadedParticle {
    float mass;
    weft::vec2 force;
    double energy;
};

} // namespace

WEFT_STRUCT(LoadedParticle, mass, force, energy);

namespace weft::test {
namespace {

using Ints = std::vector<int>;
using Floats = std::vector<float>;

/// Together with the target's size and the presence of a loop, this selects each `SumMethod`.
struct ScatterCase {
    int element_count;
    bool has_loop;
};

constexpr std::array scatter_cases{ScatterCase{5, false}, ScatterCase{5, true}, ScatterCase{3000, false},
                                   ScatterCase{3000, true}};

template <class T>
const Kernel scatter_once{"scatter_once(indices, terms, totals)",
                          [](Array<const int> indices, Array<const T> terms, Array<T> totals) {
    use_deterministic_atomics();
    atomic_add(totals[indices[tid()]], terms[tid()]);
}};

/// Each thread adds a run of four terms.
template <class T>
const Kernel scatter_in_loop{"scatter_in_loop(indices, terms, totals)",
                             [](Array<const int> indices, Array<const T> terms, Array<T> totals) {
    use_deterministic_atomics();
    for (Int k : range(4 * tid(), min((4 * tid()) + 4, indices.size()))) {
        atomic_add(totals[indices[k]], terms[k]);
    }
}};

template <class T>
DeviceArray<T> scatter_terms(const Device& target_device, const ScatterCase& scatter_case,
                             const Ints& indices, const std::vector<T>& terms, const T& initial) {
    const DeviceArray<T> totals(target_device, scatter_case.element_count, initial);
    launch(scatter_case.has_loop ? scatter_in_loop<T> : scatter_once<T>, std::ssize(indices),
           DeviceArray<int>(target_device, indices), DeviceArray<T>(target_device, terms), totals);
    return totals;
}

Ints draw_indices(Random& random, int count, int limit) {
    Ints indices(count);
    std::ranges::generate(indices, [&] { return random.draw_int(limit); });
    return indices;
}

double draw_term(Random& random, int exponent_range) {
    return std::ldexp(random.draw_real(-1, 1), -random.draw_int(exponent_range));
}

template <class T>
void check_random_sums(int exponent_range, double epsilon) {
    using Wide = std::conditional_t<std::same_as<T, half>, float, T>;
    Random random(7);
    for (const ScatterCase& scatter_case : scatter_cases) {
        CAPTURE(scatter_case.element_count, scatter_case.has_loop);
        Ints indices = draw_indices(random, 2001, std::min(scatter_case.element_count, 100));
        std::vector<T> terms;
        std::vector<long double> expected(scatter_case.element_count, 0.75);
        for (const int index : indices) {
            expected[index] += static_cast<Wide>(terms.emplace_back(draw_term(random, exponent_range)));
        }
        const DeviceArray<T> totals = scatter_terms(device(), scatter_case, indices, terms, T(0.75));
        long double max_error = 0;
        for (std::size_t k = 0; const T& total : totals.read()) {
            max_error = std::max(max_error, std::abs(static_cast<Wide>(total) - expected[k]) /
                                                std::max(std::abs(expected[k]), 0.25L));
            ++k;
        }
        CHECK(max_error <= epsilon);

        std::ranges::reverse(indices);
        std::ranges::reverse(terms);
        const Device serial_device = Device::cpu({.threads = 1});
        for (const Device& other : {serial_device, get_device_variants().back()}) {
            CHECK(read_bytes(scatter_terms(other, scatter_case, indices, terms, T(0.75))) ==
                  read_bytes(totals));
        }
    }
}

TEST_CASE("deterministic atomics are accurate and independent of the order of terms", "[device]") {
    check_random_sums<float>(120, 0x1p-24);
    check_random_sums<double>(200, 0x1p-52);
    check_random_sums<half>(20, 0x1p-11);
}

template <class T>
void check_special_values() {
    using Limits = std::numeric_limits<T>;
    constexpr T infinity = Limits::infinity();
    const Ints indices{0, 0, 0, 1, 1, 2, 2, 3, 3, 3, 4, 4};
    const std::vector<T> terms{Limits::denorm_min(),
                               Limits::min(),
                               2 * Limits::denorm_min(), // subnormals
                               -infinity,
                               Limits::max(), // one infinity
                               infinity,
                               -infinity, // NaN
                               Limits::max(),
                               Limits::max(),
                               -Limits::max(), // overflow of a partial sum
                               1,
                               -1};
    for (const ScatterCase& scatter_case : scatter_cases) {
        CAPTURE(scatter_case.element_count, scatter_case.has_loop);
        const std::vector<T> totals = scatter_terms(device(), scatter_case, indices, terms, -T{0}).read();
        CHECK(totals[0] == Limits::min() + (3 * Limits::denorm_min()));
        CHECK(totals[1] == -infinity);
        CHECK((std::isnan(totals[2]) && !std::signbit(totals[2])));
        CHECK(totals[3] == Limits::max());
        CHECK((totals.back() == 0 && std::signbit(totals.back())));
        const std::vector<T> non_finite =
            scatter_terms<T>(device(), scatter_case, {0, 1, 1, 2, 2},
                             {1, -Limits::quiet_NaN(), 1, -infinity, 1}, infinity)
                .read();
        CHECK((non_finite[0] == infinity && std::isnan(non_finite[1]) && std::isnan(non_finite[2])));
    }
}

TEST_CASE("deterministic atomics handle subnormals, infinities and NaN", "[device]") {
    check_special_values<float>();
    check_special_values<double>();
}

TEST_CASE("deterministic atomics update vectors, matrices, fields and views", "[device]") {
    const Kernel update{"update", [](Array<mat22, 2> matrices, Array<LoadedParticle> particles) {
        use_deterministic_atomics();
        const auto [i, j] = tid<2>();
        atomic_add(matrices(i % 2, j % 3), Mat22(1, 2, 3, Float(i)));
        atomic_add(particles[j % 3].force, Vec2(particles[0].mass, 1));
        atomic_sub(particles[j % 3].energy, Double(0.5));
    }};
    for (const int size : {3, 2000}) {
        const DeviceArray<mat22, 2> matrices(device(), {size, 2});
        const DeviceArray<LoadedParticle> particles(device(), size, {2, {1, 1}, 100});
        const Graph graph =
            device().capture([&] { launch(update, {4, 30}, matrices.transposed(), particles); });
        graph.replay();
        CHECK(graph.statistics().launches == 4); // One more for each of `matrices`, `force` and `energy`.
        const Floats scalars = DeviceArray<float>(matrices.reshaped({size * 8}, Scalar::F32)).read(16, 8);
        CHECK(scalars == Floats{20, 40, 60, 20, 20, 40, 60, 40});
        const LoadedParticle particle = particles.read()[2];
        CHECK((particle.mass == 2 && particle.force == vec2{81, 41} && particle.energy == 80));
    }
}

TEST_CASE("deterministic atomics are equal when eager, captured and loaded", "[device]") {
    const Kernel damp{"damp", [](Array<float> totals) { totals[tid()] = 0.9F * totals[tid()]; }};
    Random random(3);
    for (const ScatterCase& scatter_case : scatter_cases) {
        const DeviceArray<int> indices(device(), draw_indices(random, 4000, 5));
        Floats host_terms(4000);
        std::ranges::generate(host_terms, [&] { return static_cast<float>(draw_term(random, 40)); });
        const DeviceArray<float> terms(device(), host_terms);
        const DeviceArray<float> totals(device(), scatter_case.element_count);
        const auto run_steps = [&] {
            fill(totals, 0.1F);
            device().repeat(3, [&] {
                launch(scatter_case.has_loop ? scatter_in_loop<float> : scatter_once<float>, 4000, indices,
                       terms, totals);
                launch(damp, totals.size(), totals);
            });
        };
        run_steps();
        const Floats expected = totals.read();
        const Graph graph = device().capture(run_steps);
        graph.replay();
        CHECK(totals.read() == expected);
        const LoadedGraph loaded = load_graph(device(), save_graph(graph, {.arrays = {{"totals", totals}}}));
        loaded.replay();
        CHECK(have_same_bits(loaded.array("totals"), totals));
    }
}

TEST_CASE("deterministic atomics apply to adjoint kernels", "[device]") {
    const Kernel gather{"gather", [](Array<const float> x, Array<const float> weights, Array<float> out) {
        use_deterministic_atomics();
        out[tid()] = x[tid() % 2] * weights[tid()];
    }};
    // A float32 sum in thread order would lose each weight of 1.
    Floats weights(1004, 1);
    weights[0] = weights[1] = 1e8F;
    weights[1002] = weights[1003] = -1e8F;
    const DeviceArray<float> x(device(), 2, 1);
    const DeviceArray<float> device_weights(device(), weights);
    const DeviceArray<float> out(device(), 1004);
    const Tape tape(device(), [&] { launch(gather, 1004, x, device_weights, out); }, {x}, {out});
    tape.forward();
    tape.backward();
    CHECK(tape.gradient(x).read() == Floats{500, 500});
}

TEST_CASE("deterministic atomics run order-dependent patterns in thread order", "[device]") {
    const Kernel compact{"compact",
                         [](Array<int> count, Array<int> kept, Array<int> first, Array<float> sums) {
        use_deterministic_atomics();
        const auto [i, j] = tid<2>();
        const Int thread = (i * 50) + j;
        for (Int k : range(j)) {
            WEFT_IF (k == 1 && thread % 3 != 0) {
                WEFT_RETURN();
            }
        }
        kept[atomic_add(count[0], 1)] = thread;
        atomic_cas(first[0], 0, thread);
        atomic_exchange(first[1], thread);
        atomic_add(sums[0], 0.1F);
        sums[1] = sums[0];
    }};
    Ints expected;
    float expected_sum = 0;
    for (int thread = 0; thread < 2000; ++thread) {
        if (thread % 50 < 2 || thread % 3 == 0) {
            expected.push_back(thread);
            expected_sum += 0.1F;
        }
    }
    const DeviceArray<int> kept(device(), std::ssize(expected));
    const DeviceArray<int> first(device(), 2);
    const DeviceArray<float> sums(device(), 2);
    launch(compact, {40, 50}, DeviceArray<int>(device(), 1), kept, first, sums);
    CHECK(kept.read() == expected);
    CHECK(first.read() == Ints{1, expected.back()});
    CHECK(sums.read() == Floats{expected_sum, expected_sum});

    // The array that the kernel reads is also its target.
    const DeviceArray<float> aliased(device(), 100, 1);
    Ints next_indices(99);
    std::ranges::iota(next_indices, 1);
    launch(scatter_once<float>, 99, DeviceArray<int>(device(), next_indices), aliased, aliased);
    CHECK(aliased.read().back() == 100);
}

TEST_CASE("deterministic atomics add no launch for commutative or unshared updates", "[device]") {
    const Kernel update{"update", [](Array<int> counts, Array<float> minimum, Array<float> pairs) {
        use_deterministic_atomics();
        atomic_add(counts[tid() % 2], 1);
        atomic_min(minimum[0], select(tid() % 2 == 0, 0.0F, -0.0F));
        atomic_add(pairs[2 * tid()], 1);
        atomic_add(pairs[(2 * tid()) + 1], pairs[2 * tid()]);
    }};
    const DeviceArray<int> counts(device(), 2);
    const DeviceArray<float> minimum(device(), 1, 1);
    const DeviceArray<float> pairs(device(), 200, 1);
    const Graph graph = device().capture([&] { launch(update, 100, counts, minimum, pairs); });
    graph.replay();
    CHECK(graph.statistics().launches == 1);
    CHECK(counts.read() == Ints{50, 50});
    CHECK(!std::signbit(minimum.read()[0]));
    CHECK(pairs.read(198, 2) == Floats{2, 3});
}

TEST_CASE("deterministic atomics work in launches over rows", "[device]") {
    const Kernel sum_rows{"sum_rows", [](Row<const float> x, PerRow<float> sums, Row<float> first) {
        use_deterministic_atomics();
        atomic_add(*sums, x[element()]);
        atomic_add(first[0], x[element()]);
    }};
    for (const int capacity : {4, 1000}) {
        const Rows rows(device(), Ints{3, 0, 4}, capacity);
        const RowArray<float> x(rows, 1.5F);
        const RowArray<float> first(rows, -1);
        const DeviceArray<float> sums(device(), 3, 1);
        launch(sum_rows, each_element(rows), x, sums, first);
        CHECK(sums.read() == Floats{5.5, 1, 7});
        const Floats values = first.read();
        CHECK((values[0] == 3.5 && values[capacity] == -1 && values[2 * capacity] == 5));
    }
}

TEST_CASE("deterministic atomics report errors with the array and line", "[device]") {
    const Kernel number{"number(slots, counter)", [](Row<int> slots, Array<int> counter) {
        use_deterministic_atomics();
        slots[element()] = atomic_add(counter[0], 1);
    }};
    const std::string location = std::format("deterministic_atomics_test.cpp:{}: ", __LINE__ - 2);
    const Rows rows(device(), Ints{3, 2}, 4);
    CHECK_FAILS(TraceError, location + "kernel \"number\" cannot update counter deterministically",
                launch(number, each_element(rows), RowArray<int>(rows), DeviceArray<int>(device(), 1)));
    CHECK_FAILS(KernelFault, "used index 5 in thread 1, but totals has 5 elements",
                scatter_terms<float>(device(), {5, false}, {0, 5}, {1, 1}, 0).read());
}

} // namespace
} // namespace weft::test
