#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

namespace weft::test {
namespace {

template <class Body>
std::string get_trace_error(const Body& body) {
    return get_exception_message<TraceError>([&] { Kernel("invalid", body).ir(); });
}

/// Returns the file and line prefix of an error that is reported `line_offset` lines below the call.
std::string format_location(int line_offset, Location location = Location::here()) {
    return "trace_errors_test.cpp:" + std::to_string(location.line + line_offset) + ": ";
}

TEST_CASE("a native break or return inside traced control flow throws TraceError") {
    const std::string prefix = format_location(3);
    const auto native_break = [](Array<int> a) {
        for (const Int j : range(9)) {
            WEFT_IF (a[j] > 0) {
                break;
            }
            a[j] = 1;
        }
    };
    CHECK_THAT(get_trace_error(native_break),
               has_substring(prefix + "a native break or return leaves this WEFT_IF"));
    const auto native_return = [](Array<int> a) {
        for (const Int j : range(9)) {
            a[j] = 1;
            return;
        }
    };
    CHECK_THAT(get_trace_error(native_return),
               has_substring("leaves this loop while the kernel is traced; write WEFT_BREAK or WEFT_RETURN"));
}

TEST_CASE("a native continue alone in a branch throws TraceError") {
    const std::string prefix = format_location(3);
    const auto body = [](Array<int> a) {
        for (const Int j : range(9)) {
            WEFT_IF (a[j] > 0) {
                continue;
            }
            a[j] = 1;
        }
    };
    CHECK_THAT(
        get_trace_error(body),
        has_substring(prefix +
                      "this WEFT_IF traced nothing; if it contains a native continue, write WEFT_CONTINUE"));
}

TEST_CASE("a native continue that ends either branch throws TraceError") {
    const std::string message = "a native continue ends this branch of WEFT_IF";
    const std::string then_prefix = format_location(5);
    const auto in_then_branch = [](Array<int> a) {
        for (const Int j : range(9)) {
            WEFT_IF (a[j] > 0) {
                a[j] = 0;
                continue;
            }
            a[j] = 1;
        }
    };
    CHECK_THAT(get_trace_error(in_then_branch), has_substring(then_prefix + message));
    const auto in_else_branch_of_host_loop = [](Array<int> a) {
        for (int j = 0; j < 9; ++j) {
            WEFT_IF (a[j] > 0) {
                a[j] = 0;
            } else {
                continue;
            }
            a[j] = 1;
        }
    };
    CHECK_THAT(get_trace_error(in_else_branch_of_host_loop), has_substring(message));
    const auto in_chained_branch_of_while = [](Array<int> a) {
        WEFT_WHILE (a[0] > 0) {
            WEFT_IF (a[1] > 0) {
                a[1] = 0;
            } else WEFT_IF (a[2] > 0) {
                a[2] = 0;
                continue;
            }
            a[0] -= 1;
        }
    };
    CHECK_THAT(get_trace_error(in_chained_branch_of_while), has_substring(message));
    const auto after_nested_blocks = [](Array<int> a) {
        for (const Int j : range(9)) {
            WEFT_IF (a[j] > 0) {
                for (int k = 0; k < 2; ++k) {
                    WEFT_IF (a[k] > 0) {
                        a[k] = 0;
                    }
                }
                if (a.ref().declaration().rank == 1) {
                    continue;
                }
                a[j] = 2;
            }
            a[j] = 1;
        }
    };
    CHECK_THAT(get_trace_error(after_nested_blocks), has_substring(message));
}

TEST_CASE("a native continue under a host condition has C++ semantics") {
    const bool skips_remainder = true;
    const auto sum_terms = [&](const Int& count) {
        Int sum = 0;
        WEFT_IF (count > 0) {
            for (const Int j : range(count)) {
                sum += j;
                if (skips_remainder) {
                    continue;
                }
                sum += 1000;
            }
            for (int k = 0; k < 4; ++k) {
                if (k % 2 == 1) {
                    continue;
                }
                sum += 10 * k;
            }
        } else {
            WEFT_WHILE (sum < 3) {
                sum += 1;
                if (skips_remainder) {
                    continue;
                }
                sum += 1000;
            }
        }
        return sum;
    };
    CHECK(map(sum_terms, std::vector{0, 4}) == std::vector{3, 26});
}

TEST_CASE("a value cannot outlive its block") {
    const std::string prefix = format_location(3);
    const auto body = [](Array<int> a) {
        std::vector<Int> escaped;
        WEFT_IF (a[0] > 0) {
            escaped.push_back(a[1]);
        }
        a[2] = escaped.at(0);
    };
    CHECK_THAT(get_trace_error(body),
               has_substring(prefix + "a value defined in this block is used after the block has ended"));
}

TEST_CASE("a value cannot be used outside its trace") {
    std::vector<Float> escaped;
    const Kernel first{"first", [&](Float x) { escaped.push_back(x); }};
    CHECK_THAT(get_trace_error([&](Array<float> a) { a[0] = escaped.at(0); }),
               has_substring("is used in kernel \"invalid\", which is another trace"));
    CHECK_FAILS(TraceError, "a traced value is used outside any kernel", escaped.at(0) + 1);
    CHECK_FAILS(TraceError, format_location(0) + "a traced value is used outside any kernel",
                const Float untraced = 1);
}

TEST_CASE("break, continue and return require a valid target") {
    CHECK_THAT(get_trace_error([] { WEFT_BREAK; }),
               has_substring(format_location(0) + "break is outside any traced loop"));
    CHECK_THAT(get_trace_error([] { WEFT_RETURN(1); }),
               has_substring("is not in a weft::Function that returns one"));
    const Function continue_outside_loop{[] { WEFT_CONTINUE; }};
    CHECK_THAT(get_trace_error([&] {
        WEFT_WHILE (true) {
            continue_outside_loop();
        }
    }),
               has_substring("continue is outside any traced loop"));
    const Function return_wrong_type{[]() -> Float {
        WEFT_RETURN(tid());
        return 0;
    }};
    CHECK_THAT(get_trace_error([&] { return_wrong_type(); }),
               has_substring("the function returns f32, but the WEFT_RETURN value has type i32"));
}

TEST_CASE("other trace errors report their cause") {
    CHECK_THAT(get_trace_error([](Float x) { (x + 1) = 2; }),
               has_substring("writes to a temporary that is not an array element"));
    CHECK_THAT(get_trace_error([](Vec2 v) { v[2] = 0; }),
               has_substring("component index 2 is out of bounds for a vector of length 2"));
    CHECK_THAT(get_trace_error([](Array<int, 2> a) { a.extent(2); }),
               has_substring("an array of rank 2 has no dimension 2"));
    CHECK_THAT(get_trace_error([] { const Local<vec4> large(2000); }),
               has_substring("take 32000 bytes per thread, but the limit is 16384"));
    CHECK_THAT(get_trace_error([] { range(0, 9, 0).begin(); }),
               has_substring("a range cannot have a step of 0"));
    CHECK_THAT(get_trace_error([] { tid(), tid<2>(); }),
               has_substring("tid returns 2 indices here, but 1 earlier"));
    CHECK_FAILS(TraceError, "names 2 parameters, but has 1", Kernel("named(a, b)", [](Float /*a*/) {}).ir());
}

TEST_CASE("a kernel that failed to trace never runs and does not affect other kernels") {
    const Kernel invalid{"invalid", [](Array<int> a) {
        a[0] = 1;
        WEFT_BREAK;
    }};
    const DeviceArray<int> a(device(), 1);
    for (int attempt = 0; attempt < 2; ++attempt) {
        CHECK_FAILS(TraceError, "break is outside any traced loop", launch(invalid, 1, a));
    }
    CHECK(a.read()[0] == 0);
    CHECK(map([](const Int& x) { return x + 1; }, std::vector{1})[0] == 2);
}

TEST_CASE("a capturing kernel is traced while its captures are valid") {
    const auto make_kernel = [](int addend) { return Kernel{"add", [&](Array<int> a) { a[0] += addend; }}; };
    const auto add_two = make_kernel(2);
    const auto add_five = make_kernel(5);
    const DeviceArray<int> a(device(), 1);
    launch(add_two, 1, a);
    launch(add_five, 1, a);
    CHECK(a.read()[0] == 7);
}

} // namespace
} // namespace weft::test
