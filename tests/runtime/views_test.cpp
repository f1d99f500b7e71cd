#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

#include <numeric>

namespace {

struct Sample {
    std::uint8_t tag;
    weft::vec2 at;
};

} // namespace

WEFT_STRUCT(Sample, tag, at);

namespace weft::test {
namespace {

using Ints = std::vector<int>;

DeviceArray<int, 2> make_iota_grid(const Device& target_device, int row_count, int column_count) {
    Ints values(static_cast<std::size_t>(row_count) * column_count);
    std::ranges::iota(values, 0);
    return {target_device, {row_count, column_count}, values};
}

const Kernel negate{"negate(x)", [](Array<int> x) { x[tid()] = -x[tid()]; }};

TEST_CASE("index, slice and transpose views read the selected elements", "[device]") {
    const DeviceArray<int, 2> grid = make_iota_grid(device(), 3, 4);
    CHECK(grid.at(0, 1).read() == Ints{4, 5, 6, 7});
    CHECK(grid.at(1, 2).read() == Ints{2, 6, 10});
    CHECK(grid.transposed().slice(0, 3, -1, -2).read() == Ints{3, 7, 11, 1, 5, 9});
    CHECK(grid.slice(1, 2, 2).size() == 0);
}

TEST_CASE("kernels write through views, within their bounds", "[device]") {
    for (const Device& target_device : get_device_variants()) {
        const DeviceArray<int, 2> grid = make_iota_grid(target_device, 40, 3);
        const Graph graph = target_device.capture([&] {
            launch(negate, 20, grid.at(1, 1).slice(0, 39, -1, -2));
            launch(negate, 3, grid.at(0, 1));
        });
        graph.replay();
        CHECK(grid.slice(0, 0, 4).read() == Ints{0, 1, 2, -3, 4, -5, 6, 7, 8, 9, -10, 11});
        launch(negate, 4, grid.at(0, 0));
        CHECK_FAILS(KernelFault, "read x[3] in thread 3, but x has 3 elements", target_device.synchronize());
    }
}

TEST_CASE("views support copy, fill and write, including overlapping copies", "[device]") {
    const DeviceArray<int> values = make_iota_grid(device(), 1, 6).at(0, 0);
    copy(values.slice(0, 0, 5), values.slice(0, 1, 6));
    CHECK(values.read() == Ints{0, 0, 1, 2, 3, 4});
    fill(values.slice(0, 0, 6, 2), 9);
    values.slice(0, 5, 0, -4).write(Ints{7, 8});
    CHECK(values.read() == Ints{9, 8, 9, 2, 9, 7});
}

TEST_CASE("struct fields and vector components are views", "[device]") {
    const DeviceArray<Sample> samples(device(), 19, {1, {2, 3}});
    const Kernel scale_by_tid{"scale_by_tid", [](Array<vec2> at) { at[tid()] *= Float(tid()); }};
    launch(scale_by_tid, 19, samples.field<vec2>("at"));
    fill(samples.field<vec2>("at").component(0), -1);
    CHECK(samples.read()[18].at == vec2{-1, 54});
    CHECK(samples.read()[18].tag == 1);
}

TEST_CASE("invalid view arguments are rejected") {
    const DeviceArray<int, 2> grid = make_iota_grid(device(), 3, 4);
    CHECK_FAILS(UserError, "i32[3, 4] has no slice from 0 to 5 in steps of 1 along dimension 1",
                grid.slice(1, 0, 5));
    CHECK_FAILS(UserError, "in steps of 0", grid.slice(0, 0, 0, 0));
    CHECK_FAILS(UserError, "has no dimension 2", grid.transposed(0, 2));
    CHECK_FAILS(UserError, "has no field \"x\"", grid.field<int>("x"));
    CHECK_FAILS(UserError, "expected an array of f32", DeviceArray<Sample>(device(), 1).field<float>("at"));
    const Kernel by_row{"by_row", [](PerRow<int> x) { *x = 1; }};
    CHECK_FAILS(UserError, "cannot be a Row or PerRow argument",
                launch(by_row, each_row(Rows(device(), 3, 1)), grid.at(1, 0)));
}

} // namespace
} // namespace weft::test
