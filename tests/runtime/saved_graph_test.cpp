#include "runtime/saved/encoding.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/host.hpp"

#include <weft/kernels/tracks.hpp>

namespace {

struct Body {
    std::uint8_t tag;
    weft::vec2 at;
};

} // namespace

WEFT_STRUCT(Body, tag, at);

namespace weft::test {
namespace {

using Ints = std::vector<int>;
using Bytes = std::vector<std::byte>;

/// Saves a graph with every kind of array, argument and operation. tests/data/version1.weft is the same
/// graph, saved by the first release.
Bytes save_sample() {
    const Kernel grow{"grow(x, delta)", [](Row<int> x, Int delta) { x.resize(x.size() + delta); }};
    const Kernel mark{"mark(x, base)", [](Row<int> x, Int base) { x[element()] += base + element(); }};
    const Kernel move{"move(at, delta, remaining)", [](Array<vec2> at, Vec2 delta, Array<int> remaining) {
        const Local<float> roots(2);
        for (Int k : range(2)) {
            roots[k] = sqrt(component(delta, k));
        }
        at[tid()] += Vec2(roots[0], roots[1]);
        WEFT_IF (tid() == 0) {
            remaining[0] -= 1;
        }
        WEFT_IF (remaining.size() > 1) {
            print("%d %f\n", tid(), delta.x);
        }
    }};
    const Rows rows(device(), Ints{1, 2}, 3);
    const RowArray<int> marks(rows, -1);
    const DeviceArray<Body> bodies(device(), std::vector<Body>{{1, {1, 2}}, {2, {3, 4}}});
    const DeviceArray<bool> active(device(), std::vector<std::uint8_t>{1, 0});
    const Parameter<int> base(10);
    const Graph graph = device().capture([&] {
        const DeviceArray<int> iteration_count(device(), 1, 3);
        const DeviceArray<int> remaining(device(), 1);
        copy(iteration_count, remaining);
        device().repeat_while(remaining,
                              [&] { launch(move, 2, bodies.field<vec2>("at"), vec2{4, 9}, remaining); });
        launch(grow, each_row(rows, active), marks, 1);
        fill(marks, 0);
        device().repeat(2, [&] { launch(mark, each_element(rows), marks, base); });
        fill(active, false);
    });
    return save_graph(graph, {{{"marks", marks}, {"counts", rows.counts()}, {"at", bodies.field<vec2>("at")}},
                              {{"base", base}}});
}

void check_sample(const LoadedGraph& graph) {
    graph.replay();
    CHECK(RowArray<int>(graph.array("marks")).read() == Ints{20, 22, -1, 20, 22, -1});
    graph.parameter("base").set(Constant(1));
    Rows(graph.array("counts")).set_counts(Ints{3, 0});
    graph.replay();
    CHECK(RowArray<int>(graph.array("marks")).read() == Ints{2, 4, 6, -1, -1, -1});
    CHECK(DeviceArray<vec2>(graph.array("at")).read() == std::vector<vec2>{{13, 20}, {15, 22}});
}

TEST_CASE("a saved graph loads on any device", "[device]") {
    const Bytes saved = save_sample();
    check_sample(load_graph(device(), saved));
    check_sample(load_graph(Device::cpu(), saved, {.graph = {.fuse = false}}));
    CHECK_FAILS(UserError, R"(the graph has no array "x"; available names: "at", "counts", "marks")",
                load_graph(device(), saved).array("x"));
}

TEST_CASE("a graph of format version 1 remains loadable", "[device]") {
    check_sample(load_graph(device(), std::filesystem::path(get_environment_variable("WEFT_TEST_DATA_DIR")) /
                                          "version1.weft"));
}

TEST_CASE("a saved track generator produces the same tracks with the same dispatch count", "[device]") {
    const Tracks tracks(Rows(device(), 3, 384));
    const Parameter<int> seed(5);
    const Graph graph =
        device().capture([&] { generate_tracks(consecutive_seeds(tracks.rows, seed), {}, tracks); });
    const TemporaryDirectory directory;
    save_graph(directory / "tracks.weft", graph, {{{"center", tracks.center}}, {{"seed", seed}}});
    const LoadedGraph loaded = load_graph(device(), directory / "tracks.weft");
    seed.set(9);
    loaded.parameter("seed").set(Constant(9));
    graph.replay();
    loaded.replay();
    CHECK(have_same_bits(loaded.array("center"), tracks.center));
    CHECK(loaded.statistics().passes == graph.statistics().passes);
    CHECK_FAILS(OutputError, "none/tracks.weft: No such file or directory",
                save_graph(directory / "none/tracks.weft", graph));
}

TEST_CASE("a loaded graph can bind wrapped arrays, and saving omits the bytes between strided elements",
          "[device]") {
    const Kernel add_doubled{"add_doubled",
                             [](Array<const int> from, Array<int> to) { to[tid()] += 2 * from[tid()]; }};
    const HostMemory memory(device(), 3 * sizeof(int));
    const auto contiguous = DeviceArray<int>::wrap(device(), memory.as<int>(), {3});
    contiguous.write(Ints{1, 0x5EC2E7, 3});
    const auto strided = DeviceArray<int>::wrap(device(), memory.as<int>(), {2}, {8});
    const DeviceArray<int> out(device(), 3);
    const Bytes saved =
        save_graph(device().capture([&] { launch(add_doubled, 2, strided, out); }), {{{"out", out}}});
    CHECK(std::ranges::search(saved, std::array{std::byte{0xE7}, std::byte{0xC2}, std::byte{0x5E}}).empty());

    load_graph(device(), saved, {.arrays = {{"out", contiguous}}}).replay();
    CHECK(contiguous.read() == Ints{3, 0x5EC2E7 + 6, 3});
    CHECK_FAILS(UserError, "array i32[2] cannot replace \"out\", which is i32[3]",
                load_graph(device(), saved, {.arrays = {{"out", DeviceArray<int>(device(), 2)}}}));
    CHECK_FAILS(UserError, "wrap the same memory; use views of one array",
                save_graph(device().capture([&] { launch(add_doubled, 2, strided, contiguous); })));
    CHECK_FAILS(UserError, "cannot save \"other\": the graph does not use it",
                save_graph(device().capture([&] { fill(out, 1); }), {{{"other", contiguous}}}));
}

TEST_CASE("loading a corrupted graph throws UserError") {
    const Bytes saved = save_sample();
    const auto load = [](const Bytes& bytes) { load_graph(device(), bytes); };
    CHECK_FAILS(UserError, "the data is not a saved graph", load({}));
    CHECK_FAILS(UserError, "checksum mismatch", load({saved.begin(), saved.end() - 1}));
    Bytes modified = saved;
    modified[12] = std::byte{2};
    CHECK_FAILS(UserError, "the graph has format version 2, but the maximum supported version is 1",
                load(modified));

    modified = saved;
    std::ranges::search(modified, std::as_bytes(std::span("%d", 2))).back() = std::byte{'n'};
    runtime::saved::update_checksum(modified);
    CHECK_FAILS(UserError, "printf cannot print i32 with \"%n\"", load(modified));

    // With a recomputed checksum, a mutated file must either load or throw `UserError`.
    Random random(1);
    int rejected_count = 0;
    for (int iteration = 0; iteration < 400; ++iteration) {
        modified = saved;
        modified[24 + random.draw_int(saved.size() - 24)] =
            static_cast<std::byte>(random.draw_int(iteration % 2 == 0 ? 8 : 256));
        runtime::saved::update_checksum(modified);
        rejected_count +=
            get_exception_message<UserError>([&] { load(modified); }).starts_with("(nothing") ? 0 : 1;
    }
    CHECK(rejected_count > 200);
}

} // namespace
} // namespace weft::test
