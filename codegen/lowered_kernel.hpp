#pragma once

#include <weft/dsl/usage.hpp>

namespace weft::codegen {

/// The properties of one array argument that the generated code may assume.
struct ArraySpecialization {
    bool strided = false; ///< The elements are not contiguous in row-major order.
    /// Wrapped host memory, without a guard region that inactive lanes could read.
    bool has_no_guard_region = false;
    /// Struct-of-arrays layout: one plane for each component, `Size` scalars apart.
    bool planar = false;
    bool has_launch_row_counts = false; ///< The array's row counts are those of the launch domain.
    bool exclusive = false;             ///< No two packets update the same element concurrently.
    bool has_single_writer = false;     ///< Each element is updated by only one thread.
    /// Each thread owns one slice along the last dimension, and accesses a lane-interleaved local copy of it.
    bool staged = false;
    bool aligned = false; ///< Each element starts at a multiple of 16 bytes.
    /// The last extent if it is small, such as 3 for triangle indices; otherwise 0.
    std::uint8_t last_extent = 0;

    auto operator<=>(const ArraySpecialization&) const = default;
};

/// The launch properties that a kernel is specialized for. They exclude argument values, so a new array size
/// or scalar value needs no recompilation.
struct Variant {
    ir::LaunchKind kind = ir::LaunchKind::Grid;
    /// For a grid launch: the lane coordinate is the linear thread index, in row-major order.
    bool is_flat = false;
    int launch_rank = 1;
    bool arrays_overlap = true;
    /// A one-dimensional grid is executed as a two-dimensional one, whose inner extent is the kernel's
    /// `Usage::tid_divisor`. If `is_flat`, this only replaces the division by that value with a
    /// multiplication.
    bool is_delinearized = false;
    /// The inner extent is one thread, so every value is uniform and the generated code is scalar.
    bool is_scalar = false;
    int interleave_factor = 1; ///< The number of SIMD vectors in a CPU packet.
    bool gpu = false;
    /// The number of GPU lanes that execute one thread. A power of two.
    int lanes_per_thread = 1;
    std::vector<ArraySpecialization> arrays; ///< Indexed by parameter.

    /// Returns the entry of `arrays` for `symbol`, or the default values if there is none.
    ArraySpecialization get_array(int symbol) const {
        return symbol < std::ssize(arrays) ? arrays[symbol] : ArraySpecialization();
    }

    auto operator<=>(const Variant&) const = default;
};

/// The number of coordinates with which a back end identifies a thread. The lane coordinate varies across
/// vector lanes, and the others are uniform within a packet.
///
///     Grid          the launch's dimensions, in reverse order, unless `Variant::is_flat`
///     EachRow       the row, an unused coordinate, and the first row of its group
///     EachElement   the element, the row, and the first row of its group
inline constexpr int coordinate_count = 4;
inline constexpr int lane_coordinate = 0;
inline constexpr int row_coordinate = 1;
inline constexpr int group_coordinate = 2;
/// GPU only: the row's element count for `EachElement`, and otherwise the index among the lanes of one
/// thread.
inline constexpr int count_coordinate = 3;
inline constexpr int sublane_coordinate = 3;

/// Describes one 64-bit word of a launch's argument block, which the runtime fills in.
struct Slot {
    enum class Field : std::uint8_t {
        Component, ///< Component `index` of a scalar argument.
        Data,      ///< An array's address. The next slot is its `Size`.
        Size,      ///< The number of valid offsets from that address.
        Extent,    ///< The array's extent in dimension `index`.
        Stride,    ///< The stride of dimension `index` of a strided array, in offset units.
        Origin,    ///< The offset of a strided array's first element.
        Private,   ///< All ones if the array stores only the current group of rows; otherwise zero.
        Dimension, ///< The launch's extent in dimension `index`.
        /// `(n * Multiplier) >> Shift` equals `n / d` for `0 <= n < 2^31`. The divisor `d` is dimension
        /// `index` of the launch, or the kernel's `Usage::tid_divisor` if `index` is 0.
        Multiplier,
        Shift,
        Unused,    ///< Placeholder for a local array, so that slot indices equal symbol indices.
        Parameter, ///< A parameter of the traced function. `assign_argument_slots` removes these.
    };

    Field field = Field::Unused;
    int argument = 0;
    int index = 0;
    bool is_row_counts = false; ///< Refers to the row counts of the argument instead of its elements.

    auto operator<=>(const Slot&) const = default;
};

/// The source operation that a `check` instruction guards, for error messages.
struct CheckSite {
    enum class Kind : std::uint8_t { Read, Write, Update, Resize, Division, Index, Assertion };

    Kind kind = Kind::Read;
    /// A symbol of the traced function, or for `Index` and `Assertion` an index into its `texts`.
    int symbol = 0;
    int dimension = 0;
    int line = 0;
};

/// The numbers of loops that `distribute_loops` distributed across lanes and left serial.
struct LoopCounts {
    int distributed = 0;
    int serial = 0;
};

/// How back ends address a flat array.
struct ArrayLayout : ArraySpecialization {
    int offset_unit = 0; ///< The number of bytes between consecutive offsets.
};

/// A kernel in the IR subset that back ends accept: flat arrays, explicit checks, and only operations with
/// identical semantics on all processors. Each access covers contiguous scalars of one type. Symbol `s`
/// corresponds to word `s` of the argument block.
struct LoweredKernel {
    /// Creates the input of the first pass, in which every parameter has a `Parameter` slot.
    LoweredKernel(ir::Function traced, Variant kernel_variant);

    ir::SymbolId add_symbol(const Slot& slot, ir::Symbol symbol);
    ArrayLayout get_layout(ir::SymbolId array) const;
    /// Returns the `Size` slot of `array`, which must be a `Data` slot.
    static ir::SymbolId get_size_symbol(ir::SymbolId array) { return ir::SymbolId(array + 1); }

    ir::Function function;
    Variant variant;
    std::vector<Slot> slots;
    std::vector<CheckSite> sites;
    LoopCounts loop_counts; ///< Set if `variant.lanes_per_thread` exceeds 1.
};

/// Prints the function and the layouts of its arrays.
std::string to_string(const LoweredKernel& kernel);

} // namespace weft::codegen
