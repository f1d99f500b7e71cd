#pragma once

#include <weft/dsl/error.hpp>

#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

/// Support for the libFuzzer targets that tools/fuzz runs. Every input must succeed or throw `UserError`.
namespace weft::fuzz {

template <class Action>
void ignore_user_errors(const Action& action) {
    try {
        action();
    } catch (const UserError&) { // NOLINT(bugprone-empty-catch): expected for most inputs
    }
}

/// Writes `text` to an in-memory file and returns its path. The next call with the same `Slot` overwrites it.
template <int Slot = 0>
std::filesystem::path write_memory_file(std::string_view text) {
    static const std::string path = "/proc/self/fd/" + std::to_string(::memfd_create("input", 0));
    std::ofstream(path, std::ios::binary) << text;
    return path;
}

void run_input(std::string_view input);

} // namespace weft::fuzz

// libFuzzer's entry point. Each fuzzer includes this header once.
// NOLINTNEXTLINE(misc-definitions-in-headers, readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    weft::fuzz::ignore_user_errors(
        [&] { weft::fuzz::run_input({reinterpret_cast<const char*>(data), size}); });
    return 0;
}
