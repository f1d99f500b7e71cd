#include "kernels/elastic/host/cholesky.hpp"

#include "kernels/elastic/host/eigen.hpp"

#include <weft/dsl/integers.hpp>

#include <Eigen/Cholesky>

#include <atomic>

namespace weft::elastic {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Node = Dissection::Node;

Index count_rows(const Node& node) {
    return 3 * std::ssize(node.front);
}

Eigen::Map<const MatrixXd> map_columns(const Node& node, const std::vector<double>& columns) {
    return {columns.data(), count_rows(node), 3 * node.pivot_count};
}

Eigen::Map<MatrixXd> allocate_columns(const Node& node, std::vector<double>& columns) {
    columns.assign(count_rows(node) * 3 * node.pivot_count, 0);
    return {columns.data(), count_rows(node), 3 * node.pivot_count};
}

/// Calls `body` in parallel on panels of [0, `size`). The panel width is fixed, so that rounding does not
/// depend on the thread count.
void for_each_panel(const HostExecutor& executor, Index size,
                    const std::function<void(Index first, Index count)>& body) {
    constexpr Index panel_width = 192;
    if (size <= panel_width) {
        return size > 0 ? body(0, size) : void();
    }
    executor.parallel_for(ceil_div(size, panel_width), [&](int k) {
        body(k * panel_width, std::min(panel_width, size - (k * panel_width)));
    });
}

/// Returns, for each boundary row of `child`, its row index in the front of `parent`.
std::vector<Index> map_rows_to_parent(const Dissection& dissection, const Node& child, const Node& parent) {
    std::vector<Index> rows;
    for (const int vertex : std::span(child.front).subspan(child.pivot_count)) {
        const Index first = 3 * dissection.find_front_index(parent, vertex);
        rows.insert(rows.end(), {first, first + 1, first + 2});
    }
    return rows;
}

class Factorizer {
public:
    Factorizer(const BlockMatrix& matrix, const Dissection& dissection, const HostExecutor& executor,
               double diagonal_shift)
        : matrix_(matrix), dissection_(dissection), executor_(executor), diagonal_shift_(diagonal_shift),
          columns_(dissection.nodes.size()) {
        std::ranges::for_each(dissection.nodes,
                              [&](const Node& node) { total_work_ += estimate_work(node); });
    }

    /// Returns the factor's columns, or `nullopt` if the matrix is not positive definite.
    std::optional<std::vector<std::vector<double>>> factorize() && {
        executor_.parallel_for(std::ssize(dissection_.roots),
                               [&](int k) { eliminate(dissection_.roots[k]); });
        return is_positive_definite_ ? std::optional(std::move(columns_)) : std::nullopt;
    }

private:
    static Index estimate_work(const Node& node) {
        return node.pivot_count * count_rows(node) * count_rows(node);
    }

    /// Factorizes the subtree of node `index`, and returns the lower triangle of its update matrix (the Schur
    /// complement on its boundary).
    MatrixXd eliminate(int index) {
        const Node& node = dissection_.nodes[index];
        std::vector<MatrixXd> child_updates(node.children.size());
        executor_.parallel_for(std::ssize(child_updates),
                               [&](int k) { child_updates[k] = eliminate(node.children[k]); });

        const Index pivot_size = 3 * node.pivot_count;
        const Index boundary_size = count_rows(node) - pivot_size;
        Eigen::Map<MatrixXd> columns = allocate_columns(node, columns_[index]);
        MatrixXd update = MatrixXd::Zero(boundary_size, boundary_size);
        assemble_matrix_blocks(node, columns);
        for (std::size_t k = 0; k < child_updates.size(); ++k) {
            const MatrixXd child_update = std::move(child_updates[k]);
            const std::vector<Index> rows =
                map_rows_to_parent(dissection_, dissection_.nodes[node.children[k]], node);
            for (Index j = 0; j < child_update.cols(); ++j) {
                const Index row_offset = rows[j] < pivot_size ? 0 : pivot_size;
                double* const column =
                    rows[j] < pivot_size ? &columns(0, rows[j]) : &update(0, rows[j] - pivot_size);
                for (Index i = j; i < child_update.rows(); ++i) {
                    column[rows[i] - row_offset] += child_update(i, j);
                }
            }
        }
        if (pivot_size > 0) {
            Eigen::Ref<MatrixXd> pivot = columns.topRows(pivot_size);
            if (Eigen::LLT<Eigen::Ref<MatrixXd>>(pivot).info() != Eigen::Success) {
                is_positive_definite_ = false;
            }
            for_each_panel(executor_, boundary_size, [&](Index first, Index count) {
                pivot.triangularView<Eigen::Lower>().transpose().solveInPlace<Eigen::OnTheRight>(
                    columns.middleRows(pivot_size + first, count));
            });
            for_each_panel(executor_, boundary_size, [&](Index first, Index count) {
                const auto panel = columns.middleRows(pivot_size + first, count);
                const Index trailing_size = boundary_size - first - count;
                update.block(first, first, count, count)
                    .selfadjointView<Eigen::Lower>()
                    .rankUpdate(panel, -1);
                update.block(first + count, first, trailing_size, count).noalias() -=
                    columns.bottomRows(trailing_size) * panel.transpose();
            });
        }
        executor_.report_progress("factorizing", static_cast<double>(completed_work_ += estimate_work(node)) /
                                                     static_cast<double>(total_work_));
        return update;
    }

    void assemble_matrix_blocks(const Node& node, Eigen::Map<MatrixXd>& columns) const {
        for (int j = 0; j < node.pivot_count; ++j) {
            const int vertex = node.front[j];
            for (int k = matrix_.pattern.offsets[vertex]; k < matrix_.pattern.offsets[vertex + 1]; ++k) {
                if (const int i = dissection_.find_front_index(node, matrix_.pattern.indices[k]); i >= j) {
                    columns.block<3, 3>(3 * i, 3 * j) = as_eigen(matrix_.blocks[k]).transpose();
                }
            }
        }
        columns.diagonal() *= 1 + diagonal_shift_;
    }

    const BlockMatrix& matrix_;
    const Dissection& dissection_;
    const HostExecutor& executor_;
    double diagonal_shift_;
    std::vector<std::vector<double>> columns_;
    Index total_work_ = 0;
    std::atomic<Index> completed_work_ = 0;
    std::atomic<bool> is_positive_definite_ = true;
};

} // namespace

Cholesky::Cholesky(const BlockMatrix& matrix, const Dissection& dissection, const HostExecutor& executor)
    : dissection_(dissection) {
    for (const double diagonal_shift : {0.0, 1e-9, 1e-8, 1e-7, 1e-6, 1e-4}) {
        if (auto columns = Factorizer(matrix, dissection, executor, diagonal_shift).factorize()) {
            columns_ = std::move(*columns);
            return;
        }
    }
    throw UserError("the Hessian is not positive definite in float32, even with a relative diagonal shift of "
                    "1e-4; check the units of \"young\", \"density\" and \"time_step\"");
}

void Cholesky::solve(std::span<vec3d> vectors) const {
    const Index vertex_count = std::ssize(dissection_.elimination_indices);
    const Index vector_count = std::ssize(vectors) / vertex_count;
    const auto apply_to_front = [&](int index, const auto& substitute) {
        const Node& node = dissection_.nodes[index];
        const auto entry = [&](Index row, Index k) -> double& {
            return vectors[(k * vertex_count) + node.front[row / 3]][static_cast<int>(row % 3)];
        };
        MatrixXd front = MatrixXd::NullaryExpr(count_rows(node), vector_count,
                                               [&](Index row, Index k) { return entry(row, k); });
        const Eigen::Map<const MatrixXd> columns = map_columns(node, columns_[index]);
        const Index pivot_size = columns.cols();
        for (Index k = 0; k < vector_count && pivot_size > 0; ++k) {
            substitute(columns.topRows(pivot_size), columns.bottomRows(front.rows() - pivot_size),
                       front.col(k).head(pivot_size), front.col(k).tail(front.rows() - pivot_size));
            for (Index row = 0; row < front.rows(); ++row) {
                entry(row, k) = front(row, k);
            }
        }
    };
    for (Index k = 0; k < std::ssize(vectors); ++k) {
        vectors[k] = dissection_.elimination_indices[k % vertex_count] < 0 ? vec3d{} : vectors[k];
    }
    const int node_count = static_cast<int>(columns_.size());
    for (int index = 0; index < node_count; ++index) {
        apply_to_front(
            index, [](const auto& pivot, const auto& off_diagonal, auto pivot_values, auto boundary_values) {
            pivot.template triangularView<Eigen::Lower>().solveInPlace(pivot_values);
            boundary_values.noalias() -= off_diagonal * pivot_values;
        });
    }
    for (int index = node_count - 1; index >= 0; --index) {
        apply_to_front(
            index, [](const auto& pivot, const auto& off_diagonal, auto pivot_values, auto boundary_values) {
            pivot_values.noalias() -= off_diagonal.transpose() * boundary_values;
            pivot.template triangularView<Eigen::Lower>().transpose().solveInPlace(pivot_values);
        });
    }
}

std::vector<double> Cholesky::compute_elimination_matrix(int node) const {
    const Eigen::Map<const MatrixXd> columns = map_columns(dissection_.nodes[node], columns_[node]);
    std::vector<double> entries;
    Eigen::Map<MatrixXd> result = allocate_columns(dissection_.nodes[node], entries);
    result = -columns;
    result.topRows(columns.cols()).setIdentity();
    columns.topRows(columns.cols()).triangularView<Eigen::Lower>().solveInPlace<Eigen::OnTheRight>(result);
    return entries;
}

/// With E the elimination matrix and G the inverse: G_bs = G_bb E_b, and G_ss = E_sᵀ E_s + E_bᵀ G_bs.
SelectedInverse::SelectedInverse(const Cholesky& factor, const HostExecutor& executor)
    : dissection_(factor.dissection()), columns_(dissection_.nodes.size()) {
    std::atomic<int> completed_count = 0;
    const std::function<void(int, const MatrixXd&)> invert_subtree = [&](int index,
                                                                         const MatrixXd& boundary) {
        const Node& node = dissection_.nodes[index];
        const std::vector<double> entries = factor.compute_elimination_matrix(index);
        const Eigen::Map<const MatrixXd> elimination_matrix = map_columns(node, entries);
        const Index pivot_size = elimination_matrix.cols();
        const Index boundary_size = boundary.rows();
        Eigen::Map<MatrixXd> columns = allocate_columns(node, columns_[index]);
        for_each_panel(executor, pivot_size, [&](Index first, Index count) {
            MatrixXd panel = elimination_matrix.middleCols(first, count);
            panel.bottomRows(boundary_size).noalias() =
                boundary * elimination_matrix.block(pivot_size, first, boundary_size, count);
            columns.block(pivot_size, first, boundary_size, count) = panel.bottomRows(boundary_size);
            columns.block(0, first, pivot_size, count).noalias() = elimination_matrix.transpose() * panel;
        });
        executor.report_progress("computing the selected inverse",
                                 ++completed_count / static_cast<double>(columns_.size()));
        executor.parallel_for(std::ssize(node.children), [&](int k) {
            const std::vector<Index> rows =
                map_rows_to_parent(dissection_, dissection_.nodes[node.children[k]], node);
            invert_subtree(node.children[k],
                           MatrixXd::NullaryExpr(std::ssize(rows), std::ssize(rows), [&](Index i, Index j) {
                const auto [low, high] = std::minmax(rows[i], rows[j]);
                return low < pivot_size ? columns(high, low) : boundary(high - pivot_size, low - pivot_size);
            }));
        });
    };
    executor.parallel_for(std::ssize(dissection_.roots),
                          [&](int k) { invert_subtree(dissection_.roots[k], {}); });
}

std::optional<mat33d> SelectedInverse::get_block(int row, int column) const {
    if (dissection_.elimination_indices[row] < 0 || dissection_.elimination_indices[column] < 0) {
        return mat33d{};
    }
    const bool is_lower_triangle =
        dissection_.elimination_indices[row] >= dissection_.elimination_indices[column];
    const int index = dissection_.owner_nodes[is_lower_triangle ? column : row];
    const Node& node = dissection_.nodes[index];
    const auto [j, i] =
        std::minmax({dissection_.find_front_index(node, row), dissection_.find_front_index(node, column)});
    if (j < 0) {
        return {};
    }
    const Matrix3d block = map_columns(node, columns_[index]).block<3, 3>(3 * i, 3 * j);
    return as_mat(is_lower_triangle ? block : block.transpose());
}

} // namespace weft::elastic
