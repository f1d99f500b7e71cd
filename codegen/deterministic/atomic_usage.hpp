#pragma once

#include <weft/dsl/ir.hpp>

#include <set>

namespace weft::codegen::deterministic {

/// A set of subscripts `stride * coordinate + offset`, where `coordinate` is the thread's index along
/// `dimension` of the launch. In a launch over rows, dimension 0 is the row and dimension 1 is the element.
struct AffineIndex {
    static constexpr int no_dimension = -1;

    int dimension = no_dimension; ///< `no_dimension` if the subscripts do not have this form.
    std::int64_t stride = 1;
    std::int64_t min_offset = 0;
    std::int64_t max_offset = 0;

    void merge(const AffineIndex& other);
    /// Returns true if threads that differ in `launch_dimension`, which has `extent`, share no subscript.
    bool separates_threads(int launch_dimension, std::int64_t extent) const;
};

/// The accesses to one array parameter.
struct ArrayAccesses {
    /// One entry per dimension of the array, including the row dimension. Empty if there is no access.
    std::vector<AffineIndex> indices;
    /// The opcodes that access each component. An atomic whose result is used also counts as a `Load`.
    std::vector<std::set<ir::Op>> component_ops;
    /// The source line of the first atomic on each component.
    std::vector<std::optional<int>> atomic_lines;
};

/// Consecutive floating-point components of an array's elements that atomic additions update.
struct SumTarget {
    int symbol = 0;
    int first_component = 0;
    Type type; ///< A scalar, or a vector of the components.
    /// An *update* is a sequence of atomic additions to distinct components of one element. This is the
    /// number of updates in the IR.
    int update_count = 0;
    bool is_updated_in_loop = false;
};

/// The launch-independent analysis of a kernel's atomics.
struct AtomicUsage {
    explicit AtomicUsage(const ir::Function& kernel);

    /// Returns the index in `sum_targets` of the target of `instr`, if that is a floating-point atomic
    /// addition to a parameter.
    std::optional<std::size_t> find_sum_target(const ir::Instr& instr) const;

    std::vector<ArrayAccesses> arrays; ///< Indexed by parameter.
    std::vector<SumTarget> sum_targets;
    std::set<ir::ValueId> update_ends; ///< The result of the last atomic addition of each update.
};

/// Returns the rank of the array that is passed for `parameter`, which includes the row dimension.
int get_argument_rank(const ir::Symbol& parameter);

} // namespace weft::codegen::deterministic
