#pragma once

#include "runtime/core/view.hpp"

#include <weft/runtime/array.hpp>

#include <atomic>
#include <limits>
#include <mutex>
#include <optional>

namespace weft::runtime {

/// Offsets and thread indices are 32-bit.
inline constexpr std::int64_t max_elements = std::numeric_limits<int>::max();

struct Storage;
using StoragePtr = std::shared_ptr<Storage>;

/// Tracks the row arrays that share one counts array.
class RowArrayRegistry {
public:
    explicit RowArrayRegistry(StoragePtr full_counts) : full_counts_(std::move(full_counts)) {}

    /// A counts array whose elements all equal the capacity. Launches that write padding use it as their
    /// bounds.
    const StoragePtr& full_counts() const { return full_counts_; }

    void add(const StoragePtr& array);
    std::vector<StoragePtr> collect_live_arrays();

    /// Incremented by each `add`.
    std::uint64_t generation() const { return generation_; }

private:
    StoragePtr full_counts_;
    std::mutex mutex_;
    std::vector<std::weak_ptr<Storage>> arrays_;
    std::atomic<std::uint64_t> generation_ = 0;
};

/// An array's metadata and its lazily allocated memory.
struct Storage {
    enum class Scope : std::uint8_t {
        Visible, ///< Accessible to user code or other graphs.
        Graph,   ///< Accessible only to the graph that created it.
        /// Accessed row by row in one fusion group. The back end supplies scratch memory for it.
        Private,
    };

    /// The properties of externally allocated memory.
    struct Wrapped {
        /// The layout of the elements. If it is not packed, the storage is a 1-D array of words that spans
        /// the lowest to the highest element address.
        View elements;
        bool read_only = false;
    };

    Storage(std::shared_ptr<Context> device, Shape extents, Constant fill_value);
    Storage(std::shared_ptr<Context> device, Shape extents, Constant fill_value, Wrapped wrapped_memory,
            std::shared_ptr<std::byte> memory);

    std::int64_t size() const;
    std::int64_t row_size() const;
    double bytes() const;
    std::int64_t row_bytes() const { return row_size() * fill.type().size(); }
    Type type() const { return fill.type(); }

    /// Allocates and initializes the memory on the first call.
    std::byte* address();
    bool has_memory() const { return address_ != nullptr; }
    /// Returns true if the two address ranges intersect. Distinct arrays can overlap only if one is wrapped.
    bool overlaps(const Storage& other) const;
    /// Synchronously copies `contents` to the array, after all earlier work on the device.
    void upload(std::span<const std::byte> contents);

    void require_addressable() const;
    void require_size(std::size_t host_bytes) const;
    void require_writable() const;

    /// Returns the pointer that all `AnyArray` handles of this storage share. `self` must point to this
    /// storage.
    std::shared_ptr<const StoragePtr> acquire_user_handle(const StoragePtr& self);
    bool has_user_handles();

    const std::shared_ptr<Context> context;
    const Shape shape;
    const Constant fill;
    std::optional<Wrapped> wrapped;
    StoragePtr counts;                              ///< Non-null for a row array.
    std::unique_ptr<RowArrayRegistry> row_registry; ///< Non-null for a counts array.
    bool is_full_counts = false;                    ///< True for `RowArrayRegistry::full_counts`.

    std::atomic<Scope> scope = Scope::Visible;

private:
    std::mutex mutex_;
    std::weak_ptr<const StoragePtr> user_handle_;
    std::shared_ptr<std::byte> memory_;
    std::atomic<std::byte*> address_ = nullptr; ///< `memory_.get()`, cached for lock-free reads.
};

enum class Initialization : std::uint8_t {
    FillValue,
    Upload, ///< The caller uploads the initial contents.
};

/// Creates an array. If the calling thread is capturing, the graph resets the array each time that it reaches
/// this point of the capture.
StoragePtr make_storage(const Device& device, const Shape& shape, const Constant& fill,
                        Initialization initialization = Initialization::FillValue);

/// Formats the element type and shape, such as "f32x2[64, 384]".
std::string describe(const Storage& storage);

} // namespace weft::runtime
