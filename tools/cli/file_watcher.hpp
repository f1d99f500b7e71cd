#pragma once

#include <cstdint>
#include <filesystem>
#include <map>

namespace weft::cli {

/// Detects changes to the input files of a run. Call `add` for each file just before reading it.
class FileWatcher {
public:
    void add(const std::filesystem::path& path) { file_states_.try_emplace(path, read_file_state(path)); }

    /// Blocks until a file is modified, created or deleted, and all files are then unchanged for one polling
    /// interval.
    void wait_for_change();

private:
    /// The inode, size and change time (seconds, nanoseconds). The inode detects an editor that renames a new
    /// file over the old one.
    using FileState = std::tuple<std::uint64_t, std::int64_t, std::int64_t, std::int64_t>;

    static FileState read_file_state(const std::filesystem::path& path);
    /// Reads the state of every file again, and returns whether any changed.
    bool update_file_states();

    std::map<std::filesystem::path, FileState> file_states_;
};

} // namespace weft::cli
