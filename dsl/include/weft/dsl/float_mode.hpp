#pragma once

#include <cfenv>

#pragma GCC visibility push(default)

namespace weft {

/// Scope guard that sets the calling thread's floating-point mode to round-to-nearest, with subnormals
/// preserved and traps disabled. The destructor restores the previous mode and exception flags.
class DefaultFloatMode {
public:
    DefaultFloatMode();
    ~DefaultFloatMode();
    DefaultFloatMode(const DefaultFloatMode&) = delete;
    DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

private:
    femode_t saved_mode_{};
    int saved_flags_;
};

/// Rounds `value` to the nearest float, regardless of the thread's rounding mode.
float round_to_float(double value);

} // namespace weft

#pragma GCC visibility pop
