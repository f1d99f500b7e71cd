#pragma once

#include <weft/weft.hpp>

#include <algorithm>
#include <numeric>

namespace weft::elastic {

/// Lists of indices in compressed sparse row (CSR) format. Kernels gather through them, which makes the
/// summation order deterministic.
struct IndexLists {
    std::vector<int> offsets{0};
    std::vector<int> indices;

    /// `produce(add)` must call `add(list, index)` for each entry. It is called twice: to count and to fill.
    template <class Produce>
    static IndexLists build(std::size_t list_count, const Produce& produce) {
        IndexLists lists{std::vector<int>(list_count + 1), {}};
        produce([&](int list, int /*index*/) { ++lists.offsets[list + 1]; });
        std::partial_sum(lists.offsets.begin(), lists.offsets.end(), lists.offsets.begin());
        lists.indices.resize(lists.offsets.back());
        std::vector<int> next = lists.offsets;
        produce([&](int list, int index) { lists.indices[next[list]++] = index; });
        return lists;
    }

    /// Like `build`, but sorts each list and removes duplicates.
    template <class Produce>
    static IndexLists build_sorted_unique(std::size_t list_count, const Produce& produce) {
        IndexLists unsorted = build(list_count, produce);
        IndexLists unique_lists;
        for (std::size_t k = 0; k < list_count; ++k) {
            const auto first = unsorted.indices.begin() + unsorted.offsets[k];
            const auto last = unsorted.indices.begin() + unsorted.offsets[k + 1];
            std::sort(first, last);
            std::unique_copy(first, last, std::back_inserter(unique_lists.indices));
            unique_lists.close_list();
        }
        return unique_lists;
    }

    void close_list() { offsets.push_back(static_cast<int>(indices.size())); }
    int size() const { return static_cast<int>(offsets.size()) - 1; }
    std::span<const int> operator[](int list) const {
        return {indices.begin() + offsets[list], indices.begin() + offsets[list + 1]};
    }
    /// Returns the position in `indices` of the lower bound of `index` in the sorted list `list`.
    int find_position(int list, int index) const {
        return offsets[list] +
               static_cast<int>(std::ranges::lower_bound((*this)[list], index) - (*this)[list].begin());
    }
};

struct DeviceIndexLists {
    DeviceIndexLists(const Device& device, const IndexLists& lists)
        : offsets(device, lists.offsets), indices(device, lists.indices) {}

    int size() const { return static_cast<int>(offsets.size()) - 1; }

    DeviceArray<int> offsets;
    DeviceArray<int> indices;
};

/// In a kernel, returns the range of positions of the entries of `list`.
inline range get_list_range(const Array<const int>& offsets, const Int& list) {
    return {offsets[list], offsets[list + 1]};
}

} // namespace weft::elastic
