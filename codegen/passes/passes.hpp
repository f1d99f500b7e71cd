#pragma once

#include "codegen/lowered_kernel.hpp"

/// Each pass transforms a function into an equivalent one. `lower.cpp` defines the pass order.
namespace weft::codegen {

class Definitions;

/// Contracts each single-use floating-point product with the addition or subtraction that uses it into an
/// FMA. This runs once, on the unoptimized kernel. Back ends disable contraction, so all of them round
/// identically.
ir::Function contract_multiply_add(ir::Function function);

/// Replaces each `Custom` instruction with its outputs. Run it after contraction: `Custom` prevents
/// contraction across it, so that a kernel and its adjoint round identically.
ir::Function remove_custom_gradients(ir::Function function);

/// Expands elementary functions such as `sin` and `exp` into basic operations, identically for all back ends.
ir::Function expand_elementary_functions(ir::Function function);

/// Inserts a `LoweredCheck` before each subscript, resize and integer division that may fail, replaces each
/// `Check` with one, and fills `kernel.sites`. Later passes add only accesses that cannot fail.
void insert_checks(LoweredKernel& kernel, const ir::Usage& usage);

/// Replaces each atomic on a local array, or on an element with a single writer, with a load and a store.
void demote_private_atomics(LoweredKernel& kernel);

/// Redirects the accesses to each `staged` array to a local copy of the thread's slice, which is filled at
/// function entry and written back at each `return`.
void stage_array_slices(LoweredKernel& kernel);

/// Replaces `tid`, `row` and `element` with the coordinates that a back end supplies, and delinearizes `tid /
/// n` and `tid % n`.
void lower_thread_indices(LoweredKernel& kernel, const ir::Usage& usage);

/// Returns whether `lower_thread_indices` replaces `division`, which then needs no check of its divisor.
bool is_delinearized_division(const ir::Instr& division, const Variant& variant, const ir::Usage& usage,
                              const Definitions& definitions);

/// Replaces subscripts with offsets into one-dimensional arrays, extents with argument slots, and row counts
/// and `resize` with accesses to the array of counts.
void flatten_storage(LoweredKernel& kernel, const ir::Usage& usage);

/// Splits each load and store of a struct, in a one-dimensional array, at padding and at changes of scalar
/// type.
ir::Function split_struct_accesses(ir::Function function);

/// Gives each used component of a scalar parameter its own slot, names all slots, and removes the parameters
/// of the traced function.
void assign_argument_slots(LoweredKernel& kernel);

/// Expands the atomics that not all devices support into compare-and-swap loops: those on narrow types, and
/// floating-point minimum and maximum.
ir::Function expand_atomics(ir::Function function);

/// Expands conversions to and from f16 into integer operations. Back ends then treat f16 as a 16-bit integer.
ir::Function expand_half_floats(ir::Function function);

/// Defines the result of operations that trap or differ between processors: out-of-range conversions,
/// oversized shift counts, and division by 0 or -1. Afterwards every pure operation is safe to speculate.
ir::Function expand_arithmetic(ir::Function function);

/// Replaces floating-point `min` and `max` with selects that have the NaN semantics of the opcode table.
ir::Function expand_float_min_max(ir::Function function);

/// Eliminates redundant operations, checks and loads, and forwards stored values to loads. A load is
/// redundant only if no write that may alias it intervenes.
ir::Function eliminate_common_subexpressions(ir::Function function);

/// Removes the checks that dominating conditions and loop bounds prove to succeed.
ir::Function eliminate_bounds_checks(ir::Function function);

/// If-conversion: replaces branches whose arms are short and pure with selects, which are cheaper than
/// masking. `speculates_division` is false on a GPU, where division and square root call a slow path for
/// special operands, which the enclosing branch usually excludes.
ir::Function convert_ifs_to_selects(ir::Function function, bool speculates_division);

/// Removes values that no side effect depends on. Checks must already be explicit, because unused loads are
/// removed.
ir::Function eliminate_dead_code(ir::Function function);

/// Loop-invariant code motion: moves invariant loads and checks before the loop, guarded by a copy of the
/// loop condition. LLVM and NVRTC hoist arithmetic, but not instructions that may fault or alias.
ir::Function hoist_loop_invariants(ir::Function function);

/// Promotes the element at `tid` of each of the first `array_count` parameters to SSA values, with one load
/// at function entry and one store at exit. Every access to these arrays must be at `tid`, and the only
/// `return` must be the last instruction.
ir::Function promote_elements(ir::Function function, int array_count);

/// For a GPU kernel over `each_element`: uses `0 <= element < count` to remove checks, and to replace the
/// wrapped index of a neighbor with one select.
ir::Function simplify_row_indices(ir::Function function);

/// Groups independent loads after their checks. On a GPU a check is a branch, and NVRTC does not move loads
/// above a branch, so loads that alternate with checks would be serialized.
ir::Function batch_loads(ir::Function function);

/// Rewrites `kernel` so that `Variant::lanes_per_thread` GPU lanes execute each thread, distributes the
/// iterations of counted loops across those lanes, and sets `loop_counts`. Loop-carried values are still
/// computed in iteration order. `kernel` must contain no atomics or prints.
void distribute_loops(LoweredKernel& kernel);

} // namespace weft::codegen
