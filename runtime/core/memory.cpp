#include <weft/runtime/memory.hpp>

#include <algorithm>
#include <array>
#include <filesystem>
#include <format>
#include <fstream>
#include <limits>
#include <optional>

namespace weft {
namespace {

/// Parses the integer that follows the token `key` in the file at `path`, or the first token if `key` is
/// empty.
std::optional<std::int64_t> read_number(const std::filesystem::path& path, std::string_view key = {}) {
    std::ifstream file(path);
    for (std::string token; !key.empty() && file >> token && token != key;) {
    }
    std::int64_t number = 0;
    return file >> number ? std::optional(number) : std::nullopt;
}

} // namespace

std::int64_t get_available_host_memory() {
    const std::optional<std::int64_t> kibibytes = read_number("/proc/meminfo", "MemAvailable:");
    std::int64_t available = kibibytes ? *kibibytes * 1024 : std::numeric_limits<std::int64_t>::max();

    // Any ancestor cgroup may set a limit. The page cache is reclaimable, so only anonymous memory counts as
    // used.
    std::ifstream groups("/proc/self/cgroup");
    for (std::string line; std::getline(groups, line);) {
        if (line.starts_with("0::/")) {
            for (std::filesystem::path group = "/sys/fs/cgroup" + line.substr(3); group != "/sys/fs";
                 group = group.parent_path()) {
                if (const std::optional<std::int64_t> limit = read_number(group / "memory.max")) {
                    available =
                        std::min(available, *limit - read_number(group / "memory.stat", "anon").value_or(0));
                }
            }
        }
    }
    return available;
}

std::string format_bytes(double bytes) {
    constexpr std::array units{"bytes", "KiB", "MiB", "GiB", "TiB", "PiB"};
    std::size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < units.size(); ++unit) {
        bytes /= 1024;
    }
    return std::format("{:.{}f} {}", bytes, unit == 0 ? 0 : 1, units.at(unit));
}

} // namespace weft
