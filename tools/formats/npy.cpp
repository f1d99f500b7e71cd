#include "tools/formats/npy.hpp"

#include <weft/dsl/error.hpp>
#include <weft/dsl/input_file.hpp>
#include <weft/dsl/join_text.hpp>
#include <weft/dsl/source.hpp>
#include <weft/runtime/memory.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <map>
#include <numeric>
#include <regex>
#include <utility>

namespace weft::formats {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t max_header_bytes = std::size_t{16} << 20;

/// NumPy type codes, indexed by `Scalar`.
constexpr std::array<std::string_view, scalar_count> type_codes{"b1", "i1", "u1", "i2", "u2", "i4",
                                                                "u4", "i8", "u8", "f2", "f4", "f8"};

/// Calls `visit` with a zero of the C++ type that stores `scalar` in a file.
template <class Visit>
void with_storage_type(Scalar scalar, const Visit& visit) {
    with_host_scalar(scalar, [&]<class T>(T /*zero*/) {
        visit(std::conditional_t<std::same_as<T, bool>, std::uint8_t, T>{});
    });
}

template <class T>
auto to_arithmetic(T value) {
    if constexpr (std::same_as<T, half>) {
        return static_cast<float>(value);
    } else {
        return +value;
    }
}

template <class To, class From>
bool is_representable(From value) {
    if constexpr (!std::integral<To>) {
        return std::isfinite(to_arithmetic(static_cast<To>(value))) || !std::isfinite(value);
    } else if constexpr (std::integral<From>) {
        return std::in_range<To>(value);
    } else {
        return value == std::trunc(value) && value >= static_cast<From>(std::numeric_limits<To>::min()) &&
               value < std::ldexp(From{1}, std::numeric_limits<To>::digits);
    }
}

std::string format_tuple(const Shape& shape) {
    return std::format("({}{})", join_text(shape, ", "), shape.size() == 1 ? "," : "");
}

/// Returns the NumPy `descr` string of `type`. Struct padding is written as unnamed void fields.
std::string format_dtype(Type type) {
    if (type.kind != TypeKind::Struct) {
        return std::format("'{}{}'", get_scalar_size(type.scalar) == 1 ? '|' : '<',
                           type_codes.at(static_cast<std::size_t>(type.scalar)));
    }
    std::vector<std::string> fields;
    int end = 0;
    const auto pad_to = [&](int offset) {
        if (offset > end) {
            fields.push_back(std::format("('', '|V{}')", offset - end));
        }
    };
    for (const Field& field : type.record->fields) {
        pad_to(field.offset);
        const Shape dimensions = get_component_shape(field.type);
        fields.push_back(std::format("('{}', {}{})", field.name, format_dtype(field.type),
                                     dimensions.empty() ? "" : ", " + format_tuple(dimensions)));
        end = field.offset + field.type.size();
    }
    pad_to(type.size());
    return std::format("[{}]", join_text(fields, ", "));
}

std::string remove_spaces(std::string text) {
    std::erase(text, ' ');
    return text;
}

bool is_ascii(char c) {
    return static_cast<unsigned char>(c) < 0x80;
}

std::string convert_latin1_to_utf8(std::string_view text) {
    std::string result;
    for (const char c : text) {
        if (!is_ascii(c)) {
            result += static_cast<char>(0xC0 | (static_cast<unsigned char>(c) >> 6));
        }
        result += is_ascii(c) ? c : static_cast<char>(c & 0xBF);
    }
    return result;
}

/// Returns the entries of a Python dictionary literal, without whitespace and without their outermost quotes.
std::map<std::string, std::string> split_dictionary(std::string_view text) {
    std::map<std::string, std::string> entries;
    std::string key;
    std::string token;
    int depth = 0;
    for (const char c : text) {
        if (depth == 1 && c == ':') {
            key = std::exchange(token, "");
        } else if (depth == 1 && (c == ',' || c == '}')) {
            entries[std::exchange(key, "")] = std::exchange(token, "");
        } else if (depth > 0 && !std::string_view(depth == 1 ? " \t\r\n'\"" : " \t\r\n").contains(c)) {
            token += c;
        }
        depth += std::string_view("([{").contains(c) ? 1 : std::string_view(")]}").contains(c) ? -1 : 0;
    }
    return entries;
}

/// Converts the row-major linear index `row_major_index` to a column-major one.
std::int64_t to_column_major_index(std::int64_t row_major_index, const Shape& shape) {
    std::int64_t column_major_index = 0;
    for (auto extent = shape.rbegin(); extent != shape.rend(); row_major_index /= *extent++) {
        column_major_index = (column_major_index * *extent) + (row_major_index % *extent);
    }
    return column_major_index;
}

} // namespace

NpyFile::NpyFile(std::filesystem::path path) : path_(std::move(path)) {
    std::ifstream file = open_input(path_);
    const auto read_header_bytes = [&](std::size_t count) {
        std::string bytes(count, '\0');
        if (!file.read(bytes.data(), std::ssize(bytes))) {
            throw_error("is truncated: it ends inside its header");
        }
        return bytes;
    };
    if (read_header_bytes(magic.size()) != magic) {
        throw_error("is not a NumPy .npy file");
    }
    const int version = static_cast<unsigned char>(read_header_bytes(2)[0]);
    if (version < 1 || version > 3) {
        throw_error(std::format("has .npy format version {}; versions 1 to 3 are supported", version));
    }
    std::uint32_t length = 0;
    const std::string length_bytes = read_header_bytes(version == 1 ? 2 : 4);
    std::memcpy(&length, length_bytes.data(), length_bytes.size());
    if (length > max_header_bytes) {
        throw_error(std::format("has a header of {} bytes; the limit is {}", length, max_header_bytes));
    }
    const std::string header = read_header_bytes(length);
    parse_header(version == 3 ? header : convert_latin1_to_utf8(header));

    data_offset_ = file.tellg();
    check_data_size(struct_dtype_.empty() ? get_scalar_size(scalar_) : 1);
    size_ = std::ranges::contains(shape_, 0)
                ? 0
                : std::accumulate(shape_.begin(), shape_.end(), std::int64_t{1}, std::multiplies());
}

void NpyFile::check_data_size(int element_size) const {
    const std::int64_t available_bytes =
        static_cast<std::int64_t>(std::filesystem::file_size(path_)) - data_offset_;
    double required_bytes = element_size;
    for (const std::int64_t extent : shape_) {
        required_bytes *= static_cast<double>(extent);
    }
    if (required_bytes > static_cast<double>(available_bytes)) {
        throw_error(std::format("is truncated: shape [{}] needs {:.0f} bytes of data, but it has {}",
                                join_text(shape_, ", "), required_bytes, available_bytes));
    }
}

void NpyFile::throw_error(const std::string& cause) const {
    throw UserError(std::format("{} {}", path_.string(), cause));
}

void NpyFile::parse_header(const std::string& header) {
    std::map entries = split_dictionary(header);
    // Only a prefix is matched, because the recursion depth of `std::regex` grows with the length of a match.
    const auto get_header_field = [&](const char* key, const char* prefix_pattern) {
        const std::string& value = entries[key];
        if (!std::regex_search(value, std::regex(prefix_pattern), std::regex_constants::match_continuous)) {
            throw_error(std::format("is corrupt, or not a numeric array: its header has no valid '{}'", key));
        }
        return value;
    };
    const std::string type = get_header_field("descr", R"([<>|=][A-Za-z].{0,20}$|\[)");
    if (type.starts_with('[')) {
        struct_dtype_ = type;
    } else if (const auto* code = std::ranges::find(type_codes, type.substr(1)); code != type_codes.end()) {
        scalar_ = static_cast<Scalar>(code - type_codes.begin());
        big_endian_ = type[0] == '>';
    } else {
        throw_error(std::format(
            "has elements of unsupported type '{}'; save it as float32, float64, int32 or int64", type));
    }
    fortran_order_ = get_header_field("fortran_order", "(True|False)$") == "True";

    const std::string extents = get_header_field("shape", R"(\((?:\d{1,15}L?(?:,|(?=\)))){0,8}\)$)");
    const std::regex number_pattern(R"(\d+)");
    for (std::sregex_iterator found(extents.begin(), extents.end(), number_pattern);
         found != std::sregex_iterator(); ++found) {
        shape_.push_back(std::stoll(found->str()));
    }
}

Shape NpyFile::get_array_shape(Type type) const {
    const Shape component_extents = get_component_shape(type);
    if (shape_.size() <= component_extents.size() ||
        !std::equal(component_extents.rbegin(), component_extents.rend(), shape_.rbegin())) {
        throw_error(std::format("has shape [{}], but an array of {} needs [N, ...{}{}]",
                                join_text(shape_, ", "), get_warp_type_name(type),
                                component_extents.empty() ? "" : ", ", join_text(component_extents, ", ")));
    }
    return {shape_.begin(), shape_.end() - std::ssize(component_extents)};
}

std::vector<std::byte> NpyFile::read_as(Type type) const {
    if (type.kind != TypeKind::Struct) {
        return read(type.scalar);
    }
    if (struct_dtype_ != remove_spaces(format_dtype(type)) || (fortran_order_ && shape_.size() > 1)) {
        throw_error(std::format("does not contain {}, which needs C order and the NumPy type {}",
                                get_warp_type_name(type), format_dtype(type)));
    }
    check_data_size(type.size());
    return read_stored(type.size(), 0);
}

std::vector<std::byte> NpyFile::read_stored(int element_size, int converted_size) const {
    const double bytes = static_cast<double>(size_) * (element_size + converted_size);
    if (bytes > static_cast<double>(get_available_host_memory())) {
        throw OutOfMemory(std::format("reading {} would need {}, which is more than is available",
                                      path_.string(), format_bytes(bytes)));
    }
    std::vector<std::byte> stored(size_ * element_size);
    if (!open_input(path_)
             .seekg(data_offset_)
             .read(reinterpret_cast<char*>(stored.data()), std::ssize(stored))) {
        throw_error("is truncated: its size decreased during the read");
    }
    return stored;
}

std::vector<std::byte> NpyFile::read(Scalar target_scalar) const {
    if (!struct_dtype_.empty()) {
        throw_error("has a structured dtype, and so is not a numeric array");
    }
    std::vector<std::byte> stored = read_stored(get_scalar_size(scalar_), get_scalar_size(target_scalar));
    for (auto element = stored.begin(); big_endian_ && element != stored.end();
         element += get_scalar_size(scalar_)) {
        std::reverse(element, element + get_scalar_size(scalar_));
    }
    if (target_scalar == scalar_ && target_scalar != Scalar::Bool && !fortran_order_) {
        return stored;
    }
    std::vector<std::byte> converted(size_ * get_scalar_size(target_scalar));
    with_storage_type(scalar_, [&]<class From>(From raw) {
        with_storage_type(target_scalar, [&]<class To>(To result) {
            for (std::int64_t k = 0; k < size_; ++k) {
                std::memcpy(&raw,
                            &stored[(fortran_order_ ? to_column_major_index(k, shape_) : k) * sizeof(From)],
                            sizeof(From));
                const auto value = to_arithmetic(raw);
                if (target_scalar != Scalar::Bool && !is_representable<To>(value)) {
                    throw_error(std::format("has {} at index {}, which is not representable as {}", value, k,
                                            to_string(target_scalar)));
                }
                result = target_scalar == Scalar::Bool ? static_cast<To>(value != 0) : static_cast<To>(value);
                std::memcpy(&converted[k * sizeof(To)], &result, sizeof(To));
            }
        });
    });
    return converted;
}

std::string encode_npy_header(Type type, Shape shape) {
    shape.append_range(get_component_shape(type));
    std::string fields = std::format("{{'descr': {}, 'fortran_order': False, 'shape': {}, }}",
                                     format_dtype(type), format_tuple(shape));
    // Version 2 widens the length to 32 bits, and version 3 also changes the encoding from Latin-1 to UTF-8.
    constexpr std::size_t alignment = 64;
    const int version = !std::ranges::all_of(fields, is_ascii)   ? 3
                        : fields.size() + alignment > UINT16_MAX ? 2
                                                                 : 1;
    std::string length_bytes(version == 1 ? 2 : 4, '\0');
    const std::size_t preamble_size = magic.size() + 2 + length_bytes.size();
    fields.append(alignment - 1 - ((preamble_size + fields.size()) % alignment), ' ') += '\n';
    const auto length = static_cast<std::uint32_t>(fields.size());
    std::memcpy(length_bytes.data(), &length, length_bytes.size());
    return std::string(magic) + static_cast<char>(version) + '\0' + length_bytes + fields;
}

} // namespace weft::formats
