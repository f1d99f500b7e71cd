#include "kernels/elastic/solvers/mesh_components.hpp"

#include "kernels/elastic/host/dissection.hpp"

namespace weft::elastic {

struct MeshComponents::Layout {
    explicit Layout(const Model& model) : component_indices(model.rest_positions.size(), -1) {
        constexpr std::size_t chunk_size = 32;
        const IndexLists components = find_connected_components(model.neighbors);
        for (int component_index = 0; component_index < components.size(); ++component_index) {
            if (std::ranges::none_of(components[component_index],
                                     [&](int vertex) { return model.is_free(vertex); })) {
                continue;
            }
            std::vector<vec3d> points;
            for (const int vertex : components[component_index]) {
                component_indices[vertex] = static_cast<int>(anchor_vertices.size());
                points.push_back(model.rest_positions[vertex]);
                chunks.indices.push_back(vertex);
                if (points.size() % chunk_size == 0 || points.size() == components[component_index].size()) {
                    chunks.close_list();
                }
            }
            chunk_offsets.push_back(chunks.size());
            anchor_vertices.push_back(components[component_index][components[component_index].size() / 2]);
            extents.push_back(compute_bounding_diagonal(points));
        }
    }

    IndexLists chunks;
    std::vector<int> component_indices, anchor_vertices, chunk_offsets{0};
    std::vector<double> extents;
};

MeshComponents::MeshComponents(const Device& device, const Model& model)
    : MeshComponents(device, Layout(model)) {}

MeshComponents::MeshComponents(const Device& device, const Layout& layout)
    : chunks(device, layout.chunks), component_indices(device, layout.component_indices),
      anchor_vertices(device, layout.anchor_vertices), extents(device, layout.extents),
      chunk_offsets_(device, layout.chunk_offsets) {}

} // namespace weft::elastic
