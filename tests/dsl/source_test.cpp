// Tests of the Warp source front end. tests/warp compares its numerical results with those of Warp.

#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

#include <algorithm>
#include <format>

namespace weft::test {
namespace {

using Floats = std::vector<float>;

/// Returns a module with a kernel `k` whose `body` starts on line 4, followed by `trailing_text`.
std::string make_kernel_source(const std::string& body, const std::string& trailing_text = "") {
    return std::format("import warp as wp\n@wp.kernel\ndef k(x: wp.array[float], n: int):\n    {}\n{}\n",
                       body, trailing_text);
}

Floats run_kernel(const Source& source, int n = 0) {
    const DeviceArray<float> x(device(), Floats{1, 2, 3});
    launch_any(source.kernel("k"), 1, {x, Constant(n)});
    return x.read();
}

std::string get_error_message(const std::string& text) {
    return get_exception_message<UserError>([&] { Source::from_text(text, "a.py").kernel("k"); });
}

std::string repeat_text(const std::string& text, int count) {
    std::string result;
    for (int k = 0; k < count; ++k) {
        const int next = k + 1;
        result += std::vformat(text, std::make_format_args(k, next));
    }
    return result;
}

Floats run_kernel_body(const std::string& body, int n) {
    return run_kernel(
        Source::from_text("import warp as wp\n@wp.kernel\ndef k(x: wp.array[float], n: int):\n" + body), n);
}

TEST_CASE("// floors, while / truncates and % has the dividend's sign", "[device]") {
    CHECK(run_kernel_body(" x[0] = float(n // 2)\n x[1] = float(n / 2)\n x[2] = float(n % 2)\n", -7) ==
          Floats{-4, -3, -1});
}

TEST_CASE("an augmented assignment evaluates its target before its operand", "[device]") {
    for (int seed = 0; seed < 4; ++seed) {
        CHECK(run_kernel_body(" s = wp.rand_init(n)\n x[wp.randi(s, 0, 3)] += wp.randf(s)\n", seed) ==
              run_kernel_body(" s = wp.rand_init(n)\n i = wp.randi(s, 0, 3)\n x[i] += wp.randf(s)\n", seed));
    }
}

TEST_CASE("length and normalize of float16 vectors do not overflow", "[device]") {
    CHECK(run_kernel_body(" v = wp.vec3h(wp.float16(n), wp.float16(0.0), wp.float16(1.0))\n"
                          " x[0] = float(wp.length(v))\n x[1] = float(wp.normalize(v)[0])\n",
                          350) == Floats{350, 1, 3});
}

TEST_CASE("wp.handle is uint64") {
    const Source source =
        Source::from_text("import warp as wp\n@wp.kernel\ndef k(mesh: wp.handle):\n pass\n");
    CHECK(source.kernel("k").parameters()[0].type == Scalar::U64);
}

TEST_CASE("a loaded kernel exposes its parameters and can be captured in a graph", "[device]") {
    const Source source = Source::from_text(R"(
import warp as wp
@wp.struct
class State:
    x: wp.array2d[wp.vec2]
    dt: float
@wp.kernel
def step(state: State, v: wp.array(dtype=wp.vec2)):
    i, j = wp.tid()
    state.x[i, j] += v[j] * state.dt
)");
    const AnyKernel step = source.kernel("step");
    REQUIRE(step.parameters().size() == 3);
    CHECK(step.parameters()[0].name == "state.x");
    CHECK(step.parameters()[0].rank == 2);
    CHECK(step.parameters()[0].writable);
    CHECK(step.parameters()[1].type == type_descriptor<float>);
    CHECK(!step.parameters()[2].writable);

    const DeviceArray<vec2, 2> x(device(), {2, 3});
    const Parameter<float> dt(1);
    const Graph graph =
        device().capture([&] { launch_any(step, {2, 3}, {x, dt, DeviceArray<vec2>(device(), 3, {1, 2})}); });
    graph.replay();
    dt.set(0.5);
    graph.replay();
    CHECK(x.read().back() == vec2{1.5, 3});
}

TEST_CASE("as in Warp, the launch rank may differ from the rank of wp.tid()", "[device]") {
    const DeviceArray<float> x(device(), 3);
    launch_any(Source::from_text(make_kernel_source("x[wp.tid()] += 1.0")).kernel("k"), {3, 5},
               {x, Constant(0)});
    launch_any(Source::from_text(make_kernel_source("i, j = wp.tid(); x[i] += float(j + i)")).kernel("k"), 3,
               {x, Constant(0)});
    CHECK(x.read() == Floats{5, 6, 7});
}

TEST_CASE(
    "reference parameters, random state in arrays, and break and continue in unrolled loops take effect",
    "[device]") {
    CHECK(run_kernel(Source::from_text(make_kernel_source(
              "y = 1.0; add_four(y); add_four(x[1]); x[0] = y",
              "@wp.func\ndef add_four(v: wp.ref[float]):\n    v += 4.0"))) == Floats{5, 6, 3});
    const Floats samples = run_kernel(Source::from_text(
        make_kernel_source("s = wp.zeros(1, wp.uint32); x[0] = wp.randf(s[0]); x[1] = wp.randf(s[0])")));
    CHECK(samples[0] != samples[1]);
    const std::string jumps = "for i in range(9):\n      if i == n: break\n      if wp.static(i == 1): "
                              "continue\n      x[0] += float(i)";
    CHECK(run_kernel(Source::from_text(make_kernel_source(jumps)), 4)[0] == 6);
}

TEST_CASE("a kernel fault reports the Warp source line", "[device]") {
    const auto run_faulting_kernel = [](const std::string& body, int n) {
        return run_kernel(Source::from_text(make_kernel_source(body), "a.py"), n);
    };
    CHECK_FAILS(KernelFault, R"(a.py:4: kernel "k" read x[-4] in thread 0, but x has 3 elements)",
                run_faulting_kernel("x[0] = x[n]", -4));
    CHECK_FAILS(KernelFault, "used index 2 in thread 0, but v has 2 elements",
                run_faulting_kernel("v = wp.vec2(); v[n] = 1.0", 2));
    CHECK_FAILS(KernelFault, "used index 2 in thread 0, but part has 2 elements",
                run_faulting_kernel("part = x[:2]; part[n] = 1.0", 2));
    CHECK_FAILS(KernelFault, "wrote x[2147483647]",
                run_faulting_kernel("x[wp.int64(n) << wp.int64(32)] = 1.0", 1));
    CHECK_FAILS(KernelFault, "a.py:4: kernel \"k\" divided an integer by zero",
                run_faulting_kernel("x[1 // n] = 1.0", 0));
}

TEST_CASE("an error message has the source line, a caret and a spelling hint") {
    CHECK(get_error_message(make_kernel_source("x[0] = wp.lenght(wp.vec2())")) ==
          R"(a.py:4:15: wp.lenght is not a built-in that Weft has; did you mean "length"?
        x[0] = wp.lenght(wp.vec2())
                  ^)");
    const std::string nested_error = get_error_message(
        make_kernel_source("f(1.0)", "@wp.func\ndef f(radius: float):\n\tprint('é', raduis)"));
    CHECK_THAT(nested_error, has_substring("a.py:7:13: raduis is not defined; did you mean \"radius\"?"));
    CHECK_THAT(nested_error, has_substring("a.py:4: in call to f"));
}

TEST_CASE("error messages identify invalid source and unsupported features") {
    const auto [body, trailing_text,
                expected_message] = GENERATE(table<std::string, std::string, std::string>({
        {"x[0] = x[0] * 2", "", "cannot compute float32 * int32"},
        {"x[0] = n", "", "has type float32, so it cannot be assigned int32"},
        {"y = 1; y = 2.0", "", "y has type int32, so it cannot be assigned float32"},
        {"x[0.0] = 1.0", "", "an index must be an integer"},
        {"x[0, 1] = 1.0", "", "x has 1 dimension, but the subscript has 2 indices"},
        {"y = wp.vec2()[2]", "", "index 2 is out of bounds for vec2f"},
        {"y = wp.vec3(1.0, 2.0)", "", "has 3 components, not 2"},
        {"y = wp.dot(wp.vec2(), wp.vec3())", "",
         "no overload of wp.dot matches (vec2f, vec3f); the candidates are dot("},
        {"y = wp.sqrt(n)", "", "sqrt does not accept type i32"},
        {"y = 1 << 40; z = 5000000000", "", "does not fit in int32"},
        {"return 1", "", "a kernel cannot return a value"},
        {"break", "", "break is outside any loop"},
        {"y = [i for i in range(2)]", "", "comprehensions are not supported"},
        {"y = (1 +", "", "\"(\" is never closed"},
        {"if n\n        pass", "", "expected \":\" here"},
        {"pass\n  pass", "", "matches no enclosing block"},
        {"y = wp.tile_load(x, 2)", "", "Weft has no tiles"},
        {"y = x\n    if n: y = wp.zeros(2, float)", "", "cannot be rebound to the array local at run time"},
        {"f(n)", "def f(a): pass", "decorate it with @wp.func on line 5"},
        {"f(n)", "@wp.func\ndef f(a: float): pass", "f expects arguments (a: float32), got (int32)"},
        {"f(n)", "@wp.func\ndef f(a): pass", "missing type annotation"},
        {"f(n)", "@wp.func\ndef f(a: int): f(a)", "recursion is not supported"},
        {"f(n)", "@wp.func\ndef f(a: int) -> float: return a",
         "declared to return float32, but returns int32"},
        {"f(n)", "@wp.func\ndef f(a: int):\n if a: return 1\n return 1.0",
         "differs from the earlier return type int32"},
        {"f(n)", "@wp.func\ndef f(a: int): return wp.tid()", "can only be called in a kernel"},
        {"y = N", "N = 1\nif open('f'): N = 2",
         "N is assigned on line 6 by Python code that is not executed"},
        {"y = N", "N = 1\ndef f():\n global N\n N = 2", "N is assigned on line 7 by Python code"},
        {"y = N[0]", "N = [1]\nN[0] = 2", "N is assigned on line 6 by Python code"},
        {"y = N", "import os\nN = os.system('true')",
         "os.system cannot be called: Python code is not executed"},
        {"y = N", "N = 1 / 0", "division by zero"},
        {"y = N", "N = M\nM = 1", "M is not defined until later"},
        {"y = S().mas", "@wp.struct\nclass S:\n mass: float", "did you mean \"mass\"?"},
    }));
    CHECK_THAT(get_error_message(make_kernel_source(body, trailing_text)), has_substring(expected_message));
}

TEST_CASE("an error in one kernel does not affect the other kernels") {
    const Source source = Source::from_text(make_kernel_source(
        "x[0] = 7.0", "@wp.kernel\ndef broken():\n    lambda: = 3\nclass Host:\n    def f(self): yield"));
    CHECK(source.kernel_names() == std::vector<std::string>{"k", "broken"});
    CHECK_FAILS(TraceError, "lambda is not supported", source.kernel("broken"));
    CHECK_FAILS(UserError, "has no @wp.kernel \"borken\"; did you mean \"broken\"?", source.kernel("borken"));
    CHECK(run_kernel(source)[0] == 7);
}

TEST_CASE("source files may have a byte-order mark, CRLF line endings, tabs and Unicode identifiers") {
    const TemporaryDirectory directory;
    const std::string text =
        "\xEF\xBB\xBF# Größe ✓\r\nimport warp as wp\r\n\r\n@wp.kernel\r\ndef k(x: wp.array[float], n: "
        "int):\r\n"
        "\t'''Doc\r\nstring'''\r\n  \r\n\tθ = 2.0 + \\\r\n 3.0\r\n\tif n == 0:\r\n\t\tx[0] = θ";
    CHECK(run_kernel(Source::from_file(directory.write("saved.py", text)))[0] == 5);
    CHECK_FAILS(UserError, "not UTF-8 text", Source::from_text(std::string_view("\xFF\xFEi\0m\0", 6)));
    CHECK_FAILS(UserError, "cannot read", Source::from_file(directory / "absent.py"));
}

TEST_CASE("imports resolve relative to the directory of the source file") {
    const TemporaryDirectory directory;
    directory.write("a.py", "from b import *\nA = 1.0");
    directory.write("b.py", "from a import *\nB = 2.0");
    directory.write("parts/c.py", "from . import d\nC = d.D * 2");
    directory.write("parts/d.py", "D = 2.0");
    const std::string imports = "import torch, parts.c\nfrom a import *\nfrom .b import B as Other";
    std::vector<std::string> observed_files;
    const auto record_file = [&](const std::filesystem::path& path) {
        observed_files.push_back(path.filename());
    };
    CHECK(run_kernel(Source::from_file(
              directory.write("main.py", make_kernel_source("x[0] = A + B + Other + parts.c.C", imports)),
              record_file))[0] == 9);
    CHECK(std::ranges::contains(observed_files, "d.py"));
    CHECK_FAILS(
        TraceError, "E is not defined",
        Source::from_file(directory.write("main.py", make_kernel_source("x[0] = E", imports))).kernel("k"));
}

TEST_CASE("source that exceeds a limit is rejected", "[long]") {
    CHECK_THAT(get_error_message(std::string((4 << 20) + 1, '#')), has_substring("the maximum of 4 MiB"));
    CHECK_THAT(
        get_error_message(make_kernel_source("y = " + std::string(300, '(') + "1" + std::string(300, ')'))),
        has_substring("the maximum of 200 levels"));
    CHECK_THAT(get_error_message(make_kernel_source("y = " + std::string(100000, '-') + "1")),
               has_substring("the maximum of 200 levels"));
    CHECK_THAT(get_error_message(make_kernel_source("y = x" + repeat_text(".a", 100000))),
               has_substring("the maximum of 200 levels"));
    CHECK_THAT(
        get_error_message(make_kernel_source("y = C2000", "C0 = 1\n" + repeat_text("C{1} = C{0}\n", 2000))),
        has_substring("the maximum of 500 levels"));
    CHECK_THAT(get_error_message(
                   make_kernel_source("y = C60", "C0 = (1,)\n" + repeat_text("C{1} = (C{0}, C{0})\n", 60))),
               has_substring("65536 elements"));
    CHECK_THAT(get_error_message(make_kernel_source("y = C", "C = 9 ** 9 ** 9")),
               has_substring("the maximum of 120 bits"));
    CHECK_THAT(get_error_message(make_kernel_source("for i in range(1000000000): x[0] += wp.static(1.0)")),
               has_substring("the maximum of 4096 iterations"));
    CHECK_THAT(
        get_error_message(make_kernel_source(
            "y = f40(1.0)", "@wp.func\ndef f0(a: float): return a * a\n" +
                                repeat_text("@wp.func\ndef f{1}(a: float): return f{0}(f{0}(a))\n", 40))),
        has_substring("the kernel is too large"));
    CHECK_THAT(get_error_message(make_kernel_source("y = wp.identity(40, float)")),
               has_substring("at most 1024 components"));
}

TEST_CASE("long operator chains are accepted, and unrolling of nested loops is bounded") {
    CHECK(run_kernel(Source::from_text(make_kernel_source("x[0] = 0.0" + repeat_text(" + 1.0", 3000))))[0] ==
          3000);
    const std::string nested_loops =
        "for a in range(16):\n     for b in range(16):\n      for c in range(16):\n     "
        "  for d in range(16): x[0] += 1.0";
    CHECK(Source::from_text(make_kernel_source(nested_loops)).kernel("k").ir()->types.size() < 20000);
}

} // namespace
} // namespace weft::test
