// Without SSE4.1 and FMA, LLVM calls the C library for rounding and multiply-add, and the JIT must link the
// calls.

#include "runtime/core/context.hpp"
#include "runtime/cpu/cpu_backend.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/random_kernel.hpp"

#include <cmath>

#ifdef __x86_64__
namespace weft::test {
namespace {

Device open_baseline_device() {
    return Device(
        std::make_shared<runtime::Context>(runtime::make_cpu_backend({"sse", "x86-64", "", 4}, {})));
}

template <class Real>
void check_rounding(const Device& baseline) {
    const std::vector<Real> inputs{-2.5, -1.75, -0.5, 0.25, 0.5, 1.5, 2.5, 7.875, 1e20};
    const auto check_function = [&](const auto& traced_function, Real (*host_function)(Real)) {
        std::vector<Real> expected(inputs.size());
        std::ranges::transform(inputs, expected.begin(), host_function);
        CHECK(map(baseline, traced_function, inputs) == expected);
    };
    check_function([](Var<Real> x) { return floor(x); }, [](Real x) { return std::floor(x); });
    check_function([](Var<Real> x) { return ceil(x); }, [](Real x) { return std::ceil(x); });
    check_function([](Var<Real> x) { return trunc(x); }, [](Real x) { return std::trunc(x); });
    check_function([](Var<Real> x) { return rint(x); }, [](Real x) { return std::rint(x); });
    check_function([](Var<Real> x) { return round(x); }, [](Real x) { return std::round(x); });
}

TEST_CASE("baseline x86-64 code rounds as the C library does") {
    const Device baseline = open_baseline_device();
    check_rounding<float>(baseline);
    check_rounding<double>(baseline);
}

TEST_CASE("baseline x86-64 code of random kernels matches the interpreter") {
    const Device baseline = open_baseline_device();
    for (std::uint64_t seed = 0; seed < 12; ++seed) {
        CAPTURE(seed);
        const RandomCase random(seed);
        CHECK_FALSE(find_first_difference(random.run_interpreter(), random.run_on(baseline)).has_value());
    }
}

} // namespace
} // namespace weft::test
#endif
