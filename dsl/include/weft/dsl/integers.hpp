#pragma once

#include <cstdint>

#pragma GCC visibility push(default)

namespace weft {

/// `dividend / divisor` rounded up, for `dividend >= 0` and `divisor > 0`. It does not overflow.
constexpr std::int64_t ceil_div(std::int64_t dividend, std::int64_t divisor) {
    return (dividend / divisor) + (dividend % divisor != 0 ? 1 : 0);
}

/// The least multiple of `alignment` that is not less than `value`.
constexpr std::int64_t round_up(std::int64_t value, std::int64_t alignment) {
    return ceil_div(value, alignment) * alignment;
}

} // namespace weft

#pragma GCC visibility pop
