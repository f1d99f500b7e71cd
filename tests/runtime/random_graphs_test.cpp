// Checks that seeded random programs with local arrays give the same bits eagerly, captured, fused, and saved
// then loaded. All programs use the same few kernels, so only fusion on a GPU compiles new code.

#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

#include <algorithm>
#include <array>
#include <functional>

namespace weft::test {
namespace {

constexpr int row_count = 5;
constexpr int capacity = 6;

// `x` and `y` may have different counts.
using RowKernel = Kernel<void(Row<const int>, Row<int>, PerRow<int>)>;

const std::array<RowKernel, 3> element_kernels{{
    {"define", [](Row<const int> /*x*/, Row<int> y, PerRow<int> sum) { y[element()] = *sum + element(); }},
    {"store_odd",
     [](Row<const int> x, Row<int> y, PerRow<int> /*sum*/) {
    WEFT_IF (element() % 2 == 1) {
        y[element()] = x.size();
    }
}},
    {"update",
     [](Row<const int> x, Row<int> y, PerRow<int> /*sum*/) {
    WEFT_IF (x.size() > 0) {
        y[element()] = 3 * y[element()] + x[(element() + 1) % x.size()];
    }
}},
}};

const std::array<RowKernel, 2> row_kernels{{
    {"define_sum", [](Row<const int> x, Row<int> /*y*/, PerRow<int> sum) { *sum = row_sum(x); }},
    {"resize", [](Row<const int> /*x*/, Row<int> y,
                  PerRow<int> sum) { y.resize((3 * y.size() + (*sum & 7) + row()) % (capacity + 1)); }},
}};

const Kernel set_mask{"set_mask",
                      [](PerRow<const int> sum, PerRow<bool> mask) { *mask = (*sum + row()) % 3 != 0; }};
const Kernel set_condition{"set_condition",
                           [](Array<const int> x, Array<bool> condition) { condition[0] = x[0] % 3 != 0; }};
const Kernel define_grid{"define_grid", [](Array<const int> x, Array<int> y) { y[tid()] = x[tid()] + 1; }};

// Each of these accumulates its first argument into `hash`.
const Kernel hash_grid{
    "hash_grid", [](Array<const int> x, Array<int> hash) { hash[tid()] = 31 * hash[tid()] + x[tid()]; }};
const Kernel hash_per_row{"hash_per_row",
                          [](PerRow<const int> x, PerRow<int> hash) { *hash = 31 * *hash + *x; }};
const Kernel hash_row{"hash_row",
                      [](Row<const int> x, PerRow<int> hash) { *hash = 31 * *hash + row_sum(x) + x.size(); }};
const Kernel hash_with_padding{"hash_with_padding", [](Array<const int, 2> x, Array<int> hash) {
    for (const Int j : range(capacity)) {
        hash[tid()] = 31 * hash[tid()] + x[tid(), j];
    }
}};

/// The arrays that a block of the program can use.
struct Variables {
    std::vector<RowArray<int>> row_arrays;
    std::vector<DeviceArray<int>> sums;
    std::vector<DeviceArray<bool>> masks;
};

/// The arrays that outlive the program, and hold its result.
struct Globals : Variables {
    explicit Globals(const Device& target_device) : hash(target_device, row_count) {
        const Rows rows(target_device, std::vector{6, 0, 3, 5, 1}, capacity);
        row_arrays = {RowArray<int>(rows, -1), RowArray<int>(rows, -2)};
        sums = {DeviceArray<int>(target_device, std::vector{1, 2, 3, 4, 5}),
                DeviceArray<int>(target_device, row_count, 7)};
        masks = {DeviceArray<bool>(target_device, std::vector<std::uint8_t>{1, 1, 0, 1, 0})};
    }

    std::map<std::string, AnyArray> get_results() const {
        return {{"hash", hash},
                {"row0", row_arrays[0]},
                {"row1", row_arrays[1]},
                {"sum0", sums[0]},
                {"sum1", sums[1]}};
    }

    DeviceArray<int> hash;
    std::optional<std::vector<AnyArray>> retained; ///< If set, it receives a handle to each local array.
};

/// Issues the operations of a random block. They depend only on `seed`, so each eager iteration of a loop
/// issues the ones that a capture records.
class Block {
public:
    Block(Globals& globals, Variables variables, std::uint64_t seed, int depth)
        : globals_(globals), device_(globals.hash.device()), variables_(std::move(variables)), random_(seed),
          depth_(depth) {}

    void issue_operations() && {
        const Variables outer = variables_;
        usual_mask_ = random_.draw_bool(50) ? RowMask(choose_array(variables_.masks)) : std::nullopt;
        for (int count = 4 + random_.draw_int(8); count > 0; --count) {
            const int choice = random_.draw_int(100);
            choice < 25                 ? create_array()
            : choice < 40 && depth_ < 2 ? issue_loop()
            : choice < 75               ? issue_row_launch()
                                        : issue_other_operation();
        }
        hash_arrays(depth_ == 0 ? Variables() : outer);
    }

private:
    /// Prefers the most recently created arrays.
    template <class Array>
    Array choose_array(const std::vector<Array>& arrays) {
        const int first_index = random_.draw_int(arrays.size());
        return arrays[std::max(first_index, random_.draw_int(arrays.size()))];
    }

    /// Returns two distinct elements of `arrays`.
    template <class Array>
    std::pair<Array, Array> choose_pair(std::vector<Array> arrays) {
        const Array first = choose_array(arrays);
        std::erase_if(arrays, [&](const Array& array) { return array.overlaps(first); });
        return {first, choose_array(arrays)};
    }

    RowMask choose_mask() {
        return random_.draw_bool(85)   ? usual_mask_
               : random_.draw_bool(50) ? RowMask(choose_array(variables_.masks))
                                       : std::nullopt;
    }

    void create_array() {
        std::vector<int> contents(row_count);
        std::ranges::generate(contents, [&] { return random_.draw_int(capacity + 1); });
        const bool has_contents = random_.draw_bool(25);
        const auto add = [&](auto& arrays, const auto& array) {
            arrays.push_back(array);
            if (globals_.retained) {
                globals_.retained->push_back(array);
            }
        };
        const int choice = random_.draw_int(6);
        if (choice == 0) {
            add(variables_.masks, DeviceArray<bool>(device_, row_count, true));
        } else if (choice < 3) {
            add(variables_.sums, has_contents ? DeviceArray<int>(device_, contents)
                                              : DeviceArray<int>(device_, row_count, contents[0]));
        } else {
            const Rows rows = choice > 3     ? choose_array(variables_.row_arrays).rows()
                              : has_contents ? Rows(device_, contents, capacity)
                                             : Rows(device_, row_count, capacity);
            add(variables_.row_arrays, RowArray<int>(rows, contents[0]));
        }
    }

    void issue_loop() {
        const auto make_body = [&] {
            return [this, seed = random_.draw_bits()] {
                Block(globals_, variables_, seed, depth_ + 1).issue_operations();
            };
        };
        const auto body = make_body();
        if (random_.draw_bool(70)) {
            return device_.repeat(2 + random_.draw_int(2), body);
        }
        const DeviceArray<bool> condition(device_, 1);
        launch(set_condition, 1, choose_array(variables_.sums), condition);
        random_.draw_bool(50) ? device_.repeat_while(condition, body, 2)
                              : device_.when(condition, body, make_body());
    }

    void issue_row_launch() {
        const auto [y, x] = choose_pair(variables_.row_arrays);
        const DeviceArray<int> sum = choose_array(variables_.sums);
        const RowMask mask = choose_mask();
        random_.draw_bool(55) ? launch(random_.choose(element_kernels), each_element(y, mask), x, y, sum)
                              : launch(random_.choose(row_kernels), each_row(y, mask), x, y, sum);
    }

    void issue_other_operation() {
        const auto [y, x] = choose_pair(variables_.row_arrays);
        const auto [target, source] = choose_pair(variables_.sums);
        const RowMask mask = choose_mask();
        const bool has_same_rows = x.rows().counts().overlaps(y.rows().counts());
        const std::array<std::function<void()>, 8> operations{
            [&] { fill(y, 9, each_element(y, mask)); }, [&] {
            has_same_rows ? copy(x, y) : fill(y, 8);
        }, [&] { fill(target, 4); }, [&] { copy(source, target); }, [&] {
            launch(define_grid, row_count - random_.draw_int(2), source, target);
        }, [&] { launch(hash_grid, row_count, source, target); }, [&] {
            launch(hash_row, each_row(y, mask), y, target);
        }, [&] { launch(set_mask, each_row(y), source, choose_array(variables_.masks)); }};
        random_.choose(operations)();
    }

    /// Makes the result depend on each array that is not in `excluded`.
    void hash_arrays(const Variables& excluded) {
        for (const RowArray<int>& array :
             std::span(variables_.row_arrays).subspan(excluded.row_arrays.size())) {
            random_.draw_bool(80) ? launch(hash_row, each_row(array, choose_mask()), array, globals_.hash)
                                  : launch(hash_with_padding, row_count, array, globals_.hash);
        }
        for (const DeviceArray<int>& array : std::span(variables_.sums).subspan(excluded.sums.size())) {
            random_.draw_bool(80) ? launch(hash_per_row, each_row(variables_.row_arrays[0], choose_mask()),
                                           array, globals_.hash)
                                  : launch(hash_grid, row_count, array, globals_.hash);
        }
    }

    Globals& globals_;
    Device device_;
    Variables variables_;
    Random random_;
    int depth_;
    RowMask usual_mask_;
};

enum class Mode : std::uint8_t { Eager, Unfused, Fused, FusedWithHandles, Loaded };

/// Runs the program twice, and returns the contents of its results.
std::vector<std::byte> run_program(const Device& target_device, std::uint64_t seed, Mode mode) {
    Globals globals(target_device);
    if (mode == Mode::FusedWithHandles) {
        globals.retained.emplace();
    }
    std::map<std::string, AnyArray> results = globals.get_results();
    std::function<void()> run = [&] { Block(globals, globals, seed, 0).issue_operations(); };
    if (mode != Mode::Eager) {
        Graph graph = target_device.capture(run, {.fuse = mode != Mode::Unfused});
        if (mode == Mode::Loaded) {
            const LoadedGraph loaded = load_graph(target_device, save_graph(graph, {results}));
            results = loaded.names().arrays;
            graph = Graph(loaded.compiled());
        }
        run = [graph] { graph.replay(); };
    }
    run();
    run();
    std::vector<std::byte> bytes;
    for (const auto& [name, array] : results) {
        bytes.append_range(read_bytes(array));
    }
    return bytes;
}

void check_seeds(std::uint64_t first, std::uint64_t count) {
    static const Device reference = Device::cpu({.threads = 1});
    for (std::uint64_t seed = first; seed < first + count; ++seed) {
        const std::vector<std::byte> expected = run_program(reference, seed, Mode::Eager);
        for (const Mode mode : {Mode::Unfused, Mode::Fused, Mode::FusedWithHandles, Mode::Loaded}) {
            CAPTURE(seed, mode);
            CHECK((run_program(device(), seed, mode) == expected));
        }
    }
}

TEST_CASE("random programs with local arrays give the same bits in every execution mode", "[device]") {
    check_seeds(0, device().name() == "cpu" ? 120 : 1);
}

TEST_CASE("3000 additional random programs give the same bits in every execution mode", "[.][soak]") {
    check_seeds(1000, 3000);
}

} // namespace
} // namespace weft::test
