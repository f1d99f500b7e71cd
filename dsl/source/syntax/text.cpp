#include "dsl/source/syntax/text.hpp"

#include <weft/dsl/spelling.hpp>

#include <algorithm>
#include <format>

namespace weft::source {
namespace {

bool is_code_point_start(char byte) {
    return (static_cast<unsigned char>(byte) & 0xC0) != 0x80;
}

/// Formats "file:line:column: message", the source line and a caret. A long line is truncated to
/// `max_context_bytes` on each side of the caret.
std::string format_diagnostic(const Position& position, const std::string& message) {
    constexpr std::size_t max_context_bytes = 100;
    const std::string_view contents = position.text->contents;
    const std::size_t line_start = contents.substr(0, position.offset).rfind('\n') + 1;
    const std::size_t line_end = std::min(contents.find('\n', position.offset), contents.size());
    const auto count_columns = [&](std::size_t start_offset) {
        return std::ranges::count_if(contents.substr(start_offset, position.offset - start_offset),
                                     is_code_point_start);
    };
    const std::size_t excerpt_start =
        position.offset - std::min(position.offset - line_start, max_context_bytes);
    std::string excerpt(contents.substr(
        excerpt_start, std::min(line_end, position.offset + max_context_bytes) - excerpt_start));
    std::ranges::replace_if(excerpt, [](unsigned char byte) { return byte < ' ' || byte == 0x7F; }, ' ');
    return std::format("{}:{}:{}: {}\n    {}\n    {:>{}}", position.text->name, position.line,
                       count_columns(line_start) + 1, message, excerpt, '^',
                       count_columns(excerpt_start) + 1);
}

constexpr int max_note_count = 8;

} // namespace

SourceText::SourceText(std::string file_name, std::string_view bytes) : name(std::move(file_name)) {
    if (bytes.size() > max_file_bytes) {
        throw UserError(
            std::format("{}: file size exceeds the maximum of {} MiB", name, max_file_bytes >> 20));
    }
    if (bytes.contains('\0')) {
        throw UserError(
            std::format("{} contains NUL bytes, so it is not UTF-8 text; save it as UTF-8", name));
    }
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    bytes.remove_prefix(bytes.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
    for (std::size_t k = 0; k < bytes.size(); ++k) {
        if (!bytes.substr(k).starts_with("\r\n")) {
            contents += bytes[k] == '\r' ? '\n' : bytes[k];
        }
    }
}

SourceError::SourceError(const Position& position, const std::string& message)
    : TraceError({}, format_diagnostic(position, message)) {}

SourceError::SourceError(const SourceError& inner, const Position& caller, std::string_view callee)
    : TraceError({}, inner.note_count_ >= max_note_count
                         ? inner.what()
                         : std::format("{}\n{}:{}: in call to {}", inner.what(), caller.text->name,
                                       caller.line, callee)),
      note_count_(inner.note_count_ + 1) {}

std::string format_spelling_hint(std::string_view name, const std::vector<std::string>& candidates) {
    const std::string nearest = find_closest_match(name, candidates, 1 + (name.size() / 3));
    return nearest.empty() ? "" : std::format("; did you mean \"{}\"?", nearest);
}

} // namespace weft::source
