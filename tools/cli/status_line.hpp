#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace weft::cli {

/// Shows the current activity and the elapsed time on standard error. Prints nothing if that is not a
/// terminal.
class StatusLine {
public:
    StatusLine();

    void set_activity(const std::string& activity);
    /// Prints `message` on its own line of standard error, even if that is not a terminal.
    void print_message(const std::string& message);

private:
    void redraw_until_stopped(const std::stop_token& stop);

    std::mutex mutex_;
    std::string activity_ = "reading";
    std::jthread redraw_thread_;
};

} // namespace weft::cli
