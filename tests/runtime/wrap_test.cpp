#include "runtime/api/dlpack_abi.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/host.hpp"

#include <numeric>
#include <set>

namespace weft::test {
namespace {

using Ints = std::vector<int>;

const Kernel add{"add(from, amount, to)",
                 [](Array<const int> from, Int amount, Array<int> to) { to[tid()] = from[tid()] + amount; }};

/// Host-allocated memory that contains 0, 1, 2, ...
struct IotaMemory {
    explicit IotaMemory(int size = 12, const Device& target_device = device())
        : memory(target_device, size * sizeof(int)),
          contiguous(DeviceArray<int>::wrap(target_device, data(), {size})) {
        Ints values(size);
        std::ranges::iota(values, 0);
        contiguous.write(values);
    }

    int* data() const { return memory.as<int>(); }

    HostMemory memory;
    DeviceArray<int> contiguous;
};

TEST_CASE("kernels update wrapped host memory in place") {
    Ints values{1, 2, 3};
    const auto array = DeviceArray<int>::wrap(Device::cpu(), values.data(), {3});
    launch(add, 3, array, 10, array);
    CHECK(values == Ints{11, 12, 13});
    CHECK(array.memory().data == values.data());
}

TEST_CASE_METHOD(IotaMemory, "wrapped memory can have any strides, and bytes between elements are unchanged",
                 "[device]") {
    CHECK(DeviceArray<int, 2>::wrap(device(), data(), {2, 3}, {4, 16}).read() == Ints{0, 4, 8, 1, 5, 9});
    CHECK(DeviceArray<int, 2>::wrap(device(), data() + 1, {2, 2}, {0, 4}).read() == Ints{1, 2, 1, 2});
    const auto reversed = DeviceArray<int>::wrap(device(), data() + 11, {4}, {-12});
    launch(add, 4, reversed, 100, reversed);
    CHECK(contiguous.read() == Ints{0, 1, 102, 3, 4, 105, 6, 7, 108, 9, 10, 111});
    CHECK(reversed.slice(0, 1, 3).memory().data == data() + 8);
}

TEST_CASE_METHOD(IotaMemory, "overlapping elements can be read but not written", "[device]") {
    const auto broadcast = DeviceArray<int>::wrap(device(), data() + 11, {1000}, {0});
    const DeviceArray<int> sums(device(), 1000);
    launch(add, 1000, broadcast, 1, sums);
    CHECK(sums.read() == Ints(1000, 12));
    CHECK_FAILS(UserError, "wraps read-only memory", launch(add, 1000, sums, 1, broadcast));
    CHECK_FAILS(UserError, "wraps read-only memory", copy(sums, broadcast));
    const auto windows = DeviceArray<int, 2>::wrap(device(), data(), {2, 3}, {4, 4});
    CHECK(windows.read() == Ints{0, 1, 2, 1, 2, 3});
    CHECK_FAILS(UserError, "wraps read-only memory", windows.write(Ints(6)));
}

TEST_CASE("overlapping elements are detected exactly in random layouts") {
    Random random(1);
    Ints values(1000);
    const Device cpu = Device::cpu();
    for (int trial = 0; trial < 2000; ++trial) {
        ArrayMemory memory{.data = &values[500]};
        std::set<std::int64_t> offsets{0, 4};
        std::size_t component_count = 2;
        for (int rank = 1 + random.draw_int(max_rank); rank > 0; --rank) {
            const std::int64_t extent = memory.shape.emplace_back(1 + random.draw_int(4));
            const std::int64_t stride = memory.strides.emplace_back(4 * (random.draw_int(41) - 20));
            component_count *= extent;
            for (const std::int64_t offset : std::set(offsets)) {
                for (std::int64_t index = 1; index < extent; ++index) {
                    offsets.insert(offset + (index * stride));
                }
            }
        }
        CAPTURE(memory.shape, memory.strides);
        REQUIRE(AnyArray::wrap(cpu, type_descriptor<vec2i>, memory).memory().read_only ==
                (offsets.size() < component_count));
    }
}

TEST_CASE_METHOD(IotaMemory, "vectors need only the alignment of their components", "[device]") {
    const Kernel negate{"negate", [](Array<vec4i> a) { a[tid()] = -Var<vec4i>(a[tid()]); }};
    const auto unaligned = DeviceArray<vec4i>::wrap(device(), reinterpret_cast<vec4i*>(data() + 1), {2});
    launch(negate, 2, unaligned);
    fill(unaligned.slice(0, 1, 2), vec4i{7, 8, 7, 8});
    CHECK(contiguous.read() == Ints{0, -1, -2, -3, -4, 7, 8, 7, 8, 9, 10, 11});
}

TEST_CASE("the last vec3 of the host's memory is gathered without reading past it") {
    const Kernel reverse{"reverse", [](Array<const vec3> from, Array<const int> order, Array<vec3> to) {
        to[tid()] = from[order[tid()]];
    }};
    for (const Device& target_device : get_device_variants()) {
        const HostMemory memory(target_device, 3 * sizeof(vec3));
        const auto from = DeviceArray<vec3>::wrap(target_device, memory.as<vec3>(), {3});
        from.write(std::vector<vec3>{{1, 2, 3}, {4, 5, 6}, {7, 8, 9}});
        const DeviceArray<vec3> to(target_device, 2);
        launch(reverse, 2, from, DeviceArray<int>(target_device, Ints{2, 0}), to);
        CHECK((to.read() == std::vector<vec3>{{7, 8, 9}, {1, 2, 3}}));
    }
}

TEST_CASE("writes are visible through other arrays that wrap the same memory", "[device]") {
    constexpr int size = 5000;
    const IotaMemory host(size + 1);
    const auto low = DeviceArray<int>::wrap(device(), host.data(), {size});
    const auto high = DeviceArray<int>::wrap(device(), host.data() + 1, {size});
    const DeviceArray<int> ones(device(), size, 1);
    const DeviceArray<int> observed(device(), size);
    SECTION("between launches") {
        device().capture([&] {
            launch(add, size, ones, 6, low), launch(add, size, high, 0, observed);
        }).replay();
        CHECK(std::ranges::count(observed.read(), 7) == size - 1);
    }
    SECTION("within a kernel") {
        const Kernel write_then_read{"write_then_read", [](Array<int> a, Array<const int> b, Array<int> out) {
            const Int old_value = b[0];
            a[1] = 40;
            out[0] = old_value + b[0];
        }};
        launch(write_then_read, 1, low, high, observed);
        CHECK(observed.read()[0] == 41);
    }
    SECTION("in a copy") {
        copy(low, high);
        CHECK(high.read(size - 2, 2) == Ints{size - 2, size - 1});
    }
    SECTION("when one array is allocated by Weft") {
        const auto alias =
            DeviceArray<int>::wrap(device(), static_cast<int*>(ones.memory().data) + 1, {size - 1});
        device()
            .capture([&] {
            launch(add, size - 1, low, 0, ones), launch(add, size - 1, alias, 0, observed);
        }).replay();
        CHECK(std::ranges::count(observed.read(0, size - 2), 1) == 1);
    }
}

TEST_CASE("the owner of wrapped memory is released with the last array or graph that uses it", "[device]") {
    std::weak_ptr<std::byte> owner;
    std::optional<Graph> graph;
    {
        const HostMemory memory(device(), 8);
        owner = memory.owner();
        const AnyArray array = AnyArray::wrap(device(), Scalar::I32,
                                              {.data = memory.data(), .shape = {2}, .owner = memory.owner()});
        graph = device().capture([&] { fill(array, Constant(3)); });
    }
    graph->replay();
    CHECK_FALSE(owner.expired());
    graph.reset();
    CHECK(owner.expired());
    device().synchronize();
}

TEST_CASE_METHOD(IotaMemory, "wrapping a row array writes its padding", "[device]") {
    const RowArray<int> rows(Rows(device(), Ints{1, 3, 0}, 4).wrap_array(Constant(-1), {data(), {3, 4}}));
    CHECK(contiguous.read() == Ints{0, -1, -1, -1, 4, 5, 6, -1, -1, -1, -1, -1});
    CHECK_FAILS(UserError, "memory.shape [4, 3] does not match 3 rows with capacity 4",
                rows.rows().wrap_array(Constant(0), {data(), {4, 3}}));
}

TEST_CASE_METHOD(IotaMemory, "invalid wrap arguments and writes to read-only memory are rejected",
                 "[device]") {
    const auto wrap = [&](const ArrayMemory& description) {
        AnyArray::wrap(device(), Scalar::I32, description);
    };
    CHECK_FAILS(UserError, "cannot wrap array i32[2]: memory.data is null", wrap({nullptr, {2}}));
    CHECK_FAILS(UserError, "is not aligned to 4 bytes", wrap({memory.data() + 2, {2}}));
    CHECK_FAILS(UserError, "memory.strides[0] is 6, which is not a multiple of 4 bytes",
                wrap({data(), {2}, {6}}));
    CHECK_FAILS(UserError, "memory.strides has 2 elements", wrap({data(), {2}, {4, 4}}));
    CHECK_FAILS(UserError, "strides may span at most 2147483647 components",
                wrap({data(), {2}, {std::int64_t{1} << 33}}));
    CHECK_FAILS(UserError, "the maximum array size is 2147483647 elements",
                wrap({data(), {1 << 16, 1 << 15}}));
    if (Ints host_values(2); device().name() != "cpu") {
        CHECK_FAILS(UserError, "the range is not entirely in the memory of cuda:0",
                    wrap({host_values.data(), {2}}));
    }
    const auto read_only = DeviceArray<int>::wrap(device(), static_cast<const int*>(data()), {2});
    CHECK_FAILS(UserError, "it writes to, which wraps read-only memory",
                launch(add, 2, contiguous, 1, read_only));
    CHECK_FAILS(UserError, "wraps read-only memory", fill(read_only, 1));
    CHECK_FAILS(UserError, "wraps read-only memory", read_only.write(Ints{1, 2}));
}

TEST_CASE("the last of 2^31 - 1 elements is addressable at an offset of 24 GiB") {
    const Device cpu = Device::cpu();
    const HostMemory memory(cpu, std::size_t{INT32_MAX} * sizeof(vec3));
    const auto huge = DeviceArray<vec3>::wrap(cpu, memory.as<vec3>(), {INT32_MAX});
    const Kernel add_offset{"add_offset(a, first)",
                            [](Array<vec3> a, Int first) { a[first + tid()] += Vec3(1, 2, Float(tid())); }};
    launch(add_offset, 40, huge, INT32_MAX - 40);
    CHECK((memory.as<vec3>()[INT32_MAX - 1] == vec3{1, 2, 39}));
    launch(add_offset, 3, huge, INT32_MAX - 1);
    CHECK_FAILS(KernelFault, "a[2147483647] in thread 1", cpu.synchronize());
}

TEST_CASE_METHOD(IotaMemory, "a DLPack round trip does not copy", "[device]") {
    DLManagedTensor* tensor = to_dlpack(
        DeviceArray<vec2i>(device(), std::vector<vec2i>{{1, 2}, {3, 4}, {5, 6}}).slice(0, 2, -1, -2));
    const DLTensor& descriptor = tensor->dl_tensor;
    CHECK(Shape(descriptor.shape, descriptor.shape + descriptor.ndim) == Shape{2, 2});
    CHECK(Shape(descriptor.strides, descriptor.strides + descriptor.ndim) == Shape{-4, 1});
    CHECK(descriptor.device.device_type == (device().name() == "cpu" ? kDLCPU : kDLCUDA));
    CHECK_FAILS(
        UserError,
        "cannot import a tensor of shape [2, 2] as i32x3: its trailing dimensions must be [3] and packed",
        from_dlpack(device(), tensor, type_descriptor<vec3i>));
    CHECK_FAILS(UserError, "cannot import a tensor of i32 as f32",
                from_dlpack(device(), tensor, Scalar::F32));
    const DeviceArray<vec2i> imported(from_dlpack(device(), tensor, type_descriptor<vec2i>));
    CHECK(imported.memory().data == descriptor.data);
    CHECK(imported.read() == std::vector<vec2i>{{5, 6}, {1, 2}});
    CHECK_FAILS(UserError, "cannot export read-only array", to_dlpack(Rows(device(), 2, 2).counts()));
}

TEST_CASE_METHOD(IotaMemory, "a versioned DLPack tensor keeps its read-only flag", "[device]") {
    const bool is_read_only = GENERATE(false, true);
    DLManagedTensorVersioned* tensor =
        to_dlpack_versioned(AnyArray::wrap(device(), Scalar::I32, {data(), {3}, {8}, is_read_only}));
    CHECK(tensor->version.major == 1);
    CHECK(tensor->flags == (is_read_only ? 1 : 0));
    tensor->version = {2, 0};
    CHECK_FAILS(UserError, "unsupported DLPack version 2.0: expected major version 1",
                from_dlpack(device(), tensor));
    tensor->version = {1, 7};
    const DeviceArray<int> imported(from_dlpack(device(), tensor));
    CHECK(imported.read() == Ints{0, 2, 4});
    CHECK(imported.memory().read_only == is_read_only);
}

TEST_CASE("a tensor's deleter is called once, when its array is destroyed") {
    Ints values{1, 2, 3};
    int deletion_count = 0;
    std::int64_t size = 2;
    DLManagedTensor tensor{{values.data(), {kDLCPU, 0}, 1, {kDLInt, 32, 1}, &size, nullptr, sizeof(int)},
                           &deletion_count,
                           [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); }};
    {
        const DeviceArray<int> array(from_dlpack(Device::cpu(), &tensor));
        CHECK(array.read() == Ints{2, 3});
        CHECK(deletion_count == 0);
    }
    tensor.dl_tensor.dtype = {kDLBfloat, 16, 1};
    CHECK_FAILS(UserError, "unsupported DLPack data type: code 4, 16 bits",
                from_dlpack(Device::cpu(), &tensor));
    tensor.dl_tensor.device = {kDLCUDA, 1};
    CHECK_FAILS(UserError, "the tensor is not on cpu", from_dlpack(Device::cpu(), &tensor));
    CHECK(deletion_count == 1);
}

} // namespace
} // namespace weft::test
