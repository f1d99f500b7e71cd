#include "tests/support/driver.hpp"

#include <format>

namespace weft::test {
namespace {

constexpr const char* kernel_source = R"(
import warp as wp
from typing import Any
from gains import GAIN

@wp.struct
class Cell:
    tag: wp.uint8
    at: wp.vec2

@wp.struct
class State:
    cells: wp.array[Cell]
    step: Cell

@wp.kernel
def scale(x: wp.array[wp.vec2], by: wp.mat22):
    x[wp.tid()] = by * x[wp.tid()] * GAIN

@wp.kernel
def add(x: wp.array[Any], value: Any):
    x[wp.tid()] += value

@wp.kernel
def advance(state: State):
    state.cells[wp.tid()].at += state.step.at

@wp.kernel
def hello(big: wp.uint64):
    if wp.tid() == 1:
        wp.printf("%s %d%% %5.2f %llu \"*/\\\n", "é%d", wp.tid(), 1.5, big)
        print(wp.mat22(1.0, 2.0, 3.0, 4.5))
        print(big > wp.uint64(0))
)";

struct KernelsDriver : Driver {
    KernelsDriver() {
        work_directory.write("kernels.py", kernel_source);
        work_directory.write("gains.py", "GAIN = 2.0");
    }

    static std::string
    make_script(const std::string& steps,
                const std::string& arrays = R"("x": {"dtype": "vec2f", "shape": [2], "fill": [1, 2]})") {
        return std::format(
            R"({{"job": "kernels", "source": "kernels.py", "arrays": {{{}}}, "steps": [{}], "save": ["x"]}})",
            arrays, steps);
    }
};

constexpr const char* swap_step = R"({"launch": "scale", "dim": [2], "args": ["x", [0, 1, 1, 0]]})";

TEST_CASE_METHOD(KernelsDriver, "a kernels job runs its steps and restores the inputs before each replay",
                 "[device]") {
    const std::string steps = std::format(
        R"({{"repeat": 3, "steps": [{}]}}, {{"launch": "add", "dim": 1, "args": ["x", [0.5, 0.0]]}},
        {{"copy": "x", "to": "y"}}, {{"fill": "x", "value": 0}}, {{"copy": "y", "to": "x"}})",
        swap_step);
    const CommandResult outcome = run(
        make_script(
            steps,
            R"("x": {"dtype": "vec2", "shape": [2], "fill": [1, 2]}, "y": {"dtype": "vec2f", "shape": 2})"),
        "--repeat 3");
    REQUIRE_THAT(outcome.output, has_substring("2 kernels run, 1 array saved"));
    CHECK(read_array("x") == std::vector<float>{16.5, 8, 16, 8});
    CHECK(read_report()["launches"] == 7);
}

TEST_CASE_METHOD(KernelsDriver, "a kernels job reads and writes arrays of structs", "[device]") {
    const std::string step =
        R"({"launch": "advance", "dim": [3], "args": [{"cells": "x", "step": {"at": [1, 2]}}]})";
    REQUIRE(
        run(make_script(step, R"("x": {"dtype": "Cell", "shape": [3], "fill": {"tag": 7}})"), "--out first")
            .status == 0);
    CHECK_THAT(read_file(work_directory / "first/x.npy"),
               has_substring("[('tag', '|u1'), ('', '|V3'), ('at', '<f4', (2,))]"));
    REQUIRE(run(make_script(step, R"("x": {"dtype": "Cell", "file": "first/x.npy"})")).status == 0);
    CHECK(read_file(work_directory / "out/job/x.npy")
              .ends_with(std::string_view("\7\0\0\0\0\0\0\x40\0\0\x80\x40", 12)));
}

TEST_CASE_METHOD(KernelsDriver, "a kernels job forwards the output of print and printf", "[device]") {
    CHECK_THAT(run(make_script(R"({"launch": "hello", "dim": [3], "args": [18446744073709551615]})")).output,
               has_substring("é%d 1%  1.50 18446744073709551615 \"*/\\\n1 2\n3 4.5\nTrue\n"));
}

TEST_CASE_METHOD(KernelsDriver, "an error in a kernels script is reported with its cause") {
    check_rejected(make_script(R"({"launch": "scael", "dim": [2]})"),
                   R"(steps[0]: kernels.py has no @wp.kernel "scael"; did you mean "scale"?)");
    check_rejected(make_script(R"({"launch": "scale", "dims": [2]})"),
                   R"(unknown key "dims"; did you mean "dim"?)");
    check_rejected(make_script(R"({"repeat": 2, "steps": [{"lanch": "scale"}]})"),
                   R"(steps[0].steps[0]: unknown key "lanch")");
    check_rejected(make_script(R"({"launch": "scale", "dim": [2], "args": ["x"]})"),
                   R"(kernel "scale" takes 2 arguments (x, by), but "args" has 1)");
    check_rejected(make_script(R"({"launch": "scale", "dim": [2], "args": ["X", 1]})"),
                   R"("X" is not the name of an array; did you mean "x"?)");
    check_rejected(make_script(R"({"launch": "scale", "dim": [2], "args": ["x", [1, 2]]})"),
                   "by has type mat22f, which has 4 components, but the list has 2");
    check_rejected(make_script(R"({"launch": "hello", "dim": [2], "args": [-1]})"),
                   "big has type uint64, which cannot represent -1");
    check_rejected(make_script(R"({"launch": "hello", "dim": [-2], "args": [1]})"),
                   R"("dim" must be 1 to 4 whole numbers)");
    check_rejected(make_script(swap_step, R"("x": {"dtype": "int32", "shape": [2]})"),
                   R"(x must be a 1-dimensional array of vec2f, but "x" is a 1-dimensional array of int32)");
    check_rejected(make_script("", R"("x": {"dtype": "vec3g", "shape": [2]})"),
                   R"(arrays.x: neither Warp nor kernels.py has a type "vec3g")");
    check_rejected(make_script("", R"("x": {"dtype": "mat44d", "shape": [2000000000]})"),
                   "the arrays would need");
    check_rejected(make_script("", R"("../x": {"dtype": "int", "shape": [2]})"), "not a valid file name",
                   R"(--set 'save=["../x"]')");
    work_directory.write("flat.npy", formats::encode_npy_header(Scalar::F32, {1, 3}) + std::string(12, '\0'));
    check_rejected(make_script("", R"("x": {"dtype": "vec2f", "file": "flat.npy"})"),
                   "has shape [1, 3], but an array of vec2f needs [N, ..., 2]");
    CHECK(!std::filesystem::exists(work_directory / "out"));
}

TEST_CASE_METHOD(KernelsDriver, "check lists each kernel as fine or with its error") {
    const CommandResult valid_check = run_cli("check kernels.py");
    CHECK(valid_check.status == 0);
    CHECK_THAT(valid_check.output, has_substring("scale: fine (LLVM") && has_substring("add: generic") &&
                                       has_substring("hello: fine"));
    work_directory.write("gains.py", "GAIN = 2");
    const CommandResult invalid_check = run_cli("check kernels.py");
    CHECK(invalid_check.status == 2);
    CHECK_THAT(invalid_check.output, has_substring("scale: failed\nkernels.py:18:") &&
                                         has_substring("advance: fine") && has_substring("1 of 4 kernels"));
}

TEST_CASE_METHOD(KernelsDriver, "watch mode tracks imports, and a failed run keeps the previous results") {
    work_directory.write("job.json", make_script(swap_step));
    work_directory.write("edit.sh", R"sh(
        "$@" > log 2>&1 &
        trap "kill $!" EXIT
        wait_for_log() {
            for _ in $(seq 600); do [ "$(grep -c "$1" log)" -ge "$2" ] && return; sleep 0.05; done
            exit 1
        }
        wait_for_log 'results are in' 1
        echo 'GAIN = 3.0 +' > gains.py
        wait_for_log 'gains.py:1:13: expected an expression' 1
        cp out/job/x.npy kept.npy
        echo 'GAIN = 5.0' > new.py && mv new.py gains.py
        wait_for_log 'results are in' 2
    )sh");
    REQUIRE(run_weft("run job.json --watch --device cpu",
                     std::format("cd '{}' && sh edit.sh", (work_directory / "").string()))
                .status == 0);
    CHECK(read_array("kept", ".") == std::vector<float>{4, 2, 4, 2});
    CHECK(read_array("x") == std::vector<float>{10, 5, 10, 5});
}

} // namespace
} // namespace weft::test
