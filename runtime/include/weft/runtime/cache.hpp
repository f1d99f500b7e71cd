#pragma once

#include <cstdint>
#include <string>

#pragma GCC visibility push(default)

namespace weft {

/// The state of the kernel cache. Its directory is under `WEFT_CACHE_DIR` if that is set, and otherwise under
/// the user's cache directory.
struct CacheStatus {
    std::string directory;
    std::int64_t entry_count = 0;
    std::int64_t bytes = 0;
    std::int64_t max_bytes = 0;
};

CacheStatus get_cache_status();

/// Deletes the cache entries. Other files in the cache directory are kept.
void clear_cache();

} // namespace weft

#pragma GCC visibility pop
