// Tests of Warp's module and kernel options.

#include "tests/support/driver.hpp"

#include <format>

namespace weft::test {
namespace {

/// Returns a kernel that is preceded by `host_code`, from line 2, and whose decorator ends with `arguments`.
AnyKernel load_kernel(const std::string& host_code, const std::string& arguments = "",
                      const std::string& body = "pass") {
    const std::string text = std::format(
        "import warp as wp\n{}\n@wp.kernel{}\ndef k(x: wp.array[float], y: wp.array[float]):\n {}\n",
        host_code, arguments, body);
    return Source::from_text(text, "a.py").kernel("k");
}

float run_kernel_on_scalar(const AnyKernel& kernel, float value) {
    const DeviceArray<float> y(device(), 1);
    launch_any(kernel, 1, {DeviceArray<float>(device(), 1, value), y});
    return y.read()[0];
}

constexpr const char* contraction_code = "wp.set_module_options({'fuse_fp': True})";
constexpr const char* debug_code = "wp.set_module_options({'mode': 'debug'})";

TEST_CASE("fuse_fp applies only to the module or kernel that sets it") {
    const auto [host_code, arguments, expected] = GENERATE(table<std::string, std::string, bool>({
        {contraction_code, "", true},
        {"ON = True\nO = {'fuse_fp': ON}\nwp.set_module_options(options=O)", "", true},
        {"from warp import set_module_options as f\nf(dict(fuse_fp=True, block_dim=g()))", "", true},
        {"wp.set_module_options({'fuse_fp': True}, module=wp.get_module(__name__))", "", true},
        {"wp.set_module_options({'fuse_fp': True}, 'shared')", "(module='shared')", true},
        {"", "(module='unique', module_options={'fuse_fp': True})", true},
        {"O = {'fuse_fp': True}", "", false},
        {contraction_code, "(module='unique')", false},
        {contraction_code, "(module='shared')", false},
        {"wp.set_module_options({'fuse_fp': True}, 'shared')", "", false},
        {"wp.set_module_options({'fuse_fp': True}); wp.set_module_options({'fuse_fp': False})", "", false},
        {"if __name__ == '__main__': wp.set_module_options({'fuse_fp': True})", "", false},
        {"@wp.kernel(module='unique', module_options={'fuse_fp': True})\ndef other(): pass", "", false},
    }));
    CAPTURE(host_code, arguments);
    CHECK(load_kernel(host_code, arguments).ir()->allows_contraction == expected);
}

TEST_CASE("an imported file has its own module options") {
    const TemporaryDirectory directory;
    directory.write("fused.py",
                    std::format("import warp as wp\n{}\n@wp.kernel\ndef a(): pass", contraction_code));
    const Source source = Source::from_file(
        directory.write("main.py", "import warp as wp\nfrom fused import a\n@wp.kernel\ndef b(): pass"));
    CHECK(source.kernel("a").ir()->allows_contraction);
    CHECK(!source.kernel("b").ir()->allows_contraction);
}

TEST_CASE("the deterministic option is read from the configuration, the module and the kernel") {
    const auto [host_code, arguments, expected] = GENERATE(table<std::string, std::string, bool>({
        {"", "", false},
        {"wp.set_module_options({'deterministic': M.RUN_TO_RUN})", "", true},
        {"wp.set_module_options({'deterministic': M.RUN_TO_RUN})", "(module='unique')", false},
        {"", "(module='unique', module_options={'deterministic': M.GPU_TO_GPU})", true},
        {"wp.config.deterministic = wp.config.DeterministicMode.GPU_TO_GPU", "(module='unique')", true},
        {"from warp import config\nconfig.deterministic = M.RUN_TO_RUN", "", true},
        {"wp.config.deterministic = M.NOT_GUARANTEED", "", false},
        {"if f(): wp.config.deterministic = M.RUN_TO_RUN", "", true},
        {"wp.config.deterministic = M.RUN_TO_RUN\nwp.set_module_options({'deterministic': M.NOT_GUARANTEED})",
         "", false},
    }));
    CAPTURE(host_code, arguments);
    CHECK(load_kernel("M = wp.DeterministicMode\n" + host_code, arguments).ir()->has_deterministic_atomics ==
          expected);
    CHECK(Source::from_text("import warp as wp\n@wp.kernel\ndef k(): pass")
              .with_deterministic_atomics()
              .kernel("k")
              .ir()
              ->has_deterministic_atomics);
}

TEST_CASE_METHOD(Driver, "the key deterministic of a kernels job is a boolean that appears in the report") {
    work_directory.write("k.py", "");
    CHECK(run(R"({"job": "kernels", "source": "k.py", "deterministic": true})").status == 0);
    CHECK(read_report()["config"]["deterministic"] == true);
    check_rejected(R"({"job": "kernels", "source": "k.py", "deterministic": "yes"})", "deterministic");
}

TEST_CASE("an option that is invalid or depends on host code is an error") {
    const auto [host_code, arguments,
                expected_message] = GENERATE(table<std::string, std::string, std::string>({
        {"wp.set_module_options({'fuse_fb': True})", "",
         R"(no module option "fuse_fb"; did you mean "fuse_fp"?)"},
        {"wp.set_module_options({'deterministic': True})", "",
         "must be a member of wp.DeterministicMode, got bool"},
        {"wp.config.mode = 'Debug'", "", R"(must be "debug" or "release")"},
        {"wp.set_module_options(1)", "", "module options must be a dictionary"},
        {"", "(module_options={'fuse_fp': True})", R"(requires module="unique")"},
        {"wp.set_module_options({'fuse_fp': f()})", "", R"("fuse_fp" depends on Python code)"},
        {"if f(): wp.set_module_options({'fuse_fp': True})", "", R"("fuse_fp" depends on Python code)"},
        {"def f(): wp.set_module_options({'fuse_fp': True})\nf()", "", R"("fuse_fp" depends on Python code)"},
        {"wp.get_module_options()['fuse_fp'] = True", "", R"("fuse_fp" depends on Python code)"},
    }));
    CAPTURE(host_code);
    CHECK_FAILS(TraceError, expected_message, load_kernel(host_code, arguments));
}

TEST_CASE("assert is checked only in debug mode", "[device]") {
    const std::string body = "assert x[0] > 0.0, f'got {x}'; y[0] = 1.0";
    CHECK(run_kernel_on_scalar(load_kernel("", "", body), -1) == 1);
    CHECK(run_kernel_on_scalar(load_kernel(debug_code, "", body), 1) == 1);
    CHECK_FAILS(KernelFault, R"(a.py:5: kernel "k" failed "assert x[0] > 0.0, f'got {x}'" in thread 0)",
                run_kernel_on_scalar(load_kernel(debug_code, "", body), -1));
    CHECK_FAILS(
        KernelFault, R"(a.py:4: kernel "k" failed "assert a")",
        run_kernel_on_scalar(
            load_kernel("wp.config.mode = 'debug'\n@wp.func\ndef f(a: float): assert a", "", "f(x[0])"), 0));
    CHECK(run_kernel_on_scalar(load_kernel("", "", "assert wp.atomic_add(y, 0, 1.0) < 0.0"), 0) == 1);
    CHECK_NOTHROW(load_kernel("", "", "assert x is not None"));
    CHECK_FAILS(TraceError, "operator is not supported", load_kernel(debug_code, "", "assert x is not None"));
    CHECK_NOTHROW(load_kernel("if f(): wp.config.mode = 'debug'"));
    CHECK_FAILS(TraceError, R"("mode" depends on Python code)",
                load_kernel("if f(): wp.config.mode = 'debug'", "", body));
}

TEST_CASE("a gradient through a kernel whose enable_backward is False is an error", "[device]") {
    const std::string body = "if x[0] > 0.0: y[0] += 2.0 * x[0]";
    const auto compute_gradient = [](const AnyKernel& kernel) {
        const DeviceArray<float> x(device(), 1, 3);
        const DeviceArray<float> y(device(), 1);
        const Tape tape(device(), [&] { launch_any(kernel, 1, {x, y}); }, {x}, {y});
        tape.forward();
        tape.backward();
        return tape.gradient(x).read()[0];
    };
    const std::string host_code = "wp.set_module_options({'enable_backward': False})";
    CHECK(run_kernel_on_scalar(load_kernel(host_code, "", body), 3) == 6);
    const AnyKernel forward_only = load_kernel(host_code, "", body);
    const DeviceArray<float> x(device(), 1, 3);
    const LoadedGraph loaded = load_graph(
        device(), save_graph(device().capture([&] { launch_any(forward_only, 1, {x, x}); }), {{{"x", x}}}));
    loaded.replay();
    CHECK(DeviceArray<float>(loaded.array("x")).read()[0] == 9);
    CHECK(compute_gradient(load_kernel(host_code, "(enable_backward=True)", body)) == 2);
    CHECK_FAILS(UserError, R"("enable_backward" is False)",
                compute_gradient(load_kernel(host_code, "", body)));
    CHECK_FAILS(UserError, R"("enable_backward" is False)",
                compute_gradient(load_kernel("", "(enable_backward=False)", body)));
}

} // namespace
} // namespace weft::test
