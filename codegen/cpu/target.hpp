#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft::codegen::cpu {

struct Target {
    std::string name;
    std::string processor; ///< LLVM's CPU name.
    std::string features;
    int lane_count = 1; ///< The number of 32-bit lanes in a SIMD vector.
    /// The target has mask registers and efficient masked stores.
    bool has_mask_registers = false;
    /// One instruction selects any of 32 words for each of 16 lanes.
    bool has_wide_permute = false;

    /// Returns a cache key with every property that determines the machine code for given IR.
    std::string get_fingerprint() const;
};

/// Returns the instruction sets that the host processor supports, in descending order of vector width.
std::vector<Target> get_host_targets();

/// Returns the host target named `name`, or the one with the largest vector width if `name` is empty. Throws
/// `UserError` if the processor does not support it.
Target find_host_target(std::string_view name);

} // namespace weft::codegen::cpu
