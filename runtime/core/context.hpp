#pragma once

#include "runtime/core/backend.hpp"
#include "runtime/core/operations.hpp"

#include <functional>
#include <map>
#include <mutex>
#include <thread>

namespace weft::runtime {

/// The back end of a device, and each thread's active capture on it.
class Context {
public:
    explicit Context(std::unique_ptr<Backend> backend) : backend_(std::move(backend)) {}

    Backend& backend() const { return *backend_; }

    Recording record(const std::function<void()>& body);

    /// Returns the calling thread's active capture, or null.
    Recording* recording();

    /// Throws `UserError` if the calling thread is capturing, because `action` would execute before the
    /// operations recorded so far.
    void require_not_capturing(std::string_view action);

    /// Throws `OutOfMemory` if `bytes` exceeds the device's available memory.
    void require_memory(double bytes, std::string_view purpose) const;

private:
    std::unique_ptr<Backend> backend_;
    std::mutex mutex_;
    std::map<std::thread::id, Recording*> recordings_;
    std::atomic<bool> has_recordings_ = false;
};

} // namespace weft::runtime
