#include "tests/support/catch.hpp"
#include "tests/support/gradient_check.hpp"

#include <weft/kernels/relax.hpp>
#include <weft/kernels/spatial.hpp>

#include <cmath>
#include <numbers>
#include <utility>

namespace weft::test {
namespace {

using Floats = std::vector<float>;
using Doubles = std::vector<double>;

const Kernel square{"square", [](Array<float> x) { x[tid()] = x[tid()] * x[tid()]; }};

template <class Array>
auto compute_gradient(const std::function<void()>& body, const Array& input, const AnyArray& output,
                      const TapeOptions& options = {}) {
    const Tape tape(device(), body, {input}, {output}, options);
    tape.forward();
    tape.backward();
    return tape.gradient(input).read();
}

/// Returns the gradient of the unary `function` at each of `points`.
template <class Function>
auto differentiate_at(const Function& function, const auto& points) {
    using T = typename std::remove_cvref_t<decltype(points)>::value_type;
    using Result = detail::HostOf<std::invoke_result_t<Function, Var<T>>>;
    const Kernel apply{"apply", [&](Array<const T> x, Array<Result> y) { y[tid()] = function(x[tid()]); }};
    const DeviceArray<T> x(device(), points);
    const DeviceArray<Result> y(device(), x.size());
    return compute_gradient([&] { launch(apply, x.size(), x, y); }, x, y);
}

void check_gradient(const std::function<void()>& body, const std::vector<AnyArray>& inputs,
                    const AnyArray& output, std::vector<AnyArray> modified_arrays, double step,
                    double tolerance) {
    Random random(1);
    modified_arrays.append_range(inputs);
    const DirectionalDerivative derivative =
        compute_directional_derivative(Tape(device(), body, inputs, {output}), inputs, output,
                                       modified_arrays, random, step)
            .value();
    CHECK(std::abs(derivative.numeric) > tolerance);
    CHECK(derivative.analytic == Approx(derivative.numeric).epsilon(tolerance));
}

TEST_CASE("gradients are correct for a dynamic trip count and after an in-place overwrite", "[device]") {
    const Kernel product{"product", [](Array<const float> x, Array<float> out) {
        Float accumulator = 1;
        for (const Int k : range(x.size())) {
            accumulator *= x[k];
        }
        out[0] = accumulator;
    }};
    const DeviceArray<float> x(device(), Floats{2, 3, 4});
    const DeviceArray<float> out(device(), 1);
    CHECK(compute_gradient([&] { launch(product, 1, x, out); }, x, out) == Floats{12, 8, 6});
    CHECK(compute_gradient([&] { launch(square, 3, x); }, x, x) == Floats{4, 6, 8});
    CHECK(x.read() == Floats{4, 9, 16});
}

TEST_CASE("gradient contributions accumulate when many threads loop over one array", "[device]") {
    const Kernel sum_products{"sum_products", [](Array<const float> x, Array<float> y) {
        Float total = 0;
        for (const Int j : range(x.size() - tid() % 3)) {
            total += x[j] * x[tid()];
        }
        y[tid()] = total;
    }};
    constexpr int size = 333;
    Floats expected(size);
    for (int i = 0; i < size; ++i) {
        for (int j = 0; j < size - i % 3; ++j) {
            expected[i] += 2;
            expected[j] += 2;
        }
    }
    const DeviceArray<float> x(device(), size, 2);
    const DeviceArray<float> y(device(), size);
    CHECK(compute_gradient([&] { launch(sum_products, size, x, y); }, x, y) == expected);
}

TEST_CASE("a loop of 200,000 iterations is reversed with a fixed-size stack", "[device]") {
    const auto decay = [](Double x) {
        Int iteration_count = 0;
        WEFT_WHILE (iteration_count < 200'000) {
            x /= 1 + 1e-5 * x;
            iteration_count += 1;
        }
        return x;
    };
    CHECK(differentiate_at(decay, Doubles{1})[0] == Approx(1.0 / 9).epsilon(1e-9)); // Result: x / (1 + 2 x).
}

TEST_CASE("threads that overwrite their inputs run in batches when log_entries is small", "[device]") {
    const Kernel prefix_product{"prefix_product(x)", [](Array<double, 2> x) {
        for (const Int k : range(1, x.extent(1))) {
            x(tid(), k) *= x(tid(), k - 1);
        }
    }};
    const DeviceArray<double, 2> x(device(), {50, 3}, 2);
    const auto body = [&] { launch(prefix_product, 50, x); };
    const Doubles gradient = compute_gradient(body, x, x, {.log_entries = 30});
    CHECK(Doubles(gradient.end() - 3, gradient.end()) == Doubles{7, 6, 4});
    CHECK(std::ranges::count(gradient, 7) == 50);
    CHECK_FAILS(KernelFault, "than the tape's log_entries option allows",
                compute_gradient(body, x, x, {.log_entries = 3}));
}

TEST_CASE("a fused backward pass uses the row counts of the forward pass", "[device]") {
    const Kernel resize{"resize", [](Row<int> row, Int count) { row.resize(count); }};
    const Kernel add_weight{"add_weight",
                            [](Array<const double> weight, Row<const int> row, Row<double> terms) {
        terms[element()] += weight[0] * Double(row.size());
    }};
    const RowArray<int> row(Rows(device(), 1, 8));
    const RowArray<double> terms(Rows(device(), 1, 3));
    const DeviceArray<double> weight(device(), 1, 3);
    const auto body = [&] {
        launch(resize, each_row(row), row, 2);
        device().repeat(2, [&] { launch(add_weight, each_element(terms), weight, row, terms); });
        launch(resize, each_row(row), row, 5);
    };
    CHECK(compute_gradient(body, weight, terms) == Doubles{2 * 3 * 2});
}

TEST_CASE("gradients propagate through copies, fills, views, loops and branches of a graph", "[device]") {
    const Kernel grow{"grow", [](Array<double> x, Array<const double> rate, Array<bool> is_small) {
        x[tid()] += 0.2 * sin(x[tid()]) * rate[tid()] + 0.1;
        WEFT_IF (tid() == 0) {
            is_small[0] = x[0] < 1.5;
        }
    }};
    const DeviceArray<vec2d> state(device(), std::vector<vec2d>{{0.3, 1.1}, {0.5, 0.7}});
    const DeviceArray<double> out(device(), 2);
    const DeviceArray<bool> is_small(device(), 1, true);
    const auto body = [&] {
        const DeviceArray<double> rate(device(), 2);
        device().repeat(2, [&] {
            copy(state.component(1), rate);
            device().repeat_while(is_small, [&] { launch(grow, 2, state.component(0), rate, is_small); }, 20);
            device().when(is_small, [&] { fill(rate, 1); },
                          [&] { launch(grow, 2, state.component(1), rate, DeviceArray<bool>(device(), 1)); });
            launch(grow, 2, rate, rate, DeviceArray<bool>(device(), 1));
            copy(rate, out);
        });
        launch(grow, 2, out, state.component(0), is_small);
    };
    check_gradient(body, {state}, out, {is_small}, 1e-6, 1e-7);
}

TEST_CASE("a tape can be captured, so that gradient descent is one graph", "[device]") {
    const Kernel descend{
        "descend", [](Array<float> x, Array<const float> gradient) { x[tid()] -= 0.25 * gradient[tid()]; }};
    const DeviceArray<float> x(device(), Floats{8, -16});
    const DeviceArray<float> loss(device(), 1);
    const Tape tape(device(), [&] { array_dot(x, x, loss); }, {x}, {loss});
    const Graph graph = device().capture([&] {
        device().repeat(3, [&] { tape.forward(), tape.backward(), launch(descend, 2, x, tape.gradient(x)); });
    });
    const LoadedGraph loaded = load_graph(device(), save_graph(graph, {{{"x", x}}}));
    graph.replay();
    loaded.replay();
    CHECK(x.read() == Floats{1, -2});
    CHECK(have_same_bits(loaded.array("x"), x));
}

TEST_CASE("backward ignores changes that follow a captured forward pass", "[device]") {
    const Kernel scale_square{"scale_square", [](Array<const float> x, Vec2 factors, Array<float> y) {
        y[0] = factors.y * x[0] * x[0];
    }};
    const DeviceArray<float> x(device(), 1, 3);
    const DeviceArray<float> y(device(), 1);
    const Parameter<vec2> factors;
    const Tape tape(device(), [&] { launch(scale_square, 1, x, factors, y); }, {x}, {y});
    CHECK_FAILS(UserError, "Tape::backward was called before Tape::forward", tape.backward());

    const Graph forward_and_update = device().capture([&] { tape.forward(), fill(x, 10); });
    factors.set({0, 2});
    forward_and_update.replay();
    factors.set({0, 100});
    tape.backward();
    CHECK(tape.gradient(x).read() == Floats{12});
}

TEST_CASE("backward ignores the host program's writes to wrapped memory") {
    const Kernel multiply{"multiply", [](Array<const float> a, Array<const float> b, Array<float> y) {
        y[tid()] = a[tid()] * b[tid()];
    }};
    const Device cpu = Device::cpu();
    Floats memory{2, 3, 4, 0, 5};
    const auto packed = DeviceArray<float>::wrap(cpu, memory.data(), {2});
    const auto strided = DeviceArray<float>::wrap(cpu, &std::as_const(memory)[2], {2}, {2 * sizeof(float)});
    const DeviceArray<float> y(cpu, 2);
    const Tape tape(cpu, [&] { launch(multiply, 2, packed, strided, y); }, {packed, strided}, {y});
    tape.forward();
    std::ranges::fill(memory, -1);
    tape.backward();
    CHECK(tape.gradient(packed).read() == Floats{4, 5});
    CHECK(tape.gradient(strided).read() == Floats{2, 3});
}

TEST_CASE("a graph with both passes of a tape over rows can be saved", "[device]") {
    const Kernel square_row{
        "square_row", [](Row<const float> x, Row<float> y) { y[element()] = x[element()] * x[element()]; }};
    const RowArray<float> x(Rows(device(), std::vector{1, 2}, 2));
    const RowArray<float> y(x.rows());
    fill(x, 3);
    const Tape tape(device(), [&] { launch(square_row, each_element(x), x, y); }, {x}, {y});
    const Graph graph = device().capture([&] { tape.forward(), fill(x, 0), tape.backward(); });
    const LoadedGraph loaded = load_graph(device(), save_graph(graph, {{{"gradient", tape.gradient(x)}}}));
    loaded.replay();
    CHECK(RowArray<float>(loaded.array("gradient")).read() == Floats{6, 0, 6, 6});
}

TEST_CASE("an unselected operand contributes no NaN, and a zero vector's length has gradient 0", "[device]") {
    CHECK(differentiate_at([](const Float& x) { return select(x > 0, sqrt(x) * log(x), 2 * x); },
                           Floats{0, -1, 1}) == Floats{2, 2, 1});
    CHECK((differentiate_at([](const Vec2& v) { return length(v) + normalize(v).y; },
                            std::vector<vec2>{{0, 0}, {2, 0}}) == std::vector<vec2>{{0, 0}, {1, 0.5}}));
    CHECK(differentiate_at([](const Double& x) { return erf(x) + erfinv(x); }, Doubles{0})[0] ==
          Approx(2 * std::numbers::inv_sqrtpi + 0.5 / std::numbers::inv_sqrtpi));
}

TEST_CASE("the polar rotation is differentiable at repeated singular values", "[device]") {
    const auto rotation_metric = [](const Mat33& m) {
        const auto [u, sigma, v] = svd3(m);
        return (u * transpose(v))[0][1] + sigma.x + sigma.y + sigma.z;
    };
    const mat33 identity{{vec3{1, 0, 0}, vec3{0, 1, 0}, vec3{0, 0, 1}}};
    const mat33 expected{{vec3{1, 0.5, 0}, vec3{-0.5, 1, 0}, vec3{0, 0, 1}}};
    CHECK((differentiate_at(rotation_metric, std::vector{identity})[0] == expected));
}

TEST_CASE("a function can define a custom gradient", "[device]") {
    const auto straight_through = with_gradient([](Float x, Int step) {
        return round(x) * Float(step);
    }, [](const Float& /*x*/, const Int& step, const Float& /*result*/, const Float& adjoint) {
        return std::tuple(adjoint * Float(step), Int());
    });
    CHECK(differentiate_at([&](const Float& x) { return x * straight_through(x, 3); }, Floats{1.25}) ==
          Floats{6.75});

    const Source source = Source::from_text(R"(import warp as wp
@wp.func
def split(v: wp.vec2, k: float):
    return v[0] * k, v[1]
@wp.func_grad(split)
def adj_split(v: wp.vec2, k: float, adj_a: float, adj_b: float):
    wp.adjoint[v][0] += 100.0 * adj_a * k
    wp.adjoint[v] += wp.vec2(0.0, adj_b)
    wp.adjoint[k] += 7.0
@wp.kernel
def use(x: wp.array[wp.vec2], y: wp.array[float]):
    a, b = split(x[0], x[0][1])
    y[0] = a + 2.0 * b
)");
    const DeviceArray<vec2> x(device(), 1, {5, 3});
    const DeviceArray<float> y(device(), 1);
    CHECK(compute_gradient([&] { launch_any(source.kernel("use"), 1, {x, y}); }, x, y)[0] == vec2{300, 9});
    CHECK(y.read()[0] == 21);
}

TEST_CASE("gradients propagate through the track relaxation", "[device]") {
    const RowArray<vec2> beads(Rows(device(), std::vector{12, 9}, 12), {NAN, NAN});
    std::vector<vec2> points;
    for (int k = 0; k < 24; ++k) {
        const double angle = 2 * std::numbers::pi * (k % 12) / (k < 12 ? 12 : 9);
        points.push_back({static_cast<float>(0.6 * std::cos(angle)),
                          static_cast<float>(0.4 * std::sin(angle) + 0.002 * k)});
    }
    beads.write(points);
    const RowArray<vec2> relaxed(beads.rows(), {NAN, NAN});
    const RelaxSettings settings{.iters = 10, .smooth_passes = 1, .smooth_spacing_iters = 1};
    check_gradient([&] { xpbd_solve(beads, relaxed, settings, RelaxScratch(beads.rows(), settings)); },
                   {beads}, relaxed, {}, 5e-4, 0.02);
}

TEST_CASE("gradients propagate through grids, meshes and primitives", "[device]") {
    const Kernel query_structures{"query_structures",
                                  [](UInt64 grid, UInt64 mesh, Array<const vec3> x, Array<float> out) {
        const Vec3 p = x[tid()];
        const Var<MeshQueryPoint> closest = mesh_query_point(mesh, p, 9);
        Float total =
            closest.sign * length(p - mesh_eval_position(mesh, closest.face, closest.u, closest.v)) +
            mesh_query_ray(mesh, p, Vec3(0.1, 0, -1), 9).t;
        for (const Int j : hash_grid_query(grid, p, 1)) {
            total += pow(max(1 - length(p - x[j]), 0), 3);
        }
        out[tid()] = total;
    }};
    const DeviceArray<vec3> x(device(),
                              std::vector<vec3>{{0.1, 0.2, 0.5}, {0.4, 0.1, 0.7}, {-0.3, 0.3, 0.4}});
    const DeviceArray<vec3> ground(device(), std::vector<vec3>{{-2, -2, 0}, {3, -1, 0.1}, {0, 3, -0.2}});
    const HashGrid grid(device(), {4, 4, 4}, 3);
    const Mesh mesh(ground, DeviceArray<int>(device(), std::vector{0, 1, 2}));
    const DeviceArray<float> out(device(), 3);
    const auto body = [&] {
        grid.build(x, 1);
        mesh.rebuild();
        launch(query_structures, 3, grid.id(), mesh.id(), x, out);
        radix_sort_pairs(out, DeviceArray<int>(device(), 3));
        array_scan(out, out);
    };
    check_gradient(body, {x, ground}, out, {}, 2e-3, 2e-3);
}

TEST_CASE("a non-differentiable operation throws an error that names its source line") {
    const Source source = Source::from_text(R"(import warp as wp
@wp.kernel
def peak(x: wp.array[float], n: wp.array[int], y: wp.array[float]):
    wp.atomic_max(y, 0, x[wp.tid()])
@wp.kernel
def append(x: wp.array[float], n: wp.array[int], y: wp.array[float]):
    slot = wp.atomic_add(n, 0, 1)
    y[slot] = x[wp.tid()]
@wp.kernel
def halve(x: wp.array[float], n: wp.array[int], y: wp.array[float]):
    y[0] = wp.cast(wp.cast(x[0], wp.int32) - 8388608, wp.float32)
)",
                                            "hard.py");
    const DeviceArray<float> x(device(), 2, 3);
    const DeviceArray<float> y(device(), 2);
    const DeviceArray<int> n(device(), 1);
    const auto differentiate_kernel = [&](const char* name, const AnyArray& output) {
        return compute_gradient([&] { launch_any(source.kernel(name), 2, {x, n, y}), launch(square, 2, x); },
                                x, output);
    };
    CHECK_FAILS(TraceError,
                "hard.py:4: kernel \"peak\" cannot be differentiated: the result of atomic_max on y "
                "depends on the order of threads",
                differentiate_kernel("peak", y));
    CHECK_FAILS(
        TraceError,
        "hard.py:7: kernel \"append\" cannot be differentiated: its adjoint requires the result of an atomic",
        differentiate_kernel("append", y));
    CHECK_FAILS(TraceError,
                "hard.py:11: kernel \"halve\" cannot be differentiated: the result depends on a bitcast of a "
                "floating-point value",
                differentiate_kernel("halve", y));
    // No error: the output does not depend on the atomic.
    CHECK(differentiate_kernel("peak", x) == Floats{6, 6});

    CHECK_FAILS(UserError,
                "array i32[1] cannot be an input of a tape: its element type has no floating-point component",
                Tape(device(), [] {}, {n}, {y}));
    CHECK_FAILS(UserError, "is not an input of the tape", Tape(device(), [] {}, {x}, {y}).gradient(y));
    CHECK_FAILS(OutOfMemory, "reduce the iteration limit of each enclosing loop",
                compute_gradient([&] { device().repeat_while(n, [&] { launch(square, 2, x); }); }, x, x));
    const Kernel shrink{"shrink", [](Row<float> row) { row.resize(1); }};
    const RowArray<float> rows(Rows(device(), 1, 2));
    CHECK_FAILS(TraceError, "it resizes rows that already contain values",
                compute_gradient([&] { launch(shrink, each_row(rows), rows); }, rows, rows));
    const RowArray<int> sizes(rows.rows());
    const Kernel shrink_sizes{"shrink_sizes", [](Row<int> row) { row.resize(1); }};
    CHECK_FAILS(TraceError, "it resizes rows that already contain values", compute_gradient([&] {
        device().repeat(2, [&] { launch(shrink_sizes, each_row(rows), sizes); });
    }, rows, rows));
}

} // namespace
} // namespace weft::test
