#include "tools/formats/scanner.hpp"

#include "tools/formats/text.hpp"

#include <weft/dsl/error.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <format>
#include <optional>

namespace weft::formats {
namespace {

bool is_line_end(char c) {
    return c == '\n' || c == '#';
}

template <class T>
std::optional<T> parse_number(std::string_view token) {
    token.remove_prefix(token.starts_with('+') && !token.starts_with("+-") ? 1 : 0);
    T value{};
    const auto [end, error] = std::from_chars(token.data(), token.data() + token.size(), value);
    return error == std::errc() && end == token.data() + token.size() ? std::optional(value) : std::nullopt;
}

} // namespace

Scanner::Scanner(const std::filesystem::path& path, std::string_view separators)
    : file_name_(path.string()), text_(read_text_file(path)), separators_(separators) {}

void Scanner::rewind() {
    offset_ = 0;
    is_within_line_ = false;
}

void Scanner::skip_spaces() {
    while (offset_ < text_.size()) {
        const std::string_view remaining = std::string_view(text_).substr(offset_);
        if (is_space(remaining.front())) {
            has_skipped_separator_ |= separators_.contains(remaining.front());
            ++offset_;
        } else if (remaining.starts_with("\\\n")) { // A line continuation.
            skip_rest_of_line();
        } else {
            return;
        }
    }
}

void Scanner::skip_rest_of_line() {
    const std::size_t end = text_.find('\n', offset_);
    offset_ = end == std::string::npos ? text_.size() : end + 1;
    has_skipped_separator_ = false;
}

bool Scanner::advance_line() {
    if (is_within_line_) {
        skip_rest_of_line();
    }
    is_within_line_ = true;
    for (skip_spaces(); offset_ < text_.size() && is_line_end(text_[offset_]); skip_spaces()) {
        skip_rest_of_line();
    }
    return offset_ < text_.size();
}

void Scanner::require_line(std::string_view description) {
    if (!advance_line()) {
        throw_unexpected_token(description, "");
    }
}

void Scanner::skip_to_line(const std::string& marker) {
    const std::size_t found = text_.find(is_binary_ ? marker : '\n' + marker, offset_);
    if (found == std::string::npos) {
        throw_error(std::format("the section has no end marker {}", marker));
    }
    offset_ = is_binary_ ? found : found + 1;
}

std::string_view Scanner::read_token() {
    skip_spaces();
    const std::size_t start = offset_;
    while (offset_ < text_.size() && !is_space(text_[offset_]) && !is_line_end(text_[offset_]) &&
           (text_[offset_] != '\\' || offset_ == start)) {
        ++offset_;
    }
    return std::string_view(text_).substr(start, offset_ - start);
}

std::int64_t Scanner::parse_integer(std::string_view token, std::string_view description) const {
    const std::optional value = parse_number<std::int64_t>(token);
    if (!value) {
        throw_unexpected_token(description, token);
    }
    return *value;
}

double Scanner::read_real(std::string_view description) {
    const std::string_view found = read_token();
    const std::optional value = parse_number<double>(found);
    if (!value || !std::isfinite(*value)) {
        throw_unexpected_token(description, found);
    }
    return *value;
}

vec3d Scanner::read_point() {
    constexpr std::string_view description = "a finite coordinate";
    return {read_real(description), read_real(description), read_real(description)};
}

void Scanner::start_binary() {
    skip_rest_of_line();
    is_binary_ = true;
    is_within_line_ = false; // The text after the data does not need to start on a new line.
}

std::string_view Scanner::read_bytes(std::size_t count, std::string_view description) {
    if (count > text_.size() - offset_) {
        offset_ = text_.size();
        throw_unexpected_token(description, "");
    }
    offset_ += count;
    return std::string_view(text_).substr(offset_ - count, count);
}

int Scanner::check_count(std::int64_t count, std::string_view item_name) const {
    if (count < 0 || count > INT32_MAX) {
        throw_error(
            std::format("the number of {} must be from 0 to {}, not {}", item_name, INT32_MAX, count));
    }
    if (const auto remaining_bytes = static_cast<std::int64_t>(text_.size() - offset_);
        count > remaining_bytes) {
        throw_error(
            std::format("{} {} are declared, but only {} bytes follow", count, item_name, remaining_bytes));
    }
    return static_cast<int>(count);
}

void Scanner::throw_error(std::string_view cause) const {
    if (is_binary_) {
        throw UserError(std::format("{}, at byte {}: {}", file_name_, offset_, cause));
    }
    // An error at the end of the file is reported on the last line.
    const std::size_t error_offset = std::min(offset_, text_.empty() ? 0 : text_.size() - 1);
    throw UserError(std::format("{}:{}: {}", file_name_,
                                1 + std::ranges::count(std::string_view(text_).substr(0, error_offset), '\n'),
                                cause));
}

void Scanner::throw_unexpected_token(std::string_view description, std::string_view found) const {
    if (found.empty()) {
        throw_error(std::format("expected {}, but the {} ends", description,
                                offset_ == text_.size() ? "file" : "line"));
    }
    std::string printable_token(found.substr(0, 40));
    std::ranges::replace_if(printable_token, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
    throw_error(std::format("expected {}, not \"{}\"", description, printable_token));
}

void Scanner::throw_file_error(std::string_view cause) const {
    throw UserError(std::format("{} {}", file_name_, cause));
}

} // namespace weft::formats
