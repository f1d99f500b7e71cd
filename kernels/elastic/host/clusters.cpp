#include "kernels/elastic/host/clusters.hpp"

#include "kernels/elastic/host/eigen.hpp"
#include "kernels/elastic/host/metis.hpp"

namespace weft::elastic {
namespace {

IndexLists find_clusters(const IndexLists& pattern, int cluster_size) {
    const IndexLists components = find_connected_components(pattern);
    std::vector<int> scratch(pattern.size(), -1);
    std::vector<vec2i> members;
    int cluster_count = 0;
    for (int component_index = 0; component_index < components.size(); ++component_index) {
        const std::span<const int> vertices = components[component_index];
        if (!pattern[vertices[0]].empty()) {
            const int part_count = std::max(static_cast<int>(vertices.size()) / cluster_size, 1);
            const std::vector<int> part_indices =
                partition_graph(extract_subgraph(pattern, vertices, scratch), part_count);
            for (std::size_t k = 0; k < vertices.size(); ++k) {
                members.push_back({cluster_count + part_indices[k], vertices[k]});
            }
            cluster_count += part_count;
        }
    }
    return IndexLists::build(cluster_count, [&](const auto& add) {
        std::ranges::for_each(members, [&](const vec2i& member) { add(member.x, member.y); });
    });
}

/// Returns an orthonormal basis of the affine functions on the vertices `members`. It has fewer than four
/// functions if they are coplanar.
std::vector<Eigen::VectorXd> compute_affine_basis(std::span<const int> members,
                                                  std::span<const vec3d> positions) {
    std::vector<Eigen::VectorXd> functions;
    for (int axis = -1; axis < 3 && !members.empty(); ++axis) {
        Eigen::VectorXd values(std::ssize(members));
        double radius = 0;
        for (Eigen::Index k = 0; k < values.size(); ++k) {
            const Vector3d offset = as_eigen(positions[members[k]]) - as_eigen(positions[members[0]]);
            values(k) = axis < 0 ? 1 : offset(axis);
            radius = std::max(radius, offset.norm());
        }
        for (const Eigen::VectorXd& previous_function : functions) {
            values -= previous_function.dot(values) * previous_function;
        }
        if (axis < 0 || values.norm() > 1e-4 * radius) {
            functions.push_back(values.normalized());
        }
    }
    return functions;
}

} // namespace

Basis Basis::make_identity(const IndexLists& pattern) {
    Basis basis{.column_count = pattern.size()};
    for (int vertex = 0; vertex < pattern.size(); ++vertex) {
        if (!pattern[vertex].empty()) {
            basis.unknowns.indices.push_back(vertex);
            basis.weights.push_back(1);
        }
        basis.unknowns.close_list();
    }
    return basis;
}

Basis Basis::make_clustered(const IndexLists& pattern, std::span<const vec3d> positions, int cluster_size) {
    const IndexLists clusters = find_clusters(pattern, cluster_size);
    Basis restriction{.column_count = pattern.size()};
    for (int cluster = 0; cluster < clusters.size(); ++cluster) {
        for (const Eigen::VectorXd& function : compute_affine_basis(clusters[cluster], positions)) {
            restriction.unknowns.indices.append_range(clusters[cluster]);
            restriction.unknowns.close_list();
            restriction.weights.append_range(function);
        }
    }
    return restriction.transpose();
}

Basis Basis::transpose() const {
    std::vector<int> rows(weights.size());
    Basis result{.column_count = unknowns.size()};
    result.unknowns = IndexLists::build(column_count, [&](const auto& add) {
        for (int row = 0; row < unknowns.size(); ++row) {
            for (int k = unknowns.offsets[row]; k < unknowns.offsets[row + 1]; ++k) {
                rows[k] = row;
                add(unknowns.indices[k], k);
            }
        }
    });
    for (int& index : result.unknowns.indices) {
        result.weights.push_back(weights[index]);
        index = rows[index];
    }
    return result;
}

BlockMatrix Basis::project(const BlockMatrix& matrix) const {
    const Basis columns = transpose();
    BlockMatrix result;
    std::vector<Matrix3d> sums(column_count);
    std::vector<int> last_row(column_count, -1);
    std::vector<int>& column_indices = result.pattern.indices;
    for (int row = 0; row < column_count; ++row) {
        for (int left = columns.unknowns.offsets[row]; left < columns.unknowns.offsets[row + 1]; ++left) {
            const int i = columns.unknowns.indices[left];
            for (int k = matrix.pattern.offsets[i]; k < matrix.pattern.offsets[i + 1]; ++k) {
                const int j = matrix.pattern.indices[k];
                const Matrix3d block = double{columns.weights[left]} * as_eigen(matrix.blocks[k]);
                for (int right = unknowns.offsets[j]; right < unknowns.offsets[j + 1]; ++right) {
                    const int column = unknowns.indices[right];
                    if (std::exchange(last_row[column], row) != row) {
                        column_indices.push_back(column);
                        sums[column].setZero();
                    }
                    sums[column] += double{weights[right]} * block;
                }
            }
        }
        std::sort(column_indices.begin() + result.pattern.offsets.back(), column_indices.end());
        result.pattern.close_list();
        for (const int column : result.pattern[row]) {
            result.blocks.push_back(as_mat(sums[column]));
        }
    }
    return result;
}

} // namespace weft::elastic
