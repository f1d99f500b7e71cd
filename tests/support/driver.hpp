#pragma once

#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/reference_courses.hpp"
#include "tools/formats/npy.hpp"
#include "tools/jobs/script.hpp"

#include <format>
#include <map>

namespace weft::test {

using jobs::Json;

/// A fixture that runs the `weft` executable in a temporary directory.
struct Driver {
    CommandResult run_cli(const std::string& arguments) const {
        return run_weft(arguments, std::format("cd '{}' &&", (work_directory / "").string()));
    }

    CommandResult run(const std::string& script, const std::string& options = "") const {
        work_directory.write("job.json", script);
        return run_cli(std::format("run job.json --device {} {}", device().name(), options));
    }

    Json read_report(const std::string& output_directory = "out/job") const {
        return Json::parse(read_file(work_directory / output_directory / "report.json"));
    }

    template <HostType T = float>
    std::vector<T> read_array(const std::string& name,
                              const std::string& output_directory = "out/job") const {
        return formats::NpyFile(work_directory / output_directory / (name + ".npy")).read_values<T>();
    }

    /// Returns the contents of each non-hidden file in `output_directory`, by name.
    std::map<std::string, std::string> read_results(const std::string& output_directory = "out/job") const {
        std::map<std::string, std::string> files;
        for (const std::filesystem::path& path :
             std::filesystem::directory_iterator(work_directory / output_directory)) {
            if (!path.filename().string().starts_with('.')) {
                files[path.filename()] = read_file(path);
            }
        }
        return files;
    }

    static std::string serialize_points(const std::vector<Points>& polylines, int capacity) {
        const std::vector<std::byte> bytes = read_bytes(make_row_array(device(), polylines, capacity));
        return formats::encode_npy_header(Scalar::F32, {std::ssize(polylines), capacity, 2}) +
               std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    }

    void check_rejected(const std::string& script, const std::string& expected_message,
                        const std::string& options = "") const {
        const CommandResult result = run(script, options);
        CHECK(result.status == 2);
        CHECK_THAT(result.output, has_substring(expected_message));
    }

    TemporaryDirectory work_directory;
};

} // namespace weft::test
