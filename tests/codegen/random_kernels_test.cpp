#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/random_kernel.hpp"

namespace weft::test {
namespace {

using LaunchMode = RandomCase::LaunchMode;

void check_seeds(std::uint64_t first, std::uint64_t end, std::initializer_list<LaunchMode> modes) {
    for (std::uint64_t seed = first; seed < end; ++seed) {
        const RandomCase random(seed);
        const std::vector<HostArgument> expected = random.run_interpreter();
        for (std::size_t variant = 0; variant < get_device_variants().size(); ++variant) {
            for (const LaunchMode mode : modes) {
                CAPTURE(seed, variant, mode);
                CHECK(find_first_difference(expected, random.run_on(get_device_variants()[variant], mode))
                          .value_or(0) == 0);
            }
        }
    }
}

TEST_CASE("random kernels match the interpreter bit for bit", "[device][long]") {
    check_seeds(0, 60, {LaunchMode::Direct, LaunchMode::Saved});
}

TEST_CASE("random kernels do not read outside wrapped host memory", "[device][long]") {
    check_seeds(0, 25, {LaunchMode::GuardBefore, LaunchMode::GuardAfter});
}

TEST_CASE("1000 additional random kernels match the interpreter bit for bit", "[.][soak]") {
    const std::string start = get_environment_variable("WEFT_TEST_SEED");
    const std::uint64_t first = start.empty() ? 100 : std::stoull(start);
    check_seeds(first, first + 1000,
                {LaunchMode::Direct, LaunchMode::GuardBefore, LaunchMode::GuardAfter, LaunchMode::Saved});
}

} // namespace
} // namespace weft::test
