#pragma once

#include "kernels/elastic/host/dissection.hpp"

namespace weft::elastic {

/// A sparse prolongation matrix Z that maps coarse unknowns, each a 3-vector, to vertex displacements.
struct Basis {
    int column_count = 0;
    IndexLists unknowns; ///< Per vertex: the column indices of its nonzeros.
    std::vector<float> weights;

    /// Returns a basis with one unknown per vertex of `pattern` that has a non-empty row.
    static Basis make_identity(const IndexLists& pattern);
    /// Partitions the vertices into clusters of about `cluster_size`, each with four unknowns that span its
    /// affine displacements.
    static Basis make_clustered(const IndexLists& pattern, std::span<const vec3d> positions,
                                int cluster_size);

    /// Returns Zᵀ, in which `unknowns` lists the vertices of each unknown.
    Basis transpose() const;
    /// Returns the Galerkin projection Zᵀ A Z of `matrix`.
    BlockMatrix project(const BlockMatrix& matrix) const;
};

} // namespace weft::elastic
