#pragma once

#include <weft/dsl/error.hpp>

#include <format>
#include <string>
#include <string_view>
#include <vector>

namespace weft::source {

inline constexpr std::size_t max_file_bytes = std::size_t{4} << 20;

/// The contents of a source file, with line endings normalized to LF and the byte-order mark removed.
struct SourceText {
    SourceText(std::string file_name, std::string_view bytes);

    std::string name;
    std::string contents;
};

struct Position {
    const SourceText* text = nullptr;
    std::size_t offset = 0;
    int line = 0;

    Location location() const { return {text->name.c_str(), line}; }
};

/// An error whose message already includes the source line and a caret.
class SourceError : public TraceError {
public:
    SourceError(const Position& position, const std::string& message);
    /// Appends to the message of `inner` a note that `callee` was called at `caller`.
    SourceError(const SourceError& inner, const Position& caller, std::string_view callee);

private:
    int note_count_ = 0;
};

template <class... Args>
[[noreturn]] void throw_source_error_at(const Position& position, std::format_string<Args...> format,
                                        Args&&... args) {
    throw SourceError(position, std::format(format, std::forward<Args>(args)...));
}

/// Throws a `TraceError` without a position. `Evaluator::with_error_location` converts it to a `SourceError`.
template <class... Args>
[[noreturn]] void throw_source_error(std::format_string<Args...> format, Args&&... args) {
    throw TraceError({}, std::format(format, std::forward<Args>(args)...));
}

/// Returns `; did you mean "..."?` if one of `candidates` is similar to `name`, or else an empty string.
std::string format_spelling_hint(std::string_view name, const std::vector<std::string>& candidates);

/// Increments `depth` for its lifetime. Throws `SourceError` if `depth` would exceed `max_depth`.
class RecursionGuard {
public:
    RecursionGuard(int& depth, int max_depth, const Position& position) : depth_(depth) {
        if (depth_ >= max_depth) {
            throw_source_error_at(position, "nesting depth exceeds the maximum of {} levels", max_depth);
        }
        ++depth_;
    }
    ~RecursionGuard() { --depth_; }
    RecursionGuard(const RecursionGuard&) = delete;
    RecursionGuard& operator=(const RecursionGuard&) = delete;

private:
    int& depth_;
};

} // namespace weft::source
