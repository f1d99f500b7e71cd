// Vertex block descent (Chen et al.): block Gauss-Seidel in which each vertex takes a Newton step with all
// other vertices fixed.

#include "kernels/elastic/laws.hpp"
#include "kernels/elastic/solvers/solver.hpp"

namespace weft::elastic {
namespace {

/// Chooses the number of sweeps in the next batch. The convergence test and the line search cost several
/// sweeps, so the batch size grows with `sweep_count`. Contact is linearized once per batch, so batches with
/// contact are shorter.
const Kernel plan_sweeps_kernel{
    "plan_sweeps(contact_term_count, max_sweep_count, sweep_count, remaining_sweep_count)",
    [](Array<const int> contact_term_count, Int max_sweep_count, Array<int> sweep_count,
       Array<int> remaining_sweep_count) {
    remaining_sweep_count[0] = min(clamp(sweep_count[0] / 16, 1, select(contact_term_count[0] > 0, 8, 64)),
                                   max_sweep_count - sweep_count[0]);
    sweep_count[0] = sweep_count[0] + remaining_sweep_count[0];
}};

const Kernel solve_vertex_blocks_kernel{
    "solve_vertex_blocks(order, color_offset, offsets, incident_corners, tets, triangles, hinges, inertia, "
    "inertial_positions, start, contact_gradients, contact_blocks, x)",
    [](Array<const int> order, Int color_offset, Array<const int> offsets, Array<const int> incident_corners,
       Array<const Simplex> tets, Array<const Simplex> triangles, Array<const Hinge> hinges,
       Array<const double> inertia, Array<const vec3d> inertial_positions, Array<const vec3d> start,
       Array<const vec3d> contact_gradients, Array<const mat33> contact_blocks, Array<vec3d> x) {
    const Int i = order[color_offset + tid()];
    Mat33d block(contact_blocks[i]);
    Vec3d gradient =
        (x[i] - inertial_positions[i]) * inertia[i] + contact_gradients[i] + block * (x[i] - start[i]);
    block += identity<3, double>() * inertia[i];
    for (const Int k : get_list_range(offsets, i)) {
        const Int element = incident_corners[k] >> 2;
        const auto add = [&](const MaterialLaw auto& law) {
            gradient += law.compute_gradient(incident_corners[k] & 3);
            block += law.compute_diagonal_block(incident_corners[k] & 3);
        };
        WEFT_IF (element < tets.size()) {
            add(Solid(tets[element], x));
        } else WEFT_IF (element < tets.size() + triangles.size()) {
            add(Membrane(triangles[element - tets.size()], x));
        } else {
            add(Bending(hinges[element - tets.size() - triangles.size()], x));
        }
    }
    x[i] = x[i] - invert_block(block) * gradient;
}};

const Kernel subtract_start_kernel{
    "subtract_start(start, result)",
    [](Array<const vec3d> start, Array<vec3d> result) { result[tid()] -= start[tid()]; }};

class BlockDescent final : public Solver {
public:
    BlockDescent(const Problem& problem, int max_sweep_count)
        : problem_(problem), max_sweep_count_(max_sweep_count), colors_(color_vertices(problem.model)),
          order_(problem.device(), colors_.indices), remaining_sweep_count_(problem.device(), 1),
          contact_gradients_(problem.device(), problem.x.size()),
          contact_blocks_(problem.device(), problem.x.size()) {}

    void compute_direction(const Positions& direction) override {
        const Objective& objective = problem_.objective;
        const Elements& elements = objective.elements;
        const ContactTerms& contact_terms = objective.contact.contact_terms();
        fill(contact_gradients_, {});
        fill(contact_blocks_, {});
        contact_terms.add_gradient(contact_gradients_);
        contact_terms.add_diagonal(contact_blocks_);
        copy(problem_.x, direction);
        launch(plan_sweeps_kernel, 1, contact_terms.term_count, max_sweep_count_, problem_.iteration_count,
               remaining_sweep_count_);
        problem_.device().repeat_while(remaining_sweep_count_, [&] {
            for (int color = 0; color < colors_.size(); ++color) {
                launch(solve_vertex_blocks_kernel, std::ssize(colors_[color]), order_, colors_.offsets[color],
                       elements.incident_corners.offsets, elements.incident_corners.indices, elements.tets,
                       elements.triangles, elements.hinges, objective.inertia, objective.inertial_positions,
                       problem_.x, contact_gradients_, contact_blocks_, direction);
            }
            increment_counter(remaining_sweep_count_, -1);
        });
        launch(subtract_start_kernel, direction.size(), problem_.x, direction);
    }

private:
    const Problem& problem_;
    int max_sweep_count_;
    IndexLists colors_;
    DeviceArray<int> order_, remaining_sweep_count_;
    Positions contact_gradients_;
    DeviceArray<mat33> contact_blocks_;
};

} // namespace

IndexLists color_vertices(const Model& model) {
    std::vector<int> colors(model.rest_positions.size(), -1);
    std::vector<int> last_conflict; // Per color: the last vertex that had a neighbor of that color.
    for (int i = 0; i < model.vertex_count(); ++i) {
        for (const int neighbor : model.neighbors[i]) {
            if (colors[neighbor] >= 0) {
                last_conflict[colors[neighbor]] = i;
            }
        }
        if (model.is_free(i)) {
            colors[i] = static_cast<int>(std::ranges::find_if(last_conflict, [&](int v) { return v != i; }) -
                                         last_conflict.begin());
            last_conflict.resize(std::max<std::size_t>(last_conflict.size(), colors[i] + 1), -1);
        }
    }
    return IndexLists::build(last_conflict.size(), [&](const auto& add) {
        for (int i = 0; i < model.vertex_count(); ++i) {
            if (model.is_free(i)) {
                add(colors[i], i);
            }
        }
    });
}

std::unique_ptr<Solver> make_block_descent(const Problem& problem, int max_sweep_count) {
    return std::make_unique<BlockDescent>(problem, max_sweep_count);
}

} // namespace weft::elastic
