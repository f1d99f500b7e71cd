#pragma once

#include <weft/runtime/array.hpp>

#include <algorithm>
#include <filesystem>

namespace weft::formats {

/// A NumPy .npy file. The constructor parses the header and validates it against the file size.
class NpyFile {
public:
    /// Throws `UserError` with `path` and the cause if the file is unreadable or invalid.
    explicit NpyFile(std::filesystem::path path);

    const Shape& shape() const { return shape_; }
    Scalar scalar() const { return scalar_; }
    std::int64_t size() const { return size_; }

    /// Returns all elements in row-major order, converted to `target_scalar`. Throws `UserError` if that is
    /// an integer type that cannot represent a value, or a floating-point type in which a finite value
    /// overflows.
    std::vector<std::byte> read(Scalar target_scalar) const;

    /// Returns the shape of the file as an array of `type`: without the trailing component dimensions of
    /// `type`.
    Shape get_array_shape(Type type) const;
    /// Like `read`, but also supports struct types, whose layout in the file must match their layout in
    /// memory.
    std::vector<std::byte> read_as(Type type) const;

    /// Like `read`, but returns elements of `T`, which may be a vector type.
    template <HostType T>
    std::vector<T> read_values() const {
        const std::vector<std::byte> bytes = read(type_descriptor<T>.scalar);
        std::vector<T> elements(bytes.size() / sizeof(T));
        std::ranges::copy(std::span(bytes).first(elements.size() * sizeof(T)),
                          reinterpret_cast<std::byte*>(elements.data()));
        return elements;
    }

private:
    [[noreturn]] void throw_error(const std::string& cause) const;
    void parse_header(const std::string& header);
    void check_data_size(int element_size) const;
    std::vector<std::byte> read_stored(int element_size, int converted_size) const;

    std::filesystem::path path_;
    Shape shape_;
    Scalar scalar_ = Scalar::F32;
    std::string struct_dtype_; ///< The `descr` of a structured dtype without spaces; else empty.
    bool big_endian_ = false;
    bool fortran_order_ = false;
    std::int64_t size_ = 1;
    std::int64_t data_offset_ = 0;
};

/// Returns the header of a row-major file, in the lowest format version that can hold it. A vector or matrix
/// `type` appends its dimensions to `shape`.
std::string encode_npy_header(Type type, Shape shape);

} // namespace weft::formats
