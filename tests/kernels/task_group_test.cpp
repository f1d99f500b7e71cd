// The test program shares its oneTBB with Weft, so its task groups enclose Weft's parallel loops.

#include "kernels/elastic/host/executor.hpp"
#include "tests/support/elastic.hpp"

#include <oneapi/tbb/task_group.h>

#include <atomic>

namespace weft::test {
namespace {

/// Returns the result of `function`, called from a task of a canceled group.
template <class Function>
auto run_in_canceled_group(const Function& function) {
    std::invoke_result_t<Function> result{};
    tbb::task_group group;
    group.run_and_wait([&] {
        group.cancel();
        result = function();
    });
    return result;
}

TEST_CASE("a canceled task group does not affect launches") {
    const auto count_threads = [] {
        constexpr int thread_count = 1 << 22;
        const DeviceArray<int> flags(Device::cpu(), thread_count);
        launch(Kernel{"set_flag", [](Array<int> out) { out[tid()] = 1; }}, thread_count, flags);
        return std::ranges::count(flags.read(), 1);
    };
    CHECK(run_in_canceled_group(count_threads) == 1 << 22);
}

TEST_CASE("a canceled task group does not affect the elastic setup") {
    const std::string solver = GENERATE("jgs2", "jgs2_local");
    const auto simulate = [&] {
        elastic::Scene scene;
        scene.bodies.push_back(make_body(make_cube(1, 3), 1e5));
        scene.bodies[0].pinned = {0, 1, 2, 3, 4, 5};
        const elastic::Simulation simulation(device(), scene, {.solver = solver});
        simulation.step();
        return read_bytes(simulation.positions());
    };
    CHECK((run_in_canceled_group(simulate) == simulate()));
}

TEST_CASE("a canceled task group or a failed outer loop does not truncate a host loop") {
    const elastic::HostExecutor executor(GENERATE(0, 1, 2));
    const auto count_iterations = [&] {
        std::atomic<int> iteration_count = 0;
        executor.parallel_for(1000, [&](int /*index*/) { ++iteration_count; });
        return iteration_count.load();
    };
    CHECK(run_in_canceled_group(count_iterations) == 1000);

    std::atomic<bool> is_truncated = false;
    CHECK_FAILS(UserError, "outer failure", executor.parallel_for(2, [&](int index) {
        if (index == 1) {
            throw UserError("outer failure");
        }
        for (int repetition = 0; repetition < 200; ++repetition) {
            is_truncated = is_truncated || count_iterations() != 1000;
        }
    }));
    CHECK_FALSE(is_truncated);
}

} // namespace
} // namespace weft::test
