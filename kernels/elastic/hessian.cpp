#include "kernels/elastic/hessian.hpp"

#include "kernels/elastic/host/eigen.hpp"
#include "kernels/elastic/laws.hpp"

namespace weft::elastic {
namespace {

constexpr int slice_height = 32;

/// Returns `block`, transposed if bit 0 of `source` is set.
Mat33 orient_block(const Mat33& block, const Int& source) {
    return select((source & 1) == 0, block, transpose(block));
}

/// The matrix row of the current thread in a launch over slices. The constructor returns from the kernel if
/// the row index is not less than `vertex_count`.
struct SliceRow {
    SliceRow(const Array<const int>& slice_offsets, const Int& vertex_count)
        : offsets(slice_offsets), lane(tid<2>()[1]), vertex(slice_height * tid<2>()[0] + lane) {
        WEFT_IF (vertex >= vertex_count) {
            WEFT_RETURN();
        }
    }

    range get_slots() const { return get_list_range(offsets, tid<2>()[0]); }

    Mat33 load_block(const Array<const float, 3>& blocks, const Int& slot) const {
        Mat33 block;
        for (int k = 0; k < 9; ++k) {
            block[k / 3][k % 3] = blocks(slot, k, lane);
        }
        return block;
    }

    Array<const int> offsets;
    Int lane, vertex;
};

const Kernel gather_edges_kernel{"gather_edges(offsets, sources, couplings, edge_blocks)",
                                 [](Array<const int> offsets, Array<const int> sources,
                                    Array<const mat33, 2> couplings, Array<mat33> edge_blocks) {
    Mat33 sum;
    for (const Int k : get_list_range(offsets, tid())) {
        sum += orient_block(couplings((sources[k] >> 1) & 7, sources[k] >> 4), sources[k]);
    }
    edge_blocks[tid()] = sum;
}};

const Kernel gather_rows_kernel{"gather_rows(offsets, edges, edge_blocks, inertia, blocks, diagonal)",
                                [](Array<const int> offsets, Array<const int, 2> edges,
                                   Array<const mat33> edge_blocks, Array<const double> inertia,
                                   Array<float, 3> blocks, Array<mat33> diagonal) {
    const SliceRow row(offsets, inertia.size());
    Mat33 sum = identity<3>() * Float(inertia[row.vertex]);
    for (const Int slot : row.get_slots()) {
        const Mat33 block = orient_block(edge_blocks[edges(slot, row.lane) >> 1], edges(slot, row.lane));
        for (int k = 0; k < 9; ++k) {
            blocks(slot, k, row.lane) = block[k / 3][k % 3];
        }
        sum -= block;
    }
    diagonal[row.vertex] = sum;
}};

const Kernel invert_diagonal_kernel{"invert_diagonal(inertia, diagonal)",
                                    [](Array<const double> inertia, Array<mat33> diagonal) {
    diagonal[tid()] = select(inertia[tid()] > 0, invert_block(Mat33(diagonal[tid()])), Mat33());
}};

/// Multiplies by displacement differences, so that rounding error in the blocks of a stiff body cannot exceed
/// its mass term.
const Kernel multiply_hessian_kernel{
    "multiply_hessian(offsets, neighbors, blocks, inertia, displacement, forces)",
    [](Array<const int> offsets, Array<const int, 2> neighbors, Array<const float, 3> blocks,
       Array<const double> inertia, Array<const vec3> displacement, Array<vec3> forces) {
    const SliceRow row(offsets, inertia.size());
    const Vec3 vertex_value = displacement[row.vertex];
    Vec3 sum = vertex_value * Float(inertia[row.vertex]);
    for (const Int slot : row.get_slots()) {
        sum += row.load_block(blocks, slot) * (displacement[neighbors(slot, row.lane)] - vertex_value);
    }
    forces[row.vertex] = select(inertia[row.vertex] > 0, sum, Vec3());
}};

const Kernel multiply_fields_kernel{
    "multiply_fields(offsets, neighbors, blocks, inertia, fields, field_products)",
    [](Array<const int> offsets, Array<const int, 2> neighbors, Array<const float, 3> blocks,
       Array<const double> inertia, Array<const vec4> fields, Array<mat33, 2> field_products) {
    const SliceRow row(offsets, inertia.size());
    const Vec4 vertex_value = fields[row.vertex];
    std::array<Mat33, 4> sums;
    for (const Int slot : row.get_slots()) {
        const Vec4 difference = fields[neighbors(slot, row.lane)] - vertex_value;
        for (int j = 0; j < 4; ++j) {
            sums.at(j) += row.load_block(blocks, slot) * difference[j];
        }
    }
    for (int j = 0; j < 4; ++j) {
        field_products(j, row.vertex) =
            sums.at(j) + identity<3>() * (vertex_value[j] * Float(inertia[row.vertex]));
    }
}};

const Kernel compute_residual_kernel{
    "compute_residual(forces, product)",
    [](Array<const vec3> forces, Array<vec3> product) { product[tid()] = forces[tid()] - product[tid()]; }};

/// Returns, for each entry of `neighbors.indices`, 2 * edge index + (1 if the neighbor has the lower vertex
/// index).
std::vector<int> number_directed_edges(const IndexLists& neighbors) {
    std::vector<int> edges(neighbors.indices.size());
    for (int i = 0, next = 0; i < neighbors.size(); ++i) {
        for (int k = neighbors.find_position(i, i); k < neighbors.offsets[i + 1]; ++k) {
            edges[k] = next++;
            edges[neighbors.find_position(neighbors.indices[k], i)] = next++;
        }
    }
    return edges;
}

/// Lists the element blocks that contribute to each edge. One extra edge has no sources; its zero block is
/// used for padding.
IndexLists build_edge_sources(const Model& model, const std::vector<int>& edges) {
    return IndexLists::build((edges.size() / 2) + 1, [&](const auto& add) {
        for (int element = 0; element < std::ssize(model.corners); ++element) {
            const vec4i& corners = model.corners[element];
            for (int k = 0; k < std::ssize(element_edges); ++k) {
                if (const auto [a, b] = element_edges.at(k); b < count_corners(corners)) {
                    const int edge = edges[model.neighbors.find_position(corners[a], corners[b])];
                    add(edge / 2, (16 * element) + (2 * k) + (edge % 2));
                }
            }
        }
    });
}

std::vector<int> compute_slice_offsets(const IndexLists& rows) {
    std::vector<int> offsets{0};
    for (int i = 0; i < rows.size(); ++i) {
        if (i % slice_height == 0) {
            offsets.push_back(offsets.back());
        }
        offsets.back() =
            std::max(offsets.back(), offsets[i / slice_height] + static_cast<int>(rows[i].size()));
    }
    return offsets;
}

/// Uploads `values`, which is parallel to `rows.indices`, in sliced ELLPACK layout.
DeviceArray<int, 2> upload_sliced(const Device& device, const IndexLists& rows,
                                  const std::vector<int>& values, int padding) {
    const std::vector<int> offsets = compute_slice_offsets(rows);
    std::vector<int> table(std::size_t{slice_height} * offsets.back(), padding);
    for (int i = 0; i < rows.size(); ++i) {
        for (std::size_t k = 0; k < rows[i].size(); ++k) {
            table[(slice_height * (offsets[i / slice_height] + k)) + (i % slice_height)] =
                values[rows.offsets[i] + k];
        }
    }
    return {device, {offsets.back(), slice_height}, table};
}

} // namespace

Hessian::Hessian(const Model& model, const Elements& elements, const DeviceArray<double>& inertia,
                 const ContactTerms& contact_terms)
    : model_(model), elements_(elements), contact_terms_(contact_terms), inertia_(inertia),
      directed_edges_(number_directed_edges(model.neighbors)),
      edge_sources_(inertia.device(), build_edge_sources(model, directed_edges_)),
      edge_blocks_(inertia.device(), edge_sources_.size()),
      slice_offsets_(inertia.device(), compute_slice_offsets(model.neighbors)),
      slice_shape_{slice_offsets_.size() - 1, slice_height},
      neighbors_(upload_sliced(inertia.device(), model.neighbors, model.neighbors.indices, 0)),
      edges_(upload_sliced(inertia.device(), model.neighbors, directed_edges_,
                           static_cast<int>(directed_edges_.size()))),
      blocks_(inertia.device(), {edges_.shape()[0], 9, slice_height}),
      diagonal_(inertia.device(), inertia.size()) {}

void Hessian::assemble(const Positions& x) const {
    elements_.compute_couplings(x);
    launch(gather_edges_kernel, edge_sources_.size(), edge_sources_.offsets, edge_sources_.indices,
           elements_.couplings, edge_blocks_);
    launch(gather_rows_kernel, slice_shape_, slice_offsets_, edges_, edge_blocks_, inertia_, blocks_,
           diagonal_);
    contact_terms_.add_diagonal(diagonal_);
    launch(invert_diagonal_kernel, x.size(), inertia_, diagonal_);
}

void Hessian::multiply(const Vectors& displacement, const Vectors& forces) const {
    launch(multiply_hessian_kernel, slice_shape_, slice_offsets_, neighbors_, blocks_, inertia_, displacement,
           forces);
    contact_terms_.add_product(displacement, forces);
}

void Hessian::compute_residual(const Vectors& forces, const Vectors& displacement,
                               const Vectors& residual) const {
    multiply(displacement, residual);
    launch(compute_residual_kernel, forces.size(), forces, residual);
}

void Hessian::multiply_fields(const DeviceArray<vec4>& fields,
                              const DeviceArray<mat33, 2>& field_products) const {
    launch(multiply_fields_kernel, slice_shape_, slice_offsets_, neighbors_, blocks_, inertia_, fields,
           field_products);
}

BlockMatrix Hessian::read() const {
    const std::vector<mat33> blocks = edge_blocks_.read();
    const std::vector<ContactTerm> contact_terms =
        contact_terms_.terms.read(0, contact_terms_.term_count.read()[0]);
    const IndexLists& neighbors = model_.neighbors;
    // Calls `add(row, column, block)` for each term. `block` is a callable, so that building the sparsity
    // pattern does not evaluate the blocks.
    const auto for_each_term = [&](const auto& add) {
        const auto add_if_free = [&](int i, int j, const auto& block) {
            if (model_.is_free(i) && model_.is_free(j)) {
                add(i, j, block);
            }
        };
        for (int i = 0; i < neighbors.size(); ++i) {
            Matrix3d diagonal_block = model_.inertia[i] * Matrix3d::Identity();
            for (int k = neighbors.offsets[i]; k < neighbors.offsets[i + 1]; ++k) {
                const Matrix3d stored = as_eigen(blocks[directed_edges_[k] / 2]);
                const Matrix3d block = directed_edges_[k] % 2 == 0 ? stored : stored.transpose();
                add_if_free(i, neighbors.indices[k], [&]() -> const Matrix3d& { return block; });
                diagonal_block -= block;
            }
            add_if_free(i, i,
                        [&]() -> Matrix3d { return (diagonal_block + diagonal_block.transpose()) / 2; });
        }
        for (const ContactTerm& term : contact_terms) {
            for (int k = 0; k < 16; ++k) {
                if (const double weight = double{term.weights[k / 4]} * term.weights[k % 4]; weight != 0) {
                    add_if_free(term.vertices[k / 4], term.vertices[k % 4],
                                [&]() -> Matrix3d { return weight * as_eigen(term.stiffness); });
                }
            }
        }
    };
    BlockMatrix matrix;
    matrix.pattern = IndexLists::build_sorted_unique(neighbors.size(), [&](const auto& add) {
        for_each_term([&](int i, int j, const auto& /*block*/) { add(i, j); });
    });
    matrix.blocks.resize(matrix.pattern.indices.size());
    for_each_term([&](int i, int j, const auto& block) {
        mat33d& sum = matrix.blocks[matrix.pattern.find_position(i, j)];
        sum = as_mat(as_eigen(sum) + block());
    });
    return matrix;
}

} // namespace weft::elastic
