#include <weft/dsl/float_mode.hpp>

namespace weft {

namespace {

/// Lets the guard skip setting and restoring the mode, which costs about an eighth of a minimal launch.
/// Returning false is always correct.
bool is_default_mode([[maybe_unused]] const femode_t& mode) {
#ifdef __x86_64__
    // The low bits are exception flags.
    return mode.__control_word == 0x37F && (mode.__mxcsr & ~0x3FU) == 0x1F80;
#else
    return false;
#endif
}

} // namespace

DefaultFloatMode::DefaultFloatMode() {
    ::fegetmode(&saved_mode_);
    if (!is_default_mode(saved_mode_)) {
        saved_flags_ = std::fetestexcept(FE_ALL_EXCEPT);
        ::fesetmode(FE_DFL_MODE);
    }
}

DefaultFloatMode::~DefaultFloatMode() {
    if (is_default_mode(saved_mode_)) {
        return;
    }
    // A flag that was raised in this scope would trap as soon as the restored mode unmasks it. Clearing flags
    // is slow, so it is done only if necessary.
    if (const int new_flags = std::fetestexcept(FE_ALL_EXCEPT) & ~saved_flags_; new_flags != 0) {
        std::feclearexcept(new_flags);
    }
    ::fesetmode(&saved_mode_);
}

float round_to_float(double value) {
    const DefaultFloatMode mode;
    // `volatile` prevents the compiler from moving the conversion outside the scope of `mode`.
    const volatile double wide = value;
    const volatile auto narrow = static_cast<float>(wide);
    return narrow;
}

} // namespace weft
