#pragma once

#include <weft/dsl/host_types.hpp>

#include <filesystem>
#include <string>

namespace weft::formats {

/// Tokenizes a file into lines of whitespace-separated tokens, optionally interleaved with binary data. Each
/// `description` parameter names the expected item for error messages, as in "a node's number". Errors are
/// thrown as `UserError` with the file and line.
class Scanner {
public:
    /// Each of `separators` is equivalent to a space.
    explicit Scanner(const std::filesystem::path& path, std::string_view separators = "");

    /// Advances to the next line that has a token. Returns false at the end of the file. A comment extends
    /// from '#' to the end of its line.
    bool advance_line();
    void require_line(std::string_view description);
    /// Resets the position to before the first line.
    void rewind();
    /// Advances to the next `marker`, which must start a line unless the file is binary.
    void skip_to_line(const std::string& marker);

    /// Returns whether one of `separators` precedes the current position on its line.
    bool has_skipped_separator() const { return has_skipped_separator_; }

    /// Returns the next token, or an empty string at the end of the line.
    std::string_view read_token();
    std::int64_t read_integer(std::string_view description) {
        return parse_integer(read_token(), description);
    }
    std::int64_t parse_integer(std::string_view token, std::string_view description) const;
    double read_real(std::string_view description);
    vec3d read_point();

    /// Advances past the current line to binary data. Subsequent errors report a byte offset instead of a
    /// line number.
    void start_binary();
    std::string_view read_bytes(std::size_t count, std::string_view description);

    template <class T>
    T read_binary(std::string_view description) {
        T value{};
        read_bytes(sizeof(T), description).copy(reinterpret_cast<char*>(&value), sizeof(T));
        return value;
    }

    /// Returns `count`. Throws if it is negative, exceeds `INT32_MAX`, or exceeds the number of remaining
    /// bytes. `item_name` is a plural noun for the message.
    int check_count(std::int64_t count, std::string_view item_name) const;

    [[noreturn]] void throw_error(std::string_view cause) const;
    [[noreturn]] void throw_unexpected_token(std::string_view description, std::string_view found) const;
    /// Throws an error that applies to the whole file, without a line number.
    [[noreturn]] void throw_file_error(std::string_view cause) const;

private:
    bool is_space(char c) const { return c == ' ' || c == '\t' || c == '\r' || separators_.contains(c); }
    void skip_spaces();
    void skip_rest_of_line();

    std::string file_name_;
    std::string text_;
    std::string separators_;
    std::size_t offset_ = 0;
    bool is_within_line_ = false;
    bool has_skipped_separator_ = false;
    bool is_binary_ = false;
};

} // namespace weft::formats
