#pragma once

#include "codegen/cuda/stages.hpp"
#include "runtime/core/operations.hpp"

#include <map>

namespace weft::runtime::cuda {

/// The location of a block's row of each private array of a fusion group.
struct PrivateLayout {
    std::map<const Storage*, codegen::cuda::Operand> addresses; ///< `Shared` or `Scratch`.
    std::int64_t shared_bytes = 0;
    std::int64_t scratch_bytes = 0;
    /// The group's stages, plus a fill launch for each array that could otherwise be read before it is
    /// written.
    Operations stages;
};

/// Arrays with disjoint live ranges reuse memory. Those with the most accesses per byte are allocated in
/// shared memory, up to `max_shared_bytes`, and the others in the scratch area.
PrivateLayout allocate_private_arrays(const FusionGroup& group, std::int64_t max_shared_bytes);

} // namespace weft::runtime::cuda
