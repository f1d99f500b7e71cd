#include "tools/cli/file_watcher.hpp"

#include <sys/stat.h>

#include <thread>
#include <utility>

namespace weft::cli {

FileWatcher::FileState FileWatcher::read_file_state(const std::filesystem::path& path) {
    struct stat status{};
    ::stat(path.c_str(), &status);
    return {status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

bool FileWatcher::update_file_states() {
    bool changed = false;
    for (auto& [path, state] : file_states_) {
        const FileState current_state = read_file_state(path);
        changed |= std::exchange(state, current_state) != current_state;
    }
    return changed;
}

/// Polls, because inotify events are not delivered on network and container mounts.
void FileWatcher::wait_for_change() {
    constexpr std::chrono::milliseconds poll_interval(10);
    while (!update_file_states()) {
        std::this_thread::sleep_for(poll_interval);
    }
    do {
        std::this_thread::sleep_for(poll_interval);
    } while (update_file_states());
}

} // namespace weft::cli
