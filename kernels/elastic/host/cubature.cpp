#include "kernels/elastic/host/cubature.hpp"

#include "kernels/elastic/host/eigen.hpp"

#include <Eigen/Cholesky>

#include <random>

namespace weft::elastic {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr int rigid_mode_count = 6;
constexpr int iteration_count = 5;

/// Orthonormalizes `modes` on `component_vertices` with respect to the mass matrix (Gram-Schmidt).
void orthonormalize(const Model& model, std::span<const int> component_vertices, std::vector<vec3d>& modes) {
    const std::size_t vertex_count = model.rest_positions.size();
    for (std::size_t mode = 0; mode < modes.size(); mode += vertex_count) {
        for (std::size_t other = 0; other <= mode; other += vertex_count) {
            double product = 0;
            for (const int i : component_vertices) {
                product += model.inertia[i] * as_eigen(modes[mode + i]).dot(as_eigen(modes[other + i]));
            }
            for (const int i : component_vertices) {
                const Vector3d displacement = as_eigen(modes[mode + i]);
                modes[mode + i] = other < mode  ? as_vec(displacement - product * as_eigen(modes[other + i]))
                                  : product > 0 ? as_vec(displacement / std::sqrt(product))
                                                : vec3d{};
            }
        }
    }
}

void displace_along_mode(const Model& model, std::span<const int> component_vertices,
                         std::span<const vec3d> mode, double strain, std::vector<vec3d>& pose) {
    double max_strain = 0;
    for (const int i : component_vertices) {
        for (const int j : model.neighbors[i]) {
            max_strain =
                std::max(max_strain, compute_distance(mode[i], mode[j]) /
                                         compute_distance(model.rest_positions[i], model.rest_positions[j]));
        }
    }
    for (const int i : component_vertices) {
        pose[i] = as_vec(as_eigen(pose[i]) + (max_strain > 0 ? strain / max_strain : 0) * as_eigen(mode[i]));
    }
}

} // namespace

/// Uses inverse subspace iteration. Training poses do not need accurate modes, so a few iterations suffice.
std::vector<std::vector<vec3d>> compute_modal_poses(const Model& model, const Cholesky& rest_factor,
                                                    int mode_count, double strain) {
    const std::size_t vertex_count = model.rest_positions.size();
    const IndexLists components = find_connected_components(model.neighbors);
    std::vector<vec3d> modes(vertex_count * (rigid_mode_count + mode_count));
    std::minstd_rand engine;
    const auto draw_random = [&] { return (static_cast<double>(engine()) / std::minstd_rand::max()) - 0.5; };
    std::ranges::generate(modes, [&] { return vec3d{draw_random(), draw_random(), draw_random()}; });
    for (int iteration = 0; iteration < iteration_count; ++iteration) {
        for (std::size_t k = 0; k < modes.size(); ++k) {
            modes[k] = as_vec(model.inertia[k % vertex_count] * as_eigen(modes[k]));
        }
        rest_factor.solve(modes);
        for (int component_index = 0; component_index < components.size(); ++component_index) {
            orthonormalize(model, components[component_index], modes);
        }
    }
    std::vector<std::vector<vec3d>> poses(mode_count, model.rest_positions);
    for (int component_index = 0; component_index < components.size(); ++component_index) {
        const bool is_unconstrained =
            std::ranges::all_of(components[component_index], [&](int i) { return model.is_free(i); });
        for (int k = 0; k < mode_count; ++k) {
            displace_along_mode(
                model, components[component_index],
                std::span(modes).subspan((k + (is_unconstrained ? rigid_mode_count : 0)) * vertex_count),
                strain, poses[k]);
        }
    }
    return poses;
}

/// Greedy non-negative least squares: each iteration selects the vector that is best aligned with the
/// residual, refits the weights, and removes vectors whose weight is not positive.
std::vector<double> fit_cubature(std::span<const double> features, int feature_size, int max_sample_count) {
    const Eigen::Map<const MatrixXd> feature_matrix(features.data(), feature_size,
                                                    std::ssize(features) / feature_size);
    const VectorXd target = feature_matrix.rowwise().sum();
    VectorXd scales =
        (feature_matrix.colwise().norm().array() + std::numeric_limits<double>::min()).inverse();
    VectorXd residual = target;
    std::vector<Eigen::Index> selected;
    VectorXd fitted_weights;
    while (feature_matrix.cols() > 0 && std::ssize(selected) < max_sample_count &&
           residual.norm() > 0.01 * target.norm()) {
        Eigen::Index index = 0;
        if (!((feature_matrix.transpose() * residual).cwiseProduct(scales).maxCoeff(&index) > 0)) {
            break;
        }
        scales(index) = 0;
        selected.push_back(index);
        for (residual = target; !selected.empty(); selected.erase(selected.begin() + index)) {
            const MatrixXd selected_columns = feature_matrix(Eigen::all, selected);
            fitted_weights = MatrixXd(selected_columns.transpose().lazyProduct(selected_columns))
                                 .ldlt()
                                 .solve(selected_columns.transpose() * target);
            if (fitted_weights.minCoeff(&index) > 0) {
                residual -= selected_columns * fitted_weights;
                break;
            }
        }
    }
    std::vector<double> weights(feature_matrix.cols());
    for (int k = 0; k < std::ssize(selected); ++k) {
        weights[selected[k]] = fitted_weights(k);
    }
    return weights;
}

} // namespace weft::elastic
