#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tools/formats/npy.hpp"

#include <cmath>

namespace weft::test {
namespace {

template <class T>
std::string to_bytes(const std::vector<T>& values) {
    return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

std::string make_npy_file(const std::string& header, const std::string& data, char version = 1) {
    std::string length(version == 1 ? 2 : 4, '\0');
    length[0] = static_cast<char>(header.size());
    return std::string("\x93NUMPY") + version + '\0' + length + header + data;
}

struct NpyFixture {
    std::string read_converted(const std::string& contents, Scalar target_scalar) const {
        const std::vector<std::byte> bytes =
            formats::NpyFile(directory.write("a.npy", contents)).read(target_scalar);
        return to_bytes(bytes);
    }

    TemporaryDirectory directory;
};

TEST_CASE_METHOD(NpyFixture, "every type, order and version of a .npy file parses to the same values") {
    const std::string expected = to_bytes<float>({1, 2, 3, 4, 5, 6});
    CHECK(read_converted(formats::encode_npy_header(Scalar::F32, {2, 3}) + expected, Scalar::F32) ==
          expected);
    CHECK(read_converted(make_npy_file("{'descr': '<f8', 'fortran_order': True, 'shape': (2, 3), }",
                                       to_bytes<double>({1, 4, 2, 5, 3, 6})),
                         Scalar::F32) == expected);
    CHECK(read_converted(make_npy_file("{'shape': (2L, 3L), 'fortran_order': False, 'descr': '<i8'}",
                                       to_bytes<std::int64_t>({1, 2, 3, 4, 5, 6}), 2),
                         Scalar::F32) == expected);
    CHECK(read_converted(make_npy_file("{'descr': '>i4', 'fortran_order': False, 'shape': (1,), }",
                                       std::string("\0\0\1\2", 4), 3),
                         Scalar::I32) == to_bytes<int>({258}));
    CHECK(formats::encode_npy_header(Scalar::Bool, {7}).size() % 64 == 0);
    CHECK_THAT(formats::encode_npy_header(Scalar::Bool, {7}),
               has_substring("{'descr': '|b1', 'fortran_order': False, 'shape': (7,), }"));
}

TEST_CASE_METHOD(NpyFixture, "narrowing a .npy file rejects overflow, and keeps non-finite values") {
    const auto narrow_values = [&](const std::vector<double>& values, Scalar target_scalar) {
        return read_converted(
            formats::encode_npy_header(Scalar::F64, {std::ssize(values)}) + to_bytes(values), target_scalar);
    };
    CHECK(narrow_values({-HUGE_VAL, NAN, 3.4028235e38, 1e-300}, Scalar::F32) ==
          to_bytes<float>({-HUGE_VALF, NAN, std::numeric_limits<float>::max(), 0}));
    CHECK(narrow_values({65519}, Scalar::F16) == to_bytes<half>({half(65504)}));
    CHECK_FAILS(UserError, "has -1e+39 at index 1, which is not representable as f32",
                narrow_values({0, -1e39}, Scalar::F32));
    CHECK_FAILS(UserError, "has 65520 at index 0, which is not representable as f16",
                narrow_values({65520}, Scalar::F16));
    CHECK_FAILS(
        UserError, "has 70000 at index 0, which is not representable as f16",
        read_converted(formats::encode_npy_header(Scalar::I32, {1}) + to_bytes<int>({70000}), Scalar::F16));
}

TEST_CASE_METHOD(NpyFixture, "a .npy header uses the format version that its length and field names need") {
    for (const auto& [name, expected_version] :
         std::vector<std::pair<std::string, int>>{{"mass", 1},
                                                  {std::string(5000, 'a'), 1},
                                                  {std::string(200'000, 'a'), 2},
                                                  {"\u03C1", 3},
                                                  {"gr\u00F6\u00DFe", 3}}) {
        const Type type = make_struct("Record", {{name, Scalar::F32}});
        const std::string header = formats::encode_npy_header(type, {1});
        CHECK(header[6] == expected_version);
        CHECK(header.size() % 64 == 0);
        CHECK(to_bytes(formats::NpyFile(directory.write("a.npy", header + "1234")).read_as(type)) == "1234");
    }
    const std::string latin1_file =
        make_npy_file("{'descr': [('\xE9', '<f4')], 'fortran_order': False, 'shape': (1,), }", "1234");
    CHECK(to_bytes(formats::NpyFile(directory.write("a.npy", latin1_file))
                       .read_as(make_struct("Record", {{"\u00E9", Scalar::F32}}))) == "1234");
}

TEST_CASE_METHOD(NpyFixture, "every proper prefix of a .npy file is reported as truncated") {
    const std::string contents =
        formats::encode_npy_header(Scalar::F32, {2, 3}) + to_bytes<float>({1, 2, 3, 4, 5, 6});
    for (std::size_t size = 0; size < contents.size(); ++size) {
        CHECK_FAILS(UserError, "a.npy is truncated", read_converted(contents.substr(0, size), Scalar::F32));
    }
}

TEST_CASE_METHOD(NpyFixture, "an invalid .npy file is reported with its cause") {
    CHECK_FAILS(UserError, "is not a NumPy .npy file", read_converted("x,y\n1,2\n3,4\n", Scalar::F32));
    CHECK_FAILS(UserError, "format version 9", read_converted(make_npy_file("{}", "", 9), Scalar::F32));
    CHECK_FAILS(UserError, "has elements of unsupported type '<c8'",
                read_converted(make_npy_file("{'descr': '<c8', 'fortran_order': False, 'shape': (), }", ""),
                               Scalar::F32));
    CHECK_FAILS(
        UserError, "not a numeric array",
        read_converted(
            make_npy_file("{'descr': [('x', '<f4')], 'fortran_order': False, 'shape': (1,), }", "1234"),
            Scalar::F32));
    CHECK_FAILS(
        UserError, "no valid 'shape'",
        read_converted(make_npy_file("{'descr': '<f4', 'fortran_order': False, 'shape': (-1,), }", ""),
                       Scalar::F32));
    CHECK_FAILS(
        UserError, "is truncated: shape [99999999999, 99999999999]",
        read_converted(formats::encode_npy_header(Scalar::F32, {99999999999, 99999999999}), Scalar::F32));
    CHECK_FAILS(UserError, "has 2.5 at index 1, which is not representable as i32",
                read_converted(formats::encode_npy_header(Scalar::F32, {2}) + to_bytes<float>({1, 2.5}),
                               Scalar::I32));
    CHECK_FAILS(UserError, "missing.npy: No such file or directory",
                formats::NpyFile(directory / "missing.npy"));
}

} // namespace
} // namespace weft::test
