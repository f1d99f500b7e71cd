#include "tools/jobs/output_directory.hpp"

#include "tools/formats/npy.hpp"

#include <weft/runtime/memory.hpp>

#include <sys/file.h>
#include <unistd.h>

#include <format>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <fstream>
#include <iomanip>
#include <random>
#include <set>
#include <sstream>

namespace weft::jobs {
namespace {

namespace fs = std::filesystem;

constexpr const char* manifest_file_name = ".weft-manifest";
constexpr const char* staging_directory_name = ".weft-staging";
constexpr std::int64_t io_buffer_bytes = 1 << 20;

[[noreturn]] void throw_write_error(const fs::path& path) {
    throw OutputError(
        std::format("cannot write {}: {}", path.string(), std::generic_category().message(errno)));
}

/// Returns the hash of the contents of `path`, or an empty string if it is not a regular file.
std::string compute_file_digest(const fs::path& path) {
    if (std::error_code error; !fs::is_regular_file(fs::symlink_status(path, error))) {
        return {};
    }
    std::ifstream file(path, std::ios::binary);
    std::vector<char> buffer(io_buffer_bytes);
    XXH64_hash_t hash = 0;
    while (file.read(buffer.data(), std::ssize(buffer)).gcount() > 0) {
        hash = XXH3_64bits_withSeed(buffer.data(), file.gcount(), hash);
    }
    return std::format("{:016x}", hash);
}

void close_file(std::ofstream& file, const fs::path& path) {
    file.close();
    if (!file) {
        throw_write_error(path);
    }
}

} // namespace

OutputDirectory::OutputDirectory(fs::path directory, Options options)
    : directory_(std::move(directory)), existing_directory_(fs::absolute(directory_)),
      file_names_{options.completion_file_name}, options_(std::move(options)) {
    std::error_code error;
    while (!fs::exists(existing_directory_, error) && existing_directory_.has_relative_path()) {
        existing_directory_ = existing_directory_.parent_path();
    }
    if (!fs::is_directory(existing_directory_, error) || ::access(existing_directory_.c_str(), W_OK) != 0) {
        throw UserError(std::format("cannot write results to {}: {} is not a writable directory",
                                    directory_.string(), existing_directory_.string()));
    }
    if (fs::exists(directory_, error)) {
        lock_directory();
    }
}

void OutputDirectory::lock_directory() {
    lock_.reset(::opendir(directory_.c_str()));
    if (!lock_) {
        throw_write_error(directory_);
    }
    // Other failures are ignored, since some network file systems do not support locks.
    const int descriptor = ::dirfd(lock_.get());
    if (::flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        const std::string cause = std::format("{} is in use by another run", directory_.string());
        if (!options_.on_busy) {
            throw OutputError("cannot write results: " + cause);
        }
        options_.on_busy(cause);
        ::flock(descriptor, LOCK_EX);
    }
    fs::remove_all(directory_ / staging_directory_name);
}

void OutputDirectory::reserve_file_names(const std::vector<std::string>& file_names) {
    file_names_.insert(file_names_.end() - 1, file_names.begin(), file_names.end());
    find_owned_files();
}

OutputDirectory::~OutputDirectory() {
    if (std::error_code ignored; fs::exists(staging_marker_, ignored)) {
        fs::remove_all(directory_ / staging_directory_name, ignored);
    }
}

OutputDirectory::Manifest OutputDirectory::find_owned_files() const {
    Manifest owned_files;
    std::ifstream manifest_file(directory_ / manifest_file_name);
    for (std::string hash, name; manifest_file >> hash >> std::quoted(name);) {
        if (fs::path(name).filename() == name && compute_file_digest(directory_ / name) == hash) {
            owned_files.emplace(name, hash);
        }
    }
    std::error_code error;
    const auto reject_if_input = [&](const std::string& name) {
        if (std::ranges::any_of(options_.inputs, [&](const fs::path& input) {
            return fs::equivalent(input, directory_ / name, error);
        })) {
            throw UserError(std::format(
                "{} is an input, and the results would replace it; choose another directory with --out",
                (directory_ / name).string()));
        }
    };
    PreviousResults previous;
    const std::set<std::string> new_file_names(std::from_range, file_names_);
    for (const auto& [name, hash] : owned_files) {
        reject_if_input(name);
        if (name == options_.completion_file_name) {
            previous.completion_text =
                (std::ostringstream() << std::ifstream(directory_ / name).rdbuf()).str();
        } else if (!new_file_names.contains(name)) {
            previous.stale_file_names.push_back(name);
        }
    }
    for (const std::string& name : file_names_) {
        if (!owned_files.contains(name) && fs::exists(fs::symlink_status(directory_ / name, error))) {
            reject_if_input(name);
            throw UserError(std::format(
                "{} already exists and was not written by Weft, or was modified; move it, or choose another "
                "directory with --out",
                (directory_ / name).string()));
        }
    }
    options_.check_previous_results(previous);
    return owned_files;
}

fs::path OutputDirectory::get_staging_path(const std::string& name) {
    if (!lock_) {
        fs::create_directories(directory_);
        lock_directory();
        find_owned_files(); // Another run may have created the directory first.
    }
    const fs::path staging_directory = directory_ / staging_directory_name;
    if (staging_marker_.empty()) {
        fs::remove_all(staging_directory);
        fs::create_directories(staging_directory);
        staging_marker_ = staging_directory / std::format(".run {:08x}", std::random_device()());
        std::ofstream marker(staging_marker_);
        close_file(marker, staging_directory);
    } else if (!fs::exists(staging_marker_)) {
        throw OutputError(
            std::format("cannot write results: {} was removed by another process during the run",
                        staging_directory.string()));
    }
    return staging_directory / name;
}

void OutputDirectory::write_text(const std::string& file_name, std::string_view text) {
    std::ofstream file(get_staging_path(file_name), std::ios::binary);
    file << text;
    close_file(file, directory_ / file_name);
}

void OutputDirectory::require_storage(StorageSize required_storage) const {
    if (const auto available_bytes = static_cast<double>(fs::space(existing_directory_).available);
        required_storage.disk_bytes > available_bytes) {
        throw UserError(std::format("the results would need {} in {}, but {} is free",
                                    format_bytes(required_storage.disk_bytes), directory_.string(),
                                    format_bytes(available_bytes)));
    }
}

void OutputDirectory::append(const std::string& name, const Shape& shape, const AnyArray& chunk,
                             std::int64_t count) {
    const Type type = chunk.type();
    const std::string file_name = name + ".npy";
    if (!fs::exists(get_staging_path(file_name))) {
        write_text(file_name, formats::encode_npy_header(type, shape));
    }
    std::ofstream file(get_staging_path(file_name), std::ios::binary | std::ios::app);
    const std::int64_t elements_per_buffer = io_buffer_bytes / type.size();
    std::vector<char> buffer;
    for (std::int64_t first = 0; file && first < count; first += elements_per_buffer) {
        buffer.resize(std::min(elements_per_buffer, count - first) * type.size());
        chunk.read_bytes(std::as_writable_bytes(std::span(buffer)), first);
        file.write(buffer.data(), std::ssize(buffer));
    }
    close_file(file, directory_ / file_name);
}

void OutputDirectory::publish_manifest(const Manifest& manifest) {
    std::ostringstream text;
    for (const auto& [name, hash] : manifest) {
        text << hash << ' ' << std::quoted(name) << '\n';
    }
    write_text(manifest_file_name, text.view());
    fs::rename(get_staging_path(manifest_file_name), directory_ / manifest_file_name);
}

/// If this is interrupted at any point, the manifest lists every file, old and new files are never mixed, and
/// `completion_file_name` is absent from an incomplete set.
void OutputDirectory::commit() {
    Manifest new_manifest;
    for (const std::string& name : file_names_) {
        new_manifest.emplace(name, compute_file_digest(get_staging_path(name)));
    }
    const Manifest old_manifest = find_owned_files();
    Manifest merged_manifest = old_manifest;
    merged_manifest.insert(new_manifest.begin(), new_manifest.end());
    publish_manifest(merged_manifest);
    // Deleting a large file is slow, so old files are moved to the staging directory and deleted with it
    // later.
    const auto move_to_staging = [&](const std::string& name) {
        if (old_manifest.contains(name) && fs::exists(directory_ / name)) {
            fs::rename(directory_ / name, get_staging_path(".old " + name));
        }
    };
    move_to_staging(file_names_.back());
    for (const auto& [name, hash] : old_manifest) {
        move_to_staging(name);
    }
    for (const std::string& name : file_names_) {
        fs::rename(get_staging_path(name), directory_ / name);
    }
    publish_manifest(new_manifest);
}

} // namespace weft::jobs
