#pragma once

#include "kernels/elastic/model.hpp"

namespace weft::elastic {

/// The connected components of the mesh that have a free vertex. Each is split into chunks, so that its
/// reductions run in parallel.
class MeshComponents {
public:
    MeshComponents(const Device& device, const Model& model);

    int size() const { return static_cast<int>(chunk_offsets_.size()) - 1; }

    /// Reduces `chunk_sums`, indexed by (chunk, k), to `sums`, indexed by (component, k).
    template <class T>
    void sum_chunks(const DeviceArray<T, 2>& chunk_sums, const DeviceArray<T, 2>& sums) const {
        static const Kernel kernel{
            "sum_component_chunks(chunk_offsets, terms, totals)",
            [](Array<const int> chunk_offsets, Array<const T, 2> terms, Array<T, 2> totals) {
            const auto [component_index, k] = tid<2>();
            Var<T> sum;
            for (const Int chunk : get_list_range(chunk_offsets, component_index)) {
                sum += terms(chunk, k);
            }
            totals(component_index, k) = sum;
        }};
        launch(kernel, sums.shape(), chunk_offsets_, chunk_sums, sums);
    }

    DeviceIndexLists chunks;            ///< The vertices of each chunk.
    DeviceArray<int> component_indices; ///< Per vertex: its component, or -1.
    DeviceArray<int> anchor_vertices;   ///< Per component: the origin of its affine basis.
    DeviceArray<double> extents;

private:
    struct Layout;
    MeshComponents(const Device& device, const Layout& layout);

    DeviceArray<int> chunk_offsets_;
};

} // namespace weft::elastic
