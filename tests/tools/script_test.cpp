// Tests of scripts as other tools write them.

#include "tests/support/driver.hpp"

#include <regex>

namespace weft::test {
namespace {

/// Contains comments, every kind of integer, and an array name outside the Basic Multilingual Plane.
constexpr const char* kernels_script = R"(// Größe
{ "job": "kernels", "source": "add.py", /* two
lines */ "arrays": { "x𝜋": { "dtype": "int32", "shape": [4096], "fill": 7 } }, // one line
  "steps": [ { "repeat": 3, "steps": [ { "launch": "add", "dim": [4096], "args": ["x𝜋", 5] } ] } ],
  "save": ["x𝜋"] }
)";
constexpr const char* gates_script =
    "{\n  \"job\": \"gates\",\n  \"num_envs\": 4,\n  \"seed\": 4096,\n  \"max_gates\": 40\n}\n";

std::string replace_matches(const std::string& text, const char* pattern, const char* replacement) {
    return std::regex_replace(text, std::regex(pattern), replacement);
}

/// Converts the UTF-8 `text` to UTF-16 with a byte order mark.
std::string encode_utf16(const std::string& text, std::endian byte_order) {
    std::string bytes;
    for (char16_t code_unit : u'\uFEFF' + std::filesystem::path(text).u16string()) {
        code_unit = byte_order == std::endian::native ? code_unit : std::byteswap(code_unit);
        bytes.append(reinterpret_cast<const char*>(&code_unit), sizeof(code_unit));
    }
    return bytes;
}

struct ScriptDriver : Driver {
    ScriptDriver() {
        work_directory.write("add.py", R"(import warp as wp
@wp.struct
class Pair:
    first: int
    second: int
@wp.kernel
def add(x: wp.array[int], increment: int):
    x[wp.tid()] += increment
)");
    }

    /// Returns the files that `script` writes, except the report.
    std::map<std::string, std::string> run_and_read_results(const std::string& script) const {
        const CommandResult outcome = run(script, "--overwrite");
        CAPTURE(outcome.output);
        REQUIRE(outcome.status == 0);
        std::map<std::string, std::string> files = read_results();
        files.erase("report.json");
        return files;
    }
};

TEST_CASE_METHOD(ScriptDriver,
                 "script: line endings, encodings and the spelling of integers do not change results") {
    for (const std::string script : {kernels_script, gates_script}) {
        const auto expected_results = run_and_read_results(script);
        const std::string crlf_script = replace_matches(script, "\n", "\r\n");
        for (const auto& [name, variant] :
             std::map<std::string, std::string>{{"CRLF", crlf_script},
                                                {"CR", replace_matches(script, "\n", "\r")},
                                                {"UTF-8 BOM", "\uFEFF" + crlf_script},
                                                {"UTF-16LE", encode_utf16(crlf_script, std::endian::little)},
                                                {"UTF-16BE", encode_utf16(crlf_script, std::endian::big)},
                                                {"4096.0", replace_matches(script, R"(\b\d+\b)", "$&.0")},
                                                {"4.096e3", replace_matches(script, "4096", "4.096E+03")}}) {
            CAPTURE(name, script);
            CHECK((run_and_read_results(variant) == expected_results));
        }
    }
}

TEST_CASE_METHOD(ScriptDriver, "script: duplicate keys, fractional integers and trailing data are errors") {
    for (const auto& [pattern, replacement, expected_message] : std::vector<std::array<const char*, 3>>{
             {R"("save")", R"("save": [], $&)", R"(the key "save" occurs more than once)"},
             {R"("dim")", R"("d\u0069m": 1, $&)", R"(the key "dim" occurs more than once)"},
             {R"("fill": 7)", "$&.5", "fill has type int32, which cannot represent 7.5"},
             {R"("repeat": 3)", "$&.5", R"("repeat" must be a whole number, not 3.5)"},
             {"4096", "4096.5", R"("shape" must be 1 to 4 whole numbers)"}}) {
        const std::string script = replace_matches(kernels_script, pattern, replacement);
        check_rejected(script, expected_message);
        check_rejected(encode_utf16(script, std::endian::little), expected_message);
    }
    // PowerShell's >> appends UTF-16 to a file of any encoding.
    check_rejected(gates_script + encode_utf16("{}", std::endian::big).substr(2),
                   "job.json: line 7 has a NUL byte");
}

TEST_CASE_METHOD(ScriptDriver, "script: null is an error for a key that has a default value or is required") {
    const auto check_null_rejected = [&](const std::string& script, const std::string& key,
                                         const std::string& options = "") {
        check_rejected(script, std::format("\"{}\" must not be null", key), options);
    };
    for (const std::string key : {"job", "gate_radius", "seed", "num_envs", "generator", "overwrite"}) {
        check_null_rejected(gates_script, key, std::format("--set {}=null", key));
    }
    for (const std::string key : {"relax_enable", "spacing", "N_max", "constraints"}) {
        check_null_rejected(std::format(R"({{"job": "tracks", "{}": null}})", key), key);
    }
    for (const std::string key : {"source", "arrays", "steps", "save"}) {
        check_null_rejected(kernels_script, key, std::format("--set {}=null", key));
    }
    check_null_rejected(R"({"job": "elastic", "gravity": null})", "gravity");
    check_null_rejected(replace_matches(kernels_script, "7", "null"), "fill");
    check_null_rejected(R"({"job": "kernels", "source": "add.py",
                            "arrays": {"x": {"dtype": "Pair", "shape": 1, "fill": {"first": null}}}})",
                        "first");

    // The config of a report has null for these keys, which have no value by default.
    CHECK(run(R"({"job": "tracks", "input": null, "only": null})").status == 0);
}

} // namespace
} // namespace weft::test
