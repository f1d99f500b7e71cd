#include "kernels/elastic/solvers/coarse_correction.hpp"

#include <bit>

namespace weft::elastic {
namespace {

/// Capacity for couplings. A densely packed solid touches about 12 others. Couplings beyond the capacity are
/// dropped, which only increases the CG step count.
constexpr std::int64_t couplings_per_component = 20;

using Keys = Array<const std::int64_t>;

/// The components that a contact term couples: side 0 is that of its first vertex, and side 1 that of its
/// last.
struct TermComponents {
    TermComponents(const Var<ContactTerm>& term, const Array<const int>& component_indices)
        : term(term), component_indices(component_indices),
          components(component_indices[term.vertices.x], component_indices[term.vertices.w]) {}

    Int get_component(const Int& side) const {
        return select(side == 0, components.x, select(components.x == components.y, -1, components.y));
    }

    /// Returns the term's vertex weights projected onto the four basis functions of the component on `side`.
    Vec4 project_weights(const Int& side, const Array<const vec4>& basis_values) const {
        Vec4 sum;
        for (int k = 0; k < 4; ++k) {
            sum += basis_values[term.vertices[k]] *
                   select(component_indices[term.vertices[k]] == get_component(side), term.weights[k], 0);
        }
        return sum;
    }

    Var<ContactTerm> term;
    Array<const int> component_indices;
    Vec2i components;
};

/// Multiplies block row `i` of `block` by the unknowns of `component_index`.
Vec3d multiply_block_row(const Array<const mat33d, 2>& blocks, const Int& block, const Int& i,
                         const Array<const vec3>& unknowns, const Int& component_index) {
    Vec3d sum;
    for (int j = 0; j < 4; ++j) {
        sum += blocks(block, 4 * i + j) * Vec3d(unknowns[4 * component_index + j]);
    }
    return sum;
}

/// Inverts a 12 x 12 matrix in place by Gauss-Jordan elimination. A planar component has null modes, whose
/// pivots vanish; their entries are set to zero.
void invert_in_place(const Array<double>& m) {
    Local<double> original_diagonal(12);
    for (const Int k : range(12)) {
        original_diagonal[k] = m[13 * k];
    }
    for (const Int k : range(12)) {
        const Double scale = select(m[13 * k] > 1e-9 * original_diagonal[k], 1 / m[13 * k], 0);
        m[13 * k] = 1;
        for (const Int j : range(12)) {
            m[12 * k + j] *= scale;
        }
        for (const Int i : range(12)) {
            WEFT_IF (i != k) {
                const Double factor = m[12 * i + k];
                m[12 * i + k] = 0;
                for (const Int j : range(12)) {
                    m[12 * i + j] -= factor * m[12 * k + j];
                }
            }
        }
    }
}

const Kernel evaluate_basis_kernel{
    "coarse_evaluate_basis(component_indices, anchor_vertices, extents, inertia, x, basis_values)",
    [](Array<const int> component_indices, Array<const int> anchor_vertices, Array<const double> extents,
       Array<const double> inertia, Array<const vec3d> x, Array<vec4> basis_values) {
    Vec4 values;
    WEFT_IF (inertia[tid()] > 0) {
        values = Vec4(1, Vec3((x[tid()] - x[anchor_vertices[component_indices[tid()]]]) /
                              extents[component_indices[tid()]]));
    }
    basis_values[tid()] = values;
}};

const Kernel assemble_elastic_blocks_kernel{
    "coarse_assemble_elastic_blocks(offsets, vertices, basis_values, field_products, blocks)",
    [](Array<const int> offsets, Array<const int> vertices, Array<const vec4> basis_values,
       Array<const mat33, 2> field_products, Array<mat33d, 2> blocks) {
    const auto [chunk, entry] = tid<2>();
    Mat33d sum;
    for (const Int k : get_list_range(offsets, chunk)) {
        const Double weight(component(Vec4(basis_values[vertices[k]]), entry >> 2));
        sum += Mat33d(field_products(entry & 3, vertices[k])) * weight;
    }
    blocks(chunk, entry) = sum;
}};

/// An entry is encoded as 4 * term index + 2 * row side + column side.
const Kernel compute_entry_keys_kernel{
    "coarse_compute_entry_keys(term_count, contact_terms, component_indices, component_count, keys, entries)",
    [](Array<const int> term_count, Array<const ContactTerm> contact_terms,
       Array<const int> component_indices, Int64 component_count, Array<std::int64_t> keys,
       Array<int> entries) {
    Int64 key = component_count * component_count;
    WEFT_IF (tid() < 4 * term_count[0]) {
        const TermComponents term_components(contact_terms[tid() >> 2], component_indices);
        const Vec2i block_index(term_components.get_component((tid() >> 1) & 1),
                                term_components.get_component(tid() & 1));
        key =
            select(min(block_index) >= 0, Int64(block_index.x) * component_count + Int64(block_index.y), key);
    }
    keys[tid()] = key;
    entries[tid()] = tid();
}};

const Kernel mark_segment_starts_kernel{"coarse_mark_segment_starts(keys, positions, is_segment_start)",
                                        [](Keys keys, Array<int> positions, Array<bool> is_segment_start) {
    positions[tid()] = tid();
    is_segment_start[tid()] = tid() == 0 || keys[tid()] != keys[tid() - 1];
}};

/// Sums each segment of entries into one coupling block. The last segment contains the inactive entries, and
/// its key is the sentinel of `coupling_keys`.
const Kernel assemble_couplings_kernel{
    "coarse_assemble_couplings(segment_count, segment_offsets, keys, entries, contact_terms, "
    "component_indices, basis_values, coupling_keys, blocks)",
    [](Array<const int> segment_count, Array<const int> segment_offsets, Keys keys, Array<const int> entries,
       Array<const ContactTerm> contact_terms, Array<const int> component_indices,
       Array<const vec4> basis_values, Array<std::int64_t> coupling_keys, Array<mat33d, 2> blocks) {
    const auto [coupling, i] = tid<2>();
    Int64 key = keys[keys.size() - 1];
    WEFT_IF (coupling + 1 < min(segment_count[0], coupling_keys.size())) {
        key = keys[segment_offsets[coupling]];
        std::array<Mat33d, 4> sums;
        for (const Int k : get_list_range(segment_offsets, coupling)) {
            const TermComponents term_components(contact_terms[entries[k] >> 2], component_indices);
            const Vec4d weights =
                Vec4d(term_components.project_weights(entries[k] & 1, basis_values)) *
                Double(component(term_components.project_weights((entries[k] >> 1) & 1, basis_values), i));
            for (int j = 0; j < 4; ++j) {
                sums.at(j) += Mat33d(term_components.term.stiffness) * weights[j];
            }
        }
        for (int j = 0; j < 4; ++j) {
            blocks(coupling, 4 * i + j) = sums.at(j);
        }
    }
    coupling_keys[coupling] = key;
}};

const Kernel compute_coupling_offsets_kernel{
    "coarse_compute_coupling_offsets(coupling_keys, coupling_offsets)",
    [](Keys coupling_keys, Array<int> coupling_offsets) {
    coupling_offsets[tid()] = lower_bound(coupling_keys, Int64(tid()) * Int64(coupling_offsets.size() - 1));
}};

const Kernel invert_diagonal_blocks_kernel{
    "coarse_invert_diagonal_blocks(elastic_blocks, coupling_keys, coupling_blocks, inverses)",
    [](Array<const mat33d, 2> elastic_blocks, Keys coupling_keys, Array<const mat33d, 2> coupling_blocks,
       Array<mat33d, 2> inverses) {
    const Int64 key = Int64(tid()) * Int64(elastic_blocks.extent(0) + 1);
    const Int coupling = lower_bound(coupling_keys, key);
    const auto get_dense_index = [](const Int& entry, int k) {
        return 12 * (3 * (entry >> 2) + k / 3) + 3 * (entry & 3) + k % 3;
    };
    Local<double> m(144);
    for (const Int entry : range(16)) {
        const Mat33d contact_block =
            select(coupling_keys[coupling] == key, coupling_blocks(coupling, entry), Mat33d());
        const Mat33d block = elastic_blocks(tid(), entry) + contact_block;
        for (int k = 0; k < 9; ++k) {
            m[get_dense_index(entry, k)] = block[k / 3][k % 3];
        }
    }
    invert_in_place(m);
    for (const Int entry : range(16)) {
        Mat33d block;
        for (int k = 0; k < 9; ++k) {
            block[k / 3][k % 3] = m[get_dense_index(entry, k)];
        }
        inverses(tid(), entry) = block;
    }
}};

const Kernel coarse_multiply_kernel{
    "coarse_multiply(elastic_blocks, coupling_offsets, coupling_keys, coupling_blocks, displacement, forces)",
    [](Array<const mat33d, 2> elastic_blocks, Array<const int> coupling_offsets, Keys coupling_keys,
       Array<const mat33d, 2> coupling_blocks, Array<const vec3> displacement, Array<vec3> forces) {
    const Int component_index = tid() >> 2;
    Vec3d sum = multiply_block_row(elastic_blocks, component_index, tid() & 3, displacement, component_index);
    for (const Int coupling : get_list_range(coupling_offsets, component_index)) {
        const Int other_component(coupling_keys[coupling] -
                                  Int64(component_index) * Int64(elastic_blocks.extent(0)));
        sum += multiply_block_row(coupling_blocks, coupling, tid() & 3, displacement, other_component);
    }
    forces[tid()] = Vec3(sum);
}};

const Kernel coarse_precondition_kernel{
    "coarse_precondition(inverses, forces, displacement)",
    [](Array<const mat33d, 2> inverses, Array<const vec3> forces, Array<vec3> displacement) {
    displacement[tid()] = Vec3(multiply_block_row(inverses, tid() >> 2, tid() & 3, forces, tid() >> 2));
}};

const Kernel coarse_restrict_kernel{"coarse_restrict(offsets, vertices, basis_values, forces, sums)",
                                    [](Array<const int> offsets, Array<const int> vertices,
                                       Array<const vec4> basis_values, Array<const vec3> forces,
                                       Array<vec3, 2> sums) {
    Mat<float, 4, 3> sum;
    for (const Int k : get_list_range(offsets, tid())) {
        sum += outer(Vec4(basis_values[vertices[k]]), Vec3(forces[vertices[k]]));
    }
    for (int j = 0; j < 4; ++j) {
        sums(tid(), j) = sum[j];
    }
}};

const Kernel coarse_prolong_kernel{"coarse_prolong(component_indices, basis_values, solution, displacement)",
                                   [](Array<const int> component_indices, Array<const vec4> basis_values,
                                      Array<const vec3d> solution, Array<vec3> displacement) {
    WEFT_IF (component_indices[tid()] >= 0) {
        Vec3d sum;
        for (int j = 0; j < 4; ++j) {
            sum += solution[4 * component_indices[tid()] + j] * Double(basis_values[tid()][j]);
        }
        displacement[tid()] += Vec3(sum);
    }
}};

} // namespace

CoarseCorrection::CoarseCorrection(const Problem& problem, const MeshComponents& components)
    : problem_(problem), components_(components), device_(problem.device()),
      basis_values_(device_, problem.x.size()), field_products_(device_, {4, problem.x.size()}),
      chunk_blocks_(device_, {components.chunks.size(), 16}),
      elastic_blocks_(device_, {components.size(), 16}), inverses_(device_, {components.size(), 16}),
      coupling_keys_(
          device_,
          (std::min<std::int64_t>(components.size(), couplings_per_component) * components.size()) + 1),
      coupling_offsets_(device_, components.size() + 1),
      coupling_blocks_(device_, {coupling_keys_.size(), 16}),
      chunk_forces_(device_, {components.chunks.size(), 4}), forces_(device_, {components.size(), 4}),
      solution_(device_, forces_.size()), step_count_(device_, 1), tolerance_(device_, 1, 0.03),
      cg_(device_, forces_.size(), [this](const Vectors& displacement, const Vectors& forces) {
          launch(coarse_multiply_kernel, displacement.size(), elastic_blocks_, coupling_offsets_,
                 coupling_keys_, coupling_blocks_, displacement, forces);
      }, [this](const Vectors& forces, const Vectors& displacement) {
          launch(coarse_precondition_kernel, forces.size(), inverses_, forces, displacement);
      }) {}

/// Sorting the entries by their pair of components produces one segment per coupling.
void CoarseCorrection::assemble_couplings() const {
    const ContactTerms& contact_terms = problem_.objective.contact.contact_terms();
    const std::int64_t size = (4 * contact_terms.terms.size()) + 1;
    const std::uint64_t component_count = components_.size();
    const DeviceArray<std::int64_t> keys(device_, size);
    const DeviceArray<int> entries(device_, size);
    const DeviceArray<int> positions(device_, size);
    const DeviceArray<bool> is_segment_start(device_, size);
    const DeviceArray<int> segment_offsets(device_, size);
    const DeviceArray<int> segment_count(device_, 1);
    launch(compute_entry_keys_kernel, size, contact_terms.term_count, contact_terms.terms,
           components_.component_indices, component_count, keys, entries);
    RadixSort(keys, entries)(keys, entries, std::bit_width(component_count * component_count));
    launch(mark_segment_starts_kernel, size, keys, positions, is_segment_start);
    compact(positions, is_segment_start, segment_offsets, segment_count);
    launch(assemble_couplings_kernel, {coupling_keys_.size(), 4}, segment_count, segment_offsets, keys,
           entries, contact_terms.terms, components_.component_indices, basis_values_, coupling_keys_,
           coupling_blocks_);
    launch(compute_coupling_offsets_kernel, coupling_offsets_.size(), coupling_keys_, coupling_offsets_);
}

void CoarseCorrection::assemble() const {
    launch(evaluate_basis_kernel, basis_values_.size(), components_.component_indices,
           components_.anchor_vertices, components_.extents, problem_.objective.inertia, problem_.x,
           basis_values_);
    problem_.objective.hessian.multiply_fields(basis_values_, field_products_);
    launch(assemble_elastic_blocks_kernel, chunk_blocks_.shape(), components_.chunks.offsets,
           components_.chunks.indices, basis_values_, field_products_, chunk_blocks_);
    components_.sum_chunks(chunk_blocks_, elastic_blocks_);
    assemble_couplings();
    launch(invert_diagonal_blocks_kernel, components_.size(), elastic_blocks_, coupling_keys_,
           coupling_blocks_, inverses_);
}

void CoarseCorrection::add_correction(const Vectors& forces, const Vectors& displacement) const {
    constexpr int max_step_count = 40;
    launch(coarse_restrict_kernel, components_.chunks.size(), components_.chunks.offsets,
           components_.chunks.indices, basis_values_, forces, chunk_forces_);
    components_.sum_chunks(chunk_forces_, forces_);
    cg_.initialize(Vectors(forces_.reshaped({forces_.size()})), solution_);
    cg_.iterate(solution_, tolerance_, max_step_count, step_count_);
    launch(coarse_prolong_kernel, displacement.size(), components_.component_indices, basis_values_,
           solution_, displacement);
}

} // namespace weft::elastic
