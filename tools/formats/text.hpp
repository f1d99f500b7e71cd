#pragma once

#include <filesystem>
#include <string>

namespace weft::formats {

/// Returns the contents of `path` as UTF-8, with LF line endings and without byte order marks. UTF-16 is
/// transcoded. Any other file that contains a NUL byte is binary, and is returned unchanged.
std::string read_text_file(const std::filesystem::path& path);

/// Converts only ASCII letters, regardless of the locale.
std::string to_lowercase(std::string_view text);

inline std::string get_lowercase_extension(const std::filesystem::path& path) {
    return to_lowercase(path.extension().string());
}

} // namespace weft::formats
