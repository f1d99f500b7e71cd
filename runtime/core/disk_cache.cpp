#include "runtime/core/disk_cache.hpp"

#include "codegen/fingerprint.hpp"

#include <weft/dsl/error.hpp>
#include <weft/runtime/cache.hpp>

#include <sys/stat.h>
#include <unistd.h>

#include <format>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>
#include <vector>

namespace weft {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t max_cache_bytes = std::int64_t{256} << 20;
constexpr std::size_t digest_length = 32;
constexpr std::string_view extension = ".kernel";

std::string compute_digest(std::string_view text) {
    const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
    return std::format("{:016x}{:016x}", hash.high64, hash.low64);
}

fs::path get_cache_directory() {
    const auto get_environment_path = [](const char* name) {
        const char* value = std::getenv(name); // NOLINT(concurrency-mt-unsafe): Weft never calls setenv
        return fs::path(value != nullptr ? value : "");
    };
    for (const auto& [variable_name, subdirectory] :
         {std::pair{"WEFT_CACHE_DIR", "kernels"}, std::pair{"XDG_CACHE_HOME", "weft/kernels"},
          std::pair{"HOME", ".cache/weft/kernels"}}) {
        if (!get_environment_path(variable_name).empty()) {
            return get_environment_path(variable_name) / subdirectory;
        }
    }
    return {};
}

/// Creates `directory` and returns whether it is safe to use. Entries contain machine code, so it must be
/// owned by the current user and not writable by others.
bool prepare_directory(const fs::path& directory) {
    std::error_code ignored;
    fs::create_directories(directory.parent_path(), ignored);
    ::mkdir(directory.c_str(), S_IRWXU);
    struct stat status{};
    return ::stat(directory.c_str(), &status) == 0 && status.st_uid == ::geteuid() &&
           (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

struct Entry {
    fs::path path;
    fs::file_time_type last_use_time;
    std::int64_t bytes;
};

/// Includes partial files left by killed processes, so that they are eventually evicted.
std::vector<Entry> list_entries(const fs::path& directory) {
    std::vector<Entry> entries;
    std::error_code error;
    for (fs::directory_iterator file(directory, error); !error && file != fs::end(file);
         file.increment(error)) {
        std::error_code stat_error;
        const Entry entry{file->path(), file->last_write_time(stat_error),
                          static_cast<std::int64_t>(file->file_size(stat_error))};
        if (!stat_error && entry.path.filename().string().find(extension) == digest_length) {
            entries.push_back(entry);
        }
    }
    return entries;
}

void evict_least_recently_used(const fs::path& directory) {
    std::vector<Entry> entries = list_entries(directory);
    std::ranges::sort(entries, std::greater(), &Entry::last_use_time);
    std::int64_t total_bytes = 0;
    for (const Entry& entry : entries) {
        total_bytes += entry.bytes;
        if (std::error_code ignored; total_bytes > max_cache_bytes) {
            fs::remove(entry.path, ignored);
        }
    }
}

/// The checksum covers the file name, so an entry stored under the wrong key is rejected.
std::string compute_checksum(const fs::path& path, std::string_view code) {
    return compute_digest(path.filename().string() + compute_digest(code));
}

std::optional<std::string> load_entry(const fs::path& path) {
    std::ostringstream contents;
    contents << std::ifstream(path, std::ios::binary).rdbuf();
    const std::string_view stored = contents.view();
    if (stored.size() < digest_length ||
        !stored.starts_with(compute_checksum(path, stored.substr(digest_length)))) {
        return {};
    }
    std::error_code ignored;
    fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
    return std::string(stored.substr(digest_length));
}

bool store_entry(const fs::path& path, const std::string& code) {
    static std::atomic<std::uint64_t> store_count = 0;
    const std::uint64_t store_index = store_count++;
    const fs::path temporary_path = std::format("{}.{}.{}", path.string(), ::getpid(), store_index);
    std::ofstream file(temporary_path, std::ios::binary);
    file << compute_checksum(path, code) << code;
    file.close();
    const bool stored = file && std::rename(temporary_path.c_str(), path.c_str()) == 0;
    std::remove(temporary_path.c_str());
    // Eviction is amortized, because listing a full cache takes longer than compiling a small kernel.
    if (store_index % 64 == 0) {
        evict_least_recently_used(path.parent_path());
    }
    return stored;
}

} // namespace

std::string runtime::load_or_compile(const Log& log, std::string_view kernel_name,
                                     std::string_view description,
                                     const std::function<std::string()>& compile) {
    const fs::path directory = get_cache_directory();
    const bool usable = prepare_directory(directory);
    const fs::path path =
        directory / (compute_digest(codegen::fingerprint + compute_digest(description)) += extension);
    if (std::optional<std::string> code = usable ? load_entry(path) : std::nullopt) {
        return std::move(*code);
    }
    const auto start = std::chrono::steady_clock::now();
    std::string code = compile();
    const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
    log(LogLevel::Info, std::format("compiled {} in {:.1f} ms", kernel_name, elapsed.count()));
    if (!usable || !store_entry(path, code)) {
        log(LogLevel::Warning,
            std::format(
                "cannot cache kernel {}: directory \"{}\" is full, read-only or writable by other users",
                kernel_name, directory.string()));
    }
    return code;
}

CacheStatus get_cache_status() {
    CacheStatus status{.directory = get_cache_directory(), .max_bytes = max_cache_bytes};
    for (const Entry& entry : list_entries(status.directory)) {
        ++status.entry_count;
        status.bytes += entry.bytes;
    }
    return status;
}

void clear_cache() {
    for (const Entry& entry : list_entries(get_cache_directory())) {
        if (std::error_code error; !fs::remove(entry.path, error) && error) {
            throw UserError(std::format("cannot delete {}: {}", entry.path.string(), error.message()));
        }
    }
}

} // namespace weft
