// Compares with the outputs of the original Warp implementation, in the directory that WEFT_REFERENCE_DIR
// names.

#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tools/formats/npy.hpp"
#include "tools/jobs/run.hpp"

#include <algorithm>
#include <cmath>

namespace weft::test {
namespace {

TEST_CASE("every reference case is within its tolerance", "[reference]") {
    const std::filesystem::path reference =
        std::filesystem::absolute(get_environment_variable("WEFT_REFERENCE_DIR"));
    const jobs::Json cases = jobs::Json::parse(read_file(reference / "cases.json"));
    REQUIRE(!cases.empty());
    for (const jobs::Json& reference_case : cases) {
        const std::string name = reference_case["name"];
        CAPTURE(name);
        jobs::Json script = reference_case["script"];
        script["input"] = reference / script["input"].get<std::string>();
        const TemporaryDirectory directory;
        jobs::Script parsed_script(script.dump(), "");
        run_script(parsed_script, device(), {.out = directory / "out"});

        const bool is_gates_job = script["job"] == "gates";
        const formats::NpyFile actual_file(directory /
                                           (is_gates_job ? "out/position.npy" : "out/relaxed.npy"));
        const formats::NpyFile expected_file(reference / reference_case["expected"].get<std::string>());
        REQUIRE(actual_file.shape() == expected_file.shape());
        const std::vector<float> actual = actual_file.read_values<float>();
        const std::vector<float> expected = expected_file.read_values<float>();
        const double length_scale =
            is_gates_job ? script.value("gate_radius", 0.025) : script.value("half_width", 0.1);
        std::vector<double> errors(actual_file.shape()[0]);
        for (std::size_t k = 0; k < actual.size(); ++k) {
            double& error = errors[k / (actual.size() / errors.size())];
            error = std::isnan(actual[k]) != std::isnan(expected[k])
                        ? HUGE_VAL
                        : std::fmax(error, std::abs(actual[k] - expected[k]) / length_scale);
        }
        std::ranges::sort(errors);
        CHECK(errors[errors.size() / 2] < 3e-4);
        CHECK(errors[errors.size() * 9 / 10] < 3e-3);
        CHECK(std::isfinite(errors.back()));
    }
}

} // namespace
} // namespace weft::test
