// Compares the gradients of random f64 programs with finite differences. The programs have variable-length
// loops, early exits and overwritten elements.

#include "tests/support/catch.hpp"
#include "tests/support/gradient_check.hpp"

#include <weft/dsl/builder.hpp>

namespace weft::test {
namespace {

constexpr int thread_count = 19;
constexpr int column_count = 3;

/// Traces a random kernel whose values are bounded, and in which each thread writes only its own row.
class ProgramGenerator {
public:
    ProgramGenerator(Random& random, Array<const double, 2> shared, Array<double, 2> thread_rows,
                     Array<double> total)
        : random_(random), shared_(shared), thread_rows_(thread_rows), total_(total) {
        variables_.reserve(3);
        for (int k = 0; k < 3; ++k) {
            variables_.push_back(shared_(tid(), k));
        }
        counters_.push_back(tid().value());
    }

    void generate_program() {
        generate_block(3, 5);
        thread_rows_(tid(), 0) +=
            variables_[0] * variables_[1] + local_[tid() % column_count] * variables_[2];
    }

private:
    Int generate_index(int extent) {
        return random_.draw_bool(40) ? Int(random_.draw_int(extent))
                                     : (Int(random_.choose(counters_)) + random_.draw_int(3)) % extent;
    }

    Double generate_expression(int depth) {
        if (depth == 0) {
            const int choice = random_.draw_int(8);
            const Int column = generate_index(column_count);
            return choice == 0   ? shared_(generate_index(thread_count), column)
                   : choice == 1 ? thread_rows_(tid(), column)
                   : choice == 2 ? local_[column]
                                 : random_.choose(variables_);
        }
        const Double a = generate_expression(depth - 1);
        const Double b = generate_expression(random_.draw_int(depth));
        switch (random_.draw_int(8)) {
            case 0: return sin(a + 0.3) * b;
            case 1: return 0.6 * a - 0.3 * b + 0.1;
            case 2: return a / (1.5 + b * b);
            case 3: return min(a, b + 0.05);
            case 4: return select(a < 0.1, tanh(a * b), b);
            case 5: return 0.7 * sqrt(a * a + 0.4);
            case 6: return 0.3 * atan2(a, b * b + 1);
            default: return tanh(a * b);
        }
    }

    Bool generate_condition() {
        return random_.draw_bool(50) ? generate_index(3) == 1
                                     : generate_expression(1) < random_.draw_real(-0.3, 0.3);
    }

    void generate_loop(int depth) {
        // Long loops exceed the capacity of the checkpoint stack.
        const bool is_long = loop_depth_ == 0 && random_.draw_bool(25);
        const Int iteration_count =
            random_.draw_bool(50) ? generate_index(5) + (is_long ? 150 : 0) : Int(is_long ? 200 : 3);
        const int step = random_.draw_bool(20) ? 2 : 1;
        ++loop_depth_;
        const bool was_in_loop = std::exchange(in_loop_, true);
        counters_.push_back(dynamic::begin_range(0, iteration_count.value(), step));
        generate_block(depth - 1, 3);
        counters_.pop_back();
        dynamic::end_loop();
        in_loop_ = was_in_loop;
        --loop_depth_;
    }

    void generate_nested(int depth) {
        const int choice = random_.draw_int(7);
        if (choice < 3) {
            generate_loop(depth);
        } else if (choice < 6) {
            dynamic::begin_if(generate_condition().value());
            generate_block(depth - 1, 3);
            dynamic::begin_else();
            generate_block(depth - 1, 1);
            dynamic::end_if();
        } else {
            const bool was_in_loop = std::exchange(in_loop_, false);
            ir::Builder::current().begin_function({});
            generate_block(depth - 1, 4);
            ir::Builder::current().end_function();
            in_loop_ = was_in_loop;
        }
    }

    void generate_statement(int depth) {
        const int choice = random_.draw_int(16);
        if (choice < 5 && depth > 0 && --remaining_nested_count_ > 0) {
            generate_nested(depth);
        } else if (choice == 5 || (choice == 6 && in_loop_)) {
            dynamic::emit_if(generate_condition().value(), [&] {
                ir::Builder& builder = ir::Builder::current();
                !in_loop_ || random_.draw_bool(20) ? builder.emit_return()
                : choice == 5                      ? builder.break_loop({})
                                                   : builder.continue_loop({});
            });
        } else {
            const Double value = tanh(generate_expression(2));
            const Int column = generate_index(column_count);
            if (choice < 9) {
                thread_rows_(tid(), column) = value;
            } else if (choice == 9) {
                local_[column] = value;
            } else if (choice == 10) {
                random_.draw_bool(50) ? atomic_add(total_[column], 0.01 * value)
                                      : atomic_max(local_[column], value);
            } else {
                variables_[random_.draw_int(3)] = value;
            }
        }
    }

    void generate_block(int depth, int max_statement_count) {
        for (int count = 1 + random_.draw_int(max_statement_count); count > 0; --count) {
            generate_statement(depth);
        }
    }

    Random& random_;
    Array<const double, 2> shared_;
    Array<double, 2> thread_rows_;
    Array<double> total_;
    Local<double> local_{column_count};
    std::vector<Double> variables_;
    std::vector<dynamic::Value> counters_;
    bool in_loop_ = false;
    int loop_depth_ = 0;
    int remaining_nested_count_ = 7;
};

/// Checks the program generated from `seed`. Returns false, without a comparison, if it is not smooth at its
/// input.
bool check_seed(std::uint64_t seed) {
    Random random(seed);
    const auto make_random_array = [&] {
        std::vector<double> values(std::size_t{thread_count} * column_count);
        std::ranges::generate(values, [&] { return random.draw_real(-1, 1); });
        return DeviceArray<double, 2>(device(), {thread_count, column_count}, values);
    };
    const DeviceArray<double, 2> a = make_random_array();
    const DeviceArray<double, 2> b = make_random_array();
    const DeviceArray<double> total(device(), column_count);
    const Kernel program{
        "program", [&](Array<const double, 2> shared, Array<double, 2> thread_rows, Array<double> sums) {
        ProgramGenerator(random, shared, thread_rows, sums).generate_program();
    }};
    static const Kernel mix{"mix", [](Array<const double> sums, Array<double, 2> output) {
        output(tid(), 1) += sums[tid() % column_count] * output(tid(), 2);
    }};
    const int iteration_count = 1 + random.draw_int(2);
    const Tape tape(device(), [&] {
        device().repeat(iteration_count, [&] {
            launch(program, thread_count, a, b, total), launch(mix, thread_count, total, b),
                launch(program, thread_count, b, a, total);
        });
    }, {a, b}, {a}, {.log_entries = 30'000});
    const std::optional<DirectionalDerivative> derivatives =
        compute_directional_derivative(tape, {a, b}, a, {a, b, total}, random);
    if (derivatives) {
        CAPTURE(seed);
        CHECK(derivatives->analytic == Approx(derivatives->numeric).epsilon(1e-5).margin(1e-6));
    }
    return derivatives.has_value();
}

void check_seeds(std::uint64_t first, int count) {
    int smooth_count = 0;
    for (int k = 0; k < count; ++k) {
        smooth_count += check_seed(first + k) ? 1 : 0;
    }
    CHECK(smooth_count >= count * 3 / 4);
}

TEST_CASE("gradients of random programs match finite differences", "[device]") {
    check_seeds(0, device().name() == "cpu" ? 40 : 8);
}

TEST_CASE("gradients of 1000 additional random programs match finite differences", "[.][soak]") {
    check_seeds(100, 1000);
}

} // namespace
} // namespace weft::test
