// Stress tests that need a separate process: `weft_stress threads ITERATIONS` or `weft_stress memory CYCLES`.
// They do not use Catch2, so a ThreadSanitizer build has no other dependency.

#include <weft/weft.hpp>

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <format>
#include <fstream>
#include <future>
#include <iostream>
#include <print>
#include <random>

namespace {

using namespace weft;
using Ints = std::vector<int>;

const Kernel add{"add", [](Int amount, Array<int> to) { to[tid()] += amount; }};
const Kernel count{"count", [](Array<int> total) { atomic_add(total[0], 1); }};
const Kernel grow{"grow", [](Row<int> x) { x.resize((x.size() + 1) % x.capacity()); }};

/// Constructed before `main`, so its graphs are destroyed after any static object that Weft creates later.
std::vector<Graph> graphs_destroyed_at_exit;

void check(bool condition, const char* description) {
    if (!condition) {
        throw std::runtime_error(std::string("check failed: ") + description);
    }
}

Device open_device() {
    const char* name = std::getenv("WEFT_TEST_DEVICE"); // NOLINT(concurrency-mt-unsafe)
    return Device::open(name != nullptr ? name : "cpu");
}

/// The objects that all threads use concurrently.
struct SharedState {
    Device device = open_device();
    Source source = Source::from_text(
        "import warp as wp\n@wp.kernel\ndef twice(x: wp.array[int]):\n    x[wp.tid()] *= 2\n");
    DeviceArray<int> total{device, 1};
    Parameter<int> amount;
    DeviceArray<int> scratch{device, 50'000};
    Graph graph =
        device.capture([this] { launch(count, 100, total), launch(add, scratch.size(), amount, scratch); });
    std::atomic<int> expected_total = 0;
    std::mutex mutex;
    std::vector<std::shared_ptr<void>> pending_objects;

    /// Stores `object`, so that the next thread to call this function destroys it.
    template <class Object>
    void defer_destruction(Object object) {
        std::vector<std::shared_ptr<void>> replacement{std::make_shared<Object>(std::move(object))};
        const std::scoped_lock lock(mutex);
        pending_objects.swap(replacement);
    }
};

void run_operation(SharedState& shared, int operation_index, int operand) {
    const Device device = operation_index == 0 ? open_device() : shared.device;
    const DeviceArray<int> thread_array(device, 40'000, 1);
    int expected = 1;
    if (operation_index <= 1) {
        const Kernel add_constant{"add_constant", [&](Array<int> x) { x[tid()] += operand; }};
        launch(add_constant, thread_array.size(), thread_array);
        expected += operand;
    } else if (operation_index == 2) {
        launch_any(shared.source.kernel("twice"), thread_array.size(), {thread_array});
        expected = 2;
    } else if (operation_index == 3) {
        const Graph graph = device.capture(
            [&] { device.repeat(3, [&] { launch(add, thread_array.size(), operand, thread_array); }); });
        const LoadedGraph loaded = load_graph(device, save_graph(graph, {{{"array", thread_array}}}),
                                              {.arrays = {{"array", thread_array}}});
        Stream(device).replay(loaded);
        shared.defer_destruction(graph);
        expected += 3 * operand;
    } else if (operation_index == 4) {
        shared.amount.set(operand);
        shared.graph.replay();
        shared.expected_total += 100;
    } else if (operation_index == 5) {
        launch(count, 30'000, shared.total);
        shared.expected_total += 30'000;
    } else if (operation_index == 6) {
        const RowArray<int> rows(Rows(device, Ints(64, 1), 4), -1);
        launch(grow, each_row(rows), rows);
        check(rows.rows().counts().read() == Ints(64, 2), "every row count is 2 after the resize");
        shared.defer_destruction(rows);
    } else {
        const DeviceArray<int> alias(from_dlpack(device, to_dlpack(thread_array)));
        fill(alias, expected = operand);
        shared.defer_destruction(alias);
    }
    check(thread_array.read() == Ints(thread_array.size(), expected),
          "the thread's array has the expected value");
}

void run_thread_stress(int iteration_count) {
    SharedState shared;
    std::vector<std::future<void>> threads;
    threads.reserve(8);
    for (unsigned seed = 0; seed < 8; ++seed) {
        threads.push_back(std::async(std::launch::async, [&, seed] {
            std::mt19937 random(seed);
            for (int iteration = 0; iteration < iteration_count; ++iteration) {
                run_operation(shared, static_cast<int>(random() % 8), static_cast<int>(random() % 12));
            }
        }));
    }
    std::ranges::for_each(threads, &std::future<void>::get);
    check(shared.total.read()[0] == shared.expected_total, "the atomic total equals expected_total");
    graphs_destroyed_at_exit.push_back(shared.graph);
}

struct MemoryUsage {
    std::int64_t heap_bytes = static_cast<std::int64_t>(::mallinfo2().uordblks);
    std::int64_t code_bytes = count_executable_bytes();

    static std::int64_t count_executable_bytes() {
        std::int64_t total = 0;
        std::ifstream maps("/proc/self/maps");
        for (std::string line; std::getline(maps, line);) {
            const std::int64_t size = static_cast<std::int64_t>(
                std::stoull(line.substr(line.find('-') + 1), nullptr, 16) - std::stoull(line, nullptr, 16));
            total += line[line.find(' ') + 3] == 'x' ? size : 0;
        }
        return total;
    }
};

/// Checks that memory usage does not grow while `step` repeats. The first 10% of iterations are warm-up.
template <class Step>
void check_no_growth(const char* label, int iteration_count, const Step& step) {
    std::optional<MemoryUsage> before;
    for (int iteration = 0; iteration < iteration_count; ++iteration) {
        before = iteration == iteration_count / 10 ? MemoryUsage() : before;
        step(iteration);
    }
    const MemoryUsage after;
    std::println("{} {}: the heap grew by {} bytes, and code by {}", iteration_count, label,
                 after.heap_bytes - before->heap_bytes, after.code_bytes - before->code_bytes);
    check(after.heap_bytes - before->heap_bytes < 65'536 && after.code_bytes <= before->code_bytes,
          "the heap grows by less than 64 KiB, and code does not grow");
}

void run_memory_stress(int cycle_count) {
    const Device device = open_device();
    const DeviceArray<int> x(device, 100);
    const Parameter<int> amount;
    const Graph graph = device.capture([&] { launch(add, 100, amount, x); });
    check_no_growth("replays", 50 * cycle_count,
                    [&](int iteration) { amount.set(iteration), graph.replay(); });
    // Each kernel has a unique constant, so that every compilation misses the cache.
    const auto salt = static_cast<int>(std::random_device()() % 1'000'000'000);
    check_no_growth("compilations", cycle_count, [&](int iteration) {
        const Source source = Source::from_text(
            std::format("import warp as wp\n@wp.kernel\ndef f(x: wp.array[int]):\n    x[wp.tid()] = {}\n",
                        salt + iteration));
        device.capture([&] { launch_any(source.kernel("f"), 100, {x}); }).replay();
        check(x.read()[0] == salt + iteration, "each compiled kernel writes its own constant");
    });
}

} // namespace

int main(int argc, char** argv) try {
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    check(arguments.size() == 2, "the arguments are threads ITERATIONS or memory CYCLES");
    (arguments[0] == "threads" ? run_thread_stress : run_memory_stress)(std::stoi(arguments[1]));
    return 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
