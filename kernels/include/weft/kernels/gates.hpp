#pragma once

#include <weft/kernels/generator.hpp>

#pragma GCC visibility push(default)

/// Drone courses: separation of overlapping gates, gate frames and validation.
namespace weft {

struct GateSettings {
    double gate_radius = 0.025;
    int gate_solve_iters = 8;
    double gate_width = 0;
    int min_gates = 4;
    int max_gates = 32;
    std::string gate_ordering = "ccw";
    int attempts = 4;
    GeneratorSettings shape;

    void visit(SettingsVisitor& visitor);
};

namespace gate_fault {

inline constexpr int too_few_gates = 1;
inline constexpr int too_many_gates = 2;
inline constexpr int not_finite = 4;
inline constexpr int no_tangent = 8;
inline constexpr int too_close = 16;
inline constexpr int bars_cross = 32;

inline constexpr std::array<FaultReason, 6> reasons{{{too_few_gates, "too_few_gates"},
                                                     {too_many_gates, "too_many_gates"},
                                                     {not_finite, "not_finite"},
                                                     {no_tangent, "no_tangent"},
                                                     {too_close, "too_close"},
                                                     {bars_cross, "bars_cross"}}};

} // namespace gate_fault

/// A batch of finished gate sequences. Rows are padded with NaN.
struct Gates {
    Gates(const Device& device, std::int64_t env_count, const GateSettings& settings);

    Rows rows;
    RowArray<vec2> position, tangent, normal, left, right;
    DeviceArray<bool> valid;
    DeviceArray<int> faults; ///< Bits from `gate_fault`.
    DeviceArray<int> attempts;
};

/// Separates overlapping gates in place, one pair at a time. A solve of k iterations is bit-identical to the
/// first k iterations of a longer one. Coincident gates separate in a direction that depends on the
/// environment index, which is `first_env` plus the row index.
void relax_gate_spheres(const RowArray<vec2>& position, const GateSettings& settings,
                        const ValueOrParameter<int>& first_env = 0, const RowMask& active = {});

/// Generates a gate sequence from each seed, and retries invalid ones up to `settings.attempts` attempts in
/// total. Rows that are not `active` are unchanged.
void generate_gates(const DeviceArray<int>& seeds, const GateSettings& settings, const Gates& gates,
                    const ValueOrParameter<int>& first_env = 0, const RowMask& active = {});

/// Separates `anchors`, computes their frames and validates them. A row of more than `max_gates` anchors
/// becomes invalid and empty.
void finish_gates(const RowArray<vec2>& anchors, const GateSettings& settings, const Gates& gates,
                  int first_env = 0);

} // namespace weft

#pragma GCC visibility pop
