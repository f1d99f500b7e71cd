#pragma once

#include <weft/runtime/device.hpp>

#include <mutex>

namespace weft::runtime {

/// Serializes a device's calls to its `LogCallback`.
class Log {
public:
    explicit Log(LogCallback callback) : callback_(std::move(callback)) {}

    bool has_callback() const { return callback_ != nullptr; }

    /// JIT-compiled frames cannot be unwound, so exceptions from the callback are discarded.
    void operator()(LogLevel level, std::string_view message) const noexcept {
        try {
            if (callback_) {
                const std::scoped_lock lock(mutex_);
                callback_(level, message);
            }
        } catch (...) { // NOLINT(bugprone-empty-catch)
        }
    }

private:
    LogCallback callback_;
    mutable std::mutex mutex_;
};

} // namespace weft::runtime
