#include "kernels/elastic/solvers/subspaces.hpp"

#include "kernels/elastic/host/cubature.hpp"
#include "kernels/elastic/host/eigen.hpp"

#include <Eigen/LU>

#include <algorithm>
#include <map>

namespace weft::elastic {
namespace {

constexpr int max_sample_count = 6;
constexpr int training_mode_count = 6;
constexpr double training_strain = 0.2;
constexpr int batch_size = 4096;
/// Bounds the work for a vertex that has a neighbor of very high valence.
constexpr std::size_t max_candidate_count = 256;

/// Displacements are relative to the first corner, which avoids cancellation between the terms of a stiff
/// element.
const Kernel reduce_samples_kernel{"reduce_samples(samples, rotations, couplings, reduced_blocks)",
                                   [](Array<const Sample> samples, Array<const mat33> rotations,
                                      Array<const mat33, 2> couplings, Array<mat33> reduced_blocks) {
    const Var<Sample> sample = samples[tid()];
    std::array u{sample.block0, sample.block1, sample.block2, sample.block3};
    for (int k = 3; k >= 0; --k) {
        u.at(k) = rotations[sample.corners[k]] * u.at(k) - rotations[sample.corners.x] * sample.block0;
    }
    u[0] = Mat33();
    Mat33 sum;
    for (int edge = 0; const auto [a, b] : element_edges) {
        const Mat33 block = couplings(edge++, sample.element);
        sum += (transpose(u.at(a)) * block - transpose(block * u.at(b))) * (u.at(b) - u.at(a));
    }
    reduced_blocks[tid()] = sum;
}};

/// Returns the elements incident to `vertex`, followed by those of its neighbors whose blocks are in the
/// selected inverse. The subspace's strain decays with the squared distance, so these elements account for
/// most of the change in UᵀHU.
std::vector<Sample> collect_candidates(const Model& model, const SelectedInverse& inverse, int vertex) {
    std::vector<int> elements;
    const auto add_incident_elements = [&](int corner) {
        for (const int incident_corner : model.incident_corners[corner]) {
            if (corner != vertex && elements.size() >= max_candidate_count) {
                return;
            }
            if (corner == vertex || !std::ranges::contains(elements, incident_corner >> 2)) {
                elements.push_back(incident_corner >> 2);
            }
        }
    };
    add_incident_elements(vertex);
    std::ranges::for_each(model.neighbors[vertex], add_incident_elements);

    std::map<int, std::optional<mat33d>> block_cache;
    std::vector<Sample> samples;
    for (const int element : elements) {
        const vec4i corners = model.corners[element];
        std::vector<mat33> blocks;
        for (const int corner : {corners.x, corners.y, corners.z, corners.w}) {
            const auto [entry, inserted] = block_cache.try_emplace(corner);
            entry->second = inserted ? compute_subspace_block(inverse, corner, vertex) : entry->second;
            if (entry->second) {
                blocks.push_back(as_mat<float>(as_eigen(*entry->second)));
            }
        }
        if (blocks.size() == 4) {
            samples.push_back({element, corners, blocks[0], blocks[1], blocks[2], blocks[3]});
        }
    }
    return samples;
}

/// Returns the reduced blocks, indexed by pose and then by sample.
std::vector<std::vector<mat33>> reduce_in_poses(const Problem& problem, const std::vector<Positions>& poses,
                                                const std::vector<Sample>& samples) {
    const DeviceArray<Sample> device_samples(problem.device(), samples);
    const DeviceArray<mat33> reduced_blocks(problem.device(), device_samples.size());
    std::vector<std::vector<mat33>> results;
    for (const Positions& pose : poses) {
        problem.objective.elements.compute_gradients(pose);
        problem.objective.elements.compute_couplings(pose);
        problem.preconditioner.update_rotations(problem.objective.elements);
        reduce_samples(problem, device_samples, reduced_blocks);
        results.push_back(reduced_blocks.read());
    }
    return results;
}

/// Returns a feature vector for each sample in [`first`, `end`): its scaled block in pose 0, which is the
/// rest pose, followed by the change of that block in each other pose.
std::vector<double> build_features(const std::vector<std::vector<mat33>>& blocks_by_pose, int first,
                                   int end) {
    std::vector<double> features;
    for (int k = first; k < end; ++k) {
        const Matrix3d rest_block = as_eigen(blocks_by_pose[0][k]);
        for (std::size_t pose = 0; pose < blocks_by_pose.size(); ++pose) {
            const Matrix3d change = pose == 0 ? Matrix3d(training_strain * rest_block)
                                              : as_eigen(blocks_by_pose[pose][k]) - rest_block;
            features.insert(features.end(), {change(0, 0), change(1, 1), change(2, 2), change(0, 1),
                                             change(0, 2), change(1, 2)});
        }
    }
    return features;
}

} // namespace

std::optional<mat33d> compute_subspace_block(const SelectedInverse& inverse, int corner, int vertex) {
    const std::optional<mat33d> block = inverse.get_block(corner, vertex);
    return block ? std::optional(
                       as_mat(as_eigen(*block) * as_eigen(*inverse.get_block(vertex, vertex)).inverse()))
                 : block;
}

void reduce_samples(const Problem& problem, const DeviceArray<Sample>& samples,
                    const DeviceArray<mat33>& reduced_blocks) {
    launch(reduce_samples_kernel, samples.size(), samples, problem.preconditioner.rotations,
           problem.objective.elements.couplings, reduced_blocks);
}

Subspaces::Subspaces(const Problem& problem, const RestFactor& factor, const HostExecutor& executor) {
    const Model& model = problem.model;
    const SelectedInverse inverse(*factor.cholesky, executor);
    executor.report_progress("computing the lowest eigenmodes");
    std::vector<Positions> poses{{problem.device(), model.rest_positions}};
    for (const std::vector<vec3d>& pose :
         compute_modal_poses(model, *factor.cholesky, training_mode_count, training_strain)) {
        poses.emplace_back(problem.device(), pose);
    }
    for (int first = 0; first < model.vertex_count(); first += batch_size) {
        executor.report_progress("fitting the Cubature weights",
                                 static_cast<double>(first) / model.vertex_count());
        const int batch_vertex_count = std::min(batch_size, model.vertex_count() - first);
        std::vector<std::vector<Sample>> candidates(batch_vertex_count);
        executor.parallel_for(batch_vertex_count, [&](int k) {
            candidates[k] = model.is_free(first + k) ? collect_candidates(model, inverse, first + k)
                                                     : std::vector<Sample>();
        });
        std::vector<Sample> batch_samples;
        std::vector<int> candidate_offsets;
        for (const std::vector<Sample>& vertex_candidates : candidates) {
            candidate_offsets.push_back(static_cast<int>(batch_samples.size()));
            batch_samples.append_range(vertex_candidates);
        }
        const std::vector<std::vector<mat33>> blocks_by_pose = reduce_in_poses(problem, poses, batch_samples);

        std::vector<std::vector<double>> candidate_weights(batch_vertex_count);
        executor.parallel_for(batch_vertex_count, [&](int k) {
            const int incident_count =
                static_cast<int>(std::min(model.incident_corners[first + k].size(), candidates[k].size()));
            candidate_weights[k] =
                fit_cubature(build_features(blocks_by_pose, candidate_offsets[k] + incident_count,
                                            candidate_offsets[k] + static_cast<int>(candidates[k].size())),
                             6 * static_cast<int>(poses.size()), max_sample_count);
            candidate_weights[k].insert(candidate_weights[k].begin(), incident_count, 1);
        });
        for (int k = 0; k < batch_vertex_count; ++k) {
            Matrix3d remainder = Matrix3d::Identity();
            if (model.is_free(first + k)) {
                remainder = as_eigen(*inverse.get_block(first + k, first + k)).inverse();
            }
            rest_blocks.push_back(as_mat<float>(remainder));
            for (std::size_t j = 0; j < candidate_weights[k].size(); ++j) {
                if (candidate_weights[k][j] > 0) {
                    samples.push_back(candidates[k][j]);
                    weights.push_back(static_cast<float>(candidate_weights[k][j]));
                    remainder -=
                        candidate_weights[k][j] * as_eigen(blocks_by_pose[0][candidate_offsets[k] + j]);
                }
            }
            remainders.push_back(as_mat<float>(remainder));
            offsets.push_back(static_cast<int>(samples.size()));
        }
    }
}

} // namespace weft::elastic
