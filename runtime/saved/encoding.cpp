#include "runtime/saved/encoding.hpp"

#include <weft/dsl/error.hpp>

#include <format>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>

namespace weft::runtime::saved {
namespace {

static_assert(std::endian::native == std::endian::little,
              "the header and array elements are serialized in native byte order");

struct Header {
    std::array<char, 12> magic{"weft graph\n"};
    std::uint32_t version = format_version;
    std::uint64_t checksum = 0;
};

std::uint64_t compute_checksum(std::span<const std::byte> saved) {
    return XXH3_64bits(saved.data() + sizeof(Header), saved.size() - sizeof(Header));
}

} // namespace

void update_checksum(std::span<std::byte> saved) {
    if (saved.size() >= sizeof(Header)) {
        const std::uint64_t checksum = compute_checksum(saved);
        std::memcpy(&saved[offsetof(Header, checksum)], &checksum, sizeof(checksum));
    }
}

Encoder::Encoder() : bytes_(sizeof(Header)) {
    const Header header;
    std::memcpy(bytes_.data(), &header, sizeof(Header));
}

void Encoder::write_unsigned(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) {
        bytes_.push_back(static_cast<std::byte>(value | 0x80));
    }
    bytes_.push_back(static_cast<std::byte>(value));
}

void Encoder::write_signed(std::int64_t value) {
    write_unsigned((static_cast<std::uint64_t>(value) << 1) ^ static_cast<std::uint64_t>(value >> 63));
}

void Encoder::write_string(std::string_view contents) {
    std::ranges::copy(std::as_bytes(std::span(contents)), append_bytes(contents.size()).begin());
}

std::span<std::byte> Encoder::append_bytes(std::size_t count) {
    write_unsigned(count);
    bytes_.resize(bytes_.size() + count);
    return std::span(bytes_).last(count);
}

void Encoder::write_type(Type type, int depth) {
    check_depth(depth);
    write_unsigned(static_cast<int>(type.kind));
    if (type.kind == TypeKind::Struct) {
        write_string(type.record->name);
        return write_list(type.record->fields, [&](const Field& field) {
            write_string(field.name);
            write_type(field.type, depth + 1);
            write_unsigned(field.offset);
        });
    }
    write_unsigned(static_cast<int>(type.scalar));
    write_unsigned(type.component_count);
    write_unsigned(type.rows);
}

void Encoder::write_constant(const Constant& value) {
    const Type type = value.type();
    write_type(type);
    // Serializing each component omits the padding bytes of a struct, whose contents are unspecified.
    for (int k = 0; k < type.component_count; ++k) {
        write_unsigned(value.bits(k));
    }
}

void Encoder::check_depth(int depth) {
    if (depth > max_nesting_depth) {
        throw UserError(std::format("cannot save a graph with nesting depth {}; the maximum is {}", depth,
                                    max_nesting_depth));
    }
}

std::vector<std::byte> Encoder::finish() && {
    update_checksum(bytes_);
    return std::move(bytes_);
}

Decoder::Decoder(std::span<const std::byte> saved) {
    Header header{.magic = {}};
    std::copy_n(saved.begin(), std::min(saved.size(), sizeof(Header)), reinterpret_cast<std::byte*>(&header));
    if (header.magic != Header().magic) {
        throw UserError("the data is not a saved graph: its magic number is wrong");
    }
    if (header.version > format_version) {
        throw UserError(
            std::format("the graph has format version {}, but the maximum supported version is {}",
                        header.version, format_version));
    }
    require(saved.size() >= sizeof(Header) && header.version > 0 &&
                header.checksum == compute_checksum(saved),
            "checksum mismatch");
    remaining_ = saved.subspan(sizeof(Header));
}

void Decoder::throw_corrupt(std::string_view reason) {
    throw UserError(std::format("the saved graph is corrupt: {}", reason));
}

std::uint64_t Decoder::read_unsigned() {
    std::uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
        require(!remaining_.empty() && shift < 64, "a LEB128 number is truncated or exceeds 64 bits");
        const auto byte = static_cast<std::uint64_t>(remaining_.front());
        remaining_ = remaining_.subspan(1);
        value |= (byte & 0x7F) << shift;
        if (byte < 0x80) {
            return value;
        }
    }
}

int Decoder::read_index(std::size_t limit) {
    const std::uint64_t value = read_unsigned();
    require(value < std::min<std::size_t>(limit, INT32_MAX), "index {} is not below the limit {}", value,
            limit);
    return static_cast<int>(value);
}

std::int64_t Decoder::read_signed(std::int64_t low, std::int64_t high) {
    const std::uint64_t zigzag = read_unsigned();
    const auto value = static_cast<std::int64_t>((zigzag >> 1) ^ (0 - (zigzag & 1)));
    require(value >= low && value <= high, "integer {} is outside the range [{}, {}]", value, low, high);
    return value;
}

std::span<const std::byte> Decoder::read_bytes() {
    const std::uint64_t count = read_unsigned();
    require(count <= remaining_.size(), "a field has {} bytes, but only {} remain", count, remaining_.size());
    const std::span data = remaining_.first(count);
    remaining_ = remaining_.subspan(count);
    return data;
}

std::string_view Decoder::read_string() {
    const std::span data = read_bytes();
    return {reinterpret_cast<const char*>(data.data()), data.size()};
}

Type Decoder::read_type(int depth) {
    check_depth(depth);
    const auto form = static_cast<TypeKind>(read_index(static_cast<int>(TypeKind::Struct) + 1));
    if (form == TypeKind::Struct) {
        const std::string_view name = read_string();
        const std::vector<Field> fields =
            read_list([&] { return Field{read_string(), read_type(depth + 1), read_index(INT32_MAX)}; });
        const Type type = make_struct(name, fields);
        require(std::ranges::equal(fields, type.record->fields, {}, &Field::offset, &Field::offset),
                "the field offsets of struct {} do not match the C layout", name);
        return type;
    }
    const auto scalar = static_cast<Scalar>(read_index(scalar_count));
    const int components = read_index(max_components + 1);
    const int rows = read_index(max_components + 1);
    const Type type = form == TypeKind::Scalar   ? scalar
                      : form == TypeKind::Vector ? Type::vector(scalar, components)
                      : form == TypeKind::Matrix ? Type::matrix(scalar, rows, components / std::max(rows, 1))
                      : form == TypeKind::Quaternion ? Type::quaternion(scalar)
                                                     : Type::transform(scalar);
    require(components > 0 && type.component_count == components && type.rows == rows,
            "a type has an invalid size of {} components in {} rows", components, rows);
    return type;
}

Constant Decoder::read_constant() {
    const Type type = read_type();
    std::vector<std::byte> bytes(type.size());
    for (int k = 0; k < type.component_count; ++k) {
        const ComponentLayout part = type.get_component_layout(k);
        const std::uint64_t bits = read_unsigned();
        require(part.scalar != Scalar::Bool || bits <= 1, "a bool has the value {}", bits);
        std::memcpy(&bytes[part.offset], &bits, get_scalar_size(part.scalar));
    }
    return {type, bytes.data()};
}

} // namespace weft::runtime::saved
