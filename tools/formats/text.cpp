#include "tools/formats/text.hpp"

#include <weft/dsl/input_file.hpp>
#include <weft/runtime/memory.hpp>

#include <bit>
#include <cstring>
#include <format>
#include <optional>

namespace weft::formats {
namespace {

/// Detects UTF-16 by its byte order mark, or else by the NUL byte of a leading ASCII character.
std::optional<std::endian> detect_utf16(std::string_view bytes) {
    if (bytes.size() < 2) {
        return {};
    }
    if (bytes.starts_with("\xFF\xFE") || bytes[1] == '\0') {
        return std::endian::little;
    }
    return bytes.starts_with("\xFE\xFF") || bytes[0] == '\0' ? std::optional(std::endian::big) : std::nullopt;
}

/// Returns `bytes` as UTF-8, or nothing if they are not valid UTF-16.
std::optional<std::string> transcode_utf16(std::string_view bytes, std::endian byte_order) {
    std::u16string code_units(bytes.size() / 2, u'\0');
    std::memcpy(code_units.data(), bytes.data(), 2 * code_units.size());
    for (char16_t& code_unit : code_units) {
        code_unit = byte_order == std::endian::native ? code_unit : std::byteswap(code_unit);
    }
    try {
        // `path` has the only conversion from UTF-16 in the standard library that is not deprecated.
        return bytes.size() % 2 == 0 ? std::optional(std::filesystem::path(code_units).string())
                                     : std::nullopt;
    } catch (const std::filesystem::filesystem_error&) {
        return {};
    }
}

/// Replaces CRLF and CR with LF. Removes every byte order mark, because concatenated files have several.
void normalize_text(std::string& text) {
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    std::size_t size = 0;
    for (std::string_view remaining = text; !remaining.empty();) {
        if (remaining.starts_with(byte_order_mark)) {
            remaining.remove_prefix(byte_order_mark.size());
        } else {
            const char character = remaining.front();
            remaining.remove_prefix(remaining.starts_with("\r\n") ? 2 : 1);
            text[size++] = character == '\r' ? '\n' : character;
        }
    }
    text.resize(size);
}

} // namespace

std::string read_text_file(const std::filesystem::path& path) {
    std::ifstream file = open_input(path);
    const std::uintmax_t size = std::filesystem::file_size(path);
    // The parsed data can need several times the memory of its text.
    if (const double required_bytes = 4 * static_cast<double>(size);
        required_bytes > static_cast<double>(get_available_host_memory())) {
        throw OutOfMemory(std::format("reading {} would need {}, which is more than is available",
                                      path.string(), format_bytes(required_bytes)));
    }
    std::string text(size, '\0');
    if (!file.read(text.data(), std::ssize(text))) {
        throw UserError(std::format("{} was truncated during the read", path.string()));
    }
    if (const std::optional byte_order = detect_utf16(text)) {
        std::optional transcoded = transcode_utf16(text, *byte_order);
        if (!transcoded || transcoded->contains('\0')) {
            throw UserError(std::format("{} is not UTF-8 or UTF-16 text", path.string()));
        }
        text = *std::move(transcoded);
    }
    if (!text.contains('\0') && (text.contains('\r') || text.contains('\xEF'))) {
        normalize_text(text);
    }
    return text;
}

std::string to_lowercase(std::string_view text) {
    std::string result(text);
    for (char& c : result) {
        c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    }
    return result;
}

} // namespace weft::formats
