#include "tests/fuzz/fuzzing.hpp"
#include "tools/jobs/run.hpp"

/// Constructs and schedules the job, which covers all code that depends on the script. Paths are relative to
/// the working directory.
void weft::fuzz::run_input(std::string_view input) {
    static const Device device = Device::cpu({.threads = 1});
    jobs::Script script(input, "");
    make_job(script, device, {})->show(device, {.arch = "sm_90"});
}
