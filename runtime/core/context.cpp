#include "runtime/core/context.hpp"

#include <weft/dsl/error.hpp>
#include <weft/runtime/memory.hpp>

#include <format>

namespace weft::runtime {

Recording Context::record(const std::function<void()>& body) {
    require_not_capturing("start another capture");
    Recording recording;
    const auto end_capture = [this](Recording* /*recording*/) {
        const std::scoped_lock lock(mutex_);
        recordings_.erase(std::this_thread::get_id());
        has_recordings_ = !recordings_.empty();
    };
    {
        const std::scoped_lock lock(mutex_);
        recordings_[std::this_thread::get_id()] = &recording;
        has_recordings_ = true;
    }
    const std::unique_ptr<Recording, decltype(end_capture)> capture_guard(&recording, end_capture);
    body();
    return recording;
}

Recording* Context::recording() {
    if (!has_recordings_) {
        return nullptr;
    }
    const std::scoped_lock lock(mutex_);
    const auto found = recordings_.find(std::this_thread::get_id());
    return found != recordings_.end() ? found->second : nullptr;
}

void Context::require_not_capturing(std::string_view action) {
    if (recording() != nullptr) {
        throw UserError(
            std::format("cannot {} during a capture: the recorded operations have not executed yet", action));
    }
}

void Context::require_memory(double bytes, std::string_view purpose) const {
    const DefaultFloatMode mode;
    constexpr double min_checked_bytes = 1 << 24;
    if (bytes < min_checked_bytes) {
        return;
    }
    const auto available = static_cast<double>(backend_->get_available_memory());
    if (bytes > available) {
        throw OutOfMemory(std::format("{} would need {} on {}, but {} is available", purpose,
                                      format_bytes(bytes), backend_->name(), format_bytes(available)));
    }
}

} // namespace weft::runtime
