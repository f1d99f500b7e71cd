#pragma once

#include <weft/dsl/host_types.hpp>

#include <format>
#include <string_view>
#include <vector>

/// The binary encoding of a saved graph: a magic number, a version and a checksum, followed by LEB128 numbers
/// and length-prefixed strings.
namespace weft::runtime::saved {

inline constexpr std::uint32_t format_version = 1;
/// Applies to blocks in a kernel, repeats in a graph, and nested structs.
inline constexpr int max_nesting_depth = 200;

class Encoder {
public:
    Encoder();

    void write_unsigned(std::uint64_t value);
    void write_signed(std::int64_t value);
    void write_string(std::string_view contents);
    /// Writes `count` as a length prefix, appends `count` bytes, and returns them for the caller to fill.
    std::span<std::byte> append_bytes(std::size_t count);
    void write_type(Type type, int depth = 0);
    void write_constant(const Constant& value);

    template <class Range, class Write>
    void write_list(const Range& items, Write write_item) {
        write_unsigned(std::size(items));
        for (const auto& item : items) {
            write_item(item);
        }
    }

    template <class Range>
    void write_signed_list(const Range& items) {
        write_list(items, [&](std::int64_t item) { write_signed(item); });
    }

    /// Throws `UserError` if `depth` exceeds the limit that `Decoder` enforces.
    static void check_depth(int depth);

    std::vector<std::byte> finish() &&;

private:
    std::vector<std::byte> bytes_;
};

/// Reads and validates the encoding. Every function throws `UserError` on truncated or out-of-range data.
class Decoder {
public:
    explicit Decoder(std::span<const std::byte> saved);

    std::uint64_t read_unsigned();
    /// Reads an unsigned number that must be less than `limit`.
    int read_index(std::size_t limit);
    bool read_flag() { return read_index(2) != 0; }
    std::int64_t read_signed(std::int64_t low = INT64_MIN, std::int64_t high = INT64_MAX);
    std::string_view read_string();
    std::span<const std::byte> read_bytes();
    Type read_type(int depth = 0);
    Constant read_constant();

    /// The result grows as items are decoded, so a corrupt length cannot cause a large allocation.
    template <class Read>
    auto read_list(const Read& read_item) {
        std::vector<decltype(read_item())> items;
        for (std::uint64_t count = read_unsigned(); count > 0; --count) {
            items.push_back(read_item());
        }
        return items;
    }

    std::vector<std::int64_t> read_signed_list() {
        return read_list([&] { return read_signed(); });
    }

    /// Throws `UserError` with the formatted reason unless `condition` is true.
    template <class... Args>
    static void require(bool condition, std::format_string<Args...> reason, Args&&... args) {
        if (!condition) {
            throw_corrupt(std::format(reason, std::forward<Args>(args)...));
        }
    }
    [[noreturn]] static void throw_corrupt(std::string_view reason);

    static void check_depth(int depth) {
        require(depth <= max_nesting_depth, "nesting depth {} exceeds the maximum of {}", depth,
                max_nesting_depth);
    }
    void finish() const {
        require(remaining_.empty(), "{} trailing bytes follow the last operation", remaining_.size());
    }

private:
    std::span<const std::byte> remaining_;
};

/// Recomputes the checksum in the header of `saved`.
void update_checksum(std::span<std::byte> saved);

} // namespace weft::runtime::saved
