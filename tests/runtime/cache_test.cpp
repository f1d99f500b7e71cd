#include "codegen/cpu/target.hpp"
#include "runtime/core/disk_cache.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

#include <fstream>

namespace weft::test {
namespace {

namespace fs = std::filesystem;

/// Sets WEFT_CACHE_DIR to a temporary directory for the duration of a test.
struct TemporaryCache {
    // NOLINTBEGIN(concurrency-mt-unsafe): no other thread is running
    TemporaryCache() { ::setenv("WEFT_CACHE_DIR", (root / "cache").c_str(), 1); }
    ~TemporaryCache() { ::setenv("WEFT_CACHE_DIR", previous_cache_directory.c_str(), 1); }
    // NOLINTEND(concurrency-mt-unsafe)
    TemporaryCache(const TemporaryCache&) = delete;
    TemporaryCache& operator=(const TemporaryCache&) = delete;

    std::string get_code(const std::string& description) {
        return runtime::load_or_compile(log, "it", description,
                                        [&] { return ++compilation_count, "code for " + description; });
    }

    fs::path get_single_entry() const { return fs::directory_iterator(directory)->path(); }

    TemporaryDirectory root;
    fs::path directory = root / "cache/kernels";
    std::string previous_cache_directory = get_environment_variable("WEFT_CACHE_DIR");
    int compilation_count = 0;
    std::string warnings;
    runtime::Log log{[this](LogLevel level, std::string_view message) {
        warnings += level == LogLevel::Warning ? message : "";
    }};
};

TEST_CASE_METHOD(TemporaryCache, "the cache returns stored entries and has owner-only permissions") {
    CHECK(get_code("a") == "code for a");
    CHECK(get_code("b") == "code for b");
    CHECK(get_code("a") == "code for a");
    CHECK(compilation_count == 2);
    CHECK(fs::status(directory).permissions() == fs::perms::owner_all);

    root.write("cache/kernels/notes.txt", "mine");
    CHECK(get_cache_status().entry_count == 2);
    clear_cache();
    CHECK(get_cache_status().entry_count == 0);
    CHECK(read_file(directory / "notes.txt") == "mine");
}

TEST_CASE_METHOD(TemporaryCache, "a corrupted entry is recompiled") {
    get_code("a");
    const std::string contents = read_file(get_single_entry());
    for (const std::string& corrupted : {std::string(), contents.substr(0, contents.size() - 1),
                                         contents.substr(0, contents.size() - 1) + "?"}) {
        std::ofstream(get_single_entry()) << corrupted;
        CHECK(get_code("a") == "code for a");
    }
    CHECK(compilation_count == 4);
    CHECK(read_file(get_single_entry()) == contents);
}

TEST_CASE_METHOD(TemporaryCache, "an unusable or insecure cache directory disables caching with a warning") {
    SECTION("the path is a regular file") {
        root.write("cache", "not a directory");
    }
    SECTION("other users have write access") {
        get_code("a");
        compilation_count = 0;
        fs::permissions(directory, fs::perms::all);
    }
    CHECK(get_code("a") == "code for a");
    CHECK(get_code("a") == "code for a");
    CHECK(compilation_count == 2);
    CHECK_THAT(warnings, has_substring("cannot cache kernel it: directory \"" + directory.string()));
}

TEST_CASE_METHOD(TemporaryCache, "the least recently used entries are evicted when the cache is full") {
    get_code("old");
    const fs::path old_entry = get_single_entry();
    fs::resize_file(old_entry, get_cache_status().max_bytes);
    fs::last_write_time(old_entry, fs::file_time_type::clock::now() - std::chrono::hours(1));
    for (int k = 0; k < 64; ++k) {
        get_code(std::to_string(k));
    }
    CHECK_FALSE(fs::exists(old_entry));
    CHECK(get_cache_status().entry_count == 64);
}

TEST_CASE_METHOD(TemporaryCache,
                 "a kernel compiles once per instruction set, regardless of scalar arguments") {
    const auto run = [](const DeviceOptions& options, int factor) {
        const Kernel scale{"scale", [](Array<int> a, Int multiplier) { a[tid()] *= multiplier; }};
        const DeviceArray<int> a(Device::cpu(options), 1, 2);
        launch(scale, 1, a, factor);
        return a.read()[0];
    };
    CHECK(run({}, 3) == 6);
    CHECK(run({}, 4) == 8);
    CHECK(get_cache_status().entry_count == 1);
    for (const codegen::cpu::Target& target : codegen::cpu::get_host_targets()) {
        CHECK(run({.instruction_set = target.name}, 5) == 10);
    }
    CHECK(get_cache_status().entry_count == std::ssize(codegen::cpu::get_host_targets()));
}

} // namespace
} // namespace weft::test
