#include "tests/support/catch.hpp"
#include "tests/support/host.hpp"

#include <weft/kernels/course_generator.hpp>

#include <nlohmann/json.hpp>
#include <weft.h>

namespace weft::test {
namespace {

using Ints = std::vector<int>;

constexpr const char* source_text = R"(import warp as wp

@wp.kernel
def add(x: wp.array[int], amount: int):
    x[wp.tid()] += amount

@wp.kernel
def broken(x: wp.array[int]):
    x[0] = wp.lenght(1)
)";

/// A fixture that creates handles and releases them in creation order, so that each handle is released before
/// those that depend on it.
class CApiFixture {
public:
    CApiFixture() = default;
    ~CApiFixture() { std::ranges::for_each(handles_, weft_release); }
    CApiFixture(const CApiFixture&) = delete;
    CApiFixture& operator=(const CApiFixture&) = delete;

    template <class Handle, class Function, class... Arguments>
    Handle* make_handle(Function function, Arguments... arguments) {
        Handle* handle = nullptr;
        const weft_status status = function(arguments..., &handle);
        INFO(weft_last_error());
        REQUIRE(status == WEFT_OK);
        handles_.push_back(handle);
        return handle;
    }

    weft_status launch_add(std::int64_t thread_count, weft_argument amount) const {
        const std::array arguments{weft_argument{array}, amount};
        return weft_launch(c_device, add_kernel, 1, &thread_count, arguments.data(), arguments.size());
    }

    static Ints read_ints(const weft_array* source_array) {
        Ints values(3);
        REQUIRE(weft_array_read(source_array, values.data(), sizeof(int) * values.size()) == WEFT_OK);
        return values;
    }

private:
    std::vector<void*> handles_;

public:
    std::int64_t size = 3;
    weft_device* c_device = make_handle<weft_device>(weft_device_open, device().name().c_str(), nullptr);
    weft_source* source = make_handle<weft_source>(weft_source_from_text, source_text, "add.py");
    weft_kernel* add_kernel = make_handle<weft_kernel>(weft_source_kernel, source, "add");
    weft_type* int32 = make_handle<weft_type>(weft_type_find, nullptr, "int32");
    weft_array* array = make_handle<weft_array>(weft_array_create, c_device, int32, 1, &size);
    weft_parameter* parameter = make_handle<weft_parameter>(weft_parameter_create, int32);
};

#define CHECK_STATUS(call, status, expected_text)                                                            \
    CHECK((call) == (status));                                                                               \
    CHECK_THAT(weft_last_error(), has_substring(expected_text))

TEST_CASE_METHOD(CApiFixture, "the C API launches kernels, and captures, saves and loads graphs",
                 "[device]") {
    const int five = 5;
    CHECK(weft_array_fill(array, &five, sizeof(five)) == WEFT_OK);
    CHECK(launch_add(2, {nullptr, &five, sizeof(five)}) == WEFT_OK);
    const weft_body body = [](void* fixture) {
        const weft_body loop_body = [](void* inner_fixture) {
            return static_cast<CApiFixture*>(inner_fixture)
                ->launch_add(3, {static_cast<CApiFixture*>(inner_fixture)->parameter});
        };
        return weft_repeat(static_cast<CApiFixture*>(fixture)->c_device, 4, nullptr, loop_body, fixture);
    };
    const auto* graph =
        make_handle<weft_graph>(weft_capture, c_device, body, static_cast<CApiFixture*>(this));
    CHECK(weft_parameter_set(parameter, &five, sizeof(five)) == WEFT_OK);
    CHECK(weft_graph_replay(graph, nullptr) == WEFT_OK);
    CHECK(read_ints(array) == Ints{30, 30, 25});

    const TemporaryDirectory directory;
    const std::array names{weft_named{"x", array}, weft_named{"amount", parameter}};
    CHECK(weft_graph_save(graph, (directory / "g").c_str(), names.data(), names.size()) == WEFT_OK);
    const auto* loaded =
        make_handle<weft_graph>(weft_graph_load, c_device, (directory / "g").c_str(), nullptr, 0);
    const int minus_five = -5;
    CHECK(weft_parameter_set(make_handle<weft_parameter>(weft_graph_parameter, loaded, "amount"), &minus_five,
                             sizeof(minus_five)) == WEFT_OK);
    CHECK(weft_graph_replay(loaded, nullptr) == WEFT_OK);
    CHECK(read_ints(make_handle<weft_array>(weft_graph_array, loaded, "x")) == Ints{10, 10, 5});
}

TEST_CASE_METHOD(CApiFixture, "the C API differentiates a mesh query", "[device]") {
    struct LaunchContext {
        weft_device* c_device;
        weft_kernel* kernel;
        std::array<weft_argument, 2> arguments;
    };
    const auto* drop_source = make_handle<weft_source>(weft_source_from_text, R"(import warp as wp
@wp.kernel
def drop(mesh: wp.uint64, x: wp.array[wp.vec3]):
    x[0] = wp.vec3(wp.mesh_query_ray(mesh, x[0], wp.vec3(0.0, 0.0, -1.0), 9.0).t, 0.0, 0.0)
)",
                                                       nullptr);
    const auto* vec3_type = make_handle<weft_type>(weft_type_find, nullptr, "vec3f");
    const auto* points = make_handle<weft_array>(weft_array_create, c_device, vec3_type, 1, &size);
    const auto* x = make_handle<weft_array>(weft_array_create, c_device, vec3_type, 1, &size);
    const std::array<vec3, 3> corners{vec3{-1, -1, 0}, vec3{1, -1, 1}, vec3{0, 1, 0.5}};
    const std::array indices{0, 1, 2};
    const vec3 ray_origin{0, 0, 2};
    REQUIRE(weft_array_write(array, indices.data(), sizeof(indices)) == WEFT_OK);
    const auto* mesh = make_handle<weft_structure>(weft_mesh_create, points, array, nullptr);
    REQUIRE(weft_array_write(points, corners.data(), sizeof(corners)) == WEFT_OK);
    REQUIRE(weft_structure_update(mesh, 0) == WEFT_OK);
    REQUIRE(weft_array_fill(x, &ray_origin, sizeof(ray_origin)) == WEFT_OK);
    std::uint64_t id = 0;
    REQUIRE(weft_structure_id(mesh, &id) == WEFT_OK);

    LaunchContext context{c_device,
                          make_handle<weft_kernel>(weft_source_kernel, drop_source, "drop"),
                          {{{nullptr, &id, sizeof(id)}, {x}}}};
    const weft_body body = [](void* user) {
        const LaunchContext& launch_context = *static_cast<LaunchContext*>(user);
        const std::int64_t one = 1;
        return weft_launch(launch_context.c_device, launch_context.kernel, 1, &one,
                           launch_context.arguments.data(), launch_context.arguments.size());
    };
    const auto* tape = make_handle<weft_tape>(weft_tape_create, c_device, body, &context, &x, 1, &x, 1);
    REQUIRE((weft_tape_forward(tape) == WEFT_OK && weft_tape_backward(tape) == WEFT_OK));
    std::array<vec3, 3> gradients{};
    REQUIRE(weft_array_read(make_handle<weft_array>(weft_tape_gradient, tape, x), gradients.data(),
                            sizeof(gradients)) == WEFT_OK);
    CHECK(gradients[0] == vec3{-0.5, 0, 1});
    CHECK_STATUS(weft_hash_grid_build(mesh, points, 1), WEFT_USER_ERROR, "hash grid");
}

TEST_CASE_METHOD(CApiFixture, "the C API lists the kernels of a source and their parameters") {
    const char* const* names = nullptr;
    const weft_parameter_info* parameters = nullptr;
    std::size_t count = 0;
    REQUIRE(weft_source_kernel_names(source, &names, &count) == WEFT_OK);
    CHECK(std::vector<std::string>(names, names + count) == std::vector<std::string>{"add", "broken"});
    REQUIRE(weft_kernel_parameters(add_kernel, &parameters, &count) == WEFT_OK);
    REQUIRE(count == 2);
    CHECK((std::tuple(std::string(parameters->name), std::string(parameters->type), parameters->rank,
                      parameters->written) == std::tuple("x", "int32", 1, 1)));
}

TEST_CASE_METHOD(CApiFixture, "the C API wraps external memory and calls the release callback once",
                 "[device]") {
    const HostMemory host(device(), 5 * sizeof(int));
    const weft_memory memory{host.data(), 1, 0, {3}, {8}};
    int release_count = 0;
    const auto release = [](void* user) { ++*static_cast<int*>(user); };
    weft_array* wrapped = nullptr;
    CHECK_STATUS(weft_array_wrap(c_device, int32, &memory, release, &release_count, nullptr), WEFT_USER_ERROR,
                 "the argument \"array\" is null");
    REQUIRE(weft_array_wrap(c_device, int32, &memory, release, &release_count, &wrapped) == WEFT_OK);
    CHECK(weft_array_write(wrapped, Ints{1, 2, 3}.data(), 12) == WEFT_OK);
    DLManagedTensor* tensor = nullptr;
    REQUIRE(weft_array_to_dlpack(wrapped, &tensor) == WEFT_OK);
    weft_release(wrapped);
    REQUIRE(weft_array_from_dlpack(c_device, tensor, nullptr, &wrapped) == WEFT_OK);
    CHECK(weft_array_copy(wrapped, array) == WEFT_OK);
    CHECK(read_ints(array) == Ints{1, 2, 3});
    weft_memory actual_memory{};
    CHECK(weft_array_memory(wrapped, &actual_memory) == WEFT_OK);
    CHECK((actual_memory.data == host.data() && actual_memory.strides[0] == 8 && release_count == 0));
    weft_release(wrapped);
    CHECK(release_count == 1);
}

TEST_CASE_METHOD(CApiFixture, "the C API treats zero as a stride", "[device]") {
    const HostMemory host(device(), sizeof(int));
    DeviceArray<int>::wrap(device(), host.as<int>(), {1}).write(Ints{7});
    weft_memory memory{host.data(), 1, 1, {3}, {0}};
    const auto* broadcast =
        make_handle<weft_array>(weft_array_wrap, c_device, int32, &memory, nullptr, nullptr);
    CHECK(read_ints(broadcast) == Ints{7, 7, 7});
    CHECK_STATUS(weft_array_copy(array, broadcast), WEFT_USER_ERROR, "wraps read-only memory");

    memory.read_only = 0;
    weft_array* wrapped = nullptr;
    CHECK_STATUS(weft_array_wrap(c_device, int32, &memory, nullptr, nullptr, &wrapped), WEFT_USER_ERROR,
                 "memory->strides are all zero, so the 3 elements have one address");
    memory.shape[0] = 1;
    make_handle<weft_array>(weft_array_wrap, c_device, int32, &memory, nullptr, nullptr);
}

TEST_CASE_METHOD(CApiFixture, "the C API orders a DLPack exchange with the host's stream", "[cuda]") {
    const CudaHost host;
    const auto* host_stream = make_handle<weft_stream>(weft_stream_wrap, c_device, host.stream());
    const int five = 5;
    weft_memory memory{};
    REQUIRE(weft_array_memory(array, &memory) == WEFT_OK);
    REQUIRE(launch_add(3, {nullptr, &five, sizeof(five)}) == WEFT_OK);
    DLManagedTensorVersioned* tensor = nullptr;
    REQUIRE(weft_array_to_dlpack_versioned(array, host_stream, &tensor) == WEFT_OK);

    // The host overwrites one element after the launch, and then acts as the tensor's producer.
    CudaHost::call("cuMemsetD8Async", 3020, memory.data, std::uint8_t{1}, std::size_t{1}, host.stream());
    void* weft_cuda_stream = nullptr;
    REQUIRE(weft_device_get_cuda_stream(c_device, &weft_cuda_stream) == WEFT_OK);
    void* event = nullptr;
    CudaHost::call("cuEventCreate", 2000, &event, 0U);
    CudaHost::call("cuEventRecord", 2000, event, host.stream());
    CudaHost::call("cuStreamWaitEvent", 3020, weft_cuda_stream, event, 0U);
    CudaHost::call("cuEventDestroy", 4000, event);
    const auto* imported =
        make_handle<weft_array>(weft_array_from_dlpack_versioned, c_device, tensor, nullptr);
    REQUIRE(launch_add(3, {nullptr, &five, sizeof(five)}) == WEFT_OK);
    CHECK(read_ints(imported) == Ints{6, 10, 10});
}

TEST_CASE_METHOD(CApiFixture, "the C API reports every failure as a status with a message", "[device]") {
    weft_kernel* kernel = nullptr;
    weft_graph* graph = nullptr;
    const double float64_value = 1;
    CHECK_STATUS(weft_source_kernel(source, "broken", &kernel), WEFT_TRACE_ERROR, "add.py:9");
    CHECK_STATUS(weft_source_kernel(nullptr, "add", &kernel), WEFT_USER_ERROR,
                 "the argument \"source\" is null");
    CHECK_STATUS(weft_device_synchronize(reinterpret_cast<weft_device*>(array)), WEFT_USER_ERROR,
                 "\"device\" has the wrong handle type");
    CHECK_STATUS(launch_add(3, {nullptr, &float64_value, sizeof(float64_value)}), WEFT_USER_ERROR,
                 "amount has type int32 and size 4 bytes, but the value has 8 bytes");
    CHECK_STATUS(weft_launch(c_device, add_kernel, 1, &size, nullptr, 0), WEFT_USER_ERROR,
                 "expected 2 arguments, got 0");
    CHECK_STATUS(launch_add(std::int64_t{1} << 32, {parameter}), WEFT_USER_ERROR,
                 "the thread count must be from 0 to 2147483647");
    CHECK_STATUS(weft_array_read(array, &size, 8), WEFT_USER_ERROR,
                 "\"bytes\" is 8, but the array has 12 bytes");
    CHECK_STATUS(weft_capture(c_device, [](void* /*user*/) -> weft_status { throw 1; }, nullptr, &graph),
                 WEFT_USER_ERROR, "a callback threw");
    CHECK(weft_capture(c_device, [](void* /*user*/) { return WEFT_OUTPUT_ERROR; }, nullptr, &graph) ==
          WEFT_OUTPUT_ERROR);
    CHECK((kernel == nullptr && graph == nullptr));
    CHECK(launch_add(4, {parameter}) == WEFT_OK);
    CHECK_STATUS(weft_device_synchronize(c_device), WEFT_KERNEL_FAULT, "x[3] in thread 3");
    CHECK(weft_device_synchronize(c_device) == WEFT_OK);
}

TEST_CASE_METHOD(CApiFixture, "the C API runs a job with results in memory or in a directory", "[device]") {
    const char* job = R"({"job": "tracks", "num_envs": 3, "seed": 4})";
    const auto* result = make_handle<weft_result>(weft_job_run, c_device, job, nullptr, nullptr);
    const char* report = nullptr;
    REQUIRE(weft_result_report(result, &report) == WEFT_OK);
    CHECK(nlohmann::json::parse(report)["valid"] == 3);
    const TrackGenerator generator(device(), 3);
    generator.generate(4);
    CHECK(read_ints(make_handle<weft_array>(weft_result_array, result, "count")) ==
          generator.tracks().rows.counts().read());
    weft_array* missing_array = nullptr;
    CHECK_STATUS(weft_result_array(result, "centre", &missing_array), WEFT_USER_ERROR,
                 "the job result has no array \"centre\"; its arrays are ");

    const TemporaryDirectory directory;
    make_handle<weft_result>(weft_job_run, c_device, job, nullptr, (directory / "out").c_str());
    CHECK(std::filesystem::exists(directory / "out/center.npy"));
    weft_result* failed_result = nullptr;
    CHECK_STATUS(weft_job_run(c_device, R"({"job": "tracks", "seeed": 1})", nullptr, nullptr, &failed_result),
                 WEFT_USER_ERROR, "the script: unknown key \"seeed\"");
    CHECK_STATUS(weft_job_run(c_device, R"({"job": "tracks", "num_envs": 100000000})", nullptr, nullptr,
                              &failed_result),
                 WEFT_OUT_OF_MEMORY, "the results would need");
}

TEST_CASE_METHOD(CApiFixture, "the C API returns the concatenated arrays of a multi-chunk job") {
    const auto* result = make_handle<weft_result>(weft_job_run, c_device,
                                                  R"({"job": "tracks", "num_envs": 7001})", nullptr, nullptr);
    Ints counts(7001);
    REQUIRE(weft_array_read(make_handle<weft_array>(weft_result_array, result, "count"), counts.data(),
                            sizeof(int) * counts.size()) == WEFT_OK);
    const TrackGenerator tail_generator(device(), 2);
    tail_generator.generate(6999);
    CHECK(Ints(counts.end() - 2, counts.end()) == tail_generator.tracks().rows.counts().read());
}

} // namespace
} // namespace weft::test
