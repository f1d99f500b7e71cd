#pragma once

#include "runtime/core/storage.hpp"

#include <weft/dsl/error.hpp>

#include <algorithm>
#include <format>
#include <map>

namespace weft::runtime {

/// A map from arrays to `Entry` that supports lookup by overlapping memory.
template <class Entry>
class ArrayMap {
public:
    Entry& operator[](const Storage* array) {
        const auto [entry, inserted] = entries_.try_emplace(array);
        if (inserted) {
            (array->wrapped ? wrapped_arrays_ : owned_arrays_).push_back(array);
        }
        return entry->second;
    }

    const std::map<const Storage*, Entry>& entries() const { return entries_; }

    /// Calls `visit(other, entry)` for each key `other` that overlaps `array`, including `array` itself.
    template <class Visit>
    void for_each_overlapping(const Storage* array, const Visit& visit) const {
        const auto visit_if_overlapping = [&](const Storage* other) {
            if (array->overlaps(*other) && entries_.contains(other)) {
                visit(other, entries_.at(other));
            }
        };
        std::ranges::for_each(wrapped_arrays_, visit_if_overlapping);
        if (array->wrapped) {
            std::ranges::for_each(owned_arrays_, visit_if_overlapping);
        } else {
            visit_if_overlapping(array);
        }
    }

private:
    std::map<const Storage*, Entry> entries_;
    std::vector<const Storage*> owned_arrays_;
    std::vector<const Storage*> wrapped_arrays_;
};

/// Throws `UserError` if two distinct elements of `arrays` overlap in memory. `action` is the verb for the
/// message.
inline void reject_overlapping_arrays(const std::vector<StoragePtr>& arrays, const std::string& action) {
    ArrayMap<bool> seen;
    for (const StoragePtr& array : arrays) {
        seen[array.get()] = true;
        seen.for_each_overlapping(array.get(), [&](const Storage* other, bool /*entry*/) {
            if (other != array.get()) {
                throw UserError(std::format("cannot {} a graph in which distinct arrays {} and {} wrap the "
                                            "same memory; use views of one array",
                                            action, describe(*other), describe(*array)));
            }
        });
    }
}

} // namespace weft::runtime
