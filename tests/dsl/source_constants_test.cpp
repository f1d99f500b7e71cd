// Tests of constant expressions in Warp source, and of constants that host code modifies.

#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

#include <cmath>
#include <format>
#include <numbers>

namespace weft::test {
namespace {

/// Runs `body`, which assigns `x[0]`, in a file that starts with `host_code` and can import `settings` and
/// `patch`.
double run_with_host_code(const std::string& host_code, const std::string& body) {
    const TemporaryDirectory directory;
    directory.write("settings.py", "G = 1.0\nT = [1.0]\ndef set_g(g):\n global G\n G = g\nG = 1.0\n");
    directory.write("other.py", "G = 2.0\nT = []\nT.append(1)\n");
    directory.write("patch.py", "import settings\nsettings.G = 2.0\n");
    const std::string text = std::format(
        "import warp as wp, numpy as np, math\n{}\n@wp.kernel\ndef k(x: wp.array[wp.float64]):\n {}\n",
        host_code, body);
    const DeviceArray<double> x(device(), 1);
    launch_any(Source::from_file(directory.write("main.py", text)).kernel("k"), 1, {x});
    return x.read()[0];
}

TEST_CASE("a conversion rounds a constant expression once", "[device]") {
    const auto [body, expected] = GENERATE(table<std::string, double>({
        {"x[0] = wp.float64(2.0 / 7.0)", 2.0 / 7},
        {"x[0] = wp.float64(-wp.pi * H ** 2.0)", -std::numbers::pi * (0.1 * 0.1)},
        {"x[0] = real(T[1] / float(N))", 0.3 / 7},
        {"x[0] = x.dtype(1.0 / wp.sqrt(2.0))", 1 / std::numbers::sqrt2},
        {"x[0] = wp.float64(math.sqrt(1.0 / 7.0))", std::sqrt(1.0 / 7)},
        {"x[0] = wp.vec2d(0.0, 1.0 / 7.0)[1]", 1.0 / 7},
        {"x[0] = wp.vector(0.0, 1.0 / 7.0, dtype=wp.float64)[1]", 1.0 / 7},
        {"x[0] = wp.float64(1.0e-30 * 1.0e-30)", 1e-30 * 1e-30},
        {"x[0] = wp.float64(wp.float32(1.0e8 + 1.0 - 1.0e8))", 1},
        {"x[0] = wp.float64(wp.int64(1 << 40) + wp.int64(100000 * 100000))", 0x1p40 + 1e10},
        {"h = 1.0 / 7.0\n for i in range(x.shape[0]): x[0] = real(h * 3.0)", 1.0 / 7 * 3},
        // These keep the semantics of float32 and int32.
        {"x[0] = wp.float64(-7 / 2 + -7 % 2 * 10 + -7 // 2 * 100) + wp.float64(-7.5 % 2.0)", -414.5},
        {"x[0] = wp.float64(wp.float32(2.0) / wp.float32(7.0))", 2.0F / 7},
        {"h = 1.0e8 + 1.0 - 1.0e8\n x[0] = wp.float64(float(h))", 0},
        {"h = 1.0 / 7.0\n if x.shape[0] > 0: h = 0.25 + 0.25\n x[0] = wp.float64(h)", 0.5},
        {"h = 1.0e8\n for i in range(2): h = h + 1.0\n x[0] = wp.float64(h)", 1e8},
        {"h = 65536 * 65536\n x[0] = wp.float64(h + 1)", 1},
    }));
    CAPTURE(body);
    CHECK(run_with_host_code("H = 0.1\nN = 7\nT = (0.0, 0.3)\nreal = wp.float64", body) == expected);
}

constexpr const char* constants =
    "import settings\nN = 1.0\nT = [1.0]\nD = {'a': [1.0]}\nV = wp.vec2(1.0)\nclass C:\n dt = 1.0\n";

double read_constant(const std::string& host_code, const std::string& expression) {
    return run_with_host_code(constants + host_code, std::format("x[0] = wp.float64({})", expression));
}

TEST_CASE("a constant that host code may change is an error") {
    const auto [host_code, expression] = GENERATE(table<std::string, std::string>({
        {"settings.G = 2.0", "settings.G"},
        {"import settings as s\ns.G += 1.0\nfrom settings import G", "G"},
        {"import patch", "settings.G"},
        {"settings.set_g(2.0)", "settings.G"},
        {"from settings import set_g as f\nf(2.0)", "settings.G"},
        {"from settings import T as U\nA = U[0]\nsettings.T[0] = 2.0", "A + U[0]"},
        {"from settings import *\nT.insert(0, 2.0)", "settings.T[0]"},
        {"def f():\n import settings as s\n s.G = 2.0\ndef g(): f()\ng()", "settings.G"},
        {"def f(): C.dt = 2.0\nf()", "C.dt"},
        {"def f(a, b): b.dt = 2.0\nf(0, C)", "C.dt"},
        {"def f(*a): a[0].dt = 2.0\nf(C)", "C.dt"},
        {"class E:\n dt = 1.0\n @classmethod\n def f(cls): cls.dt = 2.0\nE.f()", "E.dt"},
        {"class E:\n def __init__(self, t): self.t = t\nE(T).t[0] = 2.0", "T[0]"},
        {"A = C\nA.dt = 2.0", "C.dt"},
        {"A = C\nC.dt = 2.0", "A.dt"},
        {"for c in (C,): setattr(c, 'd' + 't', 2.0)", "C.dt"},
        {"globals()['N'] = 2.0", "N"},
        {"vars(settings).update(G=2.0)", "settings.G"},
        {"import sys\nsys.modules[__name__].N = 2.0", "N"},
        {"exec('N = 2.0')", "N"},
        {"A = T\nA[0] = 2.0", "T[0]"},
        {"A = T\nT[0] = 2.0", "A[0]"},
        {"A = B = [1.0]\nB[0] = 2.0", "A[0]"},
        {"A = [T]\nA[0][0] = 2.0", "T[0]"},
        {"A = T\nA += [2.0]", "T[-1]"},
        {"A = V\nA.x = 2.0", "V[0]"},
        {"A = T.pop()", "len(T)"},
        {"A = T.append\nA(2.0)", "T[-1]"},
        {"del T[0]", "len(T)"},
        {"D['a'].append(2.0)", "D['a'][-1]"},
        {"for key, row in D.items(): row[0] = 2.0", "D['a'][0]"},
        {"[row.clear() for row in D.values()]", "len(D['a'])"},
        {"def f(t=T): t[0] = 2.0\nf()", "T[0]"},
        {"def f(): return T\nf()[0] = 2.0", "T[0]"},
        {"import heapq\nheapq.heappush(T, 0.0)", "T[0]"},
        {"np.random.shuffle(T)", "T[0]"},
        {"print(N := 2.0)", "N"},
        {"if (N := 2.0) > 0: pass", "N"},
        {"for (A, N) in [(0, 2.0)]: pass", "N"},
        {"with open('f') as (A, N): pass", "N"},
        {"match 2.0:\n case N: pass", "N"},
        {"match 1:\n case 1:\n  N = 2.0", "N"},
        {"if __name__ == 'main': N = 2.0", "N"},
        {"if N: from other import G\nelse: from settings import G", "G"},
        {"G = 1.0\nif not N: from other import *", "G"},
    }));
    CAPTURE(host_code);
    CHECK_FAILS(TraceError, "by Python code that is not executed", read_constant(host_code, expression));
}

TEST_CASE("the error for a modified constant names the line and the file") {
    CHECK_FAILS(TraceError, "T is assigned on line 10 by", read_constant("A = T\nA[0] = 2.0", "T[0]"));
    CHECK_FAILS(TraceError, "patch.py by Python code", read_constant("import patch", "settings.G"));
}

TEST_CASE("host code that cannot change a constant leaves it usable", "[device]") {
    const std::string host_code = GENERATE(
        as<std::string>(), "", "def f(): C.dt = 2.0\nif __name__ == '__main__':\n f()\n T[0] = 2.0",
        "print(T, len(D), np.array(T), sum(T))\nA = np.zeros(len(T))\nA[0] = 2.0",
        "A = list(T)\nA[0] = 2.0\nA = T[:]\nA.append(1)\nA = T + [1]\nA.sort()\nA = V * 2.0\nA.x = 1.0",
        "def f(N):\n T = [0]\n T[0] = N\nf(2)", "def f(a, b): a[0] = b[0]\nf([0], T)",
        "class E:\n def __init__(self):\n  self.dt = C.dt\n  self.v = V\n  self.a = [0]\n  self.a[0] = "
        "1\nE()",
        "import plot\nplot.draw(V, N, T[0], C.dt, *T)\nmain = plot.Figure()\nmain.N = 2",
        "C.other = 2.0\nsettings.H = 2.0", "T[0] = 2.0\nT = [1.0]", "L = [1.0]\nN = L[0]\nL[0] = 2.0",
        "import other", "for t in T: t += 1.0", "pair = wp.types.vector(1, float)\nW = pair(T)",
        "try: from .settings import G as N2\nexcept ImportError: from settings import G as N2\nN = N2");
    CAPTURE(host_code);
    CHECK(read_constant(host_code, "N * T[0] * D['a'][0] * V[0] * C.dt * settings.G * settings.T[0]") == 1);
}

} // namespace
} // namespace weft::test
