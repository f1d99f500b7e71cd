// Tests the energy's derivatives, the factorization and the subspaces against float64 reference
// implementations.

#include "kernels/elastic/solvers/conjugate_gradients.hpp"
#include "kernels/elastic/solvers/subspaces.hpp"
#include "kernels/elastic/stepper.hpp"
#include "tests/support/elastic.hpp"

#include <algorithm>

namespace weft::test {
namespace {

using namespace elastic;
using Field = std::vector<vec3d>;
using DenseMatrix = std::vector<std::vector<double>>;

Field add_scaled(Field x, const Field& direction, double scale) {
    for (std::size_t k = 0; k < 3 * x.size(); ++k) {
        x[k / 3][k % 3] += scale * direction[k / 3][k % 3];
    }
    return x;
}

double compute_dot_product(const Field& a, const Field& b) {
    double sum = 0;
    for (std::size_t k = 0; k < 3 * a.size(); ++k) {
        sum += a[k / 3][k % 3] * b[k / 3][k % 3];
    }
    return sum;
}

/// Evaluates the objective of a time step and its derivatives at arbitrary positions.
struct StepperFixture {
    explicit StepperFixture(const Scene& scene, Settings settings = {})
        : stepper(device(), scene, (settings.max_iterations = 100'000, settings), HostExecutor()) {
        stepper.predict();
    }

    void grow_contact_buffers() {
        Contact& contact = stepper.objective.contact;
        while (compute_gradient(stepper.model.start_positions), contact.has_overflowed.read()[0] != 0) {
            stepper.finish();
            contact.grow_buffers();
            stepper.predict();
        }
    }

    /// The values are representable in float32, so that the Hessian product receives them exactly.
    Field make_random_field() {
        Field field(stepper.model.rest_positions.size());
        for (std::size_t k = 0; k < 3 * field.size(); ++k) {
            field[k / 3][k % 3] =
                stepper.model.is_free(k / 3) ? static_cast<float>(random.draw_real(-1, 1)) : 0;
        }
        return field;
    }

    double compute_energy(const Field& x) const {
        stepper.objective.compute_energy({device(), x});
        return stepper.objective.energy.read()[0];
    }

    Field compute_gradient(const Field& x) const {
        stepper.objective.compute_gradient({device(), x});
        return stepper.objective.gradient.read();
    }

    static Field apply_operator(const Field& input, const ConjugateGradients::Operator& apply) {
        const Vectors in(device(), map([](const Vec3d& v) { return Vec3(v); }, input));
        const Vectors out(device(), in.size());
        apply(in, out);
        return map([](const Vec3& v) { return Vec3d(v); }, out.read());
    }

    Field multiply_hessian(const Field& x, const Field& direction) const {
        compute_gradient(x);
        stepper.objective.hessian.assemble({device(), x});
        return apply_operator(direction, std::bind_front(&Hessian::multiply, &stepper.objective.hessian));
    }

    Field differentiate_gradient(const Field& x, const Field& direction) const {
        constexpr double step_size = 1e-6;
        return add_scaled(Field(x.size()),
                          add_scaled(compute_gradient(add_scaled(x, direction, step_size)),
                                     compute_gradient(add_scaled(x, direction, -step_size)), -1),
                          0.5 / step_size);
    }

    void check_gradient(const Field& x, double step_size) {
        for (int sample = 0; sample < 5; ++sample) {
            const Field direction = make_random_field();
            const double directional_derivative = (compute_energy(add_scaled(x, direction, step_size)) -
                                                   compute_energy(add_scaled(x, direction, -step_size))) /
                                                  (2 * step_size);
            CHECK(compute_dot_product(compute_gradient(x), direction) ==
                  Approx(directional_derivative).epsilon(1e-6));
        }
    }

    Stepper stepper;
    Random random{1};
};

double compute_relative_error(const Field& actual, const Field& expected) {
    return beams::compute_distance(actual, expected) / std::sqrt(compute_dot_product(expected, expected));
}

Body make_stiff_sheet() {
    Body cloth = make_body(sheet({1, 1}, {3, 3}), 1e7);
    cloth.material.bending = 10;
    return cloth;
}

TEST_CASE("the elastic gradient matches finite differences, even for inverted elements") {
    Body curved = make_stiff_sheet();
    std::ranges::for_each(curved.vertices, [](vec3d& p) { p.y = p.x * p.x; });
    for (const Body& body : {make_body(make_cube(1, 2), 1e6), make_stiff_sheet(), curved}) {
        StepperFixture fixture({.bodies = {body}});
        for (const double perturbation : {0.01, 0.5}) {
            fixture.check_gradient(add_scaled(body.vertices, fixture.make_random_field(), perturbation),
                                   1e-6);
        }
    }
}

TEST_CASE("the projected Hessian matches finite differences in tension and exceeds them in compression") {
    for (Body body : {make_body(make_cube(1, 2), 1e7), make_stiff_sheet()}) {
        body.material.poisson = 0.3;
        StepperFixture fixture({.bodies = {body}});
        Body stretched = body;
        stretched.scale(1.1);
        stretched.rotate({1, 2, 3}, 50);
        for (int sample = 0; sample < 5; ++sample) {
            const Field direction = fixture.make_random_field();
            const Field tensioned = add_scaled(stretched.vertices, fixture.make_random_field(), 0.004);
            CHECK(compute_relative_error(fixture.multiply_hessian(tensioned, direction),
                                         fixture.differentiate_gradient(tensioned, direction)) < 1e-5);
            const Field compressed = add_scaled(Field(tensioned.size()),
                                                add_scaled(tensioned, fixture.make_random_field(), 0.3), 0.4);
            const double curvature =
                compute_dot_product(direction, fixture.multiply_hessian(compressed, direction));
            CHECK(curvature > 0);
            CHECK(curvature >
                  compute_dot_product(direction, fixture.differentiate_gradient(compressed, direction)));
        }
    }
}

TEST_CASE("the gradients of the barrier and of friction match finite differences") {
    for (const double degrees : {0.0, 0.8, 20.0}) { // Parallel, mollified and skew edge pairs.
        Body upper = make_body(make_cube(0.1, 2), 1e3);
        upper.rotate({0, 1, 0}, degrees);
        upper.translate({0.0003, 0.1011, 0.0002});
        StepperFixture fixture({.bodies = {make_body(make_cube(0.1, 2), 1e3, {0, 0.0005, 0}), upper},
                                .planes = {{}},
                                .spheres = {{{-0.1005, 0.05, 0.05}, 0.1}}},
                               {.friction = 0.5});
        fixture.stepper.positions.write(fixture.stepper.model.start_positions);
        fixture.stepper.predict(); // The first step has no friction.
        fixture.grow_contact_buffers();
        for (const double slip : {3e-6, 1e-4}) {
            fixture.check_gradient(
                add_scaled(fixture.stepper.model.start_positions, fixture.make_random_field(), slip), 1e-9);
        }
        CHECK(fixture.stepper.objective.contact.count_active_pairs() > 20);
    }
}

/// The rows of pinned vertices are those of the identity matrix.
DenseMatrix to_dense(const BlockMatrix& matrix) {
    DenseMatrix dense_matrix(3 * matrix.pattern.size(), std::vector<double>(3 * matrix.pattern.size()));
    for (int row = 0; row < std::ssize(dense_matrix); ++row) {
        dense_matrix[row][row] = 1;
        for (int k = 3 * matrix.pattern.offsets[row / 3]; k < 3 * matrix.pattern.offsets[(row / 3) + 1];
             ++k) {
            dense_matrix[row][(3 * matrix.pattern.indices[k / 3]) + (k % 3)] =
                matrix.blocks[k / 3][row % 3][k % 3];
        }
    }
    return dense_matrix;
}

Field solve_dense(DenseMatrix a, Field b) {
    const int size = static_cast<int>(a.size());
    const auto at = [&](int k) -> double& { return b[k / 3][k % 3]; };
    for (int k = 0; k < size; ++k) {
        for (int i = 0; i < size; ++i) {
            const double factor = i == k ? 0 : a[i][k] / a[k][k];
            for (int j = k; j < size && factor != 0; ++j) {
                a[i][j] -= factor * a[k][j];
            }
            at(i) -= factor * at(k);
        }
    }
    for (int k = 0; k < size; ++k) {
        at(k) /= a[k][k];
    }
    return b;
}

Field multiply_dense(const DenseMatrix& a, const Field& x) {
    Field product(x.size());
    for (std::size_t k = 0; k < a.size() * a.size(); ++k) {
        const std::size_t i = k / a.size();
        const std::size_t j = k % a.size();
        product[i / 3][i % 3] += a[i][j] * x[j / 3][j % 3];
    }
    return product;
}

/// Returns the equilibrium displacement of all vertices for a unit displacement of `vertex` along each axis,
/// by a dense solve with a Dirichlet condition at `vertex`.
std::array<Field, 3> compute_reference_subspace(DenseMatrix hessian, int vertex) {
    for (int row = 3 * vertex; row < (3 * vertex) + 3; ++row) {
        std::ranges::fill(hessian[row], 0);
        hessian[row][row] = 1;
    }
    std::array<Field, 3> columns;
    for (int axis = 0; axis < 3; ++axis) {
        Field unit(hessian.size() / 3);
        unit[vertex][axis] = 1;
        columns.at(axis) = solve_dense(hessian, unit);
    }
    return columns;
}

TEST_CASE(
    "a local solve in the exact subspace gives Newton's step, and the selected inverse gives that subspace") {
    Scene scene = beams::make_cantilever(box({1, 0.2, 0.2}, {6, 2, 2}), 1e6);
    scene.bodies[0].twist({1, 0, 0}, 90);
    const StepperFixture fixture(scene);
    const Field gradient = fixture.compute_gradient(scene.bodies[0].start);
    fixture.stepper.objective.hessian.assemble({device(), scene.bodies[0].start});
    const BlockMatrix hessian = fixture.stepper.objective.hessian.read();
    const Dissection ordering(hessian.pattern);
    REQUIRE(ordering.nodes.size() > 3);
    const Cholesky factor(hessian, ordering, HostExecutor());
    const SelectedInverse inverse(factor, HostExecutor());
    Field newton_step = gradient;
    factor.solve(newton_step);

    for (const int vertex : {10, 31, 62}) {
        const std::array<Field, 3> u = compute_reference_subspace(to_dense(hessian), vertex);
        DenseMatrix reduced(3, std::vector<double>(3));
        for (int k = 0; k < 9; ++k) {
            reduced[k / 3][k % 3] =
                compute_dot_product(u.at(k / 3), multiply_dense(to_dense(hessian), u.at(k % 3)));
        }
        const Field local_step =
            solve_dense(reduced, {{compute_dot_product(u[0], gradient), compute_dot_product(u[1], gradient),
                                   compute_dot_product(u[2], gradient)}});
        CHECK(compute_relative_error(local_step, {newton_step[vertex]}) < 1e-9);

        for (int other = 0; other < std::ssize(gradient); ++other) {
            const std::optional<mat33d> block = compute_subspace_block(inverse, other, vertex);
            CHECK((block || !std::ranges::contains(hessian.pattern[vertex], other)));
            for (int k = 0; block && k < 9; ++k) {
                CHECK((*block)[k / 3][k % 3] == Approx(u.at(k % 3)[other][k / 3]).epsilon(0).margin(1e-9));
            }
        }
    }
}

TEST_CASE("the rest preconditioner inverts the Hessian of a rigidly rotated body") {
    Scene scene = beams::make_cantilever(beams::make_lattice_beam(4), 2e7);
    scene.bodies.push_back(make_body(ball(0.2, 5), 1e5, {0, 1, 0}));
    StepperFixture fixture(scene);
    Body rotated{.vertices = fixture.stepper.model.rest_positions};
    rotated.rotate({3, 1, 2}, 100);
    const Field displacement = fixture.make_random_field();
    const Field forces = fixture.multiply_hessian(rotated.vertices, displacement);
    const RestPreconditioner& preconditioner = fixture.stepper.problem().preconditioner;
    preconditioner.update_rotations(fixture.stepper.objective.elements);
    CHECK(compute_relative_error(StepperFixture::apply_operator(
                                     forces, std::bind_front(&RestPreconditioner::apply, &preconditioner)),
                                 displacement) < 1e-3);
}

TEST_CASE("the minimizer is a stable fixed point of every solver") {
    Scene scene = beams::make_cantilever(beams::make_lattice_beam(2), 1e6);
    scene.bodies[0].twist({1, 0, 0}, 120);
    const Field minimizer = run_steps(Simulation(device(), scene, {.solver = "newton", .tolerance = 0}), 1);
    for (const Settings& settings : get_all_solver_settings()) {
        CAPTURE(settings.solver, settings.schedule);
        const StepperFixture fixture(scene, settings);
        fixture.stepper.positions.write(minimizer);
        fixture.stepper.minimize();
        CHECK(fixture.stepper.read_report().converged);
        CHECK(fixture.stepper.read_report().iterations == 0);

        // After a small perturbation the convergence test fails, so the solver must iterate.
        StepperFixture perturbed(scene, settings);
        perturbed.stepper.positions.write(add_scaled(minimizer, perturbed.make_random_field(), 1e-7));
        perturbed.stepper.minimize();
        CHECK(perturbed.stepper.read_report().iterations > 0);
        CHECK(beams::compute_distance(perturbed.stepper.positions.read(), minimizer) < 5e-8);
    }
}

} // namespace
} // namespace weft::test
