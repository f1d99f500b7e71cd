#include "kernels/elastic/rest_preconditioner.hpp"

#include <weft/runtime/memory.hpp>

#include <format>

namespace weft::elastic {
namespace {

constexpr int min_cluster_size = 32;

const Kernel compute_rotations_kernel{
    "compute_rotations(offsets, incident_corners, deformation_gradients, rotations)",
    [](Array<const int> offsets, Array<const int> incident_corners, Array<const mat33> deformation_gradients,
       Array<mat33> rotations) {
    Mat33 sum;
    for (const Int k : get_list_range(offsets, tid())) {
        sum += deformation_gradients[incident_corners[k] >> 2];
    }
    const SingularValues polar = svd3(sum);
    rotations[tid()] = polar.u * transpose(polar.v);
}};

const Kernel restrict_kernel{"rest_restrict(offsets, vertices, weights, rotations, forces, values)",
                             [](Array<const int> offsets, Array<const int> vertices,
                                Array<const float> weights, Array<const mat33> rotations,
                                Array<const vec3> forces, Array<vec3> values) {
    Vec3 sum;
    for (const Int k : get_list_range(offsets, tid())) {
        sum += forces[vertices[k]] * rotations[vertices[k]] * weights[k];
    }
    values[tid()] = sum;
}};

const Kernel prolong_kernel{
    "rest_prolong(offsets, solution_indices, weights, rotations, values, compliance, forces, displacement)",
    [](Array<const int> offsets, Array<const int> solution_indices, Array<const float> weights,
       Array<const mat33> rotations, Array<const vec3> values, Array<const float> compliance,
       Array<const vec3> forces, Array<vec3> displacement) {
    Vec3 sum;
    for (const Int k : get_list_range(offsets, tid())) {
        sum += values[solution_indices[k]] * weights[k];
    }
    displacement[tid()] = rotations[tid()] * sum + forces[tid()] * compliance[tid()];
}};

Basis map_to_solution_indices(Basis basis, const LevelSolver& level_solver) {
    for (int& unknown : basis.unknowns.indices) {
        unknown = level_solver.get_solution_index(unknown);
    }
    return basis;
}

} // namespace

RestFactor::RestFactor(const BlockMatrix& hessian, std::span<const vec3d> rest_positions, double max_bytes,
                       const HostExecutor& executor)
    : basis(Basis::make_identity(hessian.pattern)), compliance(rest_positions.size()) {
    executor.report_progress("computing the elimination order");
    dissection = std::make_unique<Dissection>(hessian.pattern);
    BlockMatrix coarse_hessian;
    for (int size = min_cluster_size; LevelSolver::estimate_bytes(*dissection) > max_bytes; size *= 2) {
        if (size > 2 * std::ssize(rest_positions)) {
            throw UserError(std::format("\"rest_memory\" is {}, but the scene requires at least {}",
                                        format_bytes(max_bytes),
                                        format_bytes(LevelSolver::estimate_bytes(*dissection))));
        }
        executor.report_progress("clustering the vertices");
        is_clustered = true;
        basis = Basis::make_clustered(hessian.pattern, rest_positions, size);
        coarse_hessian = basis.project(hessian);
        *dissection = Dissection(coarse_hessian.pattern);
    }
    for (int i = 0; is_clustered && i < hessian.pattern.size(); ++i) {
        if (!hessian.pattern[i].empty()) {
            const mat33d& diagonal_block = hessian.blocks[hessian.pattern.find_position(i, i)];
            compliance[i] =
                static_cast<float>(1 / (diagonal_block[0][0] + diagonal_block[1][1] + diagonal_block[2][2]));
        }
    }
    if (const double bytes = 2 * LevelSolver::estimate_bytes(*dissection);
        bytes > static_cast<double>(get_available_host_memory())) {
        throw OutOfMemory(std::format(
            "computing the rest factorization would need {} of host memory; lower \"rest_memory\"",
            format_bytes(bytes)));
    }
    cholesky = std::make_unique<Cholesky>(is_clustered ? coarse_hessian : hessian, *dissection, executor);
}

RestPreconditioner::RestPreconditioner(const Device& device, const RestFactor& factor,
                                       const HostExecutor& executor)
    : is_clustered(factor.is_clustered), rotations(device, std::ssize(factor.compliance)),
      solve_count(device, 1), level_solver_(device, *factor.cholesky, executor),
      restriction_(device, factor.basis.transpose()),
      prolongation_(device, map_to_solution_indices(factor.basis, level_solver_)),
      compliance_(device, factor.compliance) {}

void RestPreconditioner::update_rotations(const Elements& elements) const {
    launch(compute_rotations_kernel, rotations.size(), elements.incident_corners.offsets,
           elements.incident_corners.indices, elements.deformation_gradients, rotations);
}

void RestPreconditioner::apply(const Vectors& forces, const Vectors& displacement) const {
    launch(restrict_kernel, restriction_.lists.size(), restriction_.lists.offsets, restriction_.lists.indices,
           restriction_.weights, rotations, forces, level_solver_.values());
    level_solver_.solve();
    launch(prolong_kernel, displacement.size(), prolongation_.lists.offsets, prolongation_.lists.indices,
           prolongation_.weights, rotations, level_solver_.values(), compliance_, forces, displacement);
    increment_counter(solve_count);
}

} // namespace weft::elastic
