#pragma once

#include <weft/runtime/device.hpp>

#include <array>
#include <optional>
#include <span>

namespace weft::runtime {
struct Storage;
struct View;
} // namespace weft::runtime

#pragma GCC visibility push(default)

namespace weft {

using Shape = std::vector<std::int64_t>;

/// The address and layout of an array's elements in device memory.
struct ArrayMemory {
    void* data = nullptr; ///< The address of the element at index 0.
    Shape shape;
    Shape strides; ///< In bytes; may be negative. Empty means packed in row-major order.
    bool read_only = false;
    /// Owns the allocation. May be null if the allocation outlives every array and graph that uses it.
    std::shared_ptr<const void> owner;
};

/// A row-major device array, or a view of one, whose element type is known only at run time. Copies of this
/// handle refer to the same array.
class AnyArray {
public:
    /// Initializes every element to `fill`, which also determines the element type. Memory is allocated on
    /// first use.
    AnyArray(const Device& device, const Shape& shape, const Constant& fill);
    /// Initializes the array from `contents`. Unlike `write`, this is allowed during a capture.
    AnyArray(const Device& device, const Shape& shape, Type type, std::span<const std::byte> contents);

    explicit AnyArray(const std::shared_ptr<runtime::Storage>& storage);

    /// Wraps externally allocated memory on `device` without copying it. The result is a view unless `memory`
    /// is packed.
    static AnyArray wrap(const Device& device, Type type, ArrayMemory memory);
    /// Returns the address and layout, which stay valid for the array's lifetime. Does not synchronize.
    ArrayMemory memory() const;

    Device device() const;
    Type type() const;
    const Shape& shape() const;
    std::int64_t size() const;

    void write_bytes(std::span<const std::byte> from) const;
    /// Copies elements into `to`, starting at index `first`. Synchronizes first, so it may throw
    /// `KernelFault`.
    void read_bytes(std::span<std::byte> to, std::int64_t first = 0) const;

    // Views alias the array's memory. They are accepted wherever an array is, except as `Row` or `PerRow`
    // arguments and in `Stream` copies.

    /// Selects indices `start`, `start + step`, ... up to but excluding `stop`. With a negative `step`,
    /// `stop` = -1 includes index 0.
    AnyArray slice(int dimension, std::int64_t start, std::int64_t stop, std::int64_t step = 1) const;
    /// Selects `index` along `dimension`, which reduces the rank by one.
    AnyArray at(int dimension, std::int64_t index) const;
    AnyArray transposed(int first = 0, int second = 1) const;
    /// Selects one scalar component, or one struct field, of each element.
    AnyArray component(int index) const;
    AnyArray field(std::string_view name) const;
    /// Reinterprets the scalars with a new `shape` and, optionally, a `type` that has the same scalar type.
    /// The array must be contiguous.
    AnyArray reshaped(const Shape& shape, std::optional<Type> type = {}) const;
    bool is_contiguous() const;
    /// Returns true if both arrays have the same base, or if their wrapped memory ranges intersect.
    bool overlaps(const AnyArray& other) const;

    /// Throws `UserError` for a view; use `base` to get the storage of a view.
    const std::shared_ptr<runtime::Storage>& storage() const;
    const std::shared_ptr<runtime::Storage>& base() const { return *user_handle_; }
    const std::shared_ptr<const runtime::View>& view() const { return view_; }
    /// Returns `view` of `base()`. Throws `UserError` if `view` is out of bounds.
    AnyArray with_view(runtime::View view) const;

protected:
    void require_range(std::int64_t first, std::int64_t count) const;
    void require_type(Type expected_type, int rank) const;

private:
    /// Shared by user handles only, because graphs reference the storage directly. Its reference count
    /// therefore tells whether any user handle is alive.
    std::shared_ptr<const std::shared_ptr<runtime::Storage>> user_handle_;
    std::shared_ptr<const runtime::View> view_;
};

/// An array whose element type is known at compile time.
template <HostType T>
class TypedArray : public AnyArray {
public:
    /// `std::vector<bool>` is bit-packed, so bools are transferred as bytes.
    using Element = std::conditional_t<std::same_as<T, bool>, std::uint8_t, T>;

    void write(std::span<const Element> from) const { write_bytes(std::as_bytes(from)); }

    std::vector<Element> read() const { return read(0, size()); }

    /// Reads `count` elements from row-major index `first`.
    std::vector<Element> read(std::int64_t first, std::int64_t count) const {
        require_range(first, count);
        std::vector<Element> elements(count);
        read_bytes(std::as_writable_bytes(std::span(elements)), first);
        return elements;
    }

protected:
    explicit TypedArray(AnyArray array) : AnyArray(std::move(array)) {}
};

/// The argument for a kernel parameter of type `Array<T, Rank>`, or of type `PerRow<T>` if it has one element
/// per row.
template <HostType T, int Rank = 1>
class DeviceArray : public TypedArray<T> {
    using Base = TypedArray<T>;

public:
    using Extents = std::array<std::int64_t, Rank>;
    using Contents = std::span<const typename Base::Element>;

    DeviceArray(const Device& device, const Extents& shape, const T& fill = {})
        requires(Rank > 1)
        : Base(AnyArray{device, Shape(shape.begin(), shape.end()), Constant(fill)}) {}

    DeviceArray(const Device& device, const Extents& shape, Contents contents)
        requires(Rank > 1)
        : Base(AnyArray{device, Shape(shape.begin(), shape.end()), type_descriptor<T>,
                        std::as_bytes(contents)}) {}

    DeviceArray(const Device& device, std::int64_t size, const T& fill = {})
        requires(Rank == 1)
        : Base(AnyArray{device, {size}, Constant(fill)}) {}

    DeviceArray(const Device& device, Contents contents)
        requires(Rank == 1)
        : Base(AnyArray{device, {std::ssize(contents)}, type_descriptor<T>, std::as_bytes(contents)}) {}

    /// Throws `UserError` unless `array` has element type `T` and rank `Rank`.
    explicit DeviceArray(AnyArray array) : Base(std::move(array)) {
        this->require_type(type_descriptor<T>, Rank);
    }

    /// Wraps `data`, which the caller must keep alive. A pointer to const produces a read-only array.
    template <class Pointee>
        requires std::same_as<std::remove_const_t<Pointee>, T>
    static DeviceArray wrap(const Device& device, Pointee* data, const Extents& shape,
                            const Shape& strides = {}) {
        return DeviceArray(AnyArray::wrap(
            device, type_descriptor<T>,
            {const_cast<T*>(data), Shape(shape.begin(), shape.end()), strides, std::is_const_v<Pointee>}));
    }

    DeviceArray slice(int dimension, std::int64_t start, std::int64_t stop, std::int64_t step = 1) const {
        return DeviceArray(AnyArray::slice(dimension, start, stop, step));
    }

    auto at(int dimension, std::int64_t index) const
        requires(Rank > 1)
    {
        return DeviceArray<T, Rank - 1>(AnyArray::at(dimension, index));
    }

    DeviceArray transposed(int first = 0, int second = 1) const {
        return DeviceArray(AnyArray::transposed(first, second));
    }

    auto component(int index) const
        requires HostScalar<ComponentOf<T>>
    {
        return DeviceArray<ComponentOf<T>, Rank>(AnyArray::component(index));
    }

    template <HostType Member>
    DeviceArray<Member, Rank> field(std::string_view name) const {
        return DeviceArray<Member, Rank>(AnyArray::field(name));
    }
};

/// `from` and `to` must have the same element type and shape. Row arrays must share one `Rows`.
void copy(const AnyArray& from, const AnyArray& to);

/// In a row array, sets only the elements below each row's count.
void fill(const AnyArray& array, const Constant& value);

template <HostType T>
void fill(const TypedArray<T>& array, const std::type_identity_t<T>& value) {
    fill(array, Constant(value));
}

} // namespace weft

#pragma GCC visibility pop
