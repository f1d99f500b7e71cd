#pragma once

#include "runtime/core/operations.hpp"
#include "runtime/graph/array_map.hpp"

namespace weft::runtime {

/// The accesses of a recording to each array, in program order. A *position* is the pre-order index of an
/// operation. The recording must outlive the index.
class AccessIndex {
public:
    /// A read or write of an array's contents. Querying the shape of an array is not an access.
    struct Access {
        int position = 0;
        const Launch* launch = nullptr; ///< Null for a copy, a fill or a loop condition.
        bool reads = false;
        bool writes = false;
        /// True if it overwrites every element of the rows that it processes, except padding.
        bool overwrites_all = false;
        bool is_row_local = false; ///< See `ArrayUse::is_row_local`.
    };

    /// A half-open range of positions.
    struct Range {
        int begin = 0;
        int end = 0;
    };

    explicit AccessIndex(const Operations& operations) { add_operations(operations, top_level); }

    std::span<const Access> get_accesses(const StoragePtr& array) const;
    /// Includes writes through other arrays that wrap the same memory.
    bool is_written(const StoragePtr& array, Range range) const;

    /// Returns the positions that can execute at or after `position`, including earlier ones in its loops.
    Range get_reachable_range(int position) const;

    /// Returns the mask that guards every read of `array`, provided that it is not written between `position`
    /// and the last access. Otherwise returns null.
    StoragePtr find_common_mask(const StoragePtr& array, int position) const;

    /// If no access at or after `definition` can read an element of `array`, other than padding, that was
    /// written before it, returns the range from `definition` to the last access.
    std::optional<Range> find_defined_range(const StoragePtr& array, const Access& definition) const;

private:
    static constexpr int top_level = -1;

    struct Node {
        int loop = top_level; ///< The position of the innermost enclosing loop.
        int end = 0;          ///< The position that follows the operation and its nested operations.
    };

    void add_operations(const Operations& operations, int loop);
    void add_launch(const Launch& launch, int position);

    /// Returns the range from `position` through the operation of the same loop body that contains the last
    /// access to `array`, or `std::nullopt` if that access is outside the body.
    std::optional<Range> find_live_range(const StoragePtr& array, int position) const;

    std::vector<Node> nodes_; ///< Indexed by position.
    ArrayMap<std::vector<Access>> accesses_;
};

} // namespace weft::runtime
