#pragma once

#include "runtime/core/operations.hpp"
#include "runtime/graph/array_map.hpp"

namespace weft::runtime {

/// Summarizes how a sequence of operations accesses each array.
class Footprint {
public:
    explicit Footprint(const Operation& operation) {
        for (const ArrayUse& use : collect_uses(operation)) {
            AccessFlags& flags = arrays_[use.array.get()];
            flags.is_written |= use.writes;
            flags.is_shared |= !use.is_row_local;
        }
    }

    /// Returns true if fusing with `other` would create a data dependence between different rows, or between
    /// different threads of a grid.
    bool conflicts_with(const Footprint& other) const {
        bool has_conflict = false;
        for (const auto& entry : other.arrays_.entries()) {
            const AccessFlags& other_flags = entry.second;
            arrays_.for_each_overlapping(entry.first, [&](const Storage* array, const AccessFlags& flags) {
                has_conflict |= (flags.is_written || other_flags.is_written) &&
                                (flags.is_shared || other_flags.is_shared || array != entry.first);
            });
        }
        return has_conflict;
    }

    void merge(const Footprint& other) {
        for (const auto& [array, flags] : other.arrays_.entries()) {
            arrays_[array].is_written |= flags.is_written;
            arrays_[array].is_shared |= flags.is_shared;
        }
    }

private:
    struct AccessFlags {
        bool is_written = false;
        bool is_shared = false; ///< An element may be accessed by more than one row or thread.
    };

    ArrayMap<AccessFlags> arrays_;
};

} // namespace weft::runtime
