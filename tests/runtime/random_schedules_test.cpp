// Checks that seeded random programs are bit-identical to the unfused CPU result under every GPU schedule.
// The CPU ignores the schedules, so there the tests cover CPU fusion.

#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

#include <algorithm>
#include <array>
#include <functional>

namespace weft::test {
namespace {

using Bytes = std::vector<std::byte>;
using Program = Bytes (*)(const Device& device, std::uint64_t seed, bool fuse);

void check_program(Program run, std::uint64_t seed_count, const std::vector<std::string>& schedules) {
    static const Device reference = Device::cpu({.threads = 1});
    for (std::uint64_t seed = 0; seed < seed_count; ++seed) {
        const std::string& schedule = schedules[seed % schedules.size()];
        CAPTURE(seed, schedule);
        CHECK((run(Device::open(device().name(), {.gpu_schedule = schedule}), seed, true) ==
               run(reference, seed, false)));
    }
}

template <class Array>
void randomize(const Array& array, Random& random) {
    std::vector<float> values(array.size());
    std::ranges::generate(values, [&] { return static_cast<float>(random.draw_real(-1, 1)); });
    array.write(values);
}

/// Calls `record_step` `count` times, some of them within nested repeats.
void record_steps(const Device& target_device, Random& random, int count,
                  const std::function<void()>& record_step) {
    while (count > 0) {
        const int nested_count = count > 1 && random.draw_bool(25) ? 1 + random.draw_int(count - 1) : 0;
        if (nested_count > 0) {
            target_device.repeat(2 + random.draw_int(2),
                                 [&] { record_steps(target_device, random, nested_count, record_step); });
        } else {
            record_step();
        }
        count -= std::max(nested_count, 1);
    }
}

// Each row kernel has the same parameters, and uses some of them.
using RowKernel = Kernel<void(Row<const float>, Row<float>, PerRow<float>, Float)>;

const std::array<RowKernel, 6> element_kernels{{
    {"define", [](Row<const float> x, Row<float> y, PerRow<float> /*sum*/,
                  Float a) { y[element()] = a - x[element()]; }},
    {"update", [](Row<const float> x, Row<float> y, PerRow<float> sum,
                  Float a) { y[element()] += a * x[element()] + sin(*sum); }},
    {"smooth", [](Row<const float> x, Row<float> y, PerRow<float> /*sum*/,
                  Float a) { y[element()] = a * (x.cyclic(element() - 1) + x.cyclic(element() + 1)); }},
    {"rotate", [](Row<const float> x, Row<float> y, PerRow<float> /*sum*/,
                  Float a) { y[element()] = a + x.cyclic(element() + 37); }},
    {"reverse", [](Row<const float> x, Row<float> y, PerRow<float> /*sum*/,
                   Float a) { y[y.size() - 1 - element()] = a * x[element()]; }},
    {"early_return",
     [](Row<const float> x, Row<float> y, PerRow<float> /*sum*/, Float a) {
    WEFT_IF (x[element()] < a) {
        WEFT_RETURN();
    }
    y[element()] = a;
}},
}};

const std::array<RowKernel, 3> row_kernels{{
    {"sum", [](Row<const float> x, Row<float> /*y*/, PerRow<float> sum, Float a) { *sum = a * row_sum(x); }},
    {"scan", [](Row<const float> x, Row<float> y, PerRow<float> sum,
                Float a) { *sum += a * row_exclusive_scan(x, y); }},
    {"resize", [](Row<const float> /*x*/, Row<float> y, PerRow<float> /*sum*/,
                  Float a) { y.resize((y.size() * 7 + Int(a * 50) + 50) % (y.capacity() + 1)); }},
}};

const Kernel set_mask{"set_mask", [](PerRow<const float> sum, PerRow<bool> mask) {
    *mask = (Int(*sum * 100) + row()) % 3 != 0;
}};

Bytes run_row_program(const Device& target_device, std::uint64_t seed, bool fuse) {
    Random random(seed);
    constexpr int capacity = 75;
    std::vector<int> counts(5);
    std::ranges::generate(counts, [&] { return random.draw_int(capacity + 1); });
    const Rows rows(target_device, counts, capacity);
    const RowArray<float> output(rows, 3);
    randomize(output, random);
    const Parameter<float> parameter;
    const auto record = [&] {
        std::vector<RowArray<float>> arrays{output};
        for (int index = 0; index < 6; ++index) {
            arrays.emplace_back(rows, static_cast<float>(index));
        }
        const std::array sums{DeviceArray<float>(target_device, rows.size(), 1),
                              DeviceArray<float>(target_device, rows.size(), 2)};
        const DeviceArray<bool> mask(target_device, rows.size(), true);
        const bool allows_resize = random.draw_bool(40);
        // Each step reads the previous step's output, so that every step can affect the result.
        std::size_t source = 0;
        record_steps(target_device, random, 14, [&] {
            const RowMask active = random.draw_bool(25) ? RowMask(mask) : std::nullopt;
            if (random.draw_bool(8)) {
                return launch(set_mask, each_row(rows, active), random.choose(sums), mask);
            }
            const std::size_t target = (source + 1 + random.draw_int(arrays.size() - 1)) % arrays.size();
            const bool by_row = random.draw_bool(25);
            const RowKernel& kernel = by_row ? row_kernels.at(random.draw_int(allows_resize ? 3 : 2))
                                             : random.choose(element_kernels);
            const AnyArgument factor = random.draw_bool(20)
                                           ? AnyArgument(parameter)
                                           : Constant(static_cast<float>(random.draw_real(-0.5, 0.5)));
            launch_any(kernel, by_row ? each_row(rows, active) : each_element(rows, active),
                       {arrays[source], arrays[target], random.choose(sums), factor});
            source = by_row ? source : target;
        });
        launch(element_kernels[1], each_element(rows), arrays[source], arrays[source == 1 ? 2 : 1], sums[0],
               0.5);
        launch(element_kernels[1], each_element(rows), arrays[source == 1 ? 2 : 1], output, sums[1], 0.5);
    };
    const Graph graph = target_device.capture(record, {fuse});
    for (const float value : {0.25F, -0.125F}) {
        parameter.set(value);
        graph.replay();
    }
    return read_bytes(output);
}

TEST_CASE("random row programs are bit-identical under every schedule", "[device][long]") {
    check_program(run_row_program, 24,
                  {"", "row_shared_bytes=400", "row_threads=64", "elide_barriers=0,lanes_per_thread=1",
                   "merge_stages=0,lanes_per_thread=8", "row_shared_bytes=1"});
}

using GridKernel = Kernel<void(Array<const float, 2>, Array<float, 2>, Float)>;

const std::array<GridKernel, 5> grid_kernels{{
    {"define",
     [](Array<const float, 2> x, Array<float, 2> y, Float a) {
    const auto [i, j] = tid<2>();
    y[i, j] = a * x[i, j] + 1;
}},
    {"add",
     [](Array<const float, 2> x, Array<float, 2> y, Float a) {
    const auto [i, j] = tid<2>();
    atomic_add(y[i, j], a * x[i, j]);
}},
    {"early_return",
     [](Array<const float, 2> x, Array<float, 2> y, Float a) {
    const auto [i, j] = tid<2>();
    WEFT_IF (x[i, j] < a) {
        y[i, j] -= a;
        WEFT_RETURN();
    }
    y[i, j] *= a;
}},
    {"iterate",
     [](Array<const float, 2> x, Array<float, 2> y, Float a) {
    const auto [i, j] = tid<2>();
    for (const Int k : range(j % 4)) {
        WEFT_IF (y[i, j] > 1) {
            WEFT_BREAK;
        }
        y[i, j] += a * Float(k) + x[i, j];
    }
}},
    {"stencil",
     [](Array<const float, 2> x, Array<float, 2> y, Float a) {
    const auto [i, j] = tid<2>();
    y[i, j] = a * (x[wrap(i + 1, x.extent(0)), j] - x[i, wrap(j - 1, x.extent(1))]);
}},
}};

Bytes run_grid_program(const Device& target_device, std::uint64_t seed, bool fuse) {
    Random random(seed);
    const std::int64_t height = 2 + random.draw_int(30);
    const std::int64_t width = 1 + random.draw_int(50);
    std::vector<DeviceArray<float, 2>> arrays;
    for (int index = 0; index < 4; ++index) {
        randomize(arrays.emplace_back(DeviceArray<float, 2>(target_device, {height, width})), random);
    }
    const Parameter<float> parameter;
    const auto record_step = [&] {
        const std::size_t source = random.draw_int(arrays.size());
        const DeviceArray<float, 2>& target =
            arrays[(source + 1 + random.draw_int(arrays.size() - 1)) % arrays.size()];
        if (random.draw_bool(10)) {
            return random.draw_bool(70) ? copy(arrays[source], target) : fill(target, 0.5F);
        }
        const Shape shape = random.draw_bool(80)   ? Shape{height, width}
                            : random.draw_bool(50) ? Shape{1, 1}
                                                   : Shape{height - 1, (width + 1) / 2};
        const AnyArgument factor = random.draw_bool(20)
                                       ? AnyArgument(parameter)
                                       : Constant(static_cast<float>(random.draw_real(-0.5, 0.5)));
        launch_any(random.choose(grid_kernels), shape, {arrays[source], target, factor});
    };
    const Graph graph = target_device.capture([&] {
        record_steps(target_device, random, 10, record_step);
        // On the CPU, the repeat count must be large enough to trigger fusion.
        target_device.repeat(device().name() == "cpu" ? static_cast<int>(100'000 / (height * width)) + 1 : 2,
                             [&] {
            launch(grid_kernels.at(random.draw_int(4)), {height, width}, arrays[0], arrays[1], 0.001);
        });
    }, {fuse});
    Bytes bytes;
    for (const float value : {0.25F, -0.125F}) {
        parameter.set(value);
        graph.replay();
        std::ranges::for_each(arrays, [&](const AnyArray& array) { bytes.append_range(read_bytes(array)); });
    }
    return bytes;
}

TEST_CASE("random grid programs are bit-identical under every schedule", "[device][long]") {
    check_program(run_grid_program, 15,
                  {"", "merge_chains=0,cluster_size=2", "persistent=0", "merge_chains=0,cluster_size=1",
                   "persistent=0,dependent_launch=0,block_size=64"});
}

/// One loop with a random choice of reductions, ordered recurrences, conditional loads and stores.
Bytes run_loop_program(const Device& target_device, std::uint64_t seed, bool /*fuse*/) {
    Random random(seed);
    const Kernel kernel{"loop", [&](Array<const float, 2> x, Array<float, 2> prefixes, Array<vec4> results) {
        Float recurrence = 0.5F;
        Float maximum = 0;
        Float previous = 0;
        Int total = tid();
        for (const Int j : range(tid() % 3 - 1, x.extent(1) - tid() * 9)) {
            Float term = x[tid(), max(j, 0)];
            if (random.draw_bool(50)) {
                WEFT_IF (term > 0) {
                    term -= x[0, wrap(j * 5, x.extent(1))];
                }
            }
            const std::array<std::function<void()>, 7> statements{
                [&] { recurrence += term * term; },
                [&] { recurrence = select(term < recurrence, recurrence * 0.5F, term); },
                [&] { maximum = max(maximum, floor(term) * 0); }, // The sign shows whether 0 or -0 came last.
                [&] { total += Int(term * 100); },
                [&] { total = total ^ j; },
                [&] { recurrence -= previous, previous = term; },
                [&] { recurrence += Float(total); }};
            for (int count = 1 + random.draw_int(3); count > 0; --count) {
                random.choose(statements)();
            }
            if (random.draw_bool(50)) {
                prefixes[tid(), j + 1] = recurrence + Float(total) + maximum;
            }
        }
        results[tid()] += Vec4(recurrence, previous, Float(total), copysign(1, maximum));
    }};
    const DeviceArray<float, 2> x(target_device, {10, 70});
    const DeviceArray<float, 2> prefixes(target_device, {10, 71});
    const DeviceArray<vec4> results(target_device, 10);
    Random data(seed);
    randomize(x, data);
    launch(kernel, 10, x, prefixes, results);
    Bytes bytes = read_bytes(results);
    bytes.append_range(read_bytes(prefixes));
    return bytes;
}

TEST_CASE("random loops are bit-identical for every lanes_per_thread", "[device][long]") {
    check_program(run_loop_program, 24,
                  {"lanes_per_thread=32", "lanes_per_thread=8", "lanes_per_thread=2", "lanes_per_thread=16"});
}

} // namespace
} // namespace weft::test
