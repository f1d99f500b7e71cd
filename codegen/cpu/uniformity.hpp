#pragma once

#include <weft/dsl/ir.hpp>

#include <optional>
#include <unordered_set>

namespace weft::codegen::cpu {

/// How a value varies across the lanes that are active at its uses.
struct Uniformity {
    /// The value in lane k is that of lane 0 plus `k * stride`. Only 32-bit integers have a nonzero stride.
    std::optional<std::uint32_t> stride;

    bool is_uniform() const { return stride == 0U; }
    bool is_varying() const { return !stride; }
    bool operator==(const Uniformity&) const = default;
};

struct UniformityInfo {
    std::vector<Uniformity> by_value;
    /// The branches and loops in which active lanes may take different paths.
    std::unordered_set<const ir::Instr*> divergent;
};

/// Classifies every value of a lowered kernel as uniform, linear or varying.
UniformityInfo analyze_uniformity(const ir::Function& function);

} // namespace weft::codegen::cpu
