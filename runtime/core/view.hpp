#pragma once

#include <weft/runtime/array.hpp>

namespace weft::runtime {

/// A GPU accesses a packed element of two or four scalars with vector instructions, which require alignment
/// to the smaller of the element size and this limit.
inline constexpr int max_access_bytes = 16;

/// The layout of a view within its base array. `strides` and `offset` are in bytes.
struct View {
    Type type;
    Shape shape;
    Shape strides;
    std::int64_t offset = 0;
    int misalignment = 0; ///< On a GPU, the base address of wrapped memory modulo `max_access_bytes`.

    std::int64_t size() const;
    /// Returns true if the view is row-major contiguous and aligned like a newly allocated array.
    bool is_packed() const;
    /// Returns the half-open range of byte offsets that the elements span. The view must not be empty.
    std::pair<std::int64_t, std::int64_t> get_byte_range() const;
};

Shape compute_packed_strides(Type type, const Shape& shape);
View get_layout(const AnyArray& array);

/// Formats the element type and shape, such as "f32x2[64, 384]".
std::string describe(const AnyArray& array);

} // namespace weft::runtime
