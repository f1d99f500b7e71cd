#pragma once

#include <cstdint>
#include <string>

#pragma GCC visibility push(default)

namespace weft {

/// Returns the number of bytes that this process can allocate without swapping or exceeding its cgroup limit.
std::int64_t get_available_host_memory();

/// Formats `bytes` with a binary unit, such as "1.5 GiB".
std::string format_bytes(double bytes);

} // namespace weft

#pragma GCC visibility pop
