#pragma once

#include "codegen/cpu/lanes.hpp"

namespace weft::codegen::cpu {

/// Above this stride, in scalars, deinterleaving vectors with shuffles is slower than a gather.
inline constexpr int max_shuffle_stride = 16;

/// Returns the in-memory representation of `type`.
llvm::Type* get_memory_type(LaneBuilder& builder, Scalar type);

/// One memory access by a packet. At least one lane is active, and the offset is in bounds in every active
/// lane. Most arrays have a guard region of `guard_region_bytes` on each side, which inactive lanes may read.
struct Access {
    Scalar scalar = Scalar::Bool;
    /// In units of `scalar`: the distance between consecutive offsets, and the start and length of the
    /// accessed range within an element.
    int pitch = 1;
    int first = 0;
    int count = 1;
    llvm::Value* base = nullptr;
    llvm::Value* plane_stride = nullptr; ///< For a planar array, the distance between planes.
    bool local = false;                  ///< A local array stores one vector of lanes for each scalar.
    Lanes offset;
    llvm::Value* mask = nullptr;
    llvm::Value* offset_count = nullptr; ///< The array size, if it has no guard region.

    llvm::Align alignment() const { return llvm::Align(get_scalar_size(scalar)); }
    /// Returns whether the accessed scalars are contiguous in memory.
    bool is_contiguous() const { return plane_stride == nullptr && !local; }

    /// Emits the address of accessed scalar `component` at `element_offset`. For a local array, `lane`
    /// selects the lane; null selects lane 0.
    llvm::Value* emit_address(LaneBuilder& builder, llvm::Value* element_offset, int component,
                              llvm::Value* lane = nullptr) const;
};

/// Converts `values` to vectors in their in-memory representation.
LaneBuilder::Values to_memory_vectors(LaneBuilder& builder, llvm::ArrayRef<Lanes> values);

} // namespace weft::codegen::cpu
