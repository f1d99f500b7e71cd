#include "tools/cli/status_line.hpp"

#include <unistd.h>

#include <iostream>
#include <print>

namespace weft::cli {
namespace {

constexpr const char* clear_line = "\r\033[K";

} // namespace

StatusLine::StatusLine() {
    if (::isatty(STDERR_FILENO) != 0) {
        redraw_thread_ = std::jthread([this](const std::stop_token& stop) { redraw_until_stopped(stop); });
    }
}

void StatusLine::set_activity(const std::string& activity) {
    const std::scoped_lock lock(mutex_);
    activity_ = activity;
}

void StatusLine::print_message(const std::string& message) {
    const std::scoped_lock lock(mutex_);
    std::cerr << (redraw_thread_.joinable() ? clear_line : "") << message << '\n';
}

void StatusLine::redraw_until_stopped(const std::stop_token& stop) {
    const auto start = std::chrono::steady_clock::now();
    std::condition_variable_any timer;
    std::unique_lock lock(mutex_);
    while (
        !timer.wait_for(lock, stop, std::chrono::milliseconds(500), [&] { return stop.stop_requested(); })) {
        std::print(stderr, "{}{} ({:.0f} s)", clear_line, activity_,
                   std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    std::print(stderr, "{}", clear_line);
}

} // namespace weft::cli
