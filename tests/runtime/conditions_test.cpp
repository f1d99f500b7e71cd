#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

namespace weft::test {
namespace {

using Ints = std::vector<int>;

const Kernel add{"add(amount, to)", [](Int amount, Array<int> to) { to[tid()] += amount; }};

/// Counts the Collatz steps from `n` to 1.
struct Collatz {
    void issue_launches() const {
        static const Kernel check_state{"check_state",
                                        [](Array<const int> x, Array<bool> is_unfinished, Array<int> parity) {
            is_unfinished[0] = x[0] > 1;
            parity[0] = x[0] & 1;
        }};
        static const Kernel step{"step", [](Array<int> x, Int factor, Int addend, Int divisor) {
            x[0] = (x[0] * factor + addend) / divisor;
        }};
        launch(check_state, 1, n, should_continue, is_odd);
        device().repeat_while(should_continue, [&] {
            device().when(is_odd, [&] { launch(step, 1, n, 3, 1, 1), fill(is_odd, 0); },
                          [&] { launch(step, 1, n, 1, 0, 2); });
            launch(add, 1, weight, step_count);
            launch(check_state, 1, n, should_continue, is_odd);
        });
    }

    DeviceArray<int> n{device(), 1, 27};
    DeviceArray<int> step_count{device(), 1};
    DeviceArray<int> is_odd{device(), 1};
    DeviceArray<bool> should_continue{device(), 1};
    Parameter<int> weight{1};
};

TEST_CASE_METHOD(Collatz, "loops and branches evaluate device conditions at each replay", "[device]") {
    for (const GraphOptions& options : {GraphOptions{}, {.fuse = false}, {.profile = true}}) {
        const Graph graph = device().capture([&] { issue_launches(); }, options);
        for (const auto& [start, step_weight, expected] : {std::tuple{27, 1, 111}, {1, 1, 0}, {6, 10, 80}}) {
            fill(n, start);
            fill(step_count, 0);
            weight.set(step_weight);
            graph.replay();
            CHECK(step_count.read()[0] == expected);
        }
    }
}

TEST_CASE_METHOD(Collatz, "loops and branches run outside a capture and from a saved graph", "[device]") {
    const LoadedGraph loaded = load_graph(
        device(), save_graph(device().capture([&] { issue_launches(); }), {{{"steps", step_count}}}));
    loaded.replay();
    issue_launches();
    CHECK(step_count.read()[0] == 111);
    CHECK(have_same_bits(loaded.array("steps"), step_count));
}

TEST_CASE("repeat_while terminates at its iteration limit or at a fault", "[device]") {
    const DeviceArray<bool> always_true(device(), 1, true);
    const DeviceArray<int> total(device(), 1);
    const Graph limited = device().capture([&] {
        device().repeat(2, [&] {
            device().repeat_while(always_true,
                                  [&] { device().repeat(2500, [&] { launch(add, 1, 1, total); }); }, 3);
        });
    });
    limited.replay();
    CHECK(total.read()[0] == 15'000);
    device().capture([&] { device().repeat_while(always_true, [&] { launch(add, 2, 1, total); }); }).replay();
    CHECK_FAILS(KernelFault, "to[1] in thread 1", device().synchronize());
}

TEST_CASE("a condition of the wrong type, size or device is rejected") {
    const auto empty_body = [] {};
    CHECK_FAILS(UserError, "condition must be an array of one bool or i32, not f32[1]",
                device().when(DeviceArray<float>(device(), 1), empty_body));
    CHECK_FAILS(UserError, "not bool[2]", device().repeat_while(DeviceArray<bool>(device(), 2), empty_body));
    CHECK_FAILS(UserError, "condition was allocated on a different Device",
                device().when(DeviceArray<bool>(Device::cpu(), 1), empty_body));
}

} // namespace
} // namespace weft::test
