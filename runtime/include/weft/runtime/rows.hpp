#pragma once

#include <weft/runtime/array.hpp>

#include <optional>

#pragma GCC visibility push(default)

namespace weft {

/// A batch of independent problems of different sizes: the number of rows, their common capacity, and each
/// row's element count. All row arrays created from one `Rows` share those counts.
class Rows {
public:
    /// Initializes every row's count to `capacity`.
    Rows(const Device& device, std::int64_t size, std::int64_t capacity);
    Rows(const Device& device, std::span<const int> counts, std::int64_t capacity);
    /// Returns the `Rows` of `array`, which must be a row array or the `counts` of a `Rows`.
    explicit Rows(const AnyArray& array);

    Device device() const { return counts_.device(); }
    int size() const { return static_cast<int>(counts_.size()); }
    int capacity() const;

    /// Read-only: counts change through `set_counts`, or `Row::resize` in a kernel.
    const DeviceArray<int>& counts() const { return counts_; }
    void set_counts(std::span<const int> counts) const;

    /// Creates a dynamically typed row array of shape [rows, capacity], or [rows, layers, capacity] if
    /// `layers` is set.
    AnyArray make_array(const Constant& fill, std::optional<std::int64_t> layers = {}) const;
    /// Wraps external `memory`, which must be packed and writable, as a row array. Writes `fill` to its
    /// padding.
    AnyArray wrap_array(const Constant& fill, ArrayMemory memory) const;

private:
    DeviceArray<int> counts_;
};

/// The argument for a kernel parameter of type `Row<T, Rank>`. The padding (elements at or beyond a row's
/// count) always equals the fill value, even if `write` supplies other values for it.
template <HostType T, int Rank = 1>
class RowArray : public TypedArray<T> {
public:
    explicit RowArray(const Rows& rows, const T& fill = {})
        requires(Rank == 1)
        : TypedArray<T>(rows.make_array(Constant(fill))), rows_(rows) {}

    RowArray(const Rows& rows, std::int64_t layers, const T& fill = {})
        requires(Rank == 2)
        : TypedArray<T>(rows.make_array(Constant(fill), layers)), rows_(rows) {}

    /// Throws `UserError` unless `array` is a row array with element type `T` and row rank `Rank`.
    explicit RowArray(const AnyArray& array) : TypedArray<T>(array), rows_(array) {
        this->require_type(type_descriptor<T>, Rank + 1);
    }

    const Rows& rows() const { return rows_; }
    operator const Rows&() const { return rows_; }

private:
    Rows rows_;
};

} // namespace weft

#pragma GCC visibility pop
