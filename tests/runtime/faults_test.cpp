#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

namespace weft::test {
namespace {

using Ints = std::vector<int>;

TEST_CASE("an out-of-bounds fault names the kernel, line, argument, index, extent and thread", "[device]") {
    const std::string line = std::to_string(__LINE__ + 1);
    const auto body = [](Array<const float> x, Array<float> out) { out[tid()] = x[tid() + 1]; };
    const Kernel push{"push(x, out)", body};
    for (const Device& variant : get_device_variants()) {
        const DeviceArray<float> x(variant, 384, 1);
        const DeviceArray<float> out(variant, 384);
        launch(push, 384, x, out);
        CHECK_FAILS(KernelFault,
                    "faults_test.cpp:" + line +
                        ": kernel \"push\" read x[384] in thread 383, but x has 384 elements",
                    out.read());

        // The fault is reported once, and the device remains usable.
        launch(push, 383, x, out);
        CHECK(out.read(382, 2) == std::vector<float>{1, 0});
    }
}

TEST_CASE("an out-of-bounds store does not modify memory", "[device]") {
    const Kernel write_cell{"write_cell(grid, j)", [](Array<int, 2> grid, Int j) {
        const auto [a, b] = tid<2>();
        WEFT_IF (a == 1 && b == 2) {
            grid(a, j) = 7;
        }
    }};
    const DeviceArray<int, 2> grid(device(), {3, 3});
    for (const std::int64_t width : {3, 100}) {
        launch(write_cell, {2, width}, grid, 3);
        CHECK_FAILS(KernelFault, "wrote grid[_, 3] in thread (1, 2), but dimension 1 of grid has 3 elements",
                    device().synchronize());
    }
    launch(write_cell, {2, 3}, grid, -1);
    CHECK_FAILS(KernelFault, "wrote grid[_, -1]", device().synchronize());
    CHECK(grid.read() == Ints(9, 0));
}

TEST_CASE("each fault kind has a specific message", "[device]") {
    const DeviceArray<int> a(device(), Ints{1, 1, 0, 1, 9});
    const auto get_fault_message = [&](const auto& body) {
        return get_exception_message<KernelFault>([&] {
            launch(Kernel("faulty(a)", body), 5, a);
            device().synchronize();
        });
    };
    const std::string line = std::to_string(__LINE__ + 1);
    const auto divide = [](Array<int> v) { v[tid()] = v[tid()] * v[tid()] / v[tid()]; };
    CHECK_THAT(get_fault_message(divide),
               has_substring(line + ": kernel \"faulty\" divided an integer by zero in thread 2"));
    CHECK_THAT(get_fault_message([](Array<int> v) { atomic_add(v[v[tid()]], 0); }),
               has_substring("updated a[9] in thread 4, but a has 5 elements"));
    CHECK_THAT(get_fault_message([](Array<int> v) { Local<int>(2)[v[tid()]] = 1; }),
               has_substring("wrote local[9] in thread 4, but local has 2 elements"));
    CHECK_THAT(get_fault_message([](Array<int> v) { [[maybe_unused]] const Int unused = v[5]; }),
               has_substring("read a[5]"));
}

TEST_CASE("row accesses are checked against the row counts, with and without fusion", "[device]") {
    const Kernel next{"next(x, out)", [](Row<const int> x, Row<int> out) {
        out[element()] = x[element() + Int(row() == 2)];
    }};
    const Kernel first{"first(x, out)", [](Row<const int> x, PerRow<int> out) { *out = x.cyclic(7); }};
    const Kernel double_count{"double_count(x)", [](Row<int> x) { x.resize(x.size() * 2); }};
    const Rows rows(device(), Ints{3, 0, 5}, 8);
    const RowArray<int> x(rows);
    for (const bool fuse : {true, false}) {
        const auto get_fault_message = [&](const auto& body) {
            return get_exception_message<KernelFault>([&] {
                device().capture([&] { fill(x, 1), body(), fill(x, 2); }, {fuse}).replay();
                device().synchronize();
            });
        };
        rows.set_counts(Ints{3, 0, 5});
        CHECK_THAT(get_fault_message([&] { launch(next, each_element(x), x, RowArray<int>(rows)); }),
                   has_substring(
                       "kernel \"next\" read x[5] in element 4 of row 2, but that row of x has 5 elements"));
        CHECK_THAT(get_fault_message([&] { launch(first, each_row(x), x, DeviceArray<int>(device(), 3)); }),
                   has_substring("read x[0] in row 1, but that row of x has 0 elements"));
        CHECK_THAT(get_fault_message([&] { launch(double_count, each_row(x), x); }),
                   has_substring("resized x to 10 elements in row 2, but its capacity is 8"));
    }
}

TEST_CASE("the first fault is reported, even after its kernel is destroyed", "[device]") {
    const DeviceArray<int> a(device(), 1);
    launch(Kernel("earlier(a)", [](Array<int> v) { v[1] = 0; }), 1, a);
    const Kernel later{"later(a)", [](Array<int> v) { v[2] = 0; }};
    for (int iteration = 0; iteration < 5000; ++iteration) {
        launch(later, 1, a);
    }
    CHECK_FAILS(KernelFault, "kernel \"earlier\" wrote a[1]", device().synchronize());
    CHECK_NOTHROW(device().synchronize());
}

TEST_CASE("the CPU reports the lowest faulting thread, regardless of scheduling") {
    const Kernel kernel{"sparse(a)", [](Array<int> a) { a[select(tid() % 50'000 == 49'999, tid(), 0)]; }};
    const DeviceArray<int> a(device(), 1);
    for (int iteration = 0; iteration < 20; ++iteration) {
        launch(kernel, 400'000, a);
        CHECK_FAILS(KernelFault, "in thread 49999,", device().synchronize());
    }
}

} // namespace
} // namespace weft::test
