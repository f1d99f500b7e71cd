#include "tools/c_api/handles.hpp"
#include "tools/jobs/run.hpp"

#include <format>

using namespace weft;
using namespace weft::c_api;

struct weft_result final : ValueHandle<jobs::JobResult> { // NOLINT(readability-identifier-naming): C API name
    using ValueHandle::ValueHandle;
};

weft_status weft_job_run(const weft_device* device, const char* json, const char* folder, const char* out,
                         weft_result** result) {
    return catch_errors([&] {
        const DefaultFloatMode mode;
        weft_result** const output = WEFT_NON_NULL(result); // Validate before writing any file.
        jobs::Script script(std::string_view(WEFT_NON_NULL(json)), folder != nullptr ? folder : "");
        jobs::RunOptions options;
        options.out = out != nullptr ? out : "";
        create_handle(output, run_script(script, WEFT_HANDLE(device).value, options));
        (*output)->value.throw_if_not_converged();
    });
}

weft_status weft_result_report(const weft_result* result, const char** report) {
    return catch_errors([&] { *WEFT_NON_NULL(report) = WEFT_HANDLE(result).value.report.c_str(); });
}

weft_status weft_result_array(const weft_result* result, const char* name, weft_array** array) {
    return catch_errors([&] {
        const std::map<std::string, AnyArray>& arrays = WEFT_HANDLE(result).value.arrays;
        if (!arrays.contains(WEFT_NON_NULL(name))) {
            std::string available_names;
            for (const auto& entry : arrays) {
                available_names += (available_names.empty() ? "; its arrays are " : ", ") + entry.first;
            }
            throw UserError(std::format("the job result has no array \"{}\"{}", name, available_names));
        }
        create_handle(WEFT_NON_NULL(array), arrays.at(name));
    });
}
