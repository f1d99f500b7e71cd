// Checks the gradients of seeded random tapes against finite differences, with the inputs overwritten inside
// the tape and between its passes. All programs use the same few kernels.

#include "tests/support/catch.hpp"
#include "tests/support/gradient_check.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <ranges>

namespace weft::test {
namespace {

using Vector = DeviceArray<double>;

constexpr int row_count = 3;
constexpr int capacity = 4;

const Kernel define{"define", [](Array<const double> x, Double factor, Array<double> y) {
    y[tid()] = sin(factor * x[tid()]);
}};
const Kernel update{"update", [](Array<const double> x, Double factor, Array<double> y) {
    y[tid()] = 0.5 * y[tid()] + factor * sin(y[tid()] + x[wrap(tid() + 1, x.size())]);
}};
const Kernel update_row{
    "update_row", [](PerRow<const double> x, Row<double> y) { y[element()] += sin(*x + y[element()]); }};
const Kernel reduce_row{"reduce_row", [](Row<const double> x, PerRow<double> y) { *y += sin(row_sum(x)); }};
const Kernel resize{"resize", [](Row<int> x) { x.resize((2 * x.size() + 3 + row()) % (capacity + 1)); }};

/// The arrays and the parameter that outlive a tape.
struct TapeInputs {
    const std::vector<Vector> owners{Vector(device(), row_count), Vector(device(), 2 * row_count),
                                     Vector(device(), row_count)};
    /// An ordinary array, a strided wrapped array and a packed wrapped array.
    const std::vector<Vector> vectors{
        owners[0],
        Vector(AnyArray::wrap(device(), Scalar::F64, owners[1].slice(0, 0, 2 * row_count, 2).memory())),
        Vector(AnyArray::wrap(device(), Scalar::F64, owners[2].memory()))};
    const RowArray<double> ragged{Rows(device(), row_count, capacity)};
    const DeviceArray<bool> mask{device(), row_count};
    const DeviceArray<bool> condition{device(), 1};
    const Parameter<double> factor;
    const Vector output{device(), row_count};

    /// Changes each input with a probability of `percent`. The wrapped arrays change through their owners.
    void randomize(Random& random, int percent) const {
        const auto draw_values = [&](std::int64_t count, double low, double high) {
            std::vector<double> values(count);
            std::ranges::generate(values, [&] { return random.draw_real(low, high); });
            return values;
        };
        const auto draw_integers = [&]<class T>(std::int64_t count, T limit) {
            std::vector<T> values(count);
            std::ranges::generate(values, [&] { return static_cast<T>(random.draw_int(limit)); });
            return values;
        };
        std::vector<std::function<void()>> changes{[&] {
            ragged.rows().set_counts(draw_integers(row_count, capacity + 1));
        }, [&] { ragged.write(draw_values(ragged.size(), -1, 1)); }, [&] {
            mask.write(draw_integers(row_count, std::uint8_t{2}));
        }, [&] { fill(condition, random.draw_bool(50)); }, [&] {
            factor.set(random.draw_real(0.5, 1));
        }, [&] { launch(update, row_count, owners[2], 0.5, owners[0]); }};
        for (const Vector& owner : owners) {
            changes.emplace_back([&] { owner.write(draw_values(owner.size(), -1, 1)); });
        }
        for (const std::function<void()>& change : changes) {
            if (random.draw_bool(percent)) {
                change();
            }
        }
    }
};

/// Issues the operations of a random block, which depend only on `seed`.
void issue_block(const TapeInputs& inputs, std::vector<Vector> vectors, std::uint64_t seed, int depth) {
    Random random(seed);
    for (int count = 2 + random.draw_int(4); count > 0; --count) {
        const std::size_t target_index = random.draw_int(vectors.size());
        const Vector target = vectors[target_index];
        const Vector source =
            vectors[(target_index + 1 + random.draw_int(vectors.size() - 1)) % vectors.size()];
        const RowMask mask = random.draw_bool(40) ? RowMask(inputs.mask) : std::nullopt;
        const auto issue_body = [&, body_seed = random.draw_bits()] {
            issue_block(inputs, vectors, body_seed, depth + 1);
        };
        const auto issue_resizing_loop = [&] {
            const RowArray<int> sizes(Rows(device(), row_count, capacity));
            const RowArray<double> terms(sizes.rows(), 0.25);
            device().repeat(3, [&] {
                launch(resize, each_row(sizes, mask), sizes);
                launch(update_row, each_element(terms), source, terms);
                launch(reduce_row, each_row(terms), terms, target);
            });
        };
        const std::array<std::function<void()>, 11> operations{
            [&] { launch(define, row_count, source, inputs.factor, target); }, [&] {
            launch(update, row_count, source, inputs.factor, target);
        }, [&] { launch(update_row, each_element(inputs.ragged, mask), source, inputs.ragged); }, [&] {
            launch(reduce_row, each_row(inputs.ragged, mask), inputs.ragged, vectors[0]);
        }, [&] { random.draw_bool(60) ? copy(source, target) : fill(target, 0.5); }, [&] {
            launch(update, row_count, source, 0.5, vectors.emplace_back(device(), row_count, 0.75));
        }, [&] {
            launch(update, row_count, source, 0.5,
                   vectors.emplace_back(device(), std::vector{0.1, 0.2, 0.3}));
        }, [&] { source.view() || target.view() ? fill(target, 1) : issue_resizing_loop(); }, [&] {
            device().repeat(2, issue_body);
        }, [&] { device().repeat_while(inputs.condition, issue_body, 2); }, [&] {
            device().when(inputs.condition, [&] { fill(target, 1); }, issue_body);
        }};
        const std::size_t choice = random.draw_int(depth < 2 ? operations.size() : operations.size() - 3);
        // A view cannot be a `PerRow` argument.
        operations.at(choice == 2 && source.view() ? 1 : choice)();
    }
    for (const Vector& vector : vectors) {
        launch(update, row_count, vector, 0.5, inputs.output);
    }
    launch(reduce_row, each_row(inputs.ragged), inputs.ragged, inputs.output);
}

std::vector<double> read_gradients(const Tape& tape, const TapeInputs& inputs) {
    std::vector<double> gradients = tape.gradient(inputs.ragged).read();
    for (const Vector& vector : inputs.vectors) {
        gradients.append_range(tape.gradient(vector).read());
    }
    return gradients;
}

/// Returns false if the program's curvature is too high for a comparison with finite differences.
bool check_seed(std::uint64_t seed) {
    CAPTURE(seed);
    const TapeInputs inputs;
    const auto body = [&] { issue_block(inputs, inputs.vectors, seed, 0); };
    std::vector<AnyArray> variables(std::from_range, inputs.vectors);
    variables.push_back(inputs.ragged);
    const Tape tape(device(), body, variables, {inputs.output});

    const auto compute_output = [&](const std::function<void()>& run) {
        Random random(seed);
        inputs.randomize(random, 100);
        fill(inputs.output, 0);
        run();
        return inputs.output.read();
    };
    CHECK(compute_output([&] { tape.forward(); }) == compute_output(body));

    Random random(~seed);
    inputs.randomize(random, 100);
    std::vector<AnyArray> modified_arrays = variables;
    modified_arrays.push_back(inputs.output);
    const std::optional<DirectionalDerivative> derivative =
        compute_directional_derivative(tape, variables, inputs.output, modified_arrays, random);
    if (derivative) {
        CHECK(derivative->analytic == Approx(derivative->numeric).epsilon(1e-5).margin(1e-7));
    }

    const std::vector<double> expected = read_gradients(tape, inputs);
    inputs.randomize(random, 60);
    tape.backward();
    // The order of atomic additions may change the low-order bits.
    CHECK(std::ranges::equal(read_gradients(tape, inputs), expected,
                             [](double a, double b) { return a == Approx(b).margin(1e-12); }));
    return derivative.has_value();
}

void check_seeds(std::uint64_t first, int count) {
    const auto compared_count = std::ranges::count_if(std::views::iota(first, first + count), check_seed);
    CHECK(10 * compared_count >= 9 * count);
}

TEST_CASE("random tapes with overwritten inputs match finite differences", "[device]") {
    check_seeds(0, device().name() == "cpu" ? 30 : 1);
}

TEST_CASE("300 additional random tapes match finite differences", "[.][soak]") {
    check_seeds(100, 300);
}

} // namespace
} // namespace weft::test
