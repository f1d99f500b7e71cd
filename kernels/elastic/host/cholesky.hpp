#pragma once

#include "kernels/elastic/host/dissection.hpp"
#include "kernels/elastic/host/executor.hpp"

namespace weft::elastic {

/// A multifrontal Cholesky factorization in float64. The result is bitwise independent of the thread count.
///
/// For a node with pivot vertices s and boundary vertices b, F_ss = L Lᵀ and W = F_bs F_ss⁻¹. Dense matrices
/// are column-major, with one row per coordinate of the node's front.
class Cholesky {
public:
    /// `dissection` must outlive this object. If rounding has made `matrix` indefinite, the factorization is
    /// retried with a diagonal shift.
    Cholesky(const BlockMatrix& matrix, const Dissection& dissection, const HostExecutor& executor);

    const Dissection& dissection() const { return dissection_; }

    /// Solves in place for one or more right-hand sides, concatenated in `vectors`. The solution is zero at
    /// vertices that are not in the matrix.
    void solve(std::span<vec3d> vectors) const;

    /// Returns [L⁻¹; -W] for `node`.
    std::vector<double> compute_elimination_matrix(int node) const;

private:
    const Dissection& dissection_;
    std::vector<std::vector<double>> columns_; ///< Per node: [L; W L].
};

/// The blocks of a matrix's inverse within the sparsity pattern of its factor. Takahashi's recurrence
/// computes them for the cost of about two factorizations, whereas full columns would cost one solve per
/// vertex.
class SelectedInverse {
public:
    SelectedInverse(const Cholesky& factor, const HostExecutor& executor);

    /// Returns zero if either vertex is not in the matrix, and `nullopt` if the block is outside the pattern.
    std::optional<mat33d> get_block(int row, int column) const;

private:
    const Dissection& dissection_;
    std::vector<std::vector<double>> columns_;
};

} // namespace weft::elastic
